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
    /// The solver for the last step size.
    solver: Option<(f64, Solver<T>)>,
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
        Ok(Self { a, y, gram, projections, solver: None, misfit: 0.0, residual: None, next_residual: None })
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

/// Solves with `gram + ρI`.
enum Solver<T> {
    Factor(Cholesky<T>),
    /// A product is several times faster than two triangular solves, so many vectors soon repay the inverse.
    Inverse(Mat<T>),
}

impl<T: Double> Solver<T> {
    fn new(mut gram: Mat<T>, rho: f64, vectors: usize) -> Result<Self> {
        /// The inverse loses more digits than the factor does, unless ρ is this share of the trace.
        const SAFE_RHO: f64 = 1e-5;
        let (order, trace) = (gram.nrows(), gram.diagonal().column_vector().sum().re());
        add_to_diagonal(&mut gram, rho);
        let factor =
            Cholesky::new(gram).ok_or_else(|| Error::option("rho", "is too small for this dictionary"))?;
        if 2 * vectors < order || rho < SAFE_RHO * trace {
            return Ok(Self::Factor(factor));
        }
        let mut inverse = Mat::identity(order, order);
        factor.solve(inverse.as_mut());
        Ok(Self::Inverse(inverse))
    }

    fn solve(&self, mut rhs: Mat<T>) -> Mat<T> {
        match self {
            Self::Factor(factor) => factor.solve(rhs.as_mut()),
            Self::Inverse(inverse) => rhs = product(inverse.as_ref(), rhs.as_ref()),
        }
        rhs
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
        let solver = match self.solver.take().filter(|known| known.0 == step) {
            Some((_, solver)) => solver,
            None => Solver::new(self.gram.clone(), rho, x.ncols())?,
        };
        self.misfit = if let Some(projections) = &self.projections {
            let new = solver.solve(map(x.as_ref(), |entry| entry.times(rho)) + projections);
            // Since Aᴴ(Y − AX) = ρ(X − V), ‖Y − AX‖² = ‖Y‖² − ⟨X, AᴴY⟩ − ρ⟨X, X − V⟩.
            let explained = inner(&new, projections) + rho * inner(&new, &(&new - &x));
            x.copy_from(new);
            0.5 * (norm(self.y).powi(2) - explained).max(0.0)
        } else {
            // X = V + Aᴴ·S with S = (AAᴴ + ρI)⁻¹(Y − AV), which leaves the residual ρS.
            let solved = solver
                .solve(self.next_residual.take().unwrap_or_else(|| subtract(self.y, self.a, x.as_ref())));
            multiply(x, Accum::Add, self.a.adjoint(), solved.as_ref(), 1.0);
            let residual = self.residual.insert(map(solved.as_ref(), |entry| entry.times(rho)));
            0.5 * norm(residual.as_ref()).powi(2)
        };
        self.solver = Some((step, solver));
        Ok(self.misfit)
    }
}
