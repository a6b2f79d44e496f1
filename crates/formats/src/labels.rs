//! A table as a matrix with labels, and back.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use rankfold_linalg::{AnyMatrix, Mat, Real, Scalar, c64, update_columns, with_matrix, zeros};
use rankfold_table::{Cell, Column, Table};

use crate::table::{Grid, Numerals, is_name, read_grid};
use crate::text::{self, Dialect, format_number, parse_complex};
use crate::{Error, MatrixFile, ReadOptions, Result};

/// What surrounded a matrix in its table.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Labels {
    /// Each row's name.
    pub rows: Option<Vec<String>>,
    /// Each column's name.
    pub columns: Option<Vec<String>>,
    /// The cell above the rows' names.
    pub corner: String,
    /// How the table was written.
    pub dialect: Dialect,
}

impl Labels {
    /// The labels of the transposed matrix.
    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, ..self }
    }
}

/// Whether there are at least three cells, and each is the whole number after the last.
fn counts_up(cells: impl Iterator<Item = Cell>) -> bool {
    let whole = |cell| match cell {
        Cell::Number(x) if x >= 0.0 && x.fract() == 0.0 => Some(x),
        _ => None,
    };
    let numbers = cells.map(whole).collect::<Option<Vec<f64>>>();
    numbers
        .is_some_and(|numbers| numbers.len() >= 3 && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0))
}

/// Whether the empty corner heads labels, rather than being one missing entry among others.
fn has_label_corner(columns: &[Column]) -> bool {
    let (side, others) = (&columns[0], &columns[1..]);
    if !side.text(0).trim().is_empty() || others.is_empty() || side.cells().len() < 2 {
        return false;
    }
    let names = |cells: Vec<(Cell, &str)>| {
        let mut seen = HashSet::new();
        cells.iter().all(|&(cell, text)| cell != Cell::Missing && seen.insert(text))
    };
    let top = || others.iter().map(|column| (column.cell(0), column.text(0)));
    let left = || (1..side.cells().len()).map(|row| (side.cell(row), side.text(row)));
    let is_measured = |(cell, _)| matches!(cell, Cell::Number(x) if x.fract() != 0.0);
    names(top().collect()) && names(left().collect()) && !(top().any(is_measured) && left().any(is_measured))
}

/// Whether the first row, and the first column, hold labels. Whatever is inferred from numbers gets a note.
fn find_labels(grid: &mut Grid, options: &ReadOptions) -> (bool, bool) {
    let (columns, decimal) = (&grid.columns, grid.dialect.decimal);
    let corner =
        options.header != Some(false) && options.row_labels != Some(false) && has_label_corner(columns);
    let row_counts_up =
        |row: usize, skip| counts_up(columns.iter().skip(skip).map(|column| column.cell(row)));
    let named = columns.iter().skip(usize::from(columns.len() > 1)).all(|column| is_name(column, 0, decimal));
    // A line that counts up is labels only if the next does not, and only if the corner fits it.
    let top_counts_up = |skip| row_counts_up(0, skip) && grid.lines.len() > 1 && !row_counts_up(1, skip);
    let numbered = top_counts_up(0) || is_name(&columns[0], 0, decimal) && top_counts_up(1);
    let mostly_named =
        2 * columns.iter().skip(1).filter(|column| is_name(column, 0, decimal)).count() >= columns.len();
    let header = options.header.unwrap_or(corner || named || mostly_named || numbered);

    let body = usize::from(header)..grid.lines.len();
    let side_counts_up = |column: &Column| counts_up(body.clone().map(|row| column.cell(row)));
    let side_named = 2 * body.clone().filter(|&row| is_name(&columns[0], row, decimal)).count() > body.len();
    let side_numbered =
        columns.get(1).is_some_and(|next| side_counts_up(&columns[0]) && !side_counts_up(next));
    let row_labels =
        options.row_labels.unwrap_or(columns.len() > 1 && (corner || side_named || side_numbered));

    if header && options.header.is_none() && !named {
        grid.notes.push("the first row was taken as column labels; `no_header` keeps it as data".into());
    }
    if row_labels && options.row_labels.is_none() && !side_named {
        grid.notes.push("the first column was taken as row labels; `no_row_labels` keeps it as data".into());
    }
    let last = columns[0].text(grid.lines.len() - 1).trim();
    if row_labels && ["total", "sum"].iter().any(|word| last.eq_ignore_ascii_case(word)) {
        grid.notes
            .push(format!("the last row, {last:?}, was taken as data: delete it if it sums the others"));
    }
    (header, row_labels)
}

