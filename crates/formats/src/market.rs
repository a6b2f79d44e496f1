//! Matrix Market.

use std::io::{self, Write};
use std::path::Path;

use rankfold_linalg::AnyMatrix;

use crate::{Error, Result, Stored};

pub(crate) fn read(path: &Path) -> Result<Stored> {
    Err(Error::new(path, "Matrix Market files are not supported"))
}

pub(crate) fn write(_: impl Write, _: &AnyMatrix) -> io::Result<()> {
    Err(io::Error::other("Matrix Market files are not supported"))
}
