//! A table in whichever format its path names.

use std::path::Path;

use rankfold_table::{Cell, Column, Table};

use crate::error::InFile;
use crate::text::{self, Dialect, parse_complex};
use crate::{Error, Format, Outputs, ReadOptions, Result, workbook};

/// A table, with what else its file said.
#[derive(Debug, Clone, PartialEq)]
pub struct TableFile {
    /// The cells. Without a header, the columns are named 1, 2, 3 and so on.
    pub table: Table,
    /// Whether the first row held names.
    pub has_header: bool,
    /// Each row's line in the file, from one.
    pub lines: Vec<usize>,
    /// How the table was written.
    pub dialect: Dialect,
    /// What the reader inferred that the user should know.
    pub notes: Vec<String>,
}

/// Every row of a table, with none yet taken as names.
#[derive(Debug, Default)]
pub(crate) struct Grid {
    /// Unnamed columns of equal length.
    pub columns: Vec<Column>,
    /// Each row's line in the file, from one.
    pub lines: Vec<usize>,
    pub dialect: Dialect,
    pub notes: Vec<String>,
}

/// Whether a cell is text that is no kind of number.
pub(crate) fn is_name(column: &Column, row: usize, decimal: char) -> bool {
    column.cell(row) == Cell::Text && parse_complex(column.text(row), decimal).is_none()
}

fn select(column: &Column, name: String, rows: std::ops::Range<usize>) -> Column {
    let mut selected = Column::new(name);
    rows.for_each(|row| selected.push_from(column, row));
    selected
}

impl Grid {
    /// Drops what a spreadsheet leaves round a table: a title above it, and blank rows and columns after it.
    fn trim(&mut self) {
        let is_blank = |column: &Column, row: usize| column.text(row).trim().is_empty();
        let filled = |row: usize| self.columns.iter().filter(|column| !is_blank(column, row)).count();
        let count = self.lines.len();
        let end = (0..count).rfind(|&row| filled(row) > 0).map_or(0, |last| last + 1);
        let is_title = |row: usize| {
            self.columns.len() > 1 && filled(row) == 1 && self.columns[0].cell(row) == Cell::Text
        };
        let first_full = (0..end).find(|&row| filled(row) > 0 && !is_title(row)).unwrap_or(0);
        // Blank rows above numbers are rows of missing values. Above names, they are a margin.
        let has_names = |row: usize| self.columns.iter().any(|column| column.cell(row) == Cell::Text);
        let start = if end > 0 && (0..=first_full).any(has_names) { first_full } else { 0 };
        let is_used = |column: &Column| (start..end).any(|row| !is_blank(column, row));
        let width = self.columns.iter().rposition(is_used).map_or(0, |last| last + 1);

        let left_out = [
            (start, "rows above"),
            (count - end, "empty rows below"),
            (self.columns.len() - width, "empty columns beside"),
        ];
        for (count, what) in left_out.into_iter().filter(|(count, _)| *count > 0) {
            self.notes.push(format!("{what} the table were left out: {count}"));
        }
        self.columns.truncate(width);
        if end - start < count {
            self.columns.iter_mut().for_each(|column| *column = select(column, String::new(), start..end));
            self.lines = self.lines[start..end].to_vec();
        }
    }
}

pub(crate) fn read_grid(path: &Path, options: &ReadOptions) -> Result<Grid> {
    path.metadata().in_file(path)?;
    let mut grid = match Format::among(path, Format::TABLES)? {
        Format::Workbook => workbook::read_grid(path, options)?,
        _ => text::read_grid(path, options)?,
    };
    grid.trim();
    if grid.columns.is_empty() {
        return Err(Error::new(path, "it is empty"));
    }
    Ok(grid)
}

/// Reads a table. Unless the options say, the first row is a header if it has text above a column of numbers,
/// or if no column holds numbers.
pub fn read_table(path: &Path, options: &ReadOptions) -> Result<TableFile> {
    let Grid { columns, mut lines, dialect, notes } = read_grid(path, options)?;
    let is_numeric = |column: &&Column| {
        let sample = || column.cells()[1..].iter().filter(|cell| **cell != Cell::Missing).take(100);
        2 * sample().filter(|cell| **cell != Cell::Text).count() > sample().count()
    };
    let numeric: Vec<_> = columns.iter().filter(is_numeric).collect();
    let inferred = numeric.is_empty() || numeric.iter().any(|column| is_name(column, 0, dialect.decimal));
    let has_header = options.header.unwrap_or(inferred);
    let named = |(index, mut column): (usize, Column)| {
        if has_header {
            return select(&column, column.text(0).to_owned(), 1..lines.len());
        }
        column.name = (index + 1).to_string();
        column
    };
    let table = Table { columns: columns.into_iter().enumerate().map(named).collect() };
    lines.drain(..usize::from(has_header));
    Ok(TableFile { table, has_header, lines, dialect, notes })
}

impl Outputs {
    /// Stages a table in one of [`Format::TABLES`]. A text file gets each cell's text as it is.
    pub fn table(&mut self, path: &Path, table: &Table, with_header: bool, dialect: &Dialect) -> Result<()> {
        match Format::among(path, Format::TABLES)? {
            Format::Workbook => self.write(path, |out| workbook::write(out, table, with_header)),
            _ => self.write(path, |out| text::write(out, table, with_header, &dialect.for_path(path))),
        }
    }
}
