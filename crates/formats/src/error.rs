//! An error that says which file, where in it, and why.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// A file that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), place.as_ref().map(|place| format!(", {place}")).unwrap_or_default())]
pub struct Error {
    /// The file.
    pub path: PathBuf,
    /// The line, cell or array, if the fault has one.
    pub place: Option<String>,
    /// What is wrong, and the option that settles it if there is one.
    pub cause: String,
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A fault of the whole file.
    pub fn new(path: &Path, cause: impl Display) -> Self {
        Self { path: path.to_owned(), place: None, cause: cause.to_string() }
    }

    /// A fault at one place in the file.
    pub fn at(path: &Path, place: impl Display, cause: impl Display) -> Self {
        Self { place: Some(place.to_string()), ..Self::new(path, cause) }
    }
}

/// Names the file in any other error.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::new(path, cause))
    }
}
