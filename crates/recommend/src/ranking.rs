//! Top-K lists.
//!
//! The highest predicted ratings go to obscure items that the user would never pick up. So a list's score
//! adds two signs of what people do pick up: popularity, and being rated by the same users as this user's items.

use rankfold_eval::ranking::top_k;
use rankfold_linalg::simd::vectorized;
use rankfold_linalg::{LowRank, Mat, Observed, Real, Result, SvdMethod, map, product};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::{Model, row_by_row, rows_of};

/// Items with fewer ratings are listed only when no others remain.
const MIN_RATINGS: usize = 5;
/// The score of an item that is not to be listed.
const UNLISTED: f64 = f64::NEG_INFINITY;
/// Singular vectors of the pattern of ratings that describe an item's company.
const COMPANY_RANK: usize = 16;
/// Users scored in one product.
const BATCH: usize = 32;

/// The weights in `score = prediction + popularity·ln(1 + ratings) + affinity·closeness`, where closeness
/// runs from −1 to 1. Both are in the units of a rating.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blend {
    /// The weight on how often an item is rated.
    pub popularity: f64,
    /// The weight on how often it is rated together with the user's items.
    pub affinity: f64,
}

/// One place in a user's list.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Recommendation {
    /// The item's index among the model's items.
    pub item: usize,
    /// The predicted rating.
    pub prediction: f64,
    /// What the list is sorted by.
    pub score: f64,
}

/// The leading right singular vectors of who rated what, scaled so that the longest row has length one.
pub(crate) fn company(ratings: &Observed<f64>, seed: u64) -> Result<Vec<f64>> {
    let counts = ratings.pattern().row_counts();
    let (pattern, mut svd) =
        (ratings.map(|user, _, _| (counts[user] as f64).sqrt().recip()), LowRank::default());
    SvdMethod::Randomized.engine(Some(COMPANY_RANK), seed).above(&pattern, 1e-3, &mut svd)?;
    let longest = svd.v.row_iter().map(|row| row.norm_l2()).fold(f64::MIN_POSITIVE, f64::max);
    Ok(row_by_row(&map(svd.v.as_ref(), |x| x / longest)))
}

/// What scores are made of, for one user and every item.
pub(crate) struct Scores<'a> {
    model: &'a Model,
    pub user: usize,
    /// The predicted rating, before it is kept within the scale.
    predicted: &'a [f64],
    closeness: &'a [f64],
    /// [`UNLISTED`] for an item with too few ratings.
    popularity: &'a [f64],
    scratch: &'a mut [f64],
}

impl Scores<'_> {
    /// The user's best `k` unrated items.
    pub fn list(&mut self, blend: Blend, k: usize) -> Vec<Recommendation> {
        let mut best = self.best(k, |predicted, popularity, closeness| {
            let score = predicted + (blend.popularity * popularity + blend.affinity * closeness);
            if popularity > UNLISTED { score } else { UNLISTED }
        });
        if best.len() < k {
            let ceiling = best.last().map_or(f64::INFINITY, |last| last.1);
            let rare = self.best(
                k - best.len(),
                |predicted, popularity, _| if popularity > UNLISTED { UNLISTED } else { predicted },
            );
            best.extend(rare.into_iter().map(|(item, score)| (item, score.min(ceiling))));
        }
        let place = |(item, score)| Recommendation {
            item,
            prediction: self.model.predict_at(Some(self.user), Some(item)),
            score,
        };
        best.into_iter().map(place).collect()
    }

    /// The `k` unrated items with the most ratings: the baseline that a list has to beat.
    pub fn most_popular(&mut self, k: usize) -> Vec<usize> {
        self.best(k, |_, popularity, _| popularity).into_iter().map(|best| best.0).collect()
    }

    /// The best unrated items by a score of their prediction, popularity and closeness.
    ///
    /// The items are dealt into piles. Only the `k` piles with the highest peaks can hold a winner, and the peaks are
    /// found with vector instructions.
    fn best(&mut self, k: usize, score: impl Fn(f64, f64, f64) -> f64) -> Vec<(usize, f64)> {
        let Self { model, user, predicted, closeness, popularity, ref mut scratch } = *self;
        let piles = scratch.len().saturating_mul(k).isqrt().clamp(1, scratch.len());
        let mut peaks = vec![UNLISTED; piles];
        vectorized(
            #[inline(always)]
            || {
                for (out, (&predicted, (&popularity, &closeness))) in
                    scratch.iter_mut().zip(predicted.iter().zip(popularity.iter().zip(closeness)))
                {
                    *out = score(predicted, popularity, closeness);
                }
                model.rated[user].iter().for_each(|rated| scratch[rated.0 as usize] = UNLISTED);
                for round in scratch.chunks(piles) {
                    peaks.iter_mut().zip(round).for_each(|(peak, &score)| *peak = peak.at_least(score));
                }
            },
        );
        let bar = *peaks.clone().select_nth_unstable_by(piles - k.clamp(1, piles), f64::total_cmp).1;
        let items = (0..piles)
            .filter(|&pile| peaks[pile] >= bar)
            .flat_map(|pile| (pile..scratch.len()).step_by(piles));
        let least = if k <= piles { bar.max(f64::MIN) } else { f64::MIN };
        top_k(items.map(|item| (item, scratch[item])).filter(|scored| scored.1 >= least), k)
    }
}

impl Model {
    /// For each user, by index, the best `k` items that they have not rated.
    pub fn top(&self, users: &[usize], k: usize) -> Vec<Vec<Recommendation>> {
        self.score(users, |mut scores| scores.list(self.blend, k))
    }

    /// Calls `f` on each user's scores.
    pub(crate) fn score<R: Send>(&self, users: &[usize], f: impl Fn(Scores) -> R + Sync) -> Vec<R> {
        let popularity: Vec<f64> = self
            .counts
            .iter()
            .map(|&count| if count < MIN_RATINGS { UNLISTED } else { (count as f64).ln_1p() })
            .collect();
        let company = rows_of(&self.company, self.counts.len());
        let batch = |users: &[usize]| {
            let tastes = Mat::from_fn(self.rank(), users.len(), |k, at| self.users.factors()[(users[at], k)]);
            let mut circles = Mat::zeros(company.ncols(), users.len());
            for (mut circle, &user) in circles.col_iter_mut().zip(users) {
                self.rated[user].iter().for_each(|rated| circle += company.row(rated.0 as usize).transpose());
                let length = circle.norm_l2().max(f64::MIN_POSITIVE);
                circle.iter_mut().for_each(|x: &mut f64| *x /= length);
            }
            let (mut predicted, closeness) =
                (product(self.items.factors(), tastes.as_ref()), product(company, circles.as_ref()));
            let mut scratch = vec![0.0; popularity.len()];
            let visit = |(at, &user): (usize, &usize)| {
                let (predicted, level) =
                    (predicted.col_as_slice_mut(at), self.mean + self.users.offsets[user]);
                predicted
                    .iter_mut()
                    .zip(&self.items.offsets)
                    .for_each(|(taste, offset)| *taste += level + offset);
                let (closeness, popularity) = (closeness.col_as_slice(at), &popularity);
                f(Scores { model: self, user, predicted, closeness, popularity, scratch: &mut scratch })
            };
            users.iter().enumerate().map(visit).collect::<Vec<R>>()
        };
        users.par_chunks(BATCH).flat_map_iter(batch).collect()
    }
}
