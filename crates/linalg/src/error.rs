//! The error that every solver returns.

/// Why a computation was refused or could not finish. Failing to converge is a status, not an error.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// The data cannot be used as it is.
    #[error("{0}")]
    Input(String),
    /// An option is out of range, or does not apply.
    #[error("option `{name}` {problem}")]
    Option {
        /// The field of the solver's options.
        name: &'static str,
        /// What is wrong, worded to follow the name.
        problem: String,
    },
    /// A decomposition broke down.
    #[error("numerical failure: {0}")]
    Numerical(&'static str),
}

impl Error {
    /// An [`Error::Input`].
    pub fn input(message: impl Into<String>) -> Self {
        Self::Input(message.into())
    }

    /// An [`Error::Option`].
    pub fn option(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Option { name, problem: problem.into() }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Refuses an option that is given, but is not a positive finite number.
pub fn require_positive(name: &'static str, value: impl Into<Option<f64>>) -> Result<()> {
    match value.into() {
        Some(x) if !(x > 0.0 && x.is_finite()) => {
            Err(Error::option(name, format!("must be positive and finite, not {x}")))
        }
        _ => Ok(()),
    }
}

/// Refuses an option that is given, but is negative or not finite.
pub fn require_non_negative(name: &'static str, value: impl Into<Option<f64>>) -> Result<()> {
    match value.into() {
        Some(x) if !(x >= 0.0 && x.is_finite()) => {
            Err(Error::option(name, format!("must be finite and not negative, not {x}")))
        }
        _ => Ok(()),
    }
}
