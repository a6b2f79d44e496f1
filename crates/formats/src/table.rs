//! A table in whichever format its path names.

use std::path::Path;

use rankfold_linalg::Mat;
use rankfold_table::{Cell, Column, Table};

use crate::error::InFile;
use crate::labels::matrix_to_table;
use crate::text::{self, Dialect, parse_complex};
use crate::{
    Error, Format, Labels, Outputs, ReadOptions, Result, Stored, read_stored, require_memory, workbook,
};

/// The most memory for a number of an array, with its text.
const BYTES_PER_CELL: f64 = 64.0;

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

/// What becomes of the text of numbers. A matrix needs it only where it may be a label.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Numerals {
    Kept,
    Dropped,
}

/// Whether a cell is text that is no kind of number.
pub(crate) fn is_name(column: &Column, row: usize, decimal: char) -> bool {
    column.cell(row) == Cell::Text && parse_complex(column.text(row), decimal).is_none()
}

fn select(column: &Column, rows: std::ops::Range<usize>) -> Column {
    let mut selected = Column::default();
    rows.for_each(|row| selected.push_from(column, row));
    selected
}

impl Grid {
    /// Drops what a spreadsheet leaves round a table: a title above it, and blank rows and columns after it.
    fn trim(&mut self) {
        let is_blank = |column: &Column, row: usize| {
            column.cell(row).number().is_none() && column.text(row).trim().is_empty()
        };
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
            self.columns.iter_mut().for_each(|column| *column = select(column, start..end));
            self.lines = self.lines[start..end].to_vec();
        }
    }
}

pub(crate) fn read_grid(path: &Path, options: &ReadOptions, numerals: Numerals) -> Result<Grid> {
    path.metadata().in_file(path)?;
    let mut grid = match Format::among(path, Format::TABLES)? {
        Format::Workbook => workbook::read_grid(path, options)?,
        _ => text::read_grid(path, options, numerals)?,
    };
    grid.trim();
    if grid.columns.is_empty() {
        return Err(Error::new(path, "it is empty"));
    }
    Ok(grid)
}

/// Reads a table. Unless the options say, the first row is a header if it has text above a column of numbers,
/// or if no column holds numbers. An array has no header.
pub fn read_table(path: &Path, options: &ReadOptions) -> Result<TableFile> {
    path.metadata().in_file(path)?;
    if !Format::TABLES.contains(&Format::among(path, Format::MATRICES)?) {
        return read_array_table(path, &ReadOptions { transpose: false, ..options.clone() });
    }
    let Grid { columns, mut lines, dialect, notes } = read_grid(path, options, Numerals::Kept)?;
    let is_numeric = |column: &&Column| {
        let sample = || column.cells()[1..].iter().filter(|cell| **cell != Cell::Missing).take(100);
        2 * sample().filter(|cell| **cell != Cell::Text).count() > sample().count()
    };
    let numeric: Vec<_> = columns.iter().filter(is_numeric).collect();
    let inferred = numeric.is_empty() || numeric.iter().any(|column| is_name(column, 0, dialect.decimal));
    let has_header = options.header.unwrap_or(inferred);
    let named = |(index, mut column): (usize, Column)| {
        if has_header {
            column.name_by_first();
        } else {
            column.name = (index + 1).to_string();
        }
        column
    };
    let table = Table { columns: columns.into_iter().enumerate().map(named).collect() };
    lines.drain(..usize::from(has_header));
    Ok(TableFile { table, has_header, lines, dialect, notes })
}

/// Reads a real array as a table with no header. An entry that a sparse file does not list is missing.
pub fn read_array_table(path: &Path, options: &ReadOptions) -> Result<TableFile> {
    if options.header == Some(true) {
        return Err(Error::new(path, "an array has no names, so `header` does not apply"));
    }
    let matrix = match read_stored(path, options)?.matrix {
        Stored::Dense(matrix) => matrix,
        Stored::Sparse(triplets) => {
            if let Some((row, col)) = triplets.repeated_place() {
                return Err(Error::at(
                    path,
                    format!("row {}, column {}", row + 1, col + 1),
                    "it is given twice",
                ));
            }
            triplets.to_dense(path, f64::NAN)?
        }
    };
    let (rows, cols) = matrix.shape();
    if matrix.is_complex() || rows * cols == 0 {
        return Err(Error::new(path, "a table needs an array that is real and not empty"));
    }
    require_memory(path, BYTES_PER_CELL * (rows * cols) as f64, &format!("a {rows}×{cols} table"), "")?;
    let mut table = matrix_to_table(&matrix, &Labels::default(), '.');
    table.columns.iter_mut().zip(1..).for_each(|(column, number)| column.name = format!("{number}"));
    Ok(TableFile {
        table,
        has_header: false,
        lines: (1..=rows).collect(),
        dialect: Dialect::default(),
        notes: Vec::new(),
    })
}

/// Refuses a table that an array at `path` could not hold, since some cell is text.
pub fn require_numbers(path: &Path, table: &Table) -> Result<()> {
    let has_text = |column: &&Column| column.cells().contains(&Cell::Text);
    match table.columns.iter().find(has_text).filter(|_| Format::among(path, Format::TABLES).is_err()) {
        Some(Column { name, .. }) => Err(Error::new(
            path,
            format!("column {name:?} holds text, which an array cannot: write csv or xlsx"),
        )),
        None => Ok(()),
    }
}

impl Outputs {
    /// Stages a table in one of [`Format::MATRICES`]. A text file gets each cell's text as it is, and an array
    /// gets the numbers alone.
    pub fn table(&mut self, path: &Path, table: &Table, with_header: bool, dialect: &Dialect) -> Result<()> {
        let (top, columns) = (usize::from(with_header), &table.columns);
        match Format::among(path, Format::MATRICES)? {
            Format::Workbook => self.write(path, |out| workbook::write(out, table, with_header)),
            Format::Text => self.write(path, |out| {
                text::write(
                    out,
                    (top + table.rows(), columns.len()),
                    &dialect.for_path(path),
                    |row, j, text| {
                        text.push_str(
                            row.checked_sub(top).map_or(&columns[j].name, |row| columns[j].text(row)),
                        );
                    },
                )
            }),
            _ => {
                require_numbers(path, table)?;
                let number = |i, j: usize| columns[j].cell(i).number().unwrap_or(f64::NAN);
                self.matrix(
                    path,
                    &Mat::from_fn(table.rows(), columns.len(), number).into(),
                    &Labels::default(),
                )
            }
        }
    }
}
