//! What a user may choose.

use rankfold_admm_core::{Limits, Stall};
use rankfold_linalg::{Error, Result, require_positive};
use rankfold_prox_ops::Penalty;
use serde::{Deserialize, Serialize};

use crate::refuse_any;

/// How to solve.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Newton steps or block coordinate descent on a working set of atoms, to a proven duality gap.
    #[default]
    Auto,
    /// The textbook ADMM.
    Admm,
}

/// The options of [`solve`](super::solve).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// How to solve.
    pub method: Method,
    /// λ itself. With neither this nor `lambda_share`, it is chosen from the data.
    pub lambda: Option<f64>,
    /// λ as a share of λmax, the least value that gives `X = 0`.
    pub lambda_share: Option<f64>,
    /// The relative duality gap, or for `admm` the relative residuals. Default: 1e-6.
    pub tol: Option<f64>,
    /// The most iterations. Default: 2,000, or 20,000 for `admm`.
    pub max_iter: Option<usize>,
    /// The most seconds.
    pub time_limit: Option<f64>,
    /// Every solver takes a seed. Nothing here is random, so it changes nothing.
    pub seed: u64,
    /// `admm`: a fixed penalty ρ. By default it starts at the atoms' mean energy, and balances the residuals.
    pub rho: Option<f64>,
    /// `admm`: a fixed ρ as a share of `‖AᴴA‖`. The printed rule is 0.1.
    pub rho_share: Option<f64>,
    /// `admm`: in place of λ, shorten rows by this share of `‖X + U/ρ‖/√atoms`. The printed rule is 0.1.
    pub threshold_share: Option<f64>,
    /// `admm`: the rule that shrinks a row. `soft`, the default, is ℓ2,1 and `half` is ℓ2,½.
    pub penalty: Option<Penalty>,
    /// `admm`: shrink each entry by itself, which ignores that the vectors share a support.
    pub entrywise: bool,
    /// `admm`: the limit `P` in `‖X‖² ≤ P`.
    pub max_power: Option<f64>,
}

impl Options {
    /// The default method at this λ.
    pub fn with_lambda(lambda: f64) -> Self {
        Self { lambda: Some(lambda), ..Self::default() }
    }

    /// The default method at this share of λmax.
    pub fn with_lambda_share(share: f64) -> Self {
        Self { lambda_share: Some(share), ..Self::default() }
    }

    pub(super) fn check(&self) -> Result<Limits> {
        let lambdas = [
            ("lambda", self.lambda),
            ("lambda_share", self.lambda_share),
            ("threshold_share", self.threshold_share),
        ];
        let rhos = [("rho", self.rho), ("rho_share", self.rho_share)];
        for rivals in [&lambdas[..], &rhos] {
            rivals.iter().try_for_each(|&(name, value)| require_positive(name, value))?;
            let mut given = rivals.iter().filter(|option| option.1.is_some());
            if let (Some(first), Some(second)) = (given.next(), given.next()) {
                return Err(Error::option(second.0, format!("cannot be given with `{}`", first.0)));
            }
        }
        require_positive("max_power", self.max_power)?;
        if self.method == Method::Admm {
            let limits = Limits { stall: Stall::NoProgressFor(2000), ..Limits::new(1e-6, 20_000) };
            return limits.overridden(self.tol, self.max_iter, self.time_limit);
        }
        let textbook = [
            ("rho", self.rho.is_some()),
            ("rho_share", self.rho_share.is_some()),
            ("threshold_share", self.threshold_share.is_some()),
            ("penalty", self.penalty.is_some()),
            ("entrywise", self.entrywise),
            ("max_power", self.max_power.is_some()),
        ];
        refuse_any(&textbook, "applies only when `method` is admm")?;
        let limits = Limits { stall: Stall::NoProgressFor(30), ..Limits::new(1e-6, 2000) };
        limits.overridden(self.tol, self.max_iter, self.time_limit)
    }

    /// The λ that the user asked for, if any.
    pub(super) fn given_lambda(&self, lambda_max: f64) -> Option<f64> {
        self.lambda.or(self.lambda_share.map(|share| share * lambda_max))
    }
}
