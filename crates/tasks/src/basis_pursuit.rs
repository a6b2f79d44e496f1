//! Basis pursuit, `min ‖x‖₁` subject to `A·x = b`, from the generic parts alone.

use std::time::Instant;

use rankfold_admm_core::{Admm, Balancing, Driver, Fixed, Limits, Observer, PenaltySchedule};
use rankfold_linalg::{Mat, MatRef, require_positive};
use rankfold_prox_ops::{Affine, Entrywise, Soft};
use serde::{Deserialize, Serialize};

use crate::{Report, Result};

/// The settings of the ADMM.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The first penalty, 1 by default.
    pub rho: Option<f64>,
    /// Whether the penalty stays as it is, rather than balancing the residuals.
    pub fixed: bool,
    /// The relative residuals at which to stop, 1e-8 by default.
    pub tol: Option<f64>,
    /// The most iterations, 5000 by default.
    pub max_iter: Option<usize>,
    /// The most seconds.
    pub time_limit: Option<f64>,
}

/// Finds the solution of least ℓ1 norm.
pub fn run(
    a: MatRef<f64>,
    b: MatRef<f64>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<(Mat<f64>, Report)> {
    let started = Instant::now();
    require_positive("rho", options.rho)?;
    let limits = Limits::new(1e-8, 5000).overridden(options.tol, options.max_iter, options.time_limit)?;
    let schedule: &mut dyn PenaltySchedule =
        if options.fixed { &mut Fixed } else { &mut Balancing::default() };
    let (l1_norm, start) = (Entrywise::new(Soft { lambda: 1.0 }), Mat::zeros(a.ncols(), b.ncols()));
    let mut admm = Admm::new(Affine::new(a, b)?, l1_norm, start, options.rho.unwrap_or(1.0), schedule);
    let report = Driver::new(limits, observer).solve(&mut admm)?;
    Ok((admm.z, Report::new("basis_pursuit", "admm", started, report)))
}