pub(crate) fn table_to_matrix(path: &Path, options: &ReadOptions) -> Result<MatrixFile> {
    let mut grid = read_grid(path, options, Numerals::Dropped)?;
    let (header, row_labels) = find_labels(&mut grid, options);
    let (top, left) = (usize::from(header), usize::from(row_labels));
    let (body, rows) = (&grid.columns[left..], grid.lines.len() - top);
    if rows == 0 {
        return Err(Error::new(path, "it has a row of names, but no numbers below it"));
    }

    let mut real = zeros::<f64>(rows, body.len());
    let [texts] = update_columns([&mut real], |j, [entries]| {
        let (cells, mut texts) = (&body[j].cells()[top..], 0);
        for (entry, cell) in entries.iter_mut().zip(cells) {
            (*entry, texts) = (cell.number().unwrap_or(f64::NAN), texts + usize::from(*cell == Cell::Text));
        }
        [texts as f64]
    });
    // Any text must be a complex number.
    let mut imaginary = (texts > 0.0).then(|| zeros::<f64>(rows, body.len()));
    if let Some(imaginary) = &mut imaginary {
        for (j, column) in body.iter().enumerate() {
            for i in (0..rows).filter(|i| column.cell(i + top) == Cell::Text) {
                let text = column.text(i + top);
                let value = parse_complex(text, grid.dialect.decimal).ok_or_else(|| {
                    let name =
                        if header { format!("{:?}", column.text(0)) } else { (j + left + 1).to_string() };
                    let place = format!("line {}, column {name}", grid.lines[i + top]);
                    Error::at(path, place, not_a_number(text, i == 0 && !header, j == 0 && !row_labels))
                })?;
                (real[(i, j)], imaginary[(i, j)]) = (value.re, value.im);
            }
        }
    }
    let matrix = match imaginary {
        None => real.into(),
        Some(imaginary) => {
            Mat::from_fn(rows, body.len(), |i, j| c64::new(real[(i, j)], imaginary[(i, j)])).into()
        }
    };
    let side = &grid.columns[0];
    let labels = Labels {
        rows: row_labels.then(|| (top..top + rows).map(|row| side.text(row).to_owned()).collect()),
        columns: header.then(|| body.iter().map(|column| column.text(0).to_owned()).collect()),
        corner: if header && row_labels { side.text(0).to_owned() } else { String::new() },
        dialect: grid.dialect,
    };
    Ok(MatrixFile { matrix, labels, notes: grid.notes })
}

fn not_a_number(text: &str, in_first_row: bool, in_first_column: bool) -> String {
    let advice = if parse_complex(text, ',').is_some() {
        "if the comma is a decimal mark, set `decimal` to it"
    } else if in_first_row {
        "if this row holds names, set `header`"
    } else if in_first_column {
        "if this column holds names, set `row_labels`"
    } else {
        "if it stands for no value, add it to `missing`"
    };
    format!("{:?} is not a number; {advice}", text.chars().take(60).collect::<String>())
}

/// Appends an entry's text, and returns its meaning in a table.
fn format_entry<T: Scalar<Real: ryu::Float>>(text: &mut String, entry: T, decimal: char) -> Cell {
    format_number(text, entry.re(), decimal);
    if T::IS_REAL {
        return if entry.is_missing() { Cell::Missing } else { Cell::Number(entry.re().widen()) };
    }
    text.extend(entry.im().widen().is_sign_positive().then_some('+'));
    format_number(text, entry.im(), decimal);
    text.push('j');
    Cell::Text
}

/// Writes a matrix and its labels as text, without making a table of it first.
pub(crate) fn write_text(
    out: impl Write,
    matrix: &AnyMatrix,
    labels: &Labels,
    dialect: &Dialect,
) -> io::Result<()> {
    let (top, left) = (usize::from(labels.columns.is_some()), usize::from(labels.rows.is_some()));
    let (rows, cols) = matrix.shape();
    text::write(out, (top + rows, left + cols), dialect, |row, column, text| {
        match (row.checked_sub(top), column.checked_sub(left)) {
            (Some(i), Some(j)) => {
                _ = with_matrix!(matrix, m => format_entry(text, m[(i, j)], dialect.decimal))
            }
            (Some(i), None) => text.extend(labels.rows.iter().map(|names| names[i].as_str())),
            (None, Some(j)) => text.extend(labels.columns.iter().map(|names| names[j].as_str())),
            (None, None) => text.push_str(&labels.corner),
        }
    })
}

pub(crate) fn matrix_to_table(matrix: &AnyMatrix, labels: &Labels, decimal: char) -> Table {
    fn column<T: Scalar<Real: ryu::Float>>(name: &str, entries: &[T], decimal: char) -> Column {
        let (mut column, mut text) = (Column::new(name), String::new());
        for &entry in entries {
            text.clear();
            let cell = format_entry(&mut text, entry, decimal);
            column.push(&text, cell);
        }
        column
    }
    let side = labels.rows.iter().map(|names| {
        let mut column = Column::new(&labels.corner);
        names.iter().for_each(|name| column.push(name, Cell::Text));
        column
    });
    let name = |j: usize| labels.columns.as_ref().map_or("", |names| &names[j]);
    let body =
        (0..matrix.shape().1).map(|j| with_matrix!(matrix, m => column(name(j), m.col_as_slice(j), decimal)));
    Table { columns: side.chain(body).collect() }
}
