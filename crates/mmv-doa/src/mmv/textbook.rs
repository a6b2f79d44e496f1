//! The textbook ADMM, from zeros:
//!
//! ```text
//! X = (AᴴA + ρI)⁻¹(AᴴY + ρZ − U);   Z = each row of X + U/ρ, shortened by λ/ρ;   U += ρ(X − Z)
//! ```

use rankfold_admm_core::{
    Admm, Balancing, Certificate, Check, Driver, Fixed, Iteration, Limits, Observer, PenaltySchedule, Report,
    Silent, Step,
};
use rankfold_linalg::{
    Accum, Cholesky, Double, Error, Mat, MatMut, MatRef, Result, map, multiply, norm, product, spectral_norm,
};
use rankfold_prox_ops::{Ball, Entrywise, Penalty, Prox, Rowwise};

use super::scaled::Scaled;
use super::working_set::WorkingSet;
use super::{Options, Problem, Solution, row_norms, selection, support_of};
use crate::dense::{add_to_diagonal, outer, require_finite};

/// The prox of `½‖Y − A·X‖²`. It factors `AᴴA + ρI`, or `AAᴴ + ρI` for a wide `A`, once for each ρ.
pub struct LeastSquares<'a, T> {
    a: MatRef<'a, T>,
    y: MatRef<'a, T>,
    gram: Mat<T>,
    factor: Option<(f64, Cholesky<T>)>,
}

impl<'a, T: Double> LeastSquares<'a, T> {
    /// The operator of this dictionary and these measurements.
    pub fn new(a: MatRef<'a, T>, y: MatRef<'a, T>) -> Result<Self> {
        Problem::new(a, y).check()?;
        require_finite(a, "dictionary")?;
        let is_wide = a.nrows() < a.ncols();
        let gram = if is_wide { outer(a) } else { map(outer(a.transpose()).as_ref(), T::conjugate) };
        Ok(Self { a, y, gram, factor: None })
    }

    fn residual(&self, x: MatRef<T>) -> Mat<T> {
        let mut residual = self.y.to_owned();
        multiply(residual.as_mut(), Accum::Add, self.a, x, -1.0);
        residual
    }
}

impl<T: Double> Prox<T> for LeastSquares<'_, T> {
    fn apply(&mut self, mut x: MatMut<T>, step: f64) -> Result<f64> {
        let mut residual = self.residual(x.as_ref());
        let factor = match self.factor.take().filter(|known| known.0 == step) {
            Some((_, factor)) => factor,
            None => {
                let mut matrix = self.gram.clone();
                add_to_diagonal(&mut matrix, step.recip());
                Cholesky::new(matrix)
                    .ok_or_else(|| Error::option("rho", "is too small for this dictionary"))?
            }
        };
        // X += (AᴴA + ρI)⁻¹·AᴴR, which is also Aᴴ(AAᴴ + ρI)⁻¹·R.
        let misfit = if self.a.nrows() < self.a.ncols() {
            factor.solve(residual.as_mut());
            multiply(x, Accum::Add, self.a.adjoint(), residual.as_ref(), 1.0);
            residual.norm_l2() / step
        } else {
            let mut change = product(self.a.adjoint(), residual.as_ref());
            factor.solve(change.as_mut());
            x += change;
            norm(self.residual(x.as_ref()).as_ref())
        };
        self.factor = Some((step, factor));
        Ok(0.5 * misfit * misfit)
    }
}

struct Textbook<'a, T, G, S> {
    admm: Admm<T, LeastSquares<'a, T>, G, S>,
    objective: Option<f64>,
}

impl<T: Double, G: Prox<T>, S: PenaltySchedule> Iteration for Textbook<'_, T, G, S> {
    fn step(&mut self) -> Result<Step> {
        let norms = self.admm.advance()?;
        // The objective is taken at Z alone, since that is the answer.
        let misfit = |x: &Mat<T>| 0.5 * norm(self.admm.f.residual(x.as_ref()).as_ref()).powi(2);
        let objective = norms.objective - misfit(&self.admm.x) + misfit(&self.admm.z);
        self.objective = Some(objective);
        // At Z = 0 the primal residual is one however small X is, so the multiplier sets the scale there.
        let primal =
            if norms.z == 0.0 && norms.u > 0.0 { norms.disagreement / norms.u } else { norms.primal() };
        let measures = vec![
            ("primal", primal),
            ("dual", norms.dual()),
            ("disagreement", norms.disagreement),
            ("objective", objective),
            ("x_norm", norms.x),
            ("z_norm", norms.z),
            ("rho", norms.rho),
        ];
        Ok(Step { residual: primal.max(norms.dual()), check: Check::Residual, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate { objective: self.objective, gap: None })
    }
}

