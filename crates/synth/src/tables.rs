//! Tables with one record a row, and the ways in which their cells go missing.

use rand::RngExt;
use rankfold_linalg::random::{Generator, gaussian, normal, seeded};
use rankfold_linalg::statistics::quantile;
use rankfold_linalg::{Error, Mat, MatRef, Result, product};
use serde::{Deserialize, Serialize};

use crate::{positions, require_shape, require_share};

/// Points in several random subspaces. Together they can have full rank, though each subspace is small.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subspaces {
    /// The number of points, which are the rows. Those of one subspace are neighbours.
    pub points: usize,
    /// The number of columns.
    pub dimensions: usize,
    /// The number of subspaces.
    pub subspaces: usize,
    /// The dimension of each.
    pub rank: usize,
    /// The deviation of added Gaussian noise. The clean cells have a deviation of one.
    #[serde(default)]
    pub noise: f64,
}

impl Subspaces {
    /// The subspace in which a point lies.
    pub fn subspace_of(&self, point: usize) -> usize {
        point * self.subspaces / self.points
    }

    /// Draws the table that `seed` names.
    pub fn generate(&self, seed: u64) -> Result<Mat<f64>> {
        require_shape(self.points, self.dimensions)?;
        require_count("subspaces", self.subspaces, self.points)?;
        require_count("rank", self.rank, self.dimensions)?;
        require_shape(self.subspaces * self.rank, self.dimensions)?;
        rankfold_linalg::require_non_negative("noise", self.noise)?;
        let generator = &mut seeded(seed);
        let bases: Vec<Mat<f64>> =
            (0..self.subspaces).map(|_| gaussian(self.rank, self.dimensions, generator)).collect();
        let weights: Mat<f64> = gaussian(self.points, self.rank, generator);
        Ok(Mat::from_fn(self.points, self.dimensions, |i, j| {
            let clean =
                weights.row(i).iter().zip(bases[self.subspace_of(i)].col(j).iter()).map(|(a, b)| a * b);
            clean.sum::<f64>() / (self.rank as f64).sqrt() + self.noise * normal::<f64>(generator)
        }))
    }
}

fn require_count(name: &'static str, count: usize, most: usize) -> Result<()> {
    if (1..=most).contains(&count) {
        return Ok(());
    }
    Err(Error::option(name, format!("must be from 1 to {most}, not {count}")))
}

/// Whole-number answers from 0 up, driven by a few traits. Each item mostly measures one trait, and
/// respondents fall into groups that differ in their traits and in how they read the items.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Questionnaire {
    /// The number of rows.
    pub respondents: usize,
    /// The number of columns.
    pub items: usize,
    /// The number of hidden traits.
    pub traits: usize,
    /// The number of groups of respondents.
    pub groups: usize,
    /// The number of possible answers to an item.
    pub levels: usize,
    /// The share of all answers that are zero.
    pub zeros: f64,
}

impl Default for Questionnaire {
    fn default() -> Self {
        Self { respondents: 499, items: 143, traits: 8, groups: 4, levels: 5, zeros: 0.174 }
    }
}

impl Questionnaire {
    /// Draws the table that `seed` names.
    pub fn generate(&self, seed: u64) -> Result<Mat<f64>> {
        let Self { respondents, items, traits, groups, levels, zeros } = *self;
        require_shape(respondents, items)?;
        require_count("traits", traits, items)?;
        require_count("groups", groups, respondents.min(100))?;
        require_share("zeros", zeros)?;
        if !(2..=100).contains(&levels) {
            return Err(Error::option("levels", format!("must be from 2 to 100, not {levels}")));
        }
        let generator = &mut seeded(seed);
        let loading = |t, j: usize| 0.2 * normal::<f64>(generator) + if j % traits == t { 0.8 } else { 0.0 };
        let shared = Mat::from_fn(traits, items, loading);
        let ease: Mat<f64> = gaussian(1, items, generator);
        let mut leanings = Mat::zeros(respondents, items);
        for group in 0..groups {
            let members: Vec<usize> = (group..respondents).step_by(groups).collect();
            let centre: Mat<f64> = gaussian(1, traits, generator);
            let scores =
                Mat::from_fn(members.len(), traits, |_, t| 0.6 * centre[(0, t)] + normal::<f64>(generator));
            let own = Mat::from_fn(traits, items, |t, j| shared[(t, j)] + 0.15 * normal::<f64>(generator));
            for (&i, row) in members.iter().zip(product(scores.as_ref(), own.as_ref()).row_iter()) {
                for j in 0..items {
                    leanings[(i, j)] = row[j] + 0.4 * ease[(0, j)] + 0.7 * normal::<f64>(generator);
                }
            }
        }
        let mut all: Vec<f64> = leanings.col_iter().flat_map(|column| column.iter().copied()).collect();
        let share_below = |level: usize| zeros + (1.0 - zeros) * level as f64 / (levels - 1) as f64;
        let cuts: Vec<f64> =
            (0..levels - 1).filter_map(|level| quantile(&mut all, share_below(level))).collect();
        Ok(rankfold_linalg::map(leanings.as_ref(), |x| cuts.partition_point(|&cut| cut <= x) as f64))
    }
}

