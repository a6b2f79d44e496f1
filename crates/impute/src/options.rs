//! What can be chosen about an imputation.

use rankfold_hrmc::{DEFAULT_KEY_WEIGHT, Preset};
use rankfold_linalg::{Error, Result, require_positive};
use rankfold_prox_ops::Penalty;
use serde::{Deserialize, Serialize};

use crate::columns::is_among;

/// The most completed tables in one multiple imputation.
pub const MAX_DRAWS: usize = 1000;

/// How to fill a table.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// A blend of shrunk t mixtures, weighed on held-back cells.
    #[default]
    Auto,
    /// High-rank completion by sparse self-representation.
    Hrmc,
    /// Chained equations with predictive mean matching. A fill is the mean of five chains, or of the draws.
    Chained,
    /// Each column's mean, or its commonest category.
    Mean,
}

/// The options of [`impute`](crate::impute). Columns are named by their headers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The method.
    pub method: Method,
    /// Identifiers, which pass through untouched.
    pub id: Vec<String>,
    /// Columns that are neither filled nor used.
    pub exclude: Vec<String>,
    /// Columns whose values are unordered categories, even if they are numbers.
    pub categorical: Vec<String>,
    /// Columns of numbers whose fills must be among the values seen.
    pub ordinal: Vec<String>,
    /// Columns whose fills are whole numbers.
    pub integer: Vec<String>,
    /// Columns whose fills may be any number.
    pub continuous: Vec<String>,
    /// Ordered answers, as in `never<sometimes<often`. A column that holds only one scale's answers is ordinal.
    pub scale: Vec<String>,
    /// Takes values such as −99 and 999 as real, instead of refusing them as likely codes for missing.
    pub keep_codes: bool,
    /// Leaves the fills of integer and ordinal numbers unrounded.
    pub fractional: bool,
    /// The columns that matter most. `auto` weighs their held-back errors more; `hrmc` makes them a block.
    pub key: Vec<String>,
    /// How much more they count: 2 by default.
    pub key_weight: Option<f64>,
    /// How many tables to draw at random, for multiple imputation.
    pub draws: Option<usize>,
    /// Gives each fill an interval that should hold the truth this often, such as 0.9.
    pub level: Option<f64>,
    /// For `auto`, the share by which a weaker prior must lower the held-back error for the search to go on:
    /// 0.003 by default. For `hrmc`, the relative residual at which to stop.
    pub tol: Option<f64>,
    /// The most iterations. For `chained`, the rounds in each chain: 5 by default.
    pub max_iter: Option<usize>,
    /// The most seconds of fitting.
    pub time_limit: Option<f64>,
    /// Chooses the held-back cells, the starts and the draws.
    pub seed: u64,
    /// For `hrmc`, as are the fields below: see [`rankfold_hrmc::Options`].
    pub preset: Option<Preset>,
    /// The weight of the error term.
    pub lambda: Option<f64>,
    /// The weight of the nuclear norms.
    pub rank_weight: Option<f64>,
    /// The first penalty.
    pub mu: Option<f64>,
    /// The factor by which the penalty grows.
    pub growth: Option<f64>,
    /// The rule for each coefficient.
    pub penalty: Option<Penalty>,
    /// The rule for each item's error.
    pub error_penalty: Option<Penalty>,
    /// Leaves columns in their own units.
    pub raw_scales: bool,
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        use Method::{Auto, Chained, Hrmc};
        let restricted: [(_, _, &[Method], _); 6] = [
            ("key", !self.key.is_empty(), &[Auto, Hrmc], "auto and hrmc"),
            ("tol", self.tol.is_some(), &[Auto, Hrmc], "auto and hrmc"),
            ("draws", self.draws.is_some(), &[Auto, Chained], "auto and chained"),
            ("level", self.level.is_some(), &[Auto], "auto"),
            ("max_iter", self.max_iter.is_some(), &[Auto, Hrmc, Chained], "auto, hrmc and chained"),
            ("time_limit", self.time_limit.is_some(), &[Auto, Hrmc, Chained], "auto, hrmc and chained"),
        ];
        let of_hrmc = [
            ("preset", self.preset.is_some()),
            ("lambda", self.lambda.is_some()),
            ("rank_weight", self.rank_weight.is_some()),
            ("mu", self.mu.is_some()),
            ("growth", self.growth.is_some()),
            ("penalty", self.penalty.is_some()),
            ("error_penalty", self.error_penalty.is_some()),
            ("raw_scales", self.raw_scales),
        ];
        let of_hrmc = of_hrmc.map(|(name, given)| (name, given, &[Hrmc][..], "hrmc"));
        for (name, given, methods, names) in restricted.into_iter().chain(of_hrmc) {
            if given && !methods.contains(&self.method) {
                return Err(Error::option(name, format!("applies only to `method` {names}")));
            }
        }
        require_positive("key_weight", self.key_weight)?;
        if self.key.is_empty() && self.key_weight.is_some() {
            return Err(Error::option("key_weight", "needs `key`"));
        }
        if let Some(draws) = self.draws.filter(|draws| !(1..=MAX_DRAWS).contains(draws)) {
            return Err(Error::option("draws", format!("must be from 1 to {MAX_DRAWS}, not {draws}")));
        }
        match self.level {
            Some(level) if !(0.5..=0.99).contains(&level) => {
                Err(Error::option("level", format!("must be from 0.5 to 0.99, not {level}")))
            }
            _ => Ok(()),
        }
    }

    /// Refuses what only a new fit could honour.
    pub(crate) fn check_for_saved_model(&self) -> Result<()> {
        let Self { keep_codes, fractional, level, .. } = *self;
        if *self != (Self { keep_codes, fractional, level, exclude: self.exclude.clone(), ..Self::default() })
        {
            return Err(Error::input(
                "a saved model is used as it is: of the options, only `exclude`, `fractional`, `level` and \
                 `keep_codes` apply",
            ));
        }
        self.check()
    }

    /// How much a column's held-back error counts.
    pub(crate) fn weight_of(&self, name: &str) -> f64 {
        if is_among(name, &self.key) { self.key_weight.unwrap_or(DEFAULT_KEY_WEIGHT) } else { 1.0 }
    }

    pub(crate) fn for_hrmc(&self, key: Vec<usize>) -> rankfold_hrmc::Options {
        let Self { preset, key_weight, lambda, rank_weight, mu, growth, penalty, error_penalty, .. } = *self;
        let Self { raw_scales, tol, max_iter, time_limit, seed, .. } = *self;
        rankfold_hrmc::Options {
            preset,
            key_weight: key_weight.filter(|_| !key.is_empty()),
            key,
            lambda,
            rank_weight,
            mu,
            growth,
            penalty,
            error_penalty,
            raw_scales,
            tol,
            max_iter,
            time_limit,
            seed,
        }
    }
}
