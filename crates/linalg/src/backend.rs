//! faer's kernels, compiled once for each scalar type.
//!
//! Generic code is compiled again in every crate that uses it, and faer's takes minutes. These methods are
//! not generic, so their callers link to one copy. All run on the calling thread: faer's own threading can
//! deadlock when nested, so [`crate::product`] splits the work instead.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
};
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place_with_conj;
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par, Side, c32, c64};

/// A matrix, and whether to read it conjugated.
pub type Factor<'a, T> = (MatRef<'a, T>, Conj);

/// What is compiled in both precisions.
pub trait Kernels: Sized + Send + Sync {
    /// `out (+)= scale·a·b`.
    fn product(out: MatMut<Self>, accum: Accum, a: Factor<Self>, b: Factor<Self>, scale: Self);
    /// The lower triangle of `out += a·aᴴ`.
    fn add_gram(out: MatMut<Self>, a: MatRef<Self>);
    /// Overwrites the lower triangle with its Cholesky factor, and says whether there is one.
    fn cholesky(matrix: MatMut<Self>) -> bool;
    /// `rhs ← lower⁻¹·rhs`.
    fn solve_lower(lower: Factor<Self>, rhs: MatMut<Self>);
    /// `block ← Q·block`, for the reflections and block factors of [`Decompositions::tridiagonalize`].
    fn reflect(reflections: MatRef<Self>, factors: MatRef<Self>, block: MatMut<Self>);
}

/// What is compiled in double precision alone, since a single-precision SVD of a tall matrix can be wrong
/// by several percent.
pub trait Decompositions: Sized {
    /// `U`, the singular values and `V`.
    fn thin_svd(matrix: MatRef<Self>) -> Option<(Mat<Self>, Vec<f64>, Mat<Self>)>;
    /// Ascending eigenvalues, and eigenvectors, from the lower triangle.
    fn eigen(matrix: MatRef<Self>) -> Option<(Vec<f64>, Mat<Self>)>;
    /// Ascending eigenvalues from the lower triangle.
    fn eigenvalues(matrix: MatRef<Self>) -> Option<Vec<f64>>;
    /// Overwrites the lower triangle with a tridiagonal matrix and the reflections below it that lead there.
    /// Returns their block factors.
    fn tridiagonalize(matrix: MatMut<Self>) -> Mat<Self>;
    /// `Q` and `R`.
    fn thin_qr(matrix: MatRef<Self>) -> (Mat<Self>, Mat<Self>);
}

macro_rules! kernels {
    ($($scalar:ty),*) => {$(
        impl Kernels for $scalar {
            #[inline(never)]
            fn product(out: MatMut<Self>, accum: Accum, a: Factor<Self>, b: Factor<Self>, scale: Self) {
                matmul_with_conj(out, accum, a.0, a.1, b.0, b.1, scale, Par::Seq);
            }

            #[inline(never)]
            fn add_gram(out: MatMut<Self>, a: MatRef<Self>) {
                let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                let (b, one) = (a.transpose(), num_traits::one());
                triangular::matmul_with_conj(
                    out, lower, Accum::Add, a, full, Conj::No, b, full, Conj::Yes, one, Par::Seq,
                );
            }

            #[inline(never)]
            fn cholesky(matrix: MatMut<Self>) -> bool {
                let need = cholesky_in_place_scratch::<Self>(matrix.nrows(), Par::Seq, Default::default());
                let mut scratch = MemBuffer::new(need);
                let stack = MemStack::new(&mut scratch);
                cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default()).is_ok()
            }

            #[inline(never)]
            fn solve_lower(lower: Factor<Self>, rhs: MatMut<Self>) {
                solve_lower_triangular_in_place_with_conj(lower.0, lower.1, rhs, Par::Seq);
            }

            #[inline(never)]
            fn reflect(reflections: MatRef<Self>, factors: MatRef<Self>, block: MatMut<Self>) {
                let need = reflect_scratch::<Self>(reflections.nrows(), factors.nrows(), block.ncols());
                let mut scratch = MemBuffer::new(need);
                reflect(reflections, factors, Conj::No, block, Par::Seq, MemStack::new(&mut scratch));
            }
        }
    )*};
}

macro_rules! decompositions {
    ($($scalar:ty),*) => {$(
        impl Decompositions for $scalar {
            #[inline(never)]
            fn thin_svd(matrix: MatRef<Self>) -> Option<(Mat<Self>, Vec<f64>, Mat<Self>)> {
                let svd = matrix.thin_svd().ok()?;
                let values = svd.S().column_vector().iter().map(|&x| crate::Scalar::re(x)).collect();
                Some((svd.U().to_owned(), values, svd.V().to_owned()))
            }

            #[inline(never)]
            fn eigen(matrix: MatRef<Self>) -> Option<(Vec<f64>, Mat<Self>)> {
                let eigen = matrix.self_adjoint_eigen(Side::Lower).ok()?;
                let values = eigen.S().column_vector().iter().map(|&x| crate::Scalar::re(x)).collect();
                Some((values, eigen.U().to_owned()))
            }

            #[inline(never)]
            fn eigenvalues(matrix: MatRef<Self>) -> Option<Vec<f64>> {
                matrix.self_adjoint_eigenvalues(Side::Lower).ok()
            }

            #[inline(never)]
            fn tridiagonalize(matrix: MatMut<Self>) -> Mat<Self> {
                let order = matrix.nrows();
                let mut factors = Mat::zeros(recommended_block_size::<Self>(order, order), order - 1);
                let need = tridiag_in_place_scratch::<Self>(order, Par::Seq, Default::default());
                let mut scratch = MemBuffer::new(need);
                let stack = MemStack::new(&mut scratch);
                tridiag_in_place(matrix, factors.as_mut(), Par::Seq, stack, Default::default());
                factors
            }

            #[inline(never)]
            fn thin_qr(matrix: MatRef<Self>) -> (Mat<Self>, Mat<Self>) {
                let qr = matrix.qr();
                (qr.compute_thin_Q(), qr.thin_R().to_owned())
            }
        }
    )*};
}

kernels!(f32, f64, c32, c64);
decompositions!(f64, c64);