/// Standard Gaussian columns with one correlation between every pair, which is also the slope of any column's
/// regression on another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correlated {
    /// The number of rows.
    pub records: usize,
    /// The number of columns.
    pub columns: usize,
    /// The correlation.
    pub correlation: f64,
}

impl Correlated {
    /// Draws the table that `seed` names.
    pub fn generate(&self, seed: u64) -> Result<Mat<f64>> {
        require_shape(self.records, self.columns)?;
        require_share("correlation", self.correlation)?;
        let generator = &mut seeded(seed);
        let common: Mat<f64> = gaussian(self.records, 1, generator);
        let (shared, own) = (self.correlation.sqrt(), (1.0 - self.correlation).sqrt());
        Ok(Mat::from_fn(self.records, self.columns, |i, _| {
            shared * common[(i, 0)] + own * normal::<f64>(generator)
        }))
    }
}

/// Why cells go missing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mechanism {
    /// Completely at random.
    #[default]
    Mcar,
    /// At random given what is observed. The first quarter of the columns stay whole, and a cell elsewhere
    /// is likelier to go when its record is high in one of those.
    Mar,
    /// Not at random: a cell is likelier to go when it is high itself.
    Nmar,
}

/// How much the log odds of going missing rise from a column's lowest value to its highest.
const STEEPNESS: f64 = 5.0;

impl Mechanism {
    /// A copy of `table` with `share` of its cells set to NaN.
    pub fn hide(self, table: MatRef<f64>, share: f64, seed: u64) -> Result<Mat<f64>> {
        require_share("missing", share)?;
        // Another stream than the one that drew the table, so that one seed can serve both.
        let generator = &mut seeded(seed);
        generator.set_stream(1);
        let cells = match self {
            Self::Mcar => positions(table.nrows(), table.ncols(), share, generator),
            Self::Mar => {
                let whole = table.ncols().div_ceil(4);
                likeliest(table, (whole..table.ncols()).map(|j| (j, j % whole)), share, generator)?
            }
            Self::Nmar => likeliest(table, (0..table.ncols()).map(|j| (j, j)), share, generator)?,
        };
        let mut hidden = table.to_owned();
        cells.into_iter().for_each(|cell| hidden[cell] = f64::NAN);
        Ok(hidden)
    }
}

/// Draws cells by a logistic model in the rank of another cell. Each pair is a column and its cause.
fn likeliest(
    table: MatRef<f64>,
    causes: impl Iterator<Item = (usize, usize)>,
    share: f64,
    generator: &mut Generator,
) -> Result<Vec<(usize, usize)>> {
    let rows = table.nrows();
    let mut urges = Vec::new();
    for (j, cause) in causes {
        let mut sorted: Vec<f64> = table.col(cause).iter().copied().collect();
        sorted.sort_by(f64::total_cmp);
        for (i, value) in table.col(cause).iter().enumerate() {
            let rank = sorted.partition_point(|x| x < value) + sorted.partition_point(|x| x <= value);
            let luck: f64 = generator.random();
            urges.push((STEEPNESS * rank as f64 / (2 * rows) as f64 + (luck / (1.0 - luck)).ln(), (i, j)));
        }
    }
    let count = (share * (rows * table.ncols()) as f64).round() as usize;
    if count > urges.len() {
        return Err(Error::option("missing", "is more than the columns that may lose cells can hold"));
    }
    urges.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(urges[..count].iter().map(|urge| urge.1).collect())
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::thin_svd;

    use super::*;

    #[test]
    fn each_subspace_is_small_but_their_union_has_full_rank() {
        let table = Subspaces { points: 60, dimensions: 12, subspaces: 4, rank: 3, noise: 0.0 }.generate(1);
        let rank = |rows: MatRef<f64>| thin_svd(rows).unwrap().s.iter().filter(|&&s| s > 1e-9).count();
        let table = table.unwrap();
        assert_eq!((rank(table.subrows(15, 15)), rank(table.as_ref())), (3, 12));
    }

    #[test]
    fn a_questionnaire_has_its_levels_and_its_share_of_zeros() {
        let table = Questionnaire::default().generate(1).unwrap();
        let cells = || table.col_iter().flat_map(|column| column.iter().copied());
        assert!(cells().all(|x| [0.0, 1.0, 2.0, 3.0, 4.0].contains(&x)));
        assert!((cells().filter(|&x| x == 0.0).count() as f64 / (499.0 * 143.0) - 0.174).abs() < 1e-3);
    }

    #[test]
    fn each_mechanism_depends_on_what_it_should() {
        let table: Mat<f64> = gaussian(2000, 4, &mut seeded(1));
        for (mechanism, by_first, by_itself) in
            [(Mechanism::Mcar, false, false), (Mechanism::Mar, true, false), (Mechanism::Nmar, false, true)]
        {
            let hidden = mechanism.hide(table.as_ref(), 0.25, 1).unwrap();
            let gone = |j: usize| (0..2000).filter(|&i| hidden[(i, j)].is_nan()).collect::<Vec<_>>();
            let is_high =
                |j| gone(2).iter().map(|&i| table[(i, j)]).sum::<f64>() > 0.3 * gone(2).len() as f64;
            assert_eq!((0..4).map(|j| gone(j).len()).sum::<usize>(), 2000);
            assert_eq!((is_high(0), is_high(2)), (by_first, by_itself), "{mechanism:?}");
        }
    }
}
