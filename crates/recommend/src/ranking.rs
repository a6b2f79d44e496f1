//! Top-K lists.
//!
//! The highest predicted ratings go to obscure items that the user would never pick up. So a list's score
//! adds two signs of what people do pick up: popularity, and being rated by the same users as this user's items.

use rankfold_eval::ranking::top_k;
use rankfold_linalg::{LowRank, Mat, Observed, Result, SvdMethod, map, product};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::{Model, row_by_row, rows_of};

/// Items with fewer ratings are listed only when no others remain.
const MIN_RATINGS: usize = 5;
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
    taste: &'a [f64],
    closeness: &'a [f64],
    popularity: &'a [f64],
}

impl Scores<'_> {
    /// The user's best `k` unrated items.
    pub fn list(&self, blend: Blend, k: usize) -> Vec<Recommendation> {
        let Self { model, user, .. } = *self;
        let level = model.mean + model.users.offsets[user];
        let predicted = |item: usize| level + model.items.offsets[item] + self.taste[item];
        let bonus =
            |item: usize| blend.popularity * self.popularity[item] + blend.affinity * self.closeness[item];
        let mut best = self.best(k, true, |item| predicted(item) + bonus(item));
        if best.len() < k {
            let ceiling = best.last().map_or(f64::INFINITY, |last| last.1);
            let rare = self.best(k - best.len(), false, predicted);
            best.extend(rare.into_iter().map(|(item, score)| (item, score.min(ceiling))));
        }
        let place = |(item, score)| Recommendation {
            item,
            prediction: model.predict_at(Some(user), Some(item)),
            score,
        };
        best.into_iter().map(place).collect()
    }

    /// The `k` unrated items with the most ratings: the baseline that a list has to beat.
    pub fn most_popular(&self, k: usize) -> Vec<usize> {
        self.best(k, true, |item| self.popularity[item]).into_iter().map(|best| best.0).collect()
    }

    /// The best unrated items among those with enough ratings, or among the others.
    fn best(&self, k: usize, established: bool, score: impl Fn(usize) -> f64) -> Vec<(usize, f64)> {
        let Model { rated, counts, .. } = self.model;
        let ends = rated[self.user].iter().map(|rated| rated.0 as usize).chain([counts.len()]);
        let unrated = ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end)).flatten();
        let candidates = unrated.filter(|&item| (counts[item] >= MIN_RATINGS) == established);
        top_k(candidates.map(|item| (item, score(item))), k)
    }
}

impl Model {
    /// For each user, by index, the best `k` items that they have not rated.
    pub fn top(&self, users: &[usize], k: usize) -> Vec<Vec<Recommendation>> {
        self.score(users, |scores| scores.list(self.blend, k))
    }

    /// Calls `f` on each user's scores.
    pub(crate) fn score<R: Send>(&self, users: &[usize], f: impl Fn(Scores) -> R + Sync) -> Vec<R> {
        let popularity: Vec<f64> = self.counts.iter().map(|&count| (count as f64).ln_1p()).collect();
        let company = rows_of(&self.company, self.counts.len());
        let batch = |users: &[usize]| {
            let tastes = Mat::from_fn(self.rank(), users.len(), |k, at| self.users.factors()[(users[at], k)]);
            let mut circles = Mat::zeros(company.ncols(), users.len());
            for (mut circle, &user) in circles.col_iter_mut().zip(users) {
                self.rated[user].iter().for_each(|rated| circle += company.row(rated.0 as usize).transpose());
                let length = circle.norm_l2().max(f64::MIN_POSITIVE);
                circle.iter_mut().for_each(|x: &mut f64| *x /= length);
            }
            let (taste, closeness) =
                (product(self.items.factors(), tastes.as_ref()), product(company, circles.as_ref()));
            let scores = |(at, &user)| Scores {
                model: self,
                user,
                taste: taste.col_as_slice(at),
                closeness: closeness.col_as_slice(at),
                popularity: &popularity,
            };
            users.iter().enumerate().map(scores).map(&f).collect::<Vec<R>>()
        };
        users.par_chunks(BATCH).flat_map_iter(batch).collect()
    }
}
