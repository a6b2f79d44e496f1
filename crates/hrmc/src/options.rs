//! What can be chosen about self-representation.

use rankfold_admm_core::Limits;
use rankfold_linalg::{Error, Result, require_positive};
use rankfold_prox_ops::Penalty;
use serde::{Deserialize, Serialize};

/// How much more key variables count than the others, unless an option says otherwise.
pub const DEFAULT_KEY_WEIGHT: f64 = 2.0;

/// The iterates are in single precision, so their residuals stop falling near here.
const MIN_TOL: f64 = 1e-6;

/// Settings that suit one kind of data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// Variables represent each other, as the items of a noisy questionnaire do.
    Survey,
    /// Records represent each other, and fall into noisy groups.
    Clustered,
    /// Records represent each other, and lie exactly in subspaces through the origin.
    Subspaces,
}

/// The parameters of one run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Settings {
    /// Whether records represent each other, rather than variables.
    pub by_records: bool,
    /// Whether variables are centred, which makes a linear subspace affine and one dimension larger.
    pub centred: bool,
    /// The weight λ of the error term.
    pub lambda: f64,
    /// The weight of the nuclear norms. Without them the missing cells drift without bound.
    pub rank_weight: f64,
    /// The first penalty μ.
    pub mu: f64,
    /// The factor by which μ grows. Slow growth finds exact subspaces; on noisy data it only costs time.
    pub growth: f64,
}

impl Preset {
    /// The preset's parameters.
    pub fn settings(self) -> Settings {
        let (by_records, centred, lambda, rank_weight, mu, growth) = match self {
            Self::Survey => (false, true, 5.0, 5.0, 1.0, 1.1),
            Self::Clustered => (true, true, 5.0, 3.0, 1.0, 1.1),
            Self::Subspaces => (true, false, 10.0, 1.25, 5.0, 1.02),
        };
        Settings { by_records, centred, lambda, rank_weight, mu, growth }
    }
}

/// The options of [`complete`](crate::complete). What is left out comes from the preset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The preset. By default it is the one that best predicts some held-back cells.
    pub preset: Option<Preset>,
    /// The key variables, counted from zero. They form a block with its own nuclear norm.
    pub key: Vec<usize>,
    /// The weight of the key block's norm: [`DEFAULT_KEY_WEIGHT`] by default. The other block's is one.
    pub key_weight: Option<f64>,
    /// See [`Settings::lambda`].
    pub lambda: Option<f64>,
    /// See [`Settings::rank_weight`].
    pub rank_weight: Option<f64>,
    /// See [`Settings::mu`].
    pub mu: Option<f64>,
    /// See [`Settings::growth`].
    pub growth: Option<f64>,
    /// The rule for each coefficient. The default, `soft`, gives the ℓ1 norm.
    pub penalty: Option<Penalty>,
    /// The rule for each item's error. The default, `soft`, gives the ℓ2,1 norm.
    pub error_penalty: Option<Penalty>,
    /// Leaves variables in their own units, so that the largest decides everything.
    pub raw_scales: bool,
    /// The relative residual at which to stop: 1e-3 by default, and at least 1e-6.
    pub tol: Option<f64>,
    /// The most sweeps, those of the presets' trials included: 2000 by default.
    pub max_iter: Option<usize>,
    /// The most seconds.
    pub time_limit: Option<f64>,
    /// Chooses the held-back cells.
    pub seed: u64,
}

impl Options {
    pub(crate) fn check(&self, variables: usize) -> Result<Limits> {
        require_positive("key_weight", self.key_weight)?;
        require_positive("lambda", self.lambda)?;
        require_positive("rank_weight", self.rank_weight)?;
        require_positive("mu", self.mu)?;
        if let Some(growth) = self.growth.filter(|growth| !(1.0..f64::INFINITY).contains(growth)) {
            return Err(Error::option("growth", format!("must be finite and at least 1, not {growth}")));
        }
        if let Some(index) = self.key.iter().find(|&&index| index >= variables) {
            return Err(Error::option("key", format!("names variable {index} of 0 to {}", variables - 1)));
        }
        if self.key.is_empty() && self.key_weight.is_some() {
            return Err(Error::option("key_weight", "needs `key`"));
        }
        let limits = Limits::new(1e-3, 2000).overridden(self.tol, self.max_iter, self.time_limit)?;
        if limits.tol < MIN_TOL {
            return Err(Error::option("tol", "must be at least 1e-6, since hrmc works in single precision"));
        }
        Ok(limits)
    }

    pub(crate) fn settings(&self, preset: Preset) -> Settings {
        let preset = preset.settings();
        Settings {
            lambda: self.lambda.unwrap_or(preset.lambda),
            rank_weight: self.rank_weight.unwrap_or(preset.rank_weight),
            mu: self.mu.unwrap_or(preset.mu),
            growth: self.growth.unwrap_or(preset.growth),
            ..preset
        }
    }

    /// Each block's variables and weight.
    pub(crate) fn blocks(&self, variables: usize) -> Vec<(Vec<usize>, f64)> {
        let (key, other) = (0..variables).partition(|variable| self.key.contains(variable));
        let mut blocks: Vec<(Vec<usize>, f64)> =
            vec![(key, self.key_weight.unwrap_or(DEFAULT_KEY_WEIGHT)), (other, 1.0)];
        blocks.retain(|block| !block.0.is_empty());
        blocks
    }
}
