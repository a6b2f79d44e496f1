//! The augmented Lagrangian method, for linear equalities and inequalities.

use rankfold_linalg::{
    Accum, Error, Mat, MatRef, Real, Result, Scalar, map, multiply, norm, product, require_positive,
    spectral_norm,
};
use rankfold_prox_ops::Prox;

use crate::{Certificate, Check, Iteration, PenaltySchedule, Step, relative};

/// The most proximal gradient steps in one minimisation. The next one carries on from where it stopped.
const INNER_STEPS: usize = 200;

/// A linear constraint on `X`, with its Lagrange multiplier.
#[derive(Debug, Clone)]
pub struct Constraint<T> {
    matrix: Mat<T>,
    bound: Mat<T>,
    is_equality: bool,
    multiplier: Mat<T>,
}

impl<T: Scalar> Constraint<T> {
    /// `matrix·X = bound`.
    pub fn equal(matrix: Mat<T>, bound: Mat<T>) -> Self {
        Self { multiplier: Mat::zeros(bound.nrows(), bound.ncols()), matrix, bound, is_equality: true }
    }

    /// `matrix·X ≤ bound` in each entry's real part.
    pub fn at_most(matrix: Mat<T>, bound: Mat<T>) -> Self {
        Self { is_equality: false, ..Self::equal(matrix, bound) }
    }

    /// The multiplier `Y`. An inequality's is never negative.
    pub fn multiplier(&self) -> MatRef<'_, T> {
        self.multiplier.as_ref()
    }

    /// `Y + μ(matrix·x − bound)`, cut off at zero for an inequality.
    fn updated_multiplier(&self, x: &Mat<T>, mu: f64) -> Mat<T> {
        let excess = product(self.matrix.as_ref(), x.as_ref()) - &self.bound;
        let moved = &self.multiplier + map(excess.as_ref(), |e| e.times(Real::narrow(mu)));
        if self.is_equality { moved } else { map(moved.as_ref(), |y| T::of(y.re().widen().max(0.0))) }
    }
}

/// Minimises `f(X)` under linear constraints. Each iteration minimises the augmented Lagrangian in `X` by
/// accelerated proximal gradient steps, then sets `Y += μ(A·X − B)`, cut off at zero for inequalities.
pub struct AugmentedLagrangian<T, F, S> {
    /// The answer so far.
    pub x: Mat<T>,
    /// The constraints, with their multipliers so far.
    pub constraints: Vec<Constraint<T>>,
    f: F,
    mu: f64,
    schedule: S,
    /// The sum of the constraints' squared spectral norms, which times μ bounds the curvature.
    curvature: f64,
    /// The relative stationarity that the next minimisation aims at.
    inner_tol: f64,
    objective: Option<f64>,
}

impl<T: Scalar, F: Prox<T>, S: PenaltySchedule> AugmentedLagrangian<T, F, S> {
    /// Starts from `start` and zero multipliers, with penalty `mu`.
    pub fn new(f: F, constraints: Vec<Constraint<T>>, start: Mat<T>, mu: f64, schedule: S) -> Result<Self> {
        require_positive("mu", mu)?;
        let mut curvature = 0.0;
        for (index, Constraint { matrix, bound, .. }) in constraints.iter().enumerate() {
            if matrix.ncols() != start.nrows() || bound.shape() != (matrix.nrows(), start.ncols()) {
                return Err(Error::input(format!("the shapes in constraint {} do not fit X", index + 1)));
            }
            curvature += spectral_norm(matrix.as_ref())?.powi(2);
        }
        if curvature == 0.0 {
            return Err(Error::input("there must be a constraint whose matrix is not zero"));
        }
        Ok(Self { x: start, constraints, f, mu, schedule, curvature, inner_tol: 0.1, objective: None })
    }

    /// Minimises in `X`, and returns the last gradient mapping relative to the constraints' pull.
    fn minimize(&mut self) -> Result<f64> {
        let step = (self.mu * self.curvature).recip();
        let mut ahead = self.x.clone();
        let mut stationarity = f64::INFINITY;
        for taken in 0..INNER_STEPS {
            let mut next = ahead.clone();
            for constraint in &self.constraints {
                let pull = constraint.updated_multiplier(&ahead, self.mu);
                multiply(next.as_mut(), Accum::Add, constraint.matrix.adjoint(), pull.as_ref(), -step);
            }
            let pulled = norm((&next - &ahead).as_ref());
            self.objective = Some(self.f.apply(next.as_mut(), step)?);
            stationarity = relative(norm((&next - &ahead).as_ref()), pulled.max(1e-3 * norm(next.as_ref())));
            let momentum = Real::narrow(taken as f64 / (taken as f64 + 3.0));
            ahead = &next + map((&next - &self.x).as_ref(), |change| change.times(momentum));
            self.x = next;
            if stationarity <= self.inner_tol {
                break;
            }
        }
        Ok(stationarity)
    }
}

impl<T: Scalar, F: Prox<T>, S: PenaltySchedule> Iteration for AugmentedLagrangian<T, F, S> {
    fn step(&mut self) -> Result<Step> {
        let dual = self.minimize()?;
        // A multiplier's move over μ measures both violation and complementary slackness.
        let (mut violation, mut scale) = (0.0f64, self.curvature.sqrt() * norm(self.x.as_ref()));
        for constraint in &mut self.constraints {
            let updated = constraint.updated_multiplier(&self.x, self.mu);
            violation = violation.hypot(norm((&updated - &constraint.multiplier).as_ref()) / self.mu);
            scale = scale.max(norm(constraint.bound.as_ref()));
            constraint.multiplier = updated;
        }
        let primal = relative(violation, scale);
        let measures = vec![("primal", primal), ("dual", dual), ("mu", self.mu)];
        self.inner_tol = (0.5 * self.inner_tol).min(0.1 * primal.max(dual));
        self.mu = self.schedule.next(self.mu, primal, dual);
        Ok(Step { residual: primal.max(dual), check: Check::Residual, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate { objective: self.objective, gap: None })
    }
}
