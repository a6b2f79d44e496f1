//! A look at the spectrum of the residual `R`, which says how to change the rank, and proves the gap.

use rankfold_admm_core::Certificate;
use rankfold_linalg::{Accum, Mat, MatRef, Pattern, Result, multiply, product, simd, spectral_norm};

use super::Nuclear;
use crate::alternation::{energy, selected, stacked};
use crate::kernel::{Precision, Sparse, Values};
use crate::krylov::{Known, Krylov, Ritz};

/// The Krylov depth that finds directions worth adding. With less, weak ones are found late.
const FIRST_DEPTH: usize = 3;
/// A proof takes as many of these depths as it needs.
const DEPTHS: [usize; 7] = [4, 6, 9, 13, 19, 28, 40];

pub struct Survey {
    /// Orthonormal factors: the present components, then those that enter.
    bases: [Mat<f64>; 2],
    /// The singular values of the present components.
    values: Vec<f64>,
    /// `uᵀ·R·v` for every component.
    slopes: Vec<f64>,
    pub certificate: Certificate,
}

impl Survey {
    /// How many new directions of the residual exceed the penalty.
    pub fn entering(&self) -> usize {
        self.slopes.len() - self.values.len()
    }

    /// The factors after an exact line search on each singular value. New components enter, and weak ones
    /// leave, at once, where alternation alone would take many sweeps.
    pub fn resized(&self, pattern: &Pattern, penalty: f64) -> [Mat<f64>; 2] {
        let seen = Sparse { pattern, values: Values::Ones, precision: Precision::Single };
        let curvatures = seen.coverage(self.bases[0].as_ref(), self.bases[1].as_ref());
        let size = |k: usize| self.values.get(k).unwrap_or(&0.0) + (self.slopes[k] - penalty) / curvatures[k];
        let kept: Vec<_> =
            (0..self.slopes.len()).filter(|&k| size(k) > 0.0).map(|k| (k, size(k).sqrt())).collect();
        self.bases.each_ref().map(|basis| selected(basis.as_ref(), &kept))
    }
}

impl Nuclear {
    /// Surveys the residual. To `prove` a gap, it first recomputes the residual from the data.
    pub(super) fn look(&mut self, prove: bool) -> Result<Survey> {
        let (values, [left, right]) = self.singular()?;
        if prove {
            self.regress(0, 0, Precision::Double);
        }

        let accuracy = 0.1 * if prove { self.tol } else { self.movement.max(self.tol) };
        // Squares of a very small residual would underflow in single precision.
        let precision = Precision::resolving(accuracy.min(1e5 * self.penalty));
        let matrix =
            Sparse { pattern: self.sides[0].pattern(), values: Values::Double(&self.residual), precision };
        let pulled = matrix.apply_transposed(left.as_ref());
        let core = product(pulled.as_ref(), right.transpose());

        let known = Known { left: left.as_ref(), right: right.as_ref(), pulled: pulled.as_ref() };
        let lambda = self.lambda();
        let mut krylov = Krylov::new(matrix, Some(known), self.block, &mut self.generator);
        krylov.deepen(FIRST_DEPTH)?;
        let mut ritz = krylov.ritz()?;
        let mut certificate = Certificate::default();
        if prove {
            let outside = bound_outside(&mut krylov, &mut ritz, lambda, self.tol)?;
            let pushed = matrix.apply(right.as_ref());
            let sides = [
                leak(pulled.clone(), core.as_ref(), right.as_ref())?,
                leak(pushed, core.transpose(), left.as_ref())?,
            ];
            // The norm of a block matrix is at most that of the matrix of its blocks' norms.
            let blocks = rankfold_linalg::faer::mat![
                [spectral_norm(core.as_ref())?, sides[0]],
                [sides[1], outside.min(f64::MAX.sqrt() / 4.0)]
            ];
            let rounding = if precision == Precision::Single { 1e-6 } else { 1e-14 };
            let misfit = energy(&self.residual);
            let norm = (spectral_norm(blocks.as_ref())? * (1.0 + rounding)).min(misfit.sqrt());
            let overlap = simd::dot(&self.residual, self.sides[0].values());
            let objective = self.goal.objective(misfit, values.iter().sum(), self.sides[0].shape());
            certificate = Certificate::between(self.goal.lower_bound(overlap, misfit, norm), objective);
        }

        let first = ritz.values.first().copied().unwrap_or(0.0);
        if self.top.is_none() && first > 0.0 {
            (self.top, self.penalty) = (Some(first), first / 2.0);
        }
        self.penalty = self.penalty.max(self.goal.lambda().unwrap_or(0.0));
        let entering = ritz.values.partition_point(|&value| value > self.penalty);
        let new_left = krylov.left(&ritz, entering);
        let bases = [
            stacked(left.as_ref(), new_left.as_ref()),
            stacked(right.as_ref(), ritz.right.subrows(0, entering)),
        ];
        let slopes =
            (0..values.len()).map(|k| core[(k, k)]).chain(ritz.values[..entering].iter().copied()).collect();
        Ok(Survey { bases, values, slopes, certificate })
    }
}

/// The spectral norm of the part of `image` outside an orthonormal factor, given the part inside.
fn leak(mut image: Mat<f64>, inside: MatRef<f64>, basis: MatRef<f64>) -> Result<f64> {
    multiply(image.as_mut(), Accum::Add, inside, basis, -1.0);
    spectral_norm(image.as_ref())
}

/// A bound on the residual's norm outside the present components, sharp enough to compare with λ.
///
/// A Krylov estimate errs low. Far below λ, the most that it can err by is added. Near λ it is converged,
/// and its residual is added.
fn bound_outside(krylov: &mut Krylov, ritz: &mut Ritz, lambda: f64, tol: f64) -> Result<f64> {
    let mut depths = DEPTHS.iter();
    loop {
        let first = ritz.values.first().copied().unwrap_or(0.0);
        let (square, mut bound) =
            (first * first, if first > 0.0 { first * krylov.uncertainty() } else { 0.0 });
        let distance = (lambda * lambda - square).abs();
        let converged = ritz.residual <= (0.25 * distance).max(0.2 * tol * square).min(1e-3 * square);
        if converged {
            bound = bound.min((square + ritz.residual).sqrt());
        }
        match depths.next() {
            Some(&depth) if !converged && bound > 0.95 * lambda => krylov.deepen(depth)?,
            _ => return Ok(bound),
        }
        *ritz = krylov.ritz()?;
    }
}
