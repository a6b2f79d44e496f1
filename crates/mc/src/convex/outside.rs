//! The residual outside the present components: its directions that should enter, and a bound on its norm.

use rankfold_linalg::Result;
use rankfold_linalg::random::{Generator, gaussian};

use super::entries::Entries;
use super::survey::Survey;
use crate::alternation::BLOCK;
use crate::krylov::{Krylov, Ritz};

/// The Krylov depth that finds clear directions.
const FIRST_DEPTH: usize = 3;
/// A proof takes as many of these depths as it needs.
const DEPTHS: [usize; 14] = [3, 4, 5, 6, 7, 8, 10, 14, 20, 28, 40, 56, 80, 110];
/// A proof that has failed still goes this deep, so that its directions are worth having.
const FAILED_DEPTH: usize = 10;
/// One that can only report how far it fell short goes at most this deep.
const REPORT_DEPTH: usize = 40;
/// Directions below the penalty that are returned, and may become guards.
const SPARE: usize = 2 * BLOCK;

/// A Krylov space of the residual outside the present components, from a random block.
pub struct Outside<'a> {
    krylov: Krylov<'a>,
    entries: &'a Entries,
    width: usize,
}

impl<'a> Outside<'a> {
    pub fn new(entries: &'a Entries, survey: &'a Survey, width: usize, generator: &mut Generator) -> Self {
        let start = gaussian(entries.data().shape().1, width, generator);
        Self {
            krylov: Krylov::new(survey.residual(entries), Some(survey.bases[1].as_ref()), start),
            entries,
            width,
        }
    }

    /// The clearest directions, one for each vector of the block.
    pub fn glance(mut self) -> Result<Ritz> {
        self.krylov.deepen(FIRST_DEPTH)?;
        self.krylov.ritz(f64::INFINITY, self.width)
    }

    /// The directions above the penalty, however many there are. Where they are dense, the space grows until
    /// keeping it orthogonal would cost much more than the products with the residual.
    pub fn search(mut self, penalty: f64) -> Result<Ritz> {
        let (count, cols) = (self.entries.data().count(), self.entries.data().shape().1);
        let most = ((3 * count / cols).min(cols / 4) / self.width).max(FIRST_DEPTH);
        let mut depth = FIRST_DEPTH;
        loop {
            self.krylov.deepen(depth)?;
            let ritz = self.krylov.ritz(penalty, SPARE)?;
            let found = ritz.count_above(penalty);
            // At the edge of a dense spectrum, an estimate is low by about the inverse square of the depth.
            let is_settled = ritz.after(found) * (1.0 + 1.5 / (depth * depth) as f64) < penalty;
            let is_ample = depth * self.width >= (8 * found).max(2 * count / cols / 3);
            if is_settled || is_ample || depth == most {
                return Ok(ritz);
            }
            depth = if 3 * depth > most { most } else { 2 * depth };
        }
    }

    /// The leading directions, and a bound on the norm that is as sharp as it needs to be to bring `gap` within
    /// `tol`. If that cannot be done and the run `is_over`, it is still sharp enough to say how large the gap is.
    ///
    /// A Krylov estimate errs low. Far below the penalty, the most that it can err by is added. Near it, the
    /// estimate is converged, and its residual is added.
    pub fn bound(
        mut self,
        penalty: f64,
        tol: f64,
        is_over: bool,
        gap: impl Fn(f64) -> Result<f64>,
    ) -> Result<(Ritz, f64)> {
        let mut depths = DEPTHS.into_iter().peekable();
        loop {
            let depth = depths.next().expect("the last depth returns");
            self.krylov.deepen(depth)?;
            let ritz = self.krylov.ritz(penalty, SPARE)?;
            let (first, square) = (ritz.after(0), ritz.after(0).powi(2));
            let mut bound = if first > 0.0 { first * self.krylov.uncertainty() } else { 0.0 };
            let distance = (penalty * penalty - square).abs();
            let converged = ritz.residual <= (0.25 * distance).max(0.2 * tol * square).min(1e-3 * square);
            if converged {
                bound = bound.min((square + ritz.residual).sqrt());
            }
            let is_done = if (converged || bound < penalty) && gap(bound)? <= tol {
                true
            } else if converged || depth >= FAILED_DEPTH {
                let least = gap(first)?;
                least > tol && (!is_over || converged || depth >= REPORT_DEPTH || gap(bound)? < 2.0 * least)
            } else {
                false
            };
            if is_done || depths.peek().is_none() {
                return Ok((ritz, bound));
            }
        }
    }
}
