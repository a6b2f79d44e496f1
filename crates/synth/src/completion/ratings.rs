//! Star ratings with offsets and a long tail.

use rand::RngExt;
use rankfold_linalg::random::{gaussian, normal, seeded};
use rankfold_linalg::{Mat, Observed, Result, adjoint, require_non_negative, simd};
use serde::{Deserialize, Serialize};

use super::{Sample, require_size};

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
        const LIKING_SAMPLE: usize = 10_000;
        let Self { users, items, rank, .. } = *self;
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
        let (by_user, by_item) = (adjoint(left.as_ref()), adjoint(right.as_ref()));
        let truth = |user, item| simd::dot(by_user.col_as_slice(user), by_item.col_as_slice(item));

        // A rating is given with a chance of the user's activity, times the item's exposure, times their liking.
        let liking = |truth: f64| (0.5 * (truth - 5.0).min(0.0)).exp();
        let mut draw = || liking(truth(generator.random_range(0..users), generator.random_range(0..items)));
        let mean_liking = (0..LIKING_SAMPLE).map(|_| draw()).sum::<f64>() / LIKING_SAMPLE as f64;
        let falling = |count: usize, power: f64| {
            (0..count).map(|at| (at as f64 + 20.0).powf(-power)).collect::<Vec<_>>()
        };
        let (activities, exposures) = (falling(users, 0.5), falling(items, 0.9));
        let scale = scale_for(self.ratings as f64, &activities, &exposures) / mean_liking;

        let mut triplets = Vec::with_capacity(self.ratings);
        for (user, activity) in activities.iter().enumerate() {
            // Exposure falls, so the chance here bounds all later ones, and the gap to a candidate can be drawn.
            let mut item = 0;
            while item < items {
                let bound = (scale * activity * exposures[item]).min(1.0);
                item =
                    item.saturating_add(((-generator.random::<f64>()).ln_1p() / (-bound).ln_1p()) as usize);
                let Some(exposure) = exposures.get(item) else { break };
                let value = truth(user, item);
                if generator.random::<f64>() * bound < scale * activity * exposure * liking(value) {
                    let stars = (value + self.noise * normal::<f64>(generator)).round().clamp(1.0, 5.0);
                    triplets.push((user as u32, item as u32, stars));
                }
                item += 1;
            }
        }
        Ok(Sample { observed: Observed::new((users, items), &triplets)?, left, right })
    }
}

/// The scale at which the chances `min(1, scale·activity·exposure)` add up to about `count`. Exposures must fall.
fn scale_for(count: f64, activities: &[f64], exposures: &[f64]) -> f64 {
    let mut tails = vec![0.0; exposures.len() + 1];
    (0..exposures.len()).rev().for_each(|item| tails[item] = tails[item + 1] + exposures[item]);
    let expected = |reach: f64| {
        let certain = exposures.partition_point(|exposure| reach * exposure > 1.0);
        certain as f64 + reach * tails[certain]
    };
    let total = |scale: f64| activities.iter().map(|activity| expected(scale * activity)).sum::<f64>();
    (0..8).fold(count / (activities.iter().sum::<f64>() * tails[0]), |scale, _| {
        scale * count / total(scale).max(f64::MIN_POSITIVE)
    })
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
        assert!(observed.count().abs_diff(40_000) < 2000);
    }

    #[test]
    fn a_matrix_too_large_to_write_out_costs_only_its_ratings() {
        let settings = Ratings { users: 50_000, items: 50_000, ratings: 100_000, ..Ratings::default() };
        assert!(settings.generate(1).unwrap().observed.count().abs_diff(100_000) < 5000);
        assert_eq!(Ratings { ratings: 0, ..Ratings::default() }.generate(1).unwrap().observed.count(), 0);
    }
}
