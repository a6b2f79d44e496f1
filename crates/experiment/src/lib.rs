#![doc = include_str!("../README.md")]

mod check;
mod present;
mod problem;
pub mod problems;
mod registry;
mod results;
mod run;
pub mod spec;

pub use present::{Grid, Presentation, markdown_text};
pub use problem::{Exhibit, Problem, Scores};
pub use registry::Registry;
pub use results::{Record, Results};
pub use run::{Exchange, Experiment, Runner, Shard, merge, merge_results};

/// Why an experiment could not run, or a trial failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A task failed.
    #[error(transparent)]
    Task(#[from] rankfold_tasks::Error),
    /// Anything else, in words for the user.
    #[error("{0}")]
    Other(String),
}

impl From<rankfold_linalg::Error> for Error {
    fn from(error: rankfold_linalg::Error) -> Self {
        Self::Task(error.into())
    }
}

impl From<rankfold_formats::Error> for Error {
    fn from(error: rankfold_formats::Error) -> Self {
        Self::Task(error.into())
    }
}

impl Error {
    fn other(cause: impl std::fmt::Display) -> Self {
        Self::Other(cause.to_string())
    }

    fn in_file(path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        rankfold_formats::Error::new(path, cause).into()
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
