#![doc = include_str!("../README.md")]

pub mod basis_pursuit;
pub mod complete;
pub mod doa;
mod figures;
pub mod impute;
pub mod mmv;
mod overlay;
pub mod recommend;
mod report;
pub mod rpca;

pub use figures::{NamedFigure, convergence, heatmap, stage_figures};
pub use overlay::{overlay, suggestion};
pub use report::Report;

/// Why a task failed. A message writes an option as its field's name in backticks.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A solver refused its input or its options.
    #[error(transparent)]
    Solver(#[from] rankfold_linalg::Error),
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] rankfold_formats::Error),
    /// The options are not ones that the task has.
    #[error("{0}")]
    Usage(String),
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Names the file whose contents a solver refused.
    pub fn in_file(self, path: &std::path::Path) -> Self {
        match self {
            Self::Solver(rankfold_linalg::Error::Input(cause)) => {
                rankfold_formats::Error::new(path, cause).into()
            }
            other => other,
        }
    }
}
