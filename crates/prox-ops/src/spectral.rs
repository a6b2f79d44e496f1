//! A scalar rule applied to singular values.

use rankfold_linalg::{Error, GramSvd, LowRank, MatMut, Operand, Result, Scalar, SvdEngine};

use crate::lift::check_weights;
use crate::rule::weighted;
use crate::{Prox, Shrink};

/// The prox of `Σ wᵢ·penalty(σᵢ(X))`. With [`Soft`](crate::Soft) that is the nuclear norm, and the operator
/// is singular value thresholding.
pub struct Spectral<T, S> {
    rule: S,
    weights: Vec<f64>,
    engine: Box<dyn SvdEngine<T>>,
    factors: LowRank<T>,
}

impl<T: Scalar, S: Shrink> Spectral<T, S> {
    /// Weighs every singular value by one, and finds them with [`GramSvd`].
    pub fn new(rule: S) -> Self {
        Self { rule, weights: vec![1.0], engine: Box::new(GramSvd::default()), factors: LowRank::default() }
    }

    /// Gives the `i`-th largest singular value weight `i`; the last weight serves all that remain.
    ///
    /// The weights must not fall with the index, since shrinking each value alone is the prox only then.
    pub fn weighted(rule: S, weights: Vec<f64>) -> Result<Self> {
        check_weights(weights.iter().copied())?;
        if weights.is_empty() || !weights.is_sorted() {
            return Err(Error::input(
                "singular values need at least one weight, and weights that do not fall",
            ));
        }
        Ok(Self { weights, ..Self::new(rule) })
    }

    /// Replaces the SVD engine.
    pub fn with_engine(self, engine: Box<dyn SvdEngine<T>>) -> Self {
        Self { engine, ..self }
    }

    /// The prox of any operand, left as [`Prox::factors`] and never written out. Returns the penalty.
    pub fn shrink(&mut self, operand: &dyn Operand<T>, step: f64) -> Result<f64> {
        let weight = |index: usize| self.weights[index.min(self.weights.len() - 1)];
        self.engine.above(operand, self.rule.cutoff(step * weight(0)), &mut self.factors)?;
        let mut total = 0.0;
        self.factors.map_values(|index, value| {
            let (shrunk, penalty) = weighted(&self.rule, value, step, weight(index));
            total += penalty;
            shrunk
        });
        Ok(total)
    }
}

impl<T: Scalar, S: Shrink> Prox<T> for Spectral<T, S> {
    fn apply(&mut self, x: MatMut<T>, step: f64) -> Result<f64> {
        let penalty = self.shrink(&x.as_ref(), step)?;
        self.factors.expand_into(x);
        Ok(penalty)
    }

    fn factors(&self) -> Option<&LowRank<T>> {
        Some(&self.factors)
    }
}
