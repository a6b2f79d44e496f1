//! Delimited text tables.

mod cells;
mod dialect;
mod source;
mod write;

use std::path::Path;

pub use cells::{CellReader, format_number, parse_complex, parse_number};
pub use dialect::{Delimiter, Dialect};
use rankfold_table::{Cell, Column};
pub use source::{Source, read_text};
pub(crate) use write::write;

use crate::table::{Grid, Numerals};
use crate::{Error, ReadOptions, Result};

const MAX_TITLE_ROWS: usize = 4;

pub(crate) fn read_grid(path: &Path, options: &ReadOptions, numerals: Numerals) -> Result<Grid> {
    let source = Source::open(path, options)?;
    let (mut grid, points) = split_into_cells(path, &source, options, source.dialect.decimal, numerals)?;
    if options.decimal.is_none()
        && source.dialect.delimiter != Delimiter::Byte(b',')
        && has_decimal_commas(path, &grid, points)?
    {
        drop(grid);
        grid = split_into_cells(path, &source, options, ',', numerals)?.0;
    }
    Ok(grid)
}

/// The grid, and how many of its numbers have a decimal point, where a comma could be the mark instead.
fn split_into_cells(
    path: &Path,
    source: &Source,
    options: &ReadOptions,
    decimal: char,
    numerals: Numerals,
) -> Result<(Grid, usize)> {
    let reader = CellReader::new(options, decimal);
    let mut grid = Grid { dialect: Dialect { decimal, ..source.dialect.clone() }, ..Grid::default() };
    let (mut points, mut is_past_labels) = (0, false);
    let counts_points = source.dialect.delimiter != Delimiter::Byte(b',');
    source.for_each_row(|line, row| {
        let (width, rows) = (grid.columns.len(), grid.lines.len());
        let is_text = |column: &Column, row: usize| column.cell(row) == Cell::Text;
        // A title may hold the delimiter, but then only a wider row of names shows it to be one.
        let ends_a_title = row.len() > width
            && (width == 1 || row.iter().all(|text| !matches!(reader.read(text), Cell::Number(_))));
        if rows > 0
            && ends_a_title
            && (0..rows).all(|row| is_text(&grid.columns[0], row))
            && (width == 1 || rows <= MAX_TITLE_ROWS)
        {
            grid.notes.push(format!("rows above the table were left out: {rows}"));
            (grid.columns, grid.lines, is_past_labels) = (Vec::new(), Vec::new(), false);
        } else if rows == 1 && row.len() == width + 1 && grid.columns.iter().all(|column| is_text(column, 0))
        {
            // R writes no corner cell above its row names. Commas that are decimal marks look the same.
            if source.dialect.delimiter != Delimiter::Byte(b',') || source.is_quoted() {
                let mut corner = Column::default();
                corner.push("", Cell::Missing);
                grid.columns.insert(0, corner);
            }
        }
        if grid.columns.is_empty() {
            grid.columns.resize_with(row.len(), Column::default);
            let rows = source.likely_rows(row.len());
            grid.columns.iter_mut().for_each(|column| column.reserve(rows));
        }
        if row.len() != grid.columns.len() {
            let (cells, first, width) = (row.len(), grid.lines[0], grid.columns.len());
            let separator = &source.dialect.delimiter;
            let cause =
                format!("it has {cells} cells, but line {first} has {width} (with `delimiter` {separator})");
            return Err(Error::at(path, format!("line {line}"), cause));
        }
        let drops_numerals = numerals == Numerals::Dropped && is_past_labels;
        for (index, (column, text)) in grid.columns.iter_mut().zip(row).enumerate() {
            let cell = reader.read(text);
            let is_number = cell.number().is_some();
            points += usize::from(is_number && counts_points && text.contains('.'));
            column.push(if is_number && drops_numerals && index > 0 { "" } else { text }, cell);
            is_past_labels |= is_number && index > 0;
        }
        grid.lines.push(line);
        Ok(())
    })?;
    Ok((grid, points))
}

/// Whether the numbers have decimal commas. It is an error if every comma could as well separate thousands.
fn has_decimal_commas(path: &Path, grid: &Grid, points: usize) -> Result<bool> {
    let mut commas = 0;
    let mut doubtful = None;
    let mut is_certain = false;
    for column in &grid.columns {
        for row in (0..grid.lines.len()).filter(|&row| column.cell(row) == Cell::Text) {
            let text = column.text(row).trim();
            if let Some((whole, fraction)) =
                text.split_once(',').filter(|_| parse_complex(text, ',').is_some())
            {
                commas += 1;
                let digits = whole.trim_start_matches(['-', '+']);
                is_certain |= fraction.len() != 3 || digits.len() > 3 || digits.starts_with('0');
                doubtful.get_or_insert((grid.lines[row], text));
            }
        }
    }
    match doubtful.filter(|_| commas > points) {
        Some((line, text)) if !is_certain => {
            let cause = format!(
                "the comma in {text:?} could mark decimals or thousands: if decimals, set `decimal` to it"
            );
            Err(Error::at(path, format!("line {line}"), cause))
        }
        found => Ok(found.is_some()),
    }
}
