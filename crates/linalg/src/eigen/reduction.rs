//! A Hermitian matrix as a real tridiagonal one in another basis.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::tridiagonal::Tridiagonal;
use crate::backend::Decompositions;
use crate::{Scalar, cast, threads_for};

/// The matrix `Q·P·tridiagonal·Pᴴ·Qᴴ`, where `Q` is a product of reflections and `P` is a diagonal of phases.
pub(super) struct Reduction<D> {
    pub tridiagonal: Tridiagonal,
    reflections: Mat<D>,
    factors: Mat<D>,
    phases: Vec<D>,
}

impl<D: Scalar<Real = f64> + Decompositions> Reduction<D> {
    /// Reduces a matrix of order two or more, from its lower triangle.
    pub fn new(mut matrix: Mat<D>) -> Self {
        let (order, factors) = (matrix.nrows(), D::tridiagonalize(matrix.as_mut()));
        let (mut couplings, mut phases) = (vec![0.0; order + 1], vec![D::of(1.0); order]);
        for i in 1..order {
            let turned = matrix[(i, i - 1)] * phases[i - 1];
            couplings[i] = turned.magnitude();
            if couplings[i].is_normal() {
                phases[i] = turned.times(couplings[i].recip());
            }
        }
        let diagonal = (0..order).map(|i| matrix[(i, i)].re()).collect();
        Self { tridiagonal: Tridiagonal { diagonal, couplings }, reflections: matrix, factors, phases }
    }

    /// Vectors of the tridiagonal matrix, in the original basis and the precision of `T`.
    pub fn restore<T: Scalar>(&self, vectors: MatRef<f64>) -> Mat<T> {
        let (order, count) = vectors.shape();
        let mut restored = Mat::from_fn(order, count, |i, j| self.phases[i].times(vectors[(i, j)]).cast());
        let reflections: Mat<T> = cast(self.reflections.submatrix(1, 0, order - 1, order - 1));
        let factors: Mat<T> = cast(self.factors.as_ref());
        let width = count.div_ceil(threads_for(order * order * count)).max(1);
        let shares: Vec<_> = crate::column_blocks(restored.subrows_mut(1, order - 1), width).collect();
        shares.into_par_iter().for_each(|share| T::reflect(reflections.as_ref(), factors.as_ref(), share));
        restored
    }
}
