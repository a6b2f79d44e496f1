//! The default method's outer loop. Each round adds the atoms that most violate `‖aᵢᴴ·R‖ ≤ λ` to those in
//! use, solves on that set alone, and certifies the result against the whole dictionary.

use rankfold_admm_core::{Certificate, Check, Driver, Iteration, Status, Step};
use rankfold_linalg::{Double, Mat, Result, product, scale_columns};

use super::newton::Newton;
use super::scaled::{Fit, Scaled};
use super::sweeps::Sweeps;
use crate::dense::{column_norms, columns, largest};

/// Atoms added in a round, at least. Past this the set may double, so a large support takes few rounds.
const MIN_NEW_ATOMS: usize = 32;
/// But no more than this, since every wrong guess has to be driven out again.
const MAX_NEW_ATOMS: usize = 384;
/// With this many atoms in use for each violator, a round goes all the way to the tolerance.
const LAST_ROUND_RATIO: usize = 30;
/// Such a round also takes atoms whose scores are this far below λ, at most.
const MAX_MARGIN: f64 = 0.03;
/// New atoms are drawn from this many times as many violators, which leaves room to skip near-duplicates.
const SHORTLIST_FACTOR: usize = 8;
/// Atoms more alike than this do not enter together: on a fine grid one peak's neighbours would fill the set.
const MAX_COHERENCE: f64 = 0.95;
/// While atoms are missing, a round only cuts its gap by this factor: more would polish the wrong problem.
const ROUND_GAP_FACTOR: f64 = 0.1;
/// Sweeps that gave up are tried again once a Newton step is this many times dearer beside them.
const RETRY_FACTOR: f64 = 1.5;
/// A pool holds one in this many of the atoms, and serves this many rounds.
const POOL_FRACTION: usize = 8;
const POOL_ROUNDS: usize = 2;

/// When a round's solver may stop.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    tol: f64,
    factor: f64,
}

impl Goal {
    /// Whether atoms are still missing, so that the gap need not be met exactly.
    pub fn is_rough(self) -> bool {
        self.factor > 0.0
    }

    /// The gap to reach on the working set, from the gap at the start.
    pub fn gap(self, first: f64) -> f64 {
        self.tol.max(self.factor * first)
    }
}

pub(super) struct WorkingSet<'a, T> {
    pub scaled: &'a Scaled<'a, T>,
    /// The atoms whose rows are not zero.
    pub active: Vec<usize>,
    pub fit: Fit<T>,
    /// The norm of every atom's correlations with the residual.
    scores: Vec<f64>,
    /// In the problem's own units.
    lambda: f64,
    tol: f64,
    /// The patience with which sweeps last gave up, or zero.
    crawled_at: f64,
    /// Whether the last search for near-duplicates among many atoms found none.
    are_unalike: bool,
}

impl<'a, T: Double> WorkingSet<'a, T> {
    /// Starts from `X = 0`.
    pub fn new(scaled: &'a Scaled<'a, T>) -> Self {
        let fit = Fit { x: Mat::zeros(scaled.data.nrows(), 0), residual: scaled.data.clone() };
        let (scores, lambda) = (scaled.first_scores.clone(), scaled.lambda_max);
        Self {
            scaled,
            active: Vec::new(),
            fit,
            scores,
            lambda,
            tol: 0.0,
            crawled_at: 0.0,
            are_unalike: false,
        }
    }

    /// Solves at `lambda`, starting from the last answer.
    pub fn run(&mut self, lambda: f64, tol: f64, driver: &mut Driver) -> Result<(Status, Certificate)> {
        (self.lambda, self.tol) = (lambda, tol);
        driver.run(self, tol)
    }

    /// `X` and its support.
    pub fn answer(&self) -> (Mat<T>, Vec<usize>) {
        self.scaled.restore(&self.active, &self.fit.x)
    }

    fn certify(&self) -> Certificate {
        let lambda = self.scaled.lambda(self.lambda);
        let certificate = self.fit.certify(&self.scaled.data, lambda, largest(&self.scores));
        Certificate {
            objective: certificate.objective.map(|value| self.scaled.objective(value)),
            ..certificate
        }
    }

    /// Says whether many atoms were new. The scores are left as they were.
    fn round(&mut self) -> bool {
        let (lambda, data) = (self.scaled.lambda(self.lambda), &self.scaled.data);
        let mut new = self.violators(lambda);
        let is_last = new.len() * LAST_ROUND_RATIO <= self.active.len();
        if let Some(&worst) = new.first().filter(|_| is_last) {
            // The atoms that all but violate come too, or each would need a round of its own.
            let margin = (self.scores[worst] - lambda).min(MAX_MARGIN * lambda);
            new = self.violators(lambda - margin);
        }
        let new = self.unalike(new);
        let goal = Goal { tol: self.tol / 2.0, factor: if is_last { 0.0 } else { ROUND_GAP_FACTOR } };
        // Neighbours in a dictionary tend to be alike, and sweeps deal best with like atoms in one block.
        let mut rows: Vec<(usize, usize)> = self.active.iter().chain(&new).copied().zip(0..).collect();
        rows.sort_unstable();
        let (chosen, order): (Vec<usize>, Vec<usize>) = rows.into_iter().unzip();
        self.fit.x.resize_with(data.nrows(), chosen.len(), |_, _| T::default());
        self.fit.x = columns(self.fit.x.as_ref(), &order);
        let atoms = self.scaled.atoms(&chosen);

        let patience =
            Sweeps::patience(&atoms, data).filter(|&patience| patience > RETRY_FACTOR * self.crawled_at);
        let swept = patience
            .map(|patience| Sweeps::new(&atoms, data, lambda, patience).minimize(&mut self.fit, goal));
        if swept != Some(true) {
            self.crawled_at = patience.unwrap_or(self.crawled_at);
            Newton::new(&atoms, data, lambda).minimize(&mut self.fit, goal);
        }

        let sizes = column_norms(&self.fit.x);
        let kept: Vec<usize> = (0..chosen.len()).filter(|&i| sizes[i] > 0.0).collect();
        self.active = kept.iter().map(|&i| chosen[i]).collect();
        self.fit.x = columns(self.fit.x.as_ref(), &kept);
        !is_last
    }

