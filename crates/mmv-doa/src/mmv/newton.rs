//! Newton's method on the row norms. Unlike coordinate descent, it does not mind similar atoms.
//!
//! Since `‖x‖ = min ½(‖x‖²/γ + γ)` over `γ ≥ 0`, `X` can be eliminated. That leaves a smooth convex function
//! of one number a row, with `M = λI + A·diag(γ)·Aᴴ`:
//!
//! ```text
//! f(γ) = tr(Yᴴ M⁻¹ Y) + Σ γᵢ        X = diag(γ)·Z        Z = Aᴴ M⁻¹ Y = Aᴴ(Y − AX)/λ
//! ∂f/∂γᵢ = 1 − ‖zᵢ‖²                ∇²f = 2·Re[(Aᴴ M⁻¹ A) ∘ conj(Z Zᴴ)]
//! ```

use rankfold_linalg::{Cholesky, Double, Mat, map, product, scale_columns};

use super::nonnegative::Quadratic;
use super::scaled::Fit;
use super::working_set::Goal;
use crate::dense::{add_to_diagonal, column_norms, columns, inner, largest, outer};

/// The least ridge on the unit-diagonal Hessian. It keeps duplicate atoms factorable.
const MIN_DAMPING: f64 = 1e-10;
/// The ridge after a first failed step. Climbing from the floor would waste many factorisations.
const RETRY_DAMPING: f64 = 1e-4;
/// Past this ridge, steps are lost in rounding.
const MAX_DAMPING: f64 = 1e6;
/// Near the optimum `f` changes by less than its rounding error, while the gap still shrinks.
const COST_ROUNDING: f64 = 1e-14;
/// The most steps in a round, so that limits and interruptions are noticed.
const MAX_STEPS: usize = 20;

/// A value of γ, and all that follows from it.
struct Point<T> {
    gamma: Vec<f64>,
    /// Where γ is positive.
    active: Vec<usize>,
    fit: Fit<T>,
    cost: f64,
    /// Of `M`, or of its Woodbury twin `λI + √γ·AᴴA·√γ` on the active atoms.
    factor: Cholesky<T>,
}

pub(super) struct Newton<'a, T> {
    atoms: &'a Mat<T>,
    data: &'a Mat<T>,
    lambda: f64,
    /// `AᴴA` and `(AᴴY)ᵀ`, when there are few enough atoms for the twin to be the smaller matrix.
    twin: Option<(Mat<T>, Mat<T>)>,
}

impl<'a, T: Double> Newton<'a, T> {
    pub fn new(atoms: &'a Mat<T>, data: &'a Mat<T>, lambda: f64) -> Self {
        let twin = (atoms.ncols() <= atoms.nrows()).then(|| {
            (map(outer(atoms.transpose()).as_ref(), T::conjugate), product(data.as_ref(), atoms.conjugate()))
        });
        Self { atoms, data, lambda, twin }
    }

    /// Improves `fit` until the goal is met, or no step helps.
    pub fn minimize(&self, fit: &mut Fit<T>, goal: Goal) {
        let Some(mut point) = self.evaluate(column_norms(&fit.x)) else { return };
        let (mut damping, mut target) = (MIN_DAMPING, None);
        for _ in 0..MAX_STEPS {
            let correlations = point.fit.correlations(self.atoms);
            let scores = column_norms(&correlations);
            let gap = point.fit.certify(self.data, self.lambda, largest(&scores)).gap.unwrap_or(0.0);
            if gap <= *target.get_or_insert(goal.gap(gap)) {
                break;
            }
            match self.step(&point, &correlations, &scores, &mut damping) {
                Some(next) => point = next,
                None => break,
            }
        }
        *fit = point.fit;
    }

