//! The options, and their one check.

use rankfold_admm_core::Limits;
use rankfold_linalg::{Error, Result, SvdMethod, require_positive};
use serde::{Deserialize, Serialize};

/// How to complete a matrix. The defaults learn everything from the data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The method.
    pub method: Method,
    /// Solve `min ½‖P(X − A)‖² + λ‖X‖*` with this λ. `admm` defaults to 0.004·‖P(A)‖₂.
    pub lambda: Option<f64>,
    /// Solve `min ‖X‖*` subject to `P(X) = P(A)`.
    pub exact: bool,
    /// The highest rank. Offsets come on top of it.
    pub rank: Option<usize>,
    /// Whether the default method learns a mean, and an offset for each row and column. It does for real data.
    pub offsets: Option<bool>,
    /// For `admm`: hold the observed entries fixed, which solves the exact problem whatever λ is.
    pub pinned: bool,
    /// For `admm`: the penalty parameter ρ, which has no units. The default is 0.01.
    pub rho: Option<f64>,
    /// For `admm`: multiply ρ by `‖P(A)‖/√(rows·cols)`, as tutorials do. That suits only data of about unit size.
    pub scale_rho: bool,
    /// For `admm`: the penalty on the singular values. The default is the nuclear norm.
    pub penalty: Option<Penalty>,
    /// For `admm` and `svt`: how singular values are found. The defaults are `gram` and `partial`.
    pub svd: Option<SvdMethod>,
    /// For `svt`: the threshold. The default is `5·√(rows·cols)` for entries of variance 10, and scales with them.
    pub tau: Option<f64>,
    /// For `svt`: the step. The default is 1.2 over the share observed.
    pub delta: Option<f64>,
    /// The relative gap with `lambda` or `exact` (1e-4); the change of the estimates over the noise with
    /// neither (1e-2); and the relative residual for `admm` (1e-6) and `svt` (1e-4).
    pub tol: Option<f64>,
    /// The most iterations.
    pub max_iter: Option<usize>,
    /// The most seconds.
    pub time_limit: Option<f64>,
    /// Seeds the held-back entries and the random starts.
    pub seed: u64,
}

/// The methods.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The certified solver with `lambda` or `exact`, and otherwise the one that learns its parameters.
    #[default]
    Auto,
    /// Textbook ADMM on dense matrices.
    Admm,
    /// The singular value thresholding algorithm of Cai, Candès and Shen.
    Svt,
}

/// What textbook ADMM penalises.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Penalty {
    /// `λ·Σσᵢ`.
    #[default]
    Nuclear,
    /// `λ·Σwᵢσᵢ`, with `wᵢ = ε/(σᵢ + ε)` from a first fit, so that strong components shrink less.
    Weighted,
    /// `λ·‖X‖²/2`: a baseline that cannot fill anything.
    Frobenius,
}

impl Options {
    pub(crate) fn limits(&self, defaults: Limits) -> Result<Limits> {
        defaults.overridden(self.tol, self.max_iter, self.time_limit)
    }

    /// Refuses values out of range, and options that the method would ignore.
    pub fn check(&self) -> Result<()> {
        for (name, value) in
            [("lambda", self.lambda), ("rho", self.rho), ("tau", self.tau), ("delta", self.delta)]
        {
            require_positive(name, value)?;
        }
        self.limits(Limits::new(1.0, 1))?;
        let [auto, admm, svt] = [Method::Auto, Method::Admm, Method::Svt].map(|method| self.method == method);
        let learns = auto && self.lambda.is_none() && !self.exact;
        let only_admm = "applies only when `method` is admm";
        let only_svt = "applies only when `method` is svt";
        let faults = [
            ("rank", self.rank == Some(0), "must be at least 1"),
            ("exact", self.exact && self.lambda.is_some(), "and `lambda` name different problems: give one"),
            ("exact", self.exact && svt, "does not apply when `method` is svt"),
            (
                "lambda",
                self.lambda.is_some() && svt,
                "does not apply when `method` is svt, whose threshold is `tau`",
            ),
            (
                "rank",
                self.rank.is_some() && auto && !learns,
                "cannot be given with `lambda` or `exact`, which settle the rank",
            ),
            (
                "offsets",
                self.offsets.is_some() && !learns,
                "applies only to the default method, with neither `lambda` nor `exact`",
            ),
            ("pinned", self.pinned && !admm, only_admm),
            ("rho", self.rho.is_some() && !admm, only_admm),
            ("scale_rho", self.scale_rho && !admm, only_admm),
            ("penalty", self.penalty.is_some() && !admm, only_admm),
            ("svd", self.svd.is_some() && auto, "applies only when `method` is admm or svt"),
            ("tau", self.tau.is_some() && !svt, only_svt),
            ("delta", self.delta.is_some() && !svt, only_svt),
        ];
        faults
            .into_iter()
            .find(|fault| fault.1)
            .map_or(Ok(()), |(name, _, problem)| Err(Error::option(name, problem)))
    }
}
