//! What a caller may choose.

use std::fmt;

use rankfold_admm_core::{Limits, Stall};
use rankfold_linalg::{Error, Result, Scalar, SvdMethod, require_non_negative, require_positive};
use rankfold_prox_ops::Penalty;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The settings of a solve. The defaults need no tuning.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Which method runs.
    pub method: Method,
    /// The weight on `‖S‖₁`. By default `1/√(p·max(m, n))`, where `p` is the share observed.
    pub lambda: Option<f64>,
    /// Dense noise on every entry, which `auto` then keeps out of both parts.
    pub noise: Option<Noise>,
    /// Whether `L` must not be negative.
    pub nonnegative: bool,
    /// For `auto` the relative duality gap, 1e-4 by default. For `alm`, `‖M − L − S‖/‖M‖`, 1e-6 by default.
    pub tol: Option<f64>,
    /// The most iterations: by default 2000 for `auto`, and 500 for `alm`.
    pub max_iter: Option<usize>,
    /// The most seconds.
    pub time_limit: Option<f64>,
    /// Seeds the start of a partial SVD.
    pub seed: u64,
    /// The first penalty. For `alm` it is `1.2/‖M‖₂` by default. `auto` finds its own, from any start.
    pub mu: Option<f64>,
    /// `alm` only: the penalty's growth in each iteration, 1.2 by default.
    pub growth: Option<f64>,
    /// `alm` only: a cap on the rank of `L`. Like the other solvers' caps, it may be written `rank`.
    #[serde(alias = "rank")]
    pub max_rank: Option<usize>,
    /// `alm` only: the SVD engine. The default, `partial`, gives the same iterates as `full`.
    pub svd: Option<SvdMethod>,
    /// `alm` only: the rule on singular values, `soft` by default.
    pub penalty: Option<Penalty>,
    /// `alm` only: the rule on the entries of `S`, `soft` by default.
    pub sparse_penalty: Option<Penalty>,
}

/// The methods.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Douglas–Rachford splitting with an adaptive step, to a proven duality gap.
    #[default]
    Auto,
    /// The textbook inexact augmented Lagrangian method.
    Alm,
}

/// The level of dense noise. It is written as a number, or as `"auto"`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Noise {
    /// This standard deviation.
    Sigma(f64),
    /// Estimated from the data.
    Auto,
}

impl Serialize for Noise {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Sigma(sigma) => serializer.serialize_f64(sigma),
            Self::Auto => serializer.serialize_str("auto"),
        }
    }
}

impl<'de> Deserialize<'de> for Noise {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NoiseVisitor)
    }
}

struct NoiseVisitor;

impl de::Visitor<'_> for NoiseVisitor {
    type Value = Noise;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a standard deviation or \"auto\"")
    }

    fn visit_f64<E: de::Error>(self, sigma: f64) -> Result<Noise, E> {
        Ok(Noise::Sigma(sigma))
    }

    fn visit_u64<E: de::Error>(self, sigma: u64) -> Result<Noise, E> {
        self.visit_f64(sigma as f64)
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Noise, E> {
        if word == "auto" { Ok(Noise::Auto) } else { Err(E::invalid_value(de::Unexpected::Str(word), &self)) }
    }
}

impl Options {
    /// Checks the options for `method` on entries of type `T`, and gives its limits.
    pub(crate) fn check<T: Scalar>(&self, method: Method) -> Result<Limits> {
        require_positive("lambda", self.lambda)?;
        require_positive("mu", self.mu)?;
        if let Some(Noise::Sigma(sigma)) = self.noise {
            require_non_negative("noise", sigma)?;
        }
        if self.growth.is_some_and(|growth| !(growth >= 1.0 && growth.is_finite())) {
            return Err(Error::option("growth", "must be finite and at least 1"));
        }
        if self.max_rank == Some(0) {
            return Err(Error::option("max_rank", "must be at least 1"));
        }
        if self.nonnegative && !T::IS_REAL {
            return Err(Error::option("nonnegative", "needs a real matrix"));
        }
        let textbook_only = [
            ("growth", self.growth.is_some()),
            ("max_rank", self.max_rank.is_some()),
            ("svd", self.svd.is_some()),
            ("penalty", self.penalty.is_some()),
            ("sparse_penalty", self.sparse_penalty.is_some()),
        ];
        let limits = match (method, textbook_only.iter().find(|(_, given)| *given)) {
            (Method::Auto, None) => Limits::new(1e-4, 2000),
            (Method::Auto, Some((name, _))) => return Err(Error::option(name, "needs `method` alm")),
            (Method::Alm, _) if self.noise.is_some() => {
                return Err(Error::option("noise", "needs `method` auto"));
            }
            (Method::Alm, _) => Limits { stall: Stall::ChangeBelow(1e-10), ..Limits::new(1e-6, 500) },
        };
        limits.overridden(self.tol, self.max_iter, self.time_limit)
    }
}
