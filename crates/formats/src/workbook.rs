//! Spreadsheets.

use std::io::{self, Seek, Write};
use std::path::Path;

use rankfold_table::Table;

use crate::table::Grid;
use crate::{Error, ReadOptions, Result};

pub(crate) fn read_grid(path: &Path, _: &ReadOptions) -> Result<Grid> {
    Err(Error::new(path, "workbooks are not supported"))
}

pub(crate) fn write(_: impl Write + Seek + Send, _: &Table, _with_header: bool) -> io::Result<()> {
    Err(io::Error::other("workbooks are not supported"))
}
