//! A fitted model, and its predictions.

use rankfold_linalg::statistics::SIGMA_PER_MEDIAN;
use rankfold_linalg::{Error, Mat, MatRef, Observed, Result};
use rankfold_mc::Completion;
use serde::{Deserialize, Serialize};

use crate::ids::{Ids, refuse_lookalikes};
use crate::ranking::Blend;
use crate::ratings::{Rated, Ratings};

/// The users, or the items, of a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Side {
    pub(crate) ids: Ids,
    pub(crate) offsets: Vec<f64>,
    /// One row after another.
    pub(crate) factors: Vec<f64>,
}

impl Side {
    /// The IDs, in the order of the offsets and factors.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.ids.iter().map(|id| id.as_str())
    }

    /// The ID at an index.
    pub fn id(&self, index: usize) -> &str {
        &self.ids[index]
    }

    /// The index of an ID, if it is known.
    pub fn index(&self, id: &str) -> Option<usize> {
        self.ids.get_index_of(id)
    }

    /// Each one's offset from the mean rating.
    pub fn offsets(&self) -> &[f64] {
        &self.offsets
    }

    /// The latent factors, a row for each.
    pub fn factors(&self) -> MatRef<'_, f64> {
        rows_of(&self.factors, self.ids.len())
    }
}

pub(crate) fn rows_of(numbers: &[f64], rows: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(numbers, rows, numbers.len() / rows)
}

pub(crate) fn row_by_row(matrix: &Mat<f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}

/// A rating is predicted as the mean, plus the two offsets, plus the product of the two factors.
///
/// It can be stored with serde. Call [`Model::check`] on one that has been read back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub(crate) mean: f64,
    /// The lowest and highest ratings seen, between which predictions stay.
    pub(crate) scale: (f64, f64),
    /// The typical error of a prediction.
    pub(crate) error: f64,
    pub(crate) blend: Blend,
    pub(crate) users: Side,
    pub(crate) items: Side,
    /// For each item, a row that is near those of items rated by the same users. It is empty unless the blend needs it.
    pub(crate) company: Vec<f64>,
    /// How many ratings each item had in the fit.
    pub(crate) counts: Vec<usize>,
    pub(crate) rated: Vec<Rated>,
}

/// Predictions for a list of pairs.
#[derive(Debug, Clone, PartialEq)]
pub struct Predictions {
    /// One for each pair, in order.
    pub values: Vec<f64>,
    /// How many different users the model has never seen.
    pub unseen_users: usize,
    /// How many different items it has never seen.
    pub unseen_items: usize,
}

impl Model {
    /// From a completion of `matrix`, whose rows and columns are the users and items of `ratings`.
    pub(crate) fn new(ratings: &Ratings, matrix: &Observed<f64>, completion: &Completion<f64>) -> Self {
        let offsets = completion.offsets.clone().expect("real data is fitted with offsets");
        let side = |ids: &Ids, offsets: Vec<f64>, vectors: &Mat<f64>| {
            let mut factors = vectors.clone();
            rankfold_linalg::scale_columns(
                &mut factors,
                completion.low_rank.s.iter().map(|value| value.sqrt()),
            );
            Side { ids: ids.clone(), offsets, factors: row_by_row(&factors) }
        };
        let (values, pattern) = (matrix.values(), matrix.pattern());
        let rated = |user: usize| {
            pattern.columns(user).iter().copied().zip(values[pattern.span(user)].iter().copied()).collect()
        };
        Self {
            mean: offsets.mean,
            scale: values
                .iter()
                .fold((f64::MAX, f64::MIN), |(low, high), &rating| (low.min(rating), high.max(rating))),
            error: completion.learned.map_or(0.0, |learned| {
                learned.noise.max(learned.held_back_median.unwrap_or(0.0) * SIGMA_PER_MEDIAN)
            }),
            blend: Blend::default(),
            users: side(&ratings.users, offsets.rows, &completion.low_rank.u),
            items: side(&ratings.items, offsets.cols, &completion.low_rank.v),
            company: Vec::new(),
            counts: pattern.col_counts(),
            rated: (0..matrix.shape().0).map(rated).collect(),
        }
    }

    /// Refuses a model whose parts do not fit together, as after damage to its file.
    pub fn check(&self) -> Result<()> {
        let (users, items) = (self.users.ids.len(), self.items.ids.len());
        let is_whole = |side: &Side| {
            side.offsets.len() == side.ids.len() && side.factors.len() == side.ids.len() * self.rank()
        };
        let is_listed = |list: &Rated| {
            list.is_sorted_by(|a, b| a.0 < b.0) && list.iter().all(|rated| (rated.0 as usize) < items)
        };
        let fits = users > 0
            && items > 0
            && is_whole(&self.users)
            && is_whole(&self.items)
            && self.company.len().is_multiple_of(items)
            && (self.counts.len(), self.rated.len()) == (items, users)
            && self.rated.iter().all(is_listed)
            && self.scale.0 <= self.scale.1;
        if fits { Ok(()) } else { Err(Error::input("the model is damaged: its parts do not fit together")) }
    }

    /// The users.
    pub fn users(&self) -> &Side {
        &self.users
    }

    /// The items.
    pub fn items(&self) -> &Side {
        &self.items
    }

    /// The number of latent factors.
    pub fn rank(&self) -> usize {
        self.items.factors().ncols()
    }

    /// The rating that a typical user gives a typical item.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// What lists weigh beside the prediction.
    pub fn blend(&self) -> Blend {
        self.blend
    }

    /// The predicted rating. For an unseen user or item it is the mean plus whichever offset is known.
    pub fn predict(&self, user: &str, item: &str) -> f64 {
        self.predict_at(self.users.index(user), self.items.index(item))
    }

    pub(crate) fn predict_at(&self, user: Option<usize>, item: Option<usize>) -> f64 {
        let offset = |side: &Side, index: Option<usize>| index.map_or(0.0, |index| side.offsets[index]);
        let (users, items) = (self.users.factors(), self.items.factors());
        let taste = user.zip(item).map_or(0.0, |(user, item)| {
            (0..items.ncols()).map(|k| users[(user, k)] * items[(item, k)]).sum()
        });
        (self.mean + offset(&self.users, user) + offset(&self.items, item) + taste)
            .clamp(self.scale.0, self.scale.1)
    }

    /// Predicts each pair of a user and an item. Unless `text_ids` is set, an unseen ID that is the same number
    /// as a known one is refused.
    pub fn predict_all<'a>(
        &self,
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
        text_ids: bool,
    ) -> Result<Predictions> {
        let (mut unseen_users, mut unseen_items) = (Ids::default(), Ids::default());
        let find = |known: &Side, unseen: &mut Ids, id: &str| {
            let index = known.index(id);
            if index.is_none() {
                crate::ids::intern(unseen, id);
            }
            index
        };
        let predict = |(user, item)| {
            self.predict_at(
                find(&self.users, &mut unseen_users, user),
                find(&self.items, &mut unseen_items, item),
            )
        };
        let values = pairs.into_iter().map(predict).collect();
        if !text_ids {
            refuse_lookalikes(&self.users.ids, "user", unseen_users.iter().map(|id| id.as_str()))?;
            refuse_lookalikes(&self.items.ids, "item", unseen_items.iter().map(|id| id.as_str()))?;
        }
        Ok(Predictions { values, unseen_users: unseen_users.len(), unseen_items: unseen_items.len() })
    }
}
