//! Scores of ranked lists.

use rankfold_linalg::{MatRef, Observed};

/// The `k` candidates with the highest scores, best first. Of equal scores the lower index wins.
pub fn top_k(candidates: impl IntoIterator<Item = (usize, f64)>, k: usize) -> Vec<(usize, f64)> {
    let better = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
    let cut = |best: &mut Vec<(usize, f64)>| {
        best.sort_unstable_by(better);
        best.truncate(k);
    };
    let (mut best, mut bar) = (Vec::new(), f64::NEG_INFINITY);
    candidates.into_iter().for_each(|candidate| {
        if candidate.1 >= bar {
            best.push(candidate);
            if best.len() / 2 > k {
                cut(&mut best);
                bar = best.last().map_or(bar, |worst| worst.1);
            }
        }
    });
    cut(&mut best);
    best
}

/// The mean over rows of the share of a row's `k` truly largest entries that are also its `k` largest found.
pub fn hit_rate(found: MatRef<f64>, truth: MatRef<f64>, k: usize) -> f64 {
    let share = |row: usize| {
        let [found, truth] =
            [found, truth].map(|matrix| top_k(matrix.row(row).iter().copied().enumerate(), k));
        let hits = found.iter().filter(|found| truth.iter().any(|truth| truth.0 == found.0));
        hits.count() as f64 / truth.len() as f64
    };
    (0..truth.nrows()).map(share).sum::<f64>() / truth.nrows() as f64
}

/// How well lists of `k` items find what users went on to like. Each score is a mean over those users.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Ranking {
    /// The share of the `k` places that hold a liked item.
    pub precision: f64,
    /// The share of a user's liked items that are listed.
    pub recall: f64,
    /// The sum of `1/log₂(1 + place)` over listed liked items, as a share of the most that it could be.
    pub ndcg: f64,
    /// How many users liked something. With none, the scores are zero.
    pub users: usize,
}

impl Ranking {
    /// Scores `list(user)`, best first, against held-back ratings. One of at least `liked` is a like.
    pub fn of(
        held_back: &Observed<f64>,
        liked: f64,
        k: usize,
        mut list: impl FnMut(usize) -> Vec<usize>,
    ) -> Self {
        let gain = |place: usize| (place as f64 + 2.0).log2().recip();
        let (pattern, mut sum) = (held_back.pattern(), Self::default());
        for user in 0..held_back.shape().0 {
            let ratings = pattern.columns(user).iter().zip(&held_back.values()[pattern.span(user)]);
            let likes: Vec<usize> =
                ratings.filter(|pair| *pair.1 >= liked).map(|pair| *pair.0 as usize).collect();
            if likes.is_empty() {
                continue;
            }
            let listed = list(user).into_iter().take(k).enumerate();
            let hits: Vec<usize> = listed.filter(|(_, item)| likes.contains(item)).map(|hit| hit.0).collect();
            sum.precision += hits.len() as f64 / k as f64;
            sum.recall += hits.len() as f64 / likes.len() as f64;
            sum.ndcg +=
                hits.into_iter().map(gain).sum::<f64>() / (0..k.min(likes.len())).map(gain).sum::<f64>();
            sum.users += 1;
        }
        let users = sum.users.max(1) as f64;
        Self { precision: sum.precision / users, recall: sum.recall / users, ndcg: sum.ndcg / users, ..sum }
    }
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::faer::mat;

    use super::*;

    #[test]
    fn the_best_come_first_and_ties_go_to_the_lower_index() {
        let scores = (0..100).map(|index| (index, (index % 40) as f64));
        assert_eq!(top_k(scores, 3), [(39, 39.0), (79, 39.0), (38, 38.0)]);
        assert_eq!(top_k([(5, 1.0)], usize::MAX), [(5, 1.0)]);
    }

    #[test]
    fn scores_match_cases_worked_by_hand() {
        let (found, truth) = (mat![[3.0, 2.0, 1.0], [1.0, 2.0, 3.0]], mat![[3.0, 1.0, 2.0], [0.0, 9.0, 8.0]]);
        assert_eq!(hit_rate(found.as_ref(), truth.as_ref(), 2), 0.75);

        let held = Observed::new((2, 9), &[(0, 1, 5.0), (0, 2, 4.0), (0, 3, 1.0), (1, 1, 2.0)]).unwrap();
        let ranking = Ranking::of(&held, 4.0, 4, |_| vec![3, 7, 2, 8, 1]);
        assert_eq!((ranking.precision, ranking.recall, ranking.users), (0.25, 0.5, 1));
        assert!((ranking.ndcg - 0.5 / (1.0 + 1.0 / 3f64.log2())).abs() < 1e-12);
    }
}
