//! New ratings for a fitted model, with no refit: the items stay as they are.

use rankfold_linalg::{Cholesky, Error, Mat, Result, gram, product};
use serde::Serialize;

use crate::ids::{intern, refuse_lookalikes};
use crate::model::Model;
use crate::ratings::{Ratings, Repeats, settle};

/// What folding in did.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct FoldedIn {
    /// The index in the model of each user in the ratings.
    #[serde(skip)]
    pub users: Vec<usize>,
    /// How many of them are new.
    pub new_users: usize,
    /// How many were known, and have new or changed ratings.
    pub updated_users: usize,
    /// Ratings that repeat an earlier one of the same user and item.
    pub repeats: usize,
    /// Ratings that were left out, because the model has never seen their item.
    pub ratings_of_unseen_items: usize,
}

impl Model {
    /// Adds users, or ratings of known users, which replace any that they gave the same items before.
    /// `text_ids` is as for [`Model::predict_all`].
    pub fn fold_in(&mut self, ratings: &Ratings, repeats: Repeats, text_ids: bool) -> Result<FoldedIn> {
        if !text_ids {
            for (known, given, kind) in
                [(&self.users.ids, &ratings.users, "user"), (&self.items.ids, &ratings.items, "item")]
            {
                refuse_lookalikes(known, kind, given.difference(known).map(|id| id.as_str()))?;
            }
        }
        let items: Vec<_> = ratings.items.iter().map(|id| self.items.ids.get_index_of(id)).collect();
        let (ridge, rank) = (self.ridge(), self.rank());
        let mut folded = FoldedIn { repeats: ratings.count(), ..FoldedIn::default() };
        for (id, given) in ratings.users.iter().zip(ratings.by_user(repeats)) {
            let user = intern(&mut self.users.ids, id);
            let is_new = user == self.rated.len();
            if is_new {
                self.rated.push(Vec::new());
                self.users.offsets.push(0.0);
                self.users.factors.resize((user + 1) * rank, 0.0);
            }
            let mut list = self.rated[user].clone();
            list.extend(
                given.iter().filter_map(|&(item, rating)| Some((items[item as usize]? as u32, rating))),
            );
            folded.ratings_of_unseen_items += given.len() + self.rated[user].len() - list.len();
            folded.repeats -= given.len();
            settle(&mut list, Repeats::Last);
            if list != self.rated[user] {
                self.rated[user] = list;
                self.refit(user, &ridge)?;
                folded.updated_users += usize::from(!is_new);
            }
            folded.new_users += usize::from(is_new);
            folded.users.push(user);
        }
        Ok(folded)
    }

    /// The ridge on a user's offset and on each factor: the squared error over its mean square among users.
    fn ridge(&self) -> Vec<f64> {
        let offsets = rankfold_linalg::faer::ColRef::from_slice(&self.users.offsets);
        let error = self.error.max(1e-6 * (self.scale.1 - self.scale.0)).max(1e-100);
        let ridge = |length: f64| ((error / length).powi(2) * self.rated.len() as f64).min(1e200);
        [offsets]
            .into_iter()
            .chain(self.users.factors().col_iter())
            .map(|column| ridge(column.norm_l2()))
            .collect()
    }

    /// A ridge regression of one user's ratings on the items' factors.
    fn refit(&mut self, user: usize, ridge: &[f64]) -> Result<()> {
        let (list, items, rank) = (&self.rated[user], &self.items, self.rank());
        let design = Mat::from_fn(rank + 1, list.len(), |k, at| {
            if k == 0 { 1.0 } else { items.factors()[(list[at].0 as usize, k - 1)] }
        });
        let target =
            Mat::from_fn(list.len(), 1, |at, _| list[at].1 - self.mean - items.offsets[list[at].0 as usize]);
        let (mut normal, mut solution) = (gram(design.as_ref()), product(design.as_ref(), target.as_ref()));
        ridge.iter().enumerate().for_each(|(k, ridge)| normal[(k, k)] += ridge + 1e-12 * normal[(k, k)]);
        Cholesky::new(normal)
            .ok_or(Error::Numerical("a user's ratings could not be folded in"))?
            .solve(solution.as_mut());
        self.users.offsets[user] = solution[(0, 0)];
        self.users.factors[user * rank..][..rank].copy_from_slice(&solution.col_as_slice(0)[1..]);
        Ok(())
    }
}
