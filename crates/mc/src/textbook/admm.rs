//! ADMM on dense matrices. From `X = Z = P(A)` and `U = 0`:
//!
//! ```text
//! X = Z − U where missing;  where observed, A (pinned) or (A + ρ(Z − U))/(1 + ρ) (penalised)
//! Z = prox(X + U, 1/ρ);   U += X − Z
//! ```

use rankfold_admm_core::{
    Admm, Certificate, Check, Driver, Fixed, Iteration, Limits, Observer, PenaltySchedule, Report, Status,
    Step, relative,
};
use rankfold_linalg::{
    Error, LowRank, MatMut, Observed, Real, Result, Scalar, SvdMethod, spectral_norm, thin_svd,
};
use rankfold_prox_ops::{Entrywise, Prox, Ridge, Soft, Spectral};

use crate::diagnostics::Evidence;
use crate::goal::Goal;
use crate::real_form::unit_of;
use crate::{Completion, Method, Options, Penalty};

/// The most entries of a matrix for `admm`, which keeps six dense copies.
pub const MAX_DENSE_ENTRIES: usize = 1 << 27;
/// The default λ, over `‖P(A)‖₂`.
const LAMBDA_SHARE: f64 = 0.004;
const RHO: f64 = 0.01;
const MAX_ITER: usize = 200;

/// The prox of `½‖P(X − A)‖²`, or the projection on `P(X) = P(A)`.
struct Fidelity<'a, T> {
    data: &'a Observed<T>,
    pinned: bool,
}

impl<T: Scalar> Prox<T> for Fidelity<'_, T> {
    fn apply(&mut self, mut x: MatMut<T>, step: f64) -> Result<f64> {
        let (kept, mut misfit) = (Real::narrow(if self.pinned { 0.0 } else { 1.0 / (1.0 + step) }), 0.0);
        self.data.iter().for_each(|(row, col, value)| {
            let error = (x[(row, col)] - value).times(kept);
            x[(row, col)] = value + error;
            misfit += error.dot(error).widen();
        });
        Ok(misfit / 2.0)
    }
}

/// ADMM under the printed stopping rule.
struct Textbook<'a, T, G, S> {
    admm: Admm<T, Fidelity<'a, T>, G, S>,
    /// The convex problem that is being solved, if it is one whose dual is known.
    goal: Option<Goal>,
}

impl<T: Scalar, G: Prox<T>, S: PenaltySchedule> Iteration for Textbook<'_, T, G, S> {
    fn step(&mut self) -> Result<Step> {
        let norms = self.admm.advance()?;
        let (primal, dual) =
            (relative(norms.disagreement, norms.x), norms.rho * relative(norms.change, norms.z));
        let mut measures = vec![("primal", primal), ("dual", dual)];
        measures.extend(self.admm.g.factors().map(|factors| ("rank", factors.rank() as f64)));
        Ok(Step { residual: primal.max(dual), check: Check::Residual, measures })
    }

    /// The dual point is the multiplier on the observed entries.
    fn certificate(&mut self) -> Result<Certificate> {
        let Admm { f: Fidelity { data, .. }, g, z, u, .. } = &self.admm;
        let (Some(goal), Some(factors)) = (self.goal, g.factors()) else { return Ok(Certificate::default()) };
        let (mut misfit, mut overlap, mut energy) = (0.0, 0.0, 0.0);
        let multiplier = data.map(|row, col, value| {
            let [value, fit, multiplier] = [value, z[(row, col)], u[(row, col)]].map(T::cast::<T::Double>);
            misfit += (value - fit).dot(value - fit);
            overlap += multiplier.dot(value);
            energy += multiplier.dot(multiplier);
            multiplier
        });
        let norm = spectral_norm(multiplier.to_dense(Default::default()).as_ref())?;
        let objective = goal.objective(misfit, factors.nuclear_norm(), data.shape());
        Ok(Certificate::between(goal.lower_bound(overlap, energy, norm), objective))
    }
}

impl<'a, T: Scalar, G: Prox<T>, S: PenaltySchedule> Textbook<'a, T, G, S> {
    /// `unit` is what the data has been divided by, which matters only to a ρ that has units.
    fn new(data: &'a Observed<T>, unit: f64, prox: G, schedule: S, options: &Options) -> Self {
        let start = data.to_dense(T::default());
        let size =
            unit * rankfold_linalg::norm(start.as_ref()) / ((start.nrows() * start.ncols()) as f64).sqrt();
        let rho = options.rho.unwrap_or(RHO) * if options.scale_rho && size > 0.0 { size } else { 1.0 };
        let fidelity = Fidelity { data, pinned: options.pinned || options.exact };
        Self { admm: Admm::new(fidelity, prox, start, rho, schedule), goal: None }
    }