    /// The ridge regression `X = argmin ‖Y − AX‖²/λ + Σ ‖xᵢ‖²/γᵢ`, and `f(γ)`.
    fn evaluate(&self, gamma: Vec<f64>) -> Option<Point<T>> {
        let active: Vec<usize> = (0..gamma.len()).filter(|&i| gamma[i] > 0.0).collect();
        let roots: Vec<f64> = active.iter().map(|&i| gamma[i].sqrt()).collect();
        let factorize = |mut matrix: Mat<T>| {
            add_to_diagonal(&mut matrix, self.lambda);
            Cholesky::new(matrix)
        };
        let weigh = |matrix: &Mat<T>| {
            let mut part = columns(matrix.as_ref(), &active);
            scale_columns(&mut part, roots.iter().copied());
            part
        };
        // `whitened` is (diag(γ)^−½·X)ᵀ on the active atoms.
        let (factor, whitened) = match &self.twin {
            Some((gram, projections)) => {
                let entry = |i: usize, j: usize| gram[(active[i], active[j])].times(roots[i] * roots[j]);
                let factor = factorize(Mat::from_fn(active.len(), active.len(), entry))?;
                let mut whitened = weigh(projections);
                factor.solve(whitened.as_mut().transpose_mut());
                (factor, whitened)
            }
            None => {
                let atoms = weigh(self.atoms);
                let factor = factorize(outer(atoms.as_ref()))?;
                let mut solved = self.data.clone();
                factor.solve(solved.as_mut().transpose_mut());
                (factor, product(solved.as_ref(), atoms.conjugate()))
            }
        };
        let mut x = Mat::<T>::zeros(self.data.nrows(), gamma.len());
        for (k, (&i, &root)) in active.iter().zip(&roots).enumerate() {
            x.col_as_slice_mut(i)
                .iter_mut()
                .zip(whitened.col_as_slice(k))
                .for_each(|(x, w)| *x = w.times(root));
        }
        let fit = Fit::new(x, self.atoms, self.data);
        let misfit = inner(&fit.residual, &fit.residual) / self.lambda;
        let cost = misfit + inner(&whitened, &whitened) + gamma.iter().sum::<f64>();
        Some(Point { gamma, active, fit, cost, factor })
    }

    /// `conj(Aᴴ M⁻¹ A)`.
    fn coupling(&self, point: &Point<T>) -> Mat<T> {
        let Some((gram, _)) = &self.twin else {
            let mut whitened = self.atoms.clone();
            point.factor.whiten(whitened.as_mut());
            return outer(whitened.transpose());
        };
        let mut rows = map(columns(gram.as_ref(), &point.active).as_ref(), T::conjugate);
        scale_columns(&mut rows, point.active.iter().map(|&i| point.gamma[i].sqrt()));
        point.factor.whiten(rows.as_mut().transpose_mut());
        let mut coupling = outer(rows.as_ref());
        let inverse = self.lambda.recip();
        for j in 0..gram.ncols() {
            let entries = coupling.col_as_slice_mut(j).iter_mut().zip(gram.col_as_slice(j));
            entries
                .for_each(|(explained, whole)| *explained = (whole.conjugate() - *explained).times(inverse));
        }
        coupling
    }

    /// One step that lowers `f`, with more damping until it does.
    fn step(
        &self,
        point: &Point<T>,
        correlations: &Mat<T>,
        scores: &[f64],
        damping: &mut f64,
    ) -> Option<Point<T>> {
        let (coupling, alignment) = (self.coupling(point), outer(correlations.transpose()));
        let count = scores.len();
        // Correlations are λ·Z. Scaling each variable by its curvature gives the Hessian a unit diagonal.
        let curvature =
            |i: usize| (coupling[(i, i)].re().abs().sqrt() * scores[i]).max(f64::MIN_POSITIVE.sqrt());
        let units: Vec<f64> = (0..count).map(|i| curvature(i).recip()).collect();
        let mut hessian = Mat::zeros(count, count);
        for j in 0..count {
            let terms = coupling.col_as_slice(j).iter().zip(alignment.col_as_slice(j)).zip(&units);
            for (entry, ((&k, &z), unit)) in hessian.col_as_slice_mut(j).iter_mut().zip(terms) {
                *entry = (k * z).re() * unit * units[j];
            }
        }
        // Newton on 1/‖zᵢ‖ = 1 rather than on ‖zᵢ‖² = 1: it is linear in γᵢ, so a lone atom takes one step.
        let pull =
            scores.iter().zip(&units).map(|(s, unit)| s * s * (s / self.lambda - 1.0) * unit).collect();
        let start = point.gamma.iter().zip(&units).map(|(gamma, unit)| gamma / unit).collect();
        let model = Quadratic { hessian, pull, start };
        while *damping <= MAX_DAMPING {
            let gamma =
                model.minimize(*damping).map(|y| y.iter().zip(&units).map(|(y, unit)| y * unit).collect());
            let trial = gamma.and_then(|gamma| self.evaluate(gamma));
            if let Some(trial) = trial.filter(|trial| trial.cost <= point.cost * (1.0 + COST_ROUNDING)) {
                *damping = (*damping / 10.0).max(MIN_DAMPING);
                return Some(trial);
            }
            *damping = (*damping * 10.0).max(RETRY_DAMPING);
        }
        None
    }
}
