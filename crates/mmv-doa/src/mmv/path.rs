//! Solutions along a sequence of λ, and the L-curve.

use rankfold_admm_core::{Driver, Observer, Report};
use rankfold_linalg::{Double, Result, norm, require_positive};

use super::scaled::Scaled;
use super::working_set::WorkingSet;
use super::{Method, Options, Problem};
use crate::refuse_any;

/// The solution at one λ, in brief.
#[derive(Debug, Clone)]
pub struct PathPoint {
    /// λ.
    pub lambda: f64,
    /// `‖Y − A·X‖`.
    pub misfit: f64,
    /// `‖X‖`.
    pub size: f64,
    /// The rows of `X` that are not zero.
    pub support: Vec<usize>,
    /// How this solve went.
    pub report: Report,
}

/// Solves at each λ in turn, each time from the last answer. Descending order is the fastest.
///
/// The limits in `options` hold for each solve. The path ends early at the first that does not succeed.
pub fn path<T: Double>(
    problem: Problem<T>,
    lambdas: &[f64],
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Vec<PathPoint>> {
    let limits = options.check()?;
    let others = [
        ("method", options.method != Method::Auto),
        ("lambda", options.lambda.is_some()),
        ("lambda_share", options.lambda_share.is_some()),
    ];
    refuse_any(&others, "does not apply to a path")?;
    lambdas.iter().try_for_each(|&lambda| require_positive("lambda", lambda))?;
    let scaled = Scaled::new(problem)?;
    let mut solver = WorkingSet::new(&scaled);
    let mut points = Vec::new();
    for &lambda in lambdas {
        let mut driver = Driver::new(limits, observer);
        let (status, certificate) = solver.run(lambda, limits.tol, &mut driver)?;
        let (x, support) = solver.answer();
        let (misfit, size) = (norm(solver.fit.residual.as_ref()) / scaled.data_factor, x.norm_l2());
        points.push(PathPoint { lambda, misfit, size, support, report: driver.report(status, certificate) });
        if !status.is_success() {
            break;
        }
    }
    Ok(points)
}

/// The index of the L-curve's corner: on log-log axes, the point farthest from the chord between the ends.
/// Points with `X = 0` are off those axes, and at least three others are needed.
pub fn corner(points: &[PathPoint]) -> Option<usize> {
    let visible = points.iter().enumerate().filter(|(_, point)| point.size > 0.0 && point.misfit > 0.0);
    let curve: Vec<_> = visible.map(|(index, point)| (index, point.misfit.ln(), point.size.ln())).collect();
    let [(_, x0, y0), between @ .., (_, x1, y1)] = curve.as_slice() else { return None };
    let area = |&(_, x, y): &(usize, f64, f64)| ((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)).abs();
    between.iter().max_by(|a, b| area(a).total_cmp(&area(b))).map(|point| point.0)
}
