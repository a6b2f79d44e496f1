//! Scores of a completed matrix.

use rankfold_linalg::{Mat, MatRef, Observed, Scalar, norm, product, thin_qr};

/// The typical sizes of a set of errors. Both are NaN for an empty set.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Errors {
    /// The root of the mean square.
    pub rmse: f64,
    /// The mean size.
    pub mae: f64,
}

impl Errors {
    /// Of these differences.
    pub fn of<T: Scalar>(differences: impl IntoIterator<Item = T>) -> Self {
        let (mut count, mut sizes, mut squares) = (0.0, 0.0, 0.0);
        for size in differences.into_iter().map(T::magnitude) {
            (count, sizes, squares) = (count + 1.0, sizes + size, squares + size * size);
        }
        Self { rmse: f64::sqrt(squares / count), mae: sizes / count }
    }

    /// Over every entry.
    pub fn between<T: Scalar>(found: MatRef<T>, truth: MatRef<T>) -> Self {
        Self::of(crate::entries(found).zip(crate::entries(truth)).map(|(found, truth)| found - truth))
    }

    /// Of `predict(row, column)` on entries that were held back.
    pub fn on<T: Scalar>(held_back: &Observed<T>, predict: impl Fn(usize, usize) -> T) -> Self {
        Self::of(held_back.iter().map(|(row, col, value)| predict(row, col) - value))
    }
}

/// A matrix `left·rightᴴ`, as its two factors.
pub type Factored<'a, T> = [MatRef<'a, T>; 2];

/// The Frobenius norm of a factored matrix, without writing it out.
pub fn factored_norm<T: Scalar>([left, right]: Factored<T>) -> f64 {
    norm(product(left, thin_qr(right).1.adjoint()).as_ref())
}

/// The Frobenius distance between two factored matrices, accurate even where they nearly agree.
pub fn factored_distance<T: Scalar>(found: Factored<T>, truth: Factored<T>) -> f64 {
    let beside = |side: usize, sign: f64| {
        let (first, second) = (found[side], truth[side]);
        Mat::from_fn(first.nrows(), first.ncols() + second.ncols(), |i, k| {
            match k.checked_sub(first.ncols()) {
                None => first[(i, k)],
                Some(k) => second[(i, k)] * T::of(sign),
            }
        })
    };
    factored_norm([beside(0, -1.0).as_ref(), beside(1, 1.0).as_ref()])
}

/// The objective `½‖P(Z − A)‖² + λ‖Z‖*` at a factored `Z`, whose factors need not be orthogonal.
pub fn nuclear_objective<T: Scalar>(
    data: &Observed<T>,
    [left, right]: Factored<T>,
    lambda: f64,
) -> rankfold_linalg::Result<f64> {
    let entry = |row, col| (0..left.ncols()).map(|k| left[(row, k)] * right[(col, k)].conjugate()).sum();
    let misfit = Errors::on(data, entry).rmse.powi(2) * data.count() as f64;
    let core = product(thin_qr(left).1.as_ref(), thin_qr(right).1.adjoint());
    Ok(misfit / 2.0 + lambda * rankfold_linalg::thin_svd(core.as_ref())?.nuclear_norm())
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::faer::mat;

    use super::*;

    #[test]
    fn scores_match_cases_worked_by_hand() {
        let errors = Errors::between(mat![[1.0, 9.0]].as_ref(), mat![[2.0, 2.0]].as_ref());
        assert_eq!(errors, Errors { rmse: 5.0, mae: 4.0 });

        let (ones, slope) = (mat![[1.0], [1.0]], mat![[3.0], [4.0]]);
        let (flat, sloped) = ([ones.as_ref(), ones.as_ref()], [ones.as_ref(), slope.as_ref()]);
        assert!((factored_distance(sloped, flat) - 26f64.sqrt()).abs() < 1e-12);
        let data = Observed::new((2, 2), &[(0, 1, 6.0)]).unwrap();
        assert!((nuclear_objective(&data, sloped, 3.0).unwrap() - 2.0 - 3.0 * 50f64.sqrt()).abs() < 1e-12);
    }
}
