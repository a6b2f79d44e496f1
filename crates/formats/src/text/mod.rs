//! Delimited text tables.

mod cells;
mod dialect;
mod grid;
mod rows;
mod source;
mod write;

pub use cells::{CellReader, parse_complex, parse_number};
pub use dialect::{Delimiter, Dialect};
pub(crate) use grid::read_grid;
pub use rankfold_table::format_number;
pub(crate) use rows::Row;
pub(crate) use source::Source;
pub use source::read_text;
pub(crate) use write::write;