/// Minimises `½‖Y − A·X‖² + g(X)` for any operator `g`, from penalty `rho`. Returns `Z` and the report.
pub fn admm<T: Double>(
    data: LeastSquares<T>,
    g: impl Prox<T>,
    rho: f64,
    schedule: impl PenaltySchedule,
    driver: Driver,
) -> Result<(Mat<T>, Report)> {
    let start = Mat::zeros(data.a.ncols(), data.y.ncols());
    let mut method = Textbook { admm: Admm::new(data, g, start, rho, schedule), objective: None };
    let report = driver.solve(&mut method)?;
    Ok((method.admm.z, report))
}

/// The Z step that the options describe.
struct Shrinkage<'a> {
    options: &'a Options,
    weights: Option<&'a [f64]>,
    lambda: f64,
}

impl<T: Double> Prox<T> for Shrinkage<'_> {
    fn apply(&mut self, mut x: MatMut<T>, step: f64) -> Result<f64> {
        if let Some(share) = self.options.threshold_share {
            self.lambda = share * norm(x.as_ref()) / (x.nrows() as f64).sqrt() / step;
        }
        let penalty = self.options.penalty.unwrap_or(Penalty::Soft);
        let (rows, cols) = x.shape();
        let operator = |lambda: f64| -> Result<Box<dyn Prox<T>>> {
            let rule = penalty.rule(lambda);
            Ok(match (self.weights, self.options.entrywise) {
                (None, false) => Box::new(Rowwise::new(rule)),
                (None, true) => Box::new(Entrywise::new(rule)),
                (Some(weights), false) => Box::new(Rowwise::weighted(rule, weights.to_vec())?),
                (Some(weights), true) => {
                    Box::new(Entrywise::weighted(rule, Mat::from_fn(rows, cols, |i, _| weights[i]))?)
                }
            })
        };
        let mut operator = operator(self.lambda)?;
        let value = operator.apply(x.as_mut(), step)?;
        let Some(power) = self.options.max_power else { return Ok(value) };
        // For a norm, shrinking and then scaling into the ball is the exact prox of the sum.
        Ball { radius: power.sqrt() }.apply(x.as_mut(), step)?;
        // A step of nothing moves nothing, and gives the penalty where Z now is.
        operator.apply(x, 0.0)
    }
}

pub(super) fn solve<T: Double>(
    scaled: &Scaled<T>,
    options: &Options,
    limits: Limits,
    observer: &mut dyn Observer,
) -> Result<Solution<T>> {
    let Problem { dictionary, measurements, weights } = scaled.problem;
    let driver = Driver::new(limits, observer);
    let (lambda, warning) = match options.threshold_share {
        Some(_) => (0.0, None),
        None => {
            let search = Limits { time_limit: limits.time_limit, ..Options::default().check()? };
            selection::lambda(options, &mut WorkingSet::new(scaled), &mut Driver::new(search, &mut Silent))?
        }
    };
    let fixed_rho = match options.rho_share {
        Some(share) => Some(share * spectral_norm(dictionary)?.powi(2)),
        None => options.rho,
    };
    let mean_energy = norm(dictionary).powi(2) / dictionary.ncols() as f64;
    let rho = fixed_rho.unwrap_or(if mean_energy > 0.0 { mean_energy } else { 1.0 });
    // Balancing can make a penalty that is not convex cycle.
    let is_convex = matches!(options.penalty, None | Some(Penalty::Soft | Penalty::Ridge));
    let balances = fixed_rho.is_none() && is_convex && options.threshold_share.is_none();
    let schedule: &mut dyn PenaltySchedule = if balances { &mut Balancing::default() } else { &mut Fixed };

    let mut shrinkage = Shrinkage { options, weights, lambda };
    let data = LeastSquares::new(dictionary, measurements)?;
    let (x, mut report) = admm(data, &mut shrinkage, rho, schedule, driver)?;
    let (lambda, support) = (shrinkage.lambda, support_of(&x));
    if matches!(options.penalty, None | Some(Penalty::Soft))
        && !options.entrywise
        && options.max_power.is_none()
    {
        let residual = measurements - product(dictionary, x.as_ref());
        let sizes = row_norms(x.as_ref());
        let penalty: f64 =
            support.iter().map(|&i| sizes[i] * weights.map_or(1.0, |weights| weights[i])).sum();
        let objective = 0.5 * norm(residual.as_ref()).powi(2) + lambda * penalty;
        let certificate = Certificate::between(scaled.lower_bound(residual.as_ref(), lambda), objective);
        (report.objective, report.gap) = (certificate.objective, certificate.gap);
    }
    report.warnings.extend(warning);
    Ok(Solution { x, support, lambda, lambda_max: scaled.lambda_max, report })
}