    /// How many atoms a round may add.
    fn wanted(&self) -> usize {
        // More atoms make for fewer rounds, which pays until the Newton steps cost as much as the scores.
        let balanced = (self.scores.len() * self.scaled.data.nrows() / 32).isqrt();
        self.active.len().max(balanced).clamp(MIN_NEW_ATOMS, MAX_NEW_ATOMS)
    }

    /// Further rounds that look only at the atoms which scored highest. In a large dictionary, a pass over all
    /// of them is most of what a round costs.
    fn rounds_on_a_pool(&mut self) {
        let size = self.scores.len() / POOL_FRACTION;
        if size < 2 * (self.active.len() + self.wanted()) {
            return;
        }
        let mut pool: Vec<usize> = (0..self.scores.len()).collect();
        pool.select_nth_unstable_by(size, |&i, &j| self.scores[j].total_cmp(&self.scores[i]));
        pool.truncate(size);
        pool.sort_unstable();
        let atoms = self.scaled.atoms(&pool);
        self.scores.fill(0.0);
        for _ in 0..POOL_ROUNDS {
            pool.iter()
                .zip(column_norms(&self.fit.correlations(&atoms)))
                .for_each(|(&i, score)| self.scores[i] = score);
            if !self.round() {
                break;
            }
        }
    }

    /// The worst violators outside the support, worst first.
    fn violators(&self, lambda: f64) -> Vec<usize> {
        let wanted = self.wanted();
        let mut scores = self.scores.clone();
        self.active.iter().for_each(|&i| scores[i] = 0.0);
        let mut violators: Vec<usize> = (0..scores.len()).filter(|&i| scores[i] > lambda).collect();
        let worst_first = |&i: &usize, &j: &usize| scores[j].total_cmp(&scores[i]).then(i.cmp(&j));
        if violators.len() > SHORTLIST_FACTOR * wanted {
            violators.select_nth_unstable_by(SHORTLIST_FACTOR * wanted, worst_first);
            violators.truncate(SHORTLIST_FACTOR * wanted);
        }
        violators.sort_unstable_by(worst_first);
        violators
    }

    /// As many of the violators as are wanted, skipping any that is too like a worse one.
    fn unalike(&mut self, mut violators: Vec<usize>) -> Vec<usize> {
        let wanted = self.wanted();
        if violators.len() <= MIN_NEW_ATOMS || self.are_unalike {
            violators.truncate(wanted);
            return violators;
        }
        let mut chosen = Vec::new();
        let mut units = Mat::<T>::zeros(self.scaled.data.ncols(), wanted + MIN_NEW_ATOMS);
        for batch in violators.chunks(MIN_NEW_ATOMS) {
            let mut atoms = self.scaled.atoms(batch);
            let lengths = column_norms(&atoms);
            scale_columns(&mut atoms, lengths.into_iter().map(f64::recip));
            let before = chosen.len();
            units.subcols_mut(before, batch.len()).copy_from(&atoms);
            let likeness = product(atoms.adjoint(), units.subcols(0, before + batch.len()));
            let mut rivals: Vec<usize> = (0..before).collect();
            for (i, &atom) in batch.iter().enumerate() {
                let is_unlike = |&j: &usize| likeness[(i, j)].dot(likeness[(i, j)]) <= MAX_COHERENCE.powi(2);
                if rivals.iter().all(is_unlike) {
                    units.col_mut(chosen.len()).copy_from(atoms.col(i));
                    rivals.push(before + i);
                    chosen.push(atom);
                }
            }
            if chosen.len() >= wanted {
                break;
            }
        }
        self.are_unalike = chosen.len() >= 2 * MIN_NEW_ATOMS && violators.starts_with(&chosen);
        chosen
    }
}

impl<T: Double> Iteration for WorkingSet<'_, T> {
    fn step(&mut self) -> Result<Step> {
        if !self.certify().proves(self.tol) {
            if self.round() {
                self.rounds_on_a_pool();
            }
            self.scores = self.scaled.scores(&self.fit.residual);
        }
        let Certificate { objective, gap } = self.certify();
        let measures = vec![
            ("lambda", self.lambda),
            ("objective", objective.unwrap_or(f64::NAN)),
            ("support", self.active.len() as f64),
        ];
        Ok(Step { residual: gap.unwrap_or(f64::NAN), check: Check::Gap, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(self.certify())
    }
}
