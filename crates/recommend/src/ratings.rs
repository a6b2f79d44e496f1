//! Ratings as they arrive, and with their repeats settled.

use rankfold_linalg::{Error, MAX_LINES, Observed, Result, Triplet};
use serde::{Deserialize, Serialize};

use crate::ids::{Ids, Lookup};

/// One user's items in ascending order, each with its rating.
pub type Rated = Vec<(u32, f64)>;

/// What counts when a user rates an item more than once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Repeats {
    /// The last rating.
    #[default]
    Last,
    /// The mean of them all.
    Mean,
}

/// Ratings in the order in which they were given.
#[derive(Debug, Clone, Default)]
pub struct Ratings {
    pub(crate) users: Ids,
    pub(crate) items: Ids,
    lookups: [Lookup; 2],
    entries: Vec<Triplet<f64>>,
}

impl Ratings {
    /// Appends a rating.
    pub fn push(&mut self, user: &str, item: &str, rating: f64) -> Result<()> {
        /// Beyond this size the square of a rating overflows.
        const LARGEST: f64 = 1e150;
        if rating.is_nan() || rating.abs() > LARGEST {
            return Err(Error::input(format!(
                "a rating must be a number from -{LARGEST:e} to {LARGEST:e}, not {rating:e}"
            )));
        }
        let user = self.lookups[0].intern(&mut self.users, user);
        let item = self.lookups[1].intern(&mut self.items, item);
        if user.max(item) >= MAX_LINES {
            return Err(Error::input(format!("there can be at most {MAX_LINES} users, and as many items")));
        }
        self.entries.push((user as u32, item as u32, rating));
        Ok(())
    }

    /// The entries of a matrix, with users and items named by their indices.
    pub fn from_matrix(matrix: &Observed<f64>) -> Self {
        let names = |count: usize| (0..count).map(|index| index.to_string().into()).collect();
        let entries = matrix.iter().map(|(user, item, rating)| (user as u32, item as u32, rating)).collect();
        Self { users: names(matrix.shape().0), items: names(matrix.shape().1), entries, ..Self::default() }
    }

    /// How many ratings there are, repeats included.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The ratings as a matrix, with users and items in the order in which they first appeared.
    pub fn to_matrix(&self, repeats: Repeats) -> Result<Observed<f64>> {
        // Every rating was checked as it came, so only a repeat can be refused.
        let shape = (self.users.len(), self.items.len());
        Observed::new(shape, &self.entries).or_else(|_| {
            let lists = self.by_user(repeats).into_iter().zip(0..);
            let triplets = lists
                .flat_map(|(list, user)| list.into_iter().map(move |(item, rating)| (user, item, rating)));
            Observed::new(shape, &triplets.collect::<Vec<_>>())
        })
    }

    /// Each user's ratings, with one for each item.
    pub(crate) fn by_user(&self, repeats: Repeats) -> Vec<Rated> {
        let mut counts = vec![0; self.users.len()];
        self.entries.iter().for_each(|entry| counts[entry.0 as usize] += 1);
        let mut lists: Vec<Rated> = counts.into_iter().map(Vec::with_capacity).collect();
        self.entries.iter().for_each(|&(user, item, rating)| lists[user as usize].push((item, rating)));
        lists.iter_mut().for_each(|list| settle(list, repeats));
        lists
    }
}

/// Sorts ratings by item, and leaves one for each.
pub fn settle(list: &mut Rated, repeats: Repeats) {
    list.sort_by_key(|rated| rated.0);
    let one = |same: &[(u32, f64)]| match repeats {
        Repeats::Last => same[same.len() - 1],
        Repeats::Mean => (same[0].0, same.iter().map(|rated| rated.1).sum::<f64>() / same.len() as f64),
    };
    *list = list.chunk_by(|a, b| a.0 == b.0).map(one).collect();
}
