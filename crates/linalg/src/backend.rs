//! faer's kernels, compiled once for each scalar type.
//!
//! Generic code is compiled again in every crate that uses it, and faer's takes minutes. These methods are
//! not generic, so their callers link to one copy. All run on the calling thread: faer's own threading can
//! deadlock when nested, so [`crate::product`] splits the work instead.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place_with_conj;
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par, Side, c32, c64};

use crate::{Eigen, Result};

/// A matrix, and whether to read it conjugated.
pub type Factor<'a, T> = (MatRef<'a, T>, Conj);

/// What is compiled in both precisions.
pub trait Kernels: Sized + Send + Sync {
    /// `out (+)= scale·a·b`.
    fn product(out: MatMut<Self>, accum: Accum, a: Factor<Self>, b: Factor<Self>, scale: Self);
    /// The lower triangle of `out += scale·a·aᴴ`.
    fn add_gram(out: MatMut<Self>, a: MatRef<Self>, scale: Self);
    /// Overwrites the lower triangle with its Cholesky factor, and says whether there is one.
    fn cholesky(matrix: MatMut<Self>) -> bool;
    /// `rhs ← lower⁻¹·rhs`.
    fn solve_lower(lower: Factor<Self>, rhs: MatMut<Self>);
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
    /// `Q` and `R`.
    fn thin_qr(matrix: MatRef<Self>) -> (Mat<Self>, Mat<Self>);
}

/// Our own eigensolver, which is as slow to compile. `D` is the type in double precision.
pub trait Eigenpairs<D>: Sized {
    /// [`Eigen::above`].
    fn eigenpairs(matrix: MatRef<D>, floor: f64, most: usize) -> Result<Eigen<Self>>;
}

macro_rules! eigenpairs {
    ($($scalar:ty: $double:ty),*) => {$(
        impl Eigenpairs<$double> for $scalar {
            #[inline(never)]
            fn eigenpairs(matrix: MatRef<$double>, floor: f64, most: usize) -> Result<Eigen<Self>> {
                Eigen::by_bisection(matrix, floor, most)
            }
        }
    )*};
}

macro_rules! kernels {
    ($($scalar:ty),*) => {$(
        impl Kernels for $scalar {
            #[inline(never)]
            fn product(out: MatMut<Self>, accum: Accum, a: Factor<Self>, b: Factor<Self>, scale: Self) {
                matmul_with_conj(out, accum, a.0, a.1, b.0, b.1, scale, Par::Seq);
            }

            #[inline(never)]
            fn add_gram(out: MatMut<Self>, a: MatRef<Self>, scale: Self) {
                let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
                let b = a.transpose();
                triangular::matmul_with_conj(
                    out, lower, Accum::Add, a, full, Conj::No, b, full, Conj::Yes, scale, Par::Seq,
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
            fn thin_qr(matrix: MatRef<Self>) -> (Mat<Self>, Mat<Self>) {
                let qr = matrix.qr();
                (qr.compute_thin_Q(), qr.thin_R().to_owned())
            }
        }
    )*};
}

kernels!(f32, f64, c32, c64);
decompositions!(f64, c64);
eigenpairs!(f32: f64, f64: f64, c32: c64, c64: c64);
