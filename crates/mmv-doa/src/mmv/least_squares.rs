//! The X step of the textbook ADMM.

use rankfold_linalg::{
    Accum, Cholesky, Double, Error, Mat, MatMut, MatRef, Result, map, multiply, norm, product,
};
use rankfold_prox_ops::Prox;

use super::{Problem, support_of};
use crate::dense::{add_to_diagonal, columns, inner, outer, require_squarable};

/// The prox of `½‖Y − A·X‖²`. It factors `AᴴA + ρI`, or `AAᴴ + ρI` for a wide `A`, once for each ρ.
pub struct LeastSquares<'a, T> {
    pub(super) a: MatRef<'a, T>,
    pub(super) y: MatRef<'a, T>,
    gram: Mat<T>,
    /// `AᴴY`, unless `A` is wide.
    projections: Option<Mat<T>>,
    factor: Option<(f64, Cholesky<T>)>,
    /// The value at the last result.
    pub(super) misfit: f64,
    /// For a wide `A`, the residual of the last result.
    pub(super) residual: Option<Mat<T>>,
    /// The residual of the next argument, where the caller has it for less than a product.
    pub(super) next_residual: Option<Mat<T>>,
}

impl<'a, T: Double> LeastSquares<'a, T> {
    /// The operator of this dictionary and these measurements.
    pub fn new(a: MatRef<'a, T>, y: MatRef<'a, T>) -> Result<Self> {
        Problem::new(a, y).check()?;
        require_squarable(a, "dictionary")?;
        let (gram, projections) = match a.nrows() < a.ncols() {
            true => (outer(a), None),
            false => (map(outer(a.transpose()).as_ref(), T::conjugate), Some(product(a.adjoint(), y))),
        };
        Ok(Self { a, y, gram, projections, factor: None, misfit: 0.0, residual: None, next_residual: None })
    }

    /// `Y − A·X`, from the rows of `X` that are not zero if those are few.
    pub(super) fn sparse_residual(&self, x: &Mat<T>) -> Mat<T> {
        let support = support_of(x);
        if 2 * support.len() > x.nrows() {
            return subtract(self.y, self.a, x.as_ref());
        }
        subtract(self.y, columns(self.a, &support).as_ref(), columns(x.transpose(), &support).transpose())
    }
}

/// `y − a·x`.
fn subtract<T: Double>(y: MatRef<T>, a: MatRef<T>, x: MatRef<T>) -> Mat<T> {
    let mut residual = y.to_owned();
    multiply(residual.as_mut(), Accum::Add, a, x, -1.0);
    residual
}

impl<T: Double> Prox<T> for LeastSquares<'_, T> {
    fn apply(&mut self, mut x: MatMut<T>, step: f64) -> Result<f64> {
        let rho = step.recip();
        let factor = match self.factor.take().filter(|known| known.0 == step) {
            Some((_, factor)) => factor,
            None => {
                let mut matrix = self.gram.clone();
                add_to_diagonal(&mut matrix, rho);
                Cholesky::new(matrix)
                    .ok_or_else(|| Error::option("rho", "is too small for this dictionary"))?
            }
        };
        self.misfit = if let Some(projections) = &self.projections {
            let mut new = map(x.as_ref(), |entry| entry.times(rho)) + projections;
            factor.solve(new.as_mut());
            // Since Aᴴ(Y − AX) = ρ(X − V), ‖Y − AX‖² = ‖Y‖² − ⟨X, AᴴY⟩ − ρ⟨X, X − V⟩.
            let explained = inner(&new, projections) + rho * inner(&new, &(&new - &x));
            x.copy_from(new);
            0.5 * (norm(self.y).powi(2) - explained).max(0.0)
        } else {
            // X = V + Aᴴ·S with S = (AAᴴ + ρI)⁻¹(Y − AV), which leaves the residual ρS.
            let mut solved =
                self.next_residual.take().unwrap_or_else(|| subtract(self.y, self.a, x.as_ref()));
            factor.solve(solved.as_mut());
            multiply(x, Accum::Add, self.a.adjoint(), solved.as_ref(), 1.0);
            let residual = self.residual.insert(map(solved.as_ref(), |entry| entry.times(rho)));
            0.5 * norm(residual.as_ref()).powi(2)
        };
        self.factor = Some((step, factor));
        Ok(self.misfit)
    }
}
