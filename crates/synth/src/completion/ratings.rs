//! Star ratings with offsets and a long tail.

use rand::RngExt;
use rankfold_linalg::random::{gaussian, normal, seeded};
use rankfold_linalg::{Mat, Observed, Result, require_non_negative};
use serde::{Deserialize, Serialize};

use super::{Sample, require_size};
use crate::require_shape;

/// The settings of ratings from 1 to 5. A few users and items account for most of them, and people tend to
/// rate what they like.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ratings {
    /// The number of users, who are the rows.
    pub users: usize,
    /// The number of items, which are the columns.
    pub items: usize,
    /// The number of tastes.
    pub rank: usize,
    /// About how many ratings there are.
    pub ratings: usize,
    /// The deviation of the noise, before a rating is rounded to whole stars.
    pub noise: f64,
}

impl Default for Ratings {
    fn default() -> Self {
        Self { users: 600, items: 900, rank: 4, ratings: 40_000, noise: 0.5 }
    }
}

impl Ratings {
    /// Draws the ratings that `seed` names. The truth is each rating before noise and rounding.
    pub fn generate(&self, seed: u64) -> Result<Sample<f64>> {
        const MEAN: f64 = 3.3;
        const OFFSET: f64 = 0.4;
        const TASTE: f64 = 0.6;
        let Self { users, items, rank, .. } = *self;
        require_shape(users, items)?;
        require_size((users, items), rank, self.ratings as f64)?;
        require_non_negative("noise", self.noise)?;
        let generator = &mut seeded(seed);
        let (by_user, by_item) =
            (gaussian::<f64>(users, rank + 1, generator), gaussian(items, rank + 1, generator));
        let left = Mat::from_fn(users, rank + 2, |user, k| match k {
            0 => MEAN + OFFSET * by_user[(user, 0)],
            1 => OFFSET,
            _ => TASTE / (rank as f64).sqrt() * by_user[(user, k - 1)],
        });
        let right =
            Mat::from_fn(items, rank + 2, |item, k| if k == 0 { 1.0 } else { by_item[(item, k - 1)] });
        let truth = rankfold_linalg::product(left.as_ref(), right.transpose());

        let chance = Mat::from_fn(users, items, |user, item| {
            let exposure = (user as f64 + 20.0).powf(-0.5) * (item as f64 + 20.0).powf(-0.9);
            exposure * (0.5 * truth[(user, item)]).exp()
        });
        let scale = self.ratings as f64 / chance.sum();
        let stars = Mat::from_fn(users, items, |user, item| {
            if generator.random::<f64>() >= scale * chance[(user, item)] {
                return f64::NAN;
            }
            (truth[(user, item)] + self.noise * normal::<f64>(generator)).round().clamp(1.0, 5.0)
        });
        Ok(Sample { observed: Observed::from_dense(stars.as_ref())?, left, right })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratings_are_whole_stars_with_a_long_tail() {
        let observed = Ratings::default().generate(1).unwrap().observed;
        assert!(observed.values().iter().all(|stars| [1.0, 2.0, 3.0, 4.0, 5.0].contains(stars)));
        let counts = observed.pattern().col_counts();
        assert!(counts[..180].iter().sum::<usize>() > observed.count() / 2);
    }
}
