//! Dense decompositions. They work in double precision, whatever the scalar type.

use faer::{Mat, MatRef};

use crate::backend::Decompositions;
use crate::{Cholesky, Eigen, Error, LowRank, Real, Result, Scalar, cast, gram, map, product, scale_columns};

/// The largest part of any entry, or `None` for a zero matrix. Decompositions divide by it, since their iterations
/// can overflow or fail to end otherwise.
pub(crate) fn scale_of<T: Scalar>(matrix: MatRef<T>) -> Result<Option<f64>> {
    if !matrix.is_all_finite() {
        return Err(Error::Numerical("a matrix to decompose holds values that are not finite"));
    }
    Ok(Some(matrix.norm_max().widen()).filter(|scale| scale.recip().is_finite()))
}

/// The matrix over its [`scale_of`], and that scale.
pub(crate) fn normalized<T: Scalar>(matrix: MatRef<T>) -> Result<Option<(Mat<T::Double>, f64)>> {
    let divided = |inverse: f64| map(matrix, |x| x.cast::<T::Double>().times(inverse));
    Ok(scale_of(matrix)?.map(|scale| (divided(scale.recip()), scale)))
}

/// The singular value decomposition, with as many factors as the shorter side, or none for a zero matrix.
pub fn thin_svd<T: Scalar>(matrix: MatRef<T>) -> Result<LowRank<T>> {
    let Some((unit, scale)) = normalized(matrix)? else {
        return Ok(LowRank::zeros(matrix.nrows(), matrix.ncols()));
    };
    let mut svd = match T::Double::thin_svd(unit.as_ref()) {
        Some((u, s, v)) => LowRank { u, s, v },
        None if unit.nrows() <= unit.ncols() => svd_through_gram(unit.as_ref())?,
        None => svd_through_gram(unit.transpose())?.into_transpose(),
    };
    svd.s.iter_mut().for_each(|value| *value *= scale);
    Ok(svd.cast())
}

/// For the rare wide matrix on which faer's SVD does not converge.
fn svd_through_gram<T: Scalar>(wide: MatRef<T>) -> Result<LowRank<T>> {
    let u: Mat<T> = cast(Eigen::new(gram(wide).as_ref())?.vectors.as_ref());
    let (mut v, triangle) = thin_qr(product(wide.adjoint(), u.as_ref()).as_ref());
    let diagonal: Vec<f64> = (0..u.ncols()).map(|j| triangle[(j, j)].re().widen()).collect();
    scale_columns(&mut v, diagonal.iter().map(|x| x.signum()));
    Ok(LowRank { u, s: diagonal.iter().map(|x| x.abs()).collect(), v })
}

/// `Q` with orthonormal columns and upper triangular `R`, by Householder reflections.
pub fn thin_qr<T: Scalar>(matrix: MatRef<T>) -> (Mat<T>, Mat<T>) {
    let (q, r) = T::Double::thin_qr(cast(matrix).as_ref());
    (cast(q.as_ref()), cast(r.as_ref()))
}

/// An orthonormal basis whose first `k` columns span the first `k` of a tall `block`, for every `k`.
///
/// This is Cholesky QR, or the several times slower [`thin_qr`] where columns are nearly dependent.
pub fn orthonormalize<T: Scalar>(block: MatRef<T>) -> Mat<T> {
    match inverse_factor(&gram(block.transpose())) {
        Some(inverse) => product(block, cast::<_, T>(inverse.transpose()).as_ref()),
        None => thin_qr(block).0,
    }
}

/// `L⁻¹` for the inner products `L·Lᴴ` of some vectors, if those are clearly independent.
pub(crate) fn inverse_factor<T: Scalar<Real = f64>>(inner: &Mat<T>) -> Option<Mat<T>> {
    /// Cholesky QR loses orthogonality as the inverse square of its smallest relative pivot.
    const MIN_PIVOT: f64 = 0.05;
    let (factor, order) = (Cholesky::new(inner.clone())?, inner.nrows());
    (0..order).all(|j| factor.lower()[(j, j)].re() > MIN_PIVOT * inner[(j, j)].re().sqrt()).then(|| {
        let mut inverse = Mat::identity(order, order);
        factor.whiten(inverse.as_mut());
        inverse
    })
}
