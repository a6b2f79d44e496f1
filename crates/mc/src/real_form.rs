//! Any data as real numbers in double precision, which is all that the row kernel knows.
//!
//! A complex entry `a + ib` becomes the block `[a −b; b a]`. That keeps every singular value, each twice, and
//! doubles the squared misfit, so the convex problems keep their λ and their minimisers.

use rankfold_linalg::{
    LowRank, Mat, MatRef, Observed, Real, Result, Scalar, product, scale_columns, thin_qr, thin_svd,
};

/// The real form of `data/unit`. A complex matrix must be within half the limit on rows and columns.
pub fn to_real<T: Scalar>(data: &Observed<T>, unit: f64) -> Observed<f64> {
    if T::IS_REAL {
        return data.map(|_, _, value| value.re().widen() / unit);
    }
    let block = |(row, col, value): (usize, usize, T)| {
        let (row, col) = (2 * row as u32, 2 * col as u32);
        let (re, im) = (value.re().widen() / unit, value.im().widen() / unit);
        [(row, col, re), (row, col + 1, -im), (row + 1, col, im), (row + 1, col + 1, re)]
    };
    Observed::listed((2 * data.shape().0, 2 * data.shape().1), data.iter().flat_map(block))
        .expect("the shape was checked on entry")
}

/// The matrix whose real form is nearest to `real`. Where `real` is such a form, half of a complex result's
/// singular values are rounding.
pub fn from_real<T: Scalar>(real: LowRank<f64>) -> Result<LowRank<T>> {
    if T::IS_REAL {
        return Ok(real.cast());
    }
    let join = |factor: &Mat<f64>, scale: f64| {
        let number =
            |i: usize, k| T::Double::from_parts(scale * factor[(2 * i, k)], scale * factor[(2 * i + 1, k)]);
        Mat::from_fn(factor.nrows() / 2, factor.ncols(), number)
    };
    Ok(decomposed(join(&real.weighted_u(), 0.5).as_ref(), join(&real.v, 1.0).as_ref())?.cast())
}

/// The singular factors of `left·rightᴴ`. Each column keeps its relative accuracy, however small it is.
pub fn decomposed<T: Scalar>(left: MatRef<T>, right: MatRef<T>) -> Result<LowRank<T>> {
    if left.ncols() == 0 {
        return Ok(LowRank::zeros(left.nrows(), right.nrows()));
    }
    let (basis, triangle) = thin_qr(left);
    let right = product(right, triangle.adjoint());
    let turn = thin_svd(right.as_ref())?.v;
    let mut v = product(right.as_ref(), turn.as_ref());
    let s: Vec<f64> = v.col_iter().map(|column| column.norm_l2().widen()).collect();
    scale_columns(&mut v, s.iter().map(|value| value.recip()));
    let mut low_rank = LowRank { u: product(basis.as_ref(), turn.as_ref()), s, v };
    low_rank.map_values(|_, value| if value.is_normal() { value } else { 0.0 });
    Ok(low_rank)
}

/// The size of the largest entry, or one if all are zero.
pub fn unit_of<T: Scalar>(data: &Observed<T>) -> f64 {
    let largest = data.values().iter().map(|value| value.magnitude()).fold(0.0, f64::max);
    if largest > 0.0 { largest } else { 1.0 }
}
