//! Cholesky's factorisation and its solves, in the precision of the matrix and on all threads.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, Mat, MatMut, MatRef};

use crate::backend::Factor;
use crate::product::add_gram;
use crate::{Scalar, column_blocks, in_parallel, threads_for};

/// The columns that one thread factors, before all update the rest.
const PANEL: usize = 192;

/// The factor `L` of a positive definite matrix `L·Lᴴ`.
#[derive(Debug, Clone)]
pub struct Cholesky<T> {
    lower: Mat<T>,
}

impl<T: Scalar> Cholesky<T> {
    /// Factors a Hermitian matrix from its lower triangle, or gives `None` if it is not positive definite.
    pub fn new(mut matrix: Mat<T>) -> Option<Self> {
        let mut rest = matrix.as_mut();
        while rest.nrows() > 2 * PANEL
            && let threads @ 2.. = threads_for(PANEL * rest.nrows() * rest.nrows() / 2)
        {
            let (mut corner, _, mut below, later) = rest.split_at_mut(PANEL, PANEL);
            T::cholesky(corner.rb_mut()).then_some(())?;
            solve_lower((corner.rb(), Conj::Yes), below.rb_mut().transpose_mut());
            rest = later;
            add_gram(rest.rb_mut(), below.rb(), -1.0, threads);
        }
        T::cholesky(rest).then_some(())?;
        (0..matrix.ncols()).for_each(|j| matrix.col_as_slice_mut(j)[..j].fill(T::default()));
        Some(Self { lower: matrix })
    }

    /// `L`, with zeros above the diagonal.
    pub fn lower(&self) -> MatRef<'_, T> {
        self.lower.as_ref()
    }

    /// `rhs ← L⁻¹·rhs`.
    pub fn whiten(&self, rhs: MatMut<T>) {
        solve_lower((self.lower(), Conj::No), rhs);
    }

    /// `rhs ← (L·Lᴴ)⁻¹·rhs`.
    pub fn solve(&self, mut rhs: MatMut<T>) {
        self.whiten(rhs.rb_mut());
        solve_adjoint(self.lower(), rhs);
    }
}

fn solve_lower<T: Scalar>(lower: Factor<T>, rhs: MatMut<T>) {
    /// With fewer columns each, threads would wait on memory for the triangle.
    const MIN_WIDTH: usize = 16;
    let (order, cols) = rhs.shape();
    let width = cols.div_ceil(threads_for(order * order / 2 * cols)).max(MIN_WIDTH);
    if width >= cols {
        return T::solve_lower(lower, rhs);
    }
    in_parallel(column_blocks(rhs, width), |share| T::solve_lower(lower, share));
}

/// `rhs ← lower⁻ᴴ·rhs`. An upper triangle, read backwards, is a lower one.
pub(crate) fn solve_adjoint<T: Scalar>(lower: MatRef<T>, rhs: MatMut<T>) {
    solve_lower((lower.transpose().reverse_rows_and_cols(), Conj::Yes), rhs.reverse_rows_mut());
}
