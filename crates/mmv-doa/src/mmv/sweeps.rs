//! Accelerated coordinate descent on a working set. It suits many atoms, unless most are nearly dependent.

use rankfold_linalg::simd::dot;
use rankfold_linalg::{Double, Mat, in_pool};

use super::anderson::Anderson;
use super::descent::{BLOCK, Blocks, Descent};
use super::scaled::Fit;
use super::working_set::Goal;
use crate::dense::{column_norms, largest};

/// Newton's method would cut the gap tenfold in about this many steps. Sweeps give up when they cost more.
const NEWTON_STEPS_PER_DECADE: f64 = 1.5;
/// No tenfold cut takes fewer sweeps than this, with the products that start and end them.
const MIN_PATIENCE: f64 = 6.0;
/// Steps can grow at first, so this many sweeps are not judged.
const FREE_SWEEPS: f64 = 3.0;
/// The most sweeps in a round, so that limits and interruptions are noticed.
const MAX_SWEEPS: usize = 200;
/// The most that single precision is trusted to cut the gap from one start.
const MAX_CUT: f64 = 1e-4;
/// The sweeps that an extrapolation draws on.
const DEPTH: usize = 5;

pub(super) struct Sweeps<'a, T: Double> {
    atoms: &'a Mat<T>,
    data: &'a Mat<T>,
    lambda: f64,
    blocks: Blocks<T>,
    /// How many sweeps a tenfold cut in the gap may take.
    patience: f64,
    taken: usize,
}

impl<'a, T: Double> Sweeps<'a, T> {
    /// The sweeps that cost what Newton's method does to cut the gap tenfold, unless they are too few to do so.
    pub fn patience(atoms: &Mat<T>, data: &Mat<T>) -> Option<f64> {
        let [sensors, count, vectors] = [atoms.nrows(), atoms.ncols(), data.nrows()].map(|size| size as f64);
        // A product with few vectors is bound by memory, and costs as much as one with eight.
        let pass = 2.0 * sensors * count * vectors.max(8.0);
        // The updates within a block cost about as much as twice its size in further sensors.
        let sweep = pass * (1.0 + 2.0 * BLOCK as f64 / sensors);
        let order = sensors.min(count);
        let newton = 2.0 * pass + count * (2.0 * order * order + count * (order + vectors));
        let patience = NEWTON_STEPS_PER_DECADE * newton / sweep;
        (patience >= MIN_PATIENCE && atoms.ncols() > 2 * BLOCK).then_some(patience)
    }

    pub fn new(atoms: &'a Mat<T>, data: &'a Mat<T>, lambda: f64, patience: f64) -> Self {
        Self { atoms, data, lambda, blocks: Blocks::new(atoms), patience, taken: 0 }
    }

    /// Improves `fit`, and says whether it did so fast enough to be worth another round.
    pub fn minimize(mut self, fit: &mut Fit<T>, goal: Goal) -> bool {
        let mut target = None;
        loop {
            let correlations = fit.correlations(self.atoms);
            let worst = largest(&column_norms(&correlations));
            let gap = fit.certify(self.data, self.lambda, worst).gap.unwrap_or(0.0);
            let target = *target.get_or_insert(goal.gap(gap));
            if gap <= target {
                return true;
            }
            let (work, cut) =
                (self.atoms.nrows() * fit.x.nrows() * fit.x.ncols(), (target / gap).max(MAX_CUT));
            let (x, is_fast) = in_pool(work, || self.descend(&fit.x, &correlations, cut));
            *fit = Fit::new(x, self.atoms, self.data);
            if !is_fast || goal.is_rough() || self.taken >= MAX_SWEEPS {
                return is_fast;
            }
        }
    }

    /// Sweeps until the steps have shrunk by `cut`, since the gap shrinks with them, or until they crawl.
    fn descend(&mut self, x: &Mat<T>, correlations: &Mat<T>, cut: f64) -> (Mat<T>, bool) {
        let mut descent = Descent::new(&self.blocks, x, correlations, self.lambda);
        let mut anderson = Anderson::new(DEPTH);
        let (mut first, mut least, mut last, mut sweeps) = (None, f64::INFINITY, f64::INFINITY, 0.0);
        loop {
            descent.sweep();
            (sweeps, self.taken) = (sweeps + 1.0, self.taken + 1);
            let step = dot(&descent.step, &descent.step).sqrt();
            let first = *first.get_or_insert(step);
            least = least.min(step);
            // Half a decade is taken on trust, but not at the end, or a long patience would never run out.
            let trusted = if self.taken < MAX_SWEEPS { 0.5 } else { 0.0 };
            let is_fast = sweeps - FREE_SWEEPS <= self.patience * (first / least).log10().max(trusted);
            if step <= cut * first || !is_fast || self.taken >= MAX_SWEEPS {
                return (descent.x(), is_fast);
            }
            // An extrapolation that led to a longer step is taken back.
            if step <= last || !anderson.undo(&mut descent.change) {
                anderson.extrapolate(&mut descent.change, &descent.step);
                last = step;
            }
        }
    }
}
