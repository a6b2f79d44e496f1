#![doc = include_str!("../README.md")]

mod lift;
mod projection;
mod rule;
mod spectral;

pub use lift::{Columnwise, Entrywise, Rowwise};
pub use projection::{Affine, Ball, Bounds, NonNegative};
use rankfold_linalg::{LowRank, MatMut, Result, Scalar};
pub use rule::{Half, Hard, Penalty, Ridge, Shrink, Soft};
pub use spectral::Spectral;

/// The proximal operator of a function `f` of a matrix.
pub trait Prox<T: Scalar> {
    /// Replaces `x` by `argmin f(X) + ‖X − x‖²/(2·step)`, and returns `f` there.
    ///
    /// It takes `&mut self` so that an operator can keep a factorisation or a subspace warm.
    fn apply(&mut self, x: MatMut<T>, step: f64) -> Result<f64>;

    /// The singular factors of the last result, if the operator found them on its way.
    fn factors(&self) -> Option<&LowRank<T>> {
        None
    }
}

impl<T: Scalar, P: Prox<T> + ?Sized> Prox<T> for &mut P {
    fn apply(&mut self, x: MatMut<T>, step: f64) -> Result<f64> {
        (**self).apply(x, step)
    }

    fn factors(&self) -> Option<&LowRank<T>> {
        (**self).factors()
    }
}
