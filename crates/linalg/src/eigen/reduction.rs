//! A Hermitian matrix as a real tridiagonal one in another basis.

use faer::{Accum, Mat, MatRef};

use super::trailing::Trailing;
use super::tridiagonal::Tridiagonal;
use crate::cholesky::solve_adjoint;
use crate::{Scalar, column_blocks, in_parallel, in_pool, multiply, product, threads_for, zeros};

/// Single precision takes over once the Frobenius norm of what is left is within this many floors.
const SINGLE_RANGE: f64 = 400.0;
/// The most reflections that are applied as one product.
const BLOCK: usize = 48;

/// The matrix `Q·P·tridiagonal·Pᴴ·Qᴴ`, where `Q` is a product of reflections and `P` is a diagonal of phases.
pub(super) struct Reduction<T: Scalar> {
    pub tridiagonal: Tridiagonal,
    /// Each column `v` stands for `I − v·vᴴ`.
    reflections: Mat<T>,
    phases: Vec<T::Double>,
}

impl<T: Scalar> Reduction<T> {
    /// Reduces `matrix/scale` from its lower triangle, accurately enough for the eigenvalues above `floor`.
    ///
    /// As in Lanczos's method, the first few steps draw out any dominant eigenvalues. What they leave is small, so
    /// that rounding it to single precision costs no accuracy, and halves the time.
    pub fn new(matrix: MatRef<T::Double>, scale: f64, floor: f64) -> Self {
        let order = matrix.nrows();
        let tridiagonal = Tridiagonal { diagonal: Vec::with_capacity(order), couplings: vec![0.0] };
        let mut reduction =
            Self { tridiagonal, reflections: zeros(order, order), phases: vec![Scalar::of(1.0)] };
        in_pool(order.pow(3), || {
            let mut trailing = Trailing::new(matrix, scale.recip());
            // The margin covers what rounding makes of the subtractions below.
            let mut squares = if T::IS_SINGLE { trailing.squares() * (1.0 + 1e-13) } else { f64::INFINITY };
            let mut is_small = false;
            while trailing.done() < order && !is_small {
                is_small = squares < (SINGLE_RANGE * floor.max(0.0) / scale).powi(2);
                squares -= reduction.step(&mut trailing);
            }
            if trailing.done() < order {
                let mut trailing = trailing.cast::<T>();
                (trailing.done()..order).for_each(|_| _ = reduction.step(&mut trailing));
            }
        });
        reduction
    }

    /// Takes one row and column off `trailing`, and returns the sum of their squares.
    fn step<W: Scalar>(&mut self, trailing: &mut Trailing<W>) -> f64 {
        let index = trailing.done();
        let (entry, coupling) = trailing.reflect();
        let stored = self.reflections.col_as_slice_mut(index).iter_mut().zip(trailing.reflection());
        stored.skip(index).for_each(|(stored, x)| *stored = x.cast());
        let turned = coupling.cast::<T::Double>() * self.phases[index];
        let size = turned.magnitude();
        self.phases.push(if size.is_normal() { turned.times(size.recip()) } else { Scalar::of(1.0) });
        self.tridiagonal.diagonal.push(entry);
        self.tridiagonal.couplings.push(size);
        entry * entry + 2.0 * size * size
    }

    /// Vectors of the tridiagonal matrix, in the original basis.
    ///
    /// A run of reflections `V` is `I − V·S⁻¹·Vᴴ`, where `S` is the upper triangle of `VᴴV` with ones on its diagonal.
    pub fn restore(&self, vectors: MatRef<f64>) -> Mat<T> {
        let (order, count) = vectors.shape();
        let mut restored = Mat::from_fn(order, count, |i, j| self.phases[i].times(vectors[(i, j)]).cast());
        let block = count.clamp(BLOCK / 6, BLOCK);
        let run = |first: usize| {
            let run = self.reflections.get(first.., first..order.min(first + block));
            let mut overlaps = product(run.adjoint(), run);
            overlaps.diagonal_mut().fill(T::of(1.0));
            (first, run, overlaps)
        };
        let runs: Vec<_> = (0..order).step_by(block).map(run).collect();
        let width = count.div_ceil(threads_for(order * order * count)).max(1);
        in_parallel(column_blocks(restored.as_mut(), width), |mut share| {
            for (first, run, overlaps) in runs.iter().rev() {
                let rest = share.as_mut().get_mut(*first.., ..);
                let mut along = product(run.adjoint(), rest.as_ref());
                solve_adjoint(overlaps.as_ref(), along.as_mut());
                multiply(rest, Accum::Add, *run, along.as_ref(), -1.0);
            }
        });
        restored
    }
}
