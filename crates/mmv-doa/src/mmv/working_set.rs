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
/// New atoms are drawn from this many times as many violators, which leaves room to skip near-duplicates.
const SHORTLIST_FACTOR: usize = 8;
/// Atoms more alike than this do not enter together: on a fine grid one peak's neighbours would fill the set.
const MAX_COHERENCE: f64 = 0.95;
/// While atoms are missing, a round only cuts its gap by this factor: more would polish the wrong problem.
const ROUND_GAP_FACTOR: f64 = 0.1;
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
    /// Whether coordinate descent has crawled on these atoms.
    needs_newton: bool,
}

impl<'a, T: Double> WorkingSet<'a, T> {
    /// Starts from `X = 0`.
    pub fn new(scaled: &'a Scaled<'a, T>) -> Self {
        let fit = Fit { x: Mat::zeros(scaled.data.nrows(), 0), residual: scaled.data.clone() };
        let (scores, lambda) = (scaled.first_scores.clone(), scaled.lambda_max);
        Self { scaled, active: Vec::new(), fit, scores, lambda, tol: 0.0, needs_newton: false }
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

    /// Says whether any atom was new. The scores are left as they were.
    fn round(&mut self) -> bool {
        let (lambda, data) = (self.scaled.lambda(self.lambda), &self.scaled.data);
        let new = self.new_atoms(lambda);
        let goal = Goal { tol: self.tol / 2.0, factor: if new.is_empty() { 0.0 } else { ROUND_GAP_FACTOR } };
        let chosen = [&self.active[..], &new].concat();
        let atoms = self.scaled.atoms(&chosen);
        self.fit.x.resize_with(data.nrows(), chosen.len(), |_, _| T::default());

        let sweeps = if self.needs_newton { None } else { Sweeps::if_cheaper(&atoms, data, lambda) };
        let swept = sweeps.map(|sweeps| sweeps.minimize(&mut self.fit, goal));
        self.needs_newton |= swept == Some(false);
        if swept != Some(true) {
            Newton::new(&atoms, data, lambda).minimize(&mut self.fit, goal);
        }

        let sizes = column_norms(&self.fit.x);
        let kept: Vec<usize> = (0..chosen.len()).filter(|&i| sizes[i] > 0.0).collect();
        self.active = kept.iter().map(|&i| chosen[i]).collect();
        self.fit.x = columns(self.fit.x.as_ref(), &kept);
        !new.is_empty()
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

    /// The worst violators outside the support, skipping any that is too like a worse one.
    fn new_atoms(&self, lambda: f64) -> Vec<usize> {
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
        if violators.len() <= MIN_NEW_ATOMS {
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
