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
    Double, Error, Mat, MatMut, Result, adjoint, norm, product, scale_columns, spectral_norm, thin_qr,
};
use rankfold_prox_ops::{Ball, Entrywise, Penalty, Prox, Rowwise};

use super::least_squares::LeastSquares;
use super::scaled::Scaled;
use super::working_set::WorkingSet;
use super::{Options, Problem, Solution, selection, support_of};
use crate::dense::row_norms;

struct Textbook<'a, T, G, S> {
    admm: Admm<T, LeastSquares<'a, T>, G, S>,
    /// `A·U/ρ`, which a wide `A` keeps up by the same steps as `U`.
    multiplier_image: Mat<T>,
    objective: Option<f64>,
}

impl<T: Double, G: Prox<T>, S: PenaltySchedule> Iteration for Textbook<'_, T, G, S> {
    fn step(&mut self) -> Result<Step> {
        let norms = self.admm.advance()?;
        let Admm { f: data, z, rho, .. } = &mut self.admm;
        let residual = data.sparse_residual(z);
        // The objective is taken at Z alone, since that is the answer.
        let objective = norms.objective - data.misfit + 0.5 * norm(residual.as_ref()).powi(2);
        if let Some(at_x) = data.residual.take() {
            self.multiplier_image += &residual - at_x;
            scale_columns(&mut self.multiplier_image, std::iter::repeat(norms.rho / *rho));
            data.next_residual = Some(residual + &self.multiplier_image);
        }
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
    let multiplier_image = Mat::zeros(data.y.nrows(), data.y.ncols());
    let admm = Admm::new(data, g, start, rho, schedule);
    let mut method = Textbook { admm, multiplier_image, objective: None };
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
    // Unlike the default method, this one works in the problem's own units.
    let size = norm(measurements) / norm(dictionary);
    if scaled.lambda_max > 0.0 && !(1e-140..1e140).contains(&size) {
        return Err(Error::input(
            "X would be too large or too small to square: rescale the data, or leave out `method`",
        ));
    }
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
    let (x, mut report) = if measurements.ncols() > measurements.nrows() && !options.entrywise {
        // The rows of every iterate lie in the row space of Y, and have the same lengths in a basis of it.
        let (basis, triangle) = thin_qr(adjoint(measurements).as_ref());
        let reduced = adjoint(triangle.as_ref());
        let data = LeastSquares::new(dictionary, reduced.as_ref())?;
        let (x, report) = admm(data, &mut shrinkage, rho, schedule, driver)?;
        (product(x.as_ref(), basis.adjoint()), report)
    } else {
        admm(LeastSquares::new(dictionary, measurements)?, &mut shrinkage, rho, schedule, driver)?
    };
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
