//! The doors into the crate.

use rankfold_admm_core::{Certificate, Driver, Limits, Observer, Report, Silent, Stall, Status};
use rankfold_linalg::{Error, LowRank, MAX_LINES, Observed, Result, Scalar};

use crate::convex::Nuclear;
use crate::diagnostics::Evidence;
use crate::goal::Goal;
use crate::real_form::{from_real, to_real, unit_of};
use crate::{Completion, Method, Options, learned, textbook};

/// Completes a matrix.
pub fn complete<T: Scalar>(data: &Observed<T>, options: &Options) -> Result<Completion<T>> {
    complete_observed(data, options, &mut Silent)
}

/// [`complete`], with an observer of each iteration.
pub fn complete_observed<T: Scalar>(
    data: &Observed<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Completion<T>> {
    check(data, options)?;
    match (options.method, options.lambda) {
        (Method::Admm, _) => textbook::admm(data, options, observer),
        (Method::Svt, _) => textbook::svt(data, options, observer),
        (Method::Auto, Some(lambda)) => {
            Path::unchecked(data, options).solve(Goal::Penalized(lambda), observer)
        }
        (Method::Auto, None) if options.exact => Path::unchecked(data, options).solve(Goal::Exact, observer),
        (Method::Auto, None) => learned::solve(data, options, observer),
    }
}

pub(crate) fn check<T: Scalar>(data: &Observed<T>, options: &Options) -> Result<()> {
    options.check()?;
    let (rows, cols) = data.shape();
    if data.count() == 0 {
        Err(Error::input(format!("none of the {rows}×{cols} entries is observed")))
    } else if !T::IS_REAL && options.offsets == Some(true) {
        Err(Error::option("offsets", "applies only to real data"))
    } else if !T::IS_REAL && rows.max(cols) > MAX_LINES / 2 {
        Err(Error::input(format!("a complex matrix can have at most {} rows or columns", MAX_LINES / 2)))
    } else {
        Ok(())
    }
}

/// Certified solutions for one λ after another, each started from the last. Falling values are quickest.
pub struct Path<'a, T> {
    data: &'a Observed<T>,
    options: Options,
    unit: f64,
    solver: Option<Nuclear>,
}

impl<'a, T: Scalar> Path<'a, T> {
    /// The limits in `options` apply to each λ afresh.
    pub fn new(data: &'a Observed<T>, options: &Options) -> Result<Self> {
        if options.method != Method::Auto {
            return Err(Error::option("method", "must be auto for a path"));
        }
        check(data, &Options { lambda: Some(1.0), ..options.clone() })?;
        Ok(Self::unchecked(data, options))
    }

    fn unchecked(data: &'a Observed<T>, options: &Options) -> Self {
        Self { data, options: options.clone(), unit: unit_of(data), solver: None }
    }

    /// The minimiser of `½‖P(X − A)‖² + λ‖X‖*`.
    pub fn at(&mut self, lambda: f64) -> Result<Completion<T>> {
        rankfold_linalg::require_positive("lambda", lambda)?;
        self.solve(Goal::Penalized(lambda), &mut Silent)
    }

    fn solve(&mut self, goal: Goal, observer: &mut dyn Observer) -> Result<Completion<T>> {
        let (data, unit, limits) = (
            self.data,
            self.unit,
            self.options.limits(Limits { stall: Stall::NoProgressFor(1000), ..Limits::new(1e-4, 4000) })?,
        );
        let (mut low_rank, mut report, real_rank) =
            if data.values().iter().all(|&value| value == T::default()) {
                (
                    LowRank::zeros(data.shape().0, data.shape().1),
                    Report::direct(Status::Solved, Some(0.0), Some(0.0)),
                    0,
                )
            } else {
                let (driver, scaled) = (Driver::new(limits, observer), goal.in_units_of(unit));
                let solver = self.solver.get_or_insert_with(|| {
                    Nuclear::new(to_real(data, unit), scaled, limits.tol, self.options.seed)
                });
                solver.retarget(scaled);
                let report = driver.solve(solver)?;
                let answer = solver.answer();
                let real_rank = answer.rank();
                (from_real::<T>(answer)?, report, real_rank)
            };
        if !T::IS_REAL && low_rank.rank() > 0 {
            self.drop_twins(goal, real_rank, &mut low_rank, &mut report, limits.tol);
        }
        low_rank.s.iter_mut().for_each(|value| *value *= unit);
        report.objective = report.objective.map(|objective| goal.objective_in_data_units(objective, unit));
        ["penalty", "misfit"].into_iter().for_each(|name| report.history.rescale(name, unit));
        if goal == Goal::Exact && matches!(report.status, Status::Stalled | Status::MaxIterations) {
            report.warnings.push(
                "`exact` is slow with noise, and recovers nothing under about three entries for each degree of \
                 freedom: drop it, since the default method needs only two"
                    .into(),
            );
        } else if low_rank.rank() == 0 && report.iterations > 0 {
            report.warnings.push(
                "the answer is all zeros, because `lambda` exceeds the data's spectral norm: lower it".into(),
            );
        }
        let evidence = if goal == Goal::Exact { Evidence::Interpolated } else { Evidence::Fitted };
        Ok(Completion {
            lambda: goal.lambda(),
            ..Completion::diagnosed(data, low_rank, None, report, evidence)
        })
    }

    /// The real form has each singular value twice, so half of those of a complex answer are leftovers. They
    /// are dropped if the gap allows. Either way the objective is recomputed for the complex answer.
    fn drop_twins(
        &self,
        goal: Goal,
        real_rank: usize,
        low_rank: &mut LowRank<T>,
        report: &mut Report,
        tol: f64,
    ) {
        let gap = report.gap.unwrap_or(1.0);
        let lower = report.objective.unwrap_or(0.0) / 2.0 * (1.0 - gap);
        let certify = |low_rank: &LowRank<T>| {
            let error = |(row, col, value): (_, _, T)| {
                (value.cast::<T::Double>().times(self.unit.recip())
                    - low_rank.entry(row, col).cast::<T::Double>())
                .magnitude()
            };
            let misfit = self.data.iter().map(|known| error(known).powi(2)).sum();
            let objective =
                goal.in_units_of(self.unit).objective(misfit, low_rank.nuclear_norm(), self.data.shape());
            Certificate::between(lower, objective)
        };
        let mut halved = low_rank.clone();
        halved.truncate(real_rank.div_ceil(2));
        if certify(&halved).proves(tol.max(gap)) {
            *low_rank = halved;
        }
        Certificate { objective: report.objective, gap: report.gap } = certify(low_rank);
    }
}