    fn run(mut self, driver: &mut Driver) -> Result<(LowRank<T>, Status, Certificate)> {
        let (status, certificate) = driver.run(&mut self, driver.limits().tol)?;
        let factors = self.admm.g.factors().cloned().map_or_else(|| thin_svd(self.admm.z.as_ref()), Ok)?;
        Ok((factors, status, certificate))
    }
}

/// Textbook ADMM with any operator for the `Z` step, and any schedule for ρ.
///
/// The operator stands for `lambda`, `penalty`, `rank` and `svd`, so those options are not read.
pub fn admm_with<T: Scalar>(
    data: &Observed<T>,
    prox: impl Prox<T>,
    schedule: impl PenaltySchedule,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Completion<T>> {
    crate::solve::check(data, &Options { method: Method::Admm, ..options.clone() })?;
    require_dense(data)?;
    let mut driver = Driver::new(options.limits(Limits::new(1e-6, MAX_ITER))?, observer);
    let (low_rank, status, certificate) =
        Textbook::new(data, 1.0, prox, schedule, options).run(&mut driver)?;
    Ok(finish(data, low_rank, driver.report(status, certificate)))
}

pub fn admm<T: Scalar>(
    data: &Observed<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Completion<T>> {
    require_dense(data)?;
    let (unit, penalty) = (unit_of(data), options.penalty.unwrap_or_default());
    let scaled = &data.map(|_, _, value| value.cast::<T::Double>().times(unit.recip()).cast::<T>());
    let norm = || spectral_norm(scaled.to_dense(T::default()).as_ref());
    let lambda = match (options.lambda, penalty) {
        // The weight on a squared norm has no units.
        (lambda, Penalty::Frobenius) => lambda.unwrap_or(LAMBDA_SHARE),
        (Some(lambda), _) => lambda / unit,
        (None, _) => LAMBDA_SHARE * norm()?,
    };
    let fits = if penalty == Penalty::Weighted { 2 } else { 1 };
    let mut driver = Driver::new(options.limits(Limits::new(1e-6, fits * MAX_ITER))?, observer);
    let goal = if options.pinned || options.exact { Goal::Exact } else { Goal::Penalized(lambda) };
    let spectral = |weights: Vec<f64>, goal: Option<Goal>, driver: &mut Driver| {
        let engine = options.svd.unwrap_or(SvdMethod::Partial).engine(options.rank, options.seed);
        let prox = Spectral::weighted(Soft { lambda }, weights)?.with_engine(engine);
        Textbook { goal, ..Textbook::new(scaled, unit, prox, Fixed, options) }.run(driver)
    };
    let (mut low_rank, status, mut certificate) = match penalty {
        Penalty::Nuclear => spectral(vec![1.0], Some(goal), &mut driver)?,
        Penalty::Frobenius => {
            Textbook::new(scaled, unit, Entrywise::new(Ridge { lambda }), Fixed, options).run(&mut driver)?
        }
        Penalty::Weighted => match spectral(vec![1.0], None, &mut driver)? {
            first if !first.1.is_success() => first,
            (first, ..) => {
                // The nuclear norm shrinks each singular value by about this much.
                let epsilon = lambda / data.share();
                let weights = first.s.iter().map(|value| epsilon / (value + epsilon)).chain([1.0]).collect();
                spectral(weights, None, &mut driver)?
            }
        },
    };
    low_rank.s.iter_mut().for_each(|value| *value *= unit);
    certificate.objective =
        certificate.objective.map(|objective| goal.objective_in_data_units(objective, unit));
    let lambda = options.lambda.unwrap_or(if penalty == Penalty::Frobenius { lambda } else { lambda * unit });
    Ok(Completion { lambda: Some(lambda), ..finish(data, low_rank, driver.report(status, certificate)) })
}

fn require_dense<T: Scalar>(data: &Observed<T>) -> Result<()> {
    let (rows, cols) = data.shape();
    if rows * cols <= MAX_DENSE_ENTRIES {
        return Ok(());
    }
    let problem =
        format!("admm is dense, and takes at most {MAX_DENSE_ENTRIES} entries, not {rows}×{cols}: use auto");
    Err(Error::option("method", problem))
}

fn finish<T: Scalar>(data: &Observed<T>, low_rank: LowRank<T>, mut report: Report) -> Completion<T> {
    if low_rank.rank() == 0 && data.values().iter().any(|&value| value != T::default()) {
        report.warnings.push("the answer is all zeros, because the threshold `lambda`/`rho` is too large: lower `lambda` or raise `rho`".into());
    }
    Completion::diagnosed(data, low_rank, None, report, Evidence::Fitted)
}
