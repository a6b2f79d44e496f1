//! Delimited text tables.

mod cells;
mod dialect;
mod source;

use std::io::{self, Write};
use std::path::Path;

pub use cells::{CellReader, format_number, parse_complex, parse_number};
pub use dialect::{Delimiter, Dialect};
use rankfold_table::{Cell, Column, Table};
pub use source::{Source, read_text};

use crate::table::Grid;
use crate::{Error, ReadOptions, Result};

const MAX_TITLE_ROWS: usize = 4;

pub(crate) fn read_grid(path: &Path, options: &ReadOptions) -> Result<Grid> {
    let source = Source::open(path, options)?;
    let mut grid = split_into_cells(path, &source, options, source.dialect.decimal)?;
    if options.decimal.is_none()
        && source.dialect.delimiter != Delimiter::Byte(b',')
        && has_decimal_commas(path, &grid)?
    {
        drop(grid);
        grid = split_into_cells(path, &source, options, ',')?;
    }
    Ok(grid)
}

fn split_into_cells(path: &Path, source: &Source, options: &ReadOptions, decimal: char) -> Result<Grid> {
    let reader = CellReader::new(options, decimal);
    let mut grid = Grid { dialect: Dialect { decimal, ..source.dialect.clone() }, ..Grid::default() };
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
            (grid.columns, grid.lines) = (Vec::new(), Vec::new());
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
        }
        if row.len() != grid.columns.len() {
            let (cells, first, width) = (row.len(), grid.lines[0], grid.columns.len());
            let separator = &source.dialect.delimiter;
            let cause =
                format!("it has {cells} cells, but line {first} has {width} (with `delimiter` {separator})");
            return Err(Error::at(path, format!("line {line}"), cause));
        }
        grid.columns.iter_mut().zip(row).for_each(|(column, text)| column.push(text, reader.read(text)));
        grid.lines.push(line);
        Ok(())
    })?;
    Ok(grid)
}

/// Whether the numbers have decimal commas. It is an error if every comma could as well separate thousands.
fn has_decimal_commas(path: &Path, grid: &Grid) -> Result<bool> {
    let (mut commas, mut points) = (0, 0);
    let mut doubtful = None;
    let mut is_certain = false;
    for column in &grid.columns {
        for (row, &cell) in column.cells().iter().enumerate() {
            let text = column.text(row).trim();
            if matches!(cell, Cell::Number(_)) {
                points += usize::from(text.contains('.'));
            } else if let Some((whole, fraction)) =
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

pub(crate) fn write(
    mut out: impl Write,
    table: &Table,
    with_header: bool,
    dialect: &Dialect,
) -> io::Result<()> {
    if dialect.byte_order_mark {
        out.write_all("\u{feff}".as_bytes())?;
    }
    let delimiter = match dialect.delimiter {
        Delimiter::Byte(byte) => byte,
        Delimiter::Spaces => b' ',
        Delimiter::DoubleColon => b':',
    };
    let terminator = if dialect.crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).terminator(terminator).from_writer(out);
    let mut write_row = |cells: &mut dyn Iterator<Item = &str>| {
        for (index, cell) in cells.enumerate() {
            // Two colons are one colon on each side of an empty cell.
            if index > 0 && dialect.delimiter == Delimiter::DoubleColon {
                writer.write_field("")?;
            }
            writer.write_field(cell)?;
        }
        writer.write_record(None::<&[u8]>)
    };
    if with_header {
        write_row(&mut table.columns.iter().map(|column| column.name.as_str()))?;
    }
    for row in 0..table.rows() {
        write_row(&mut table.columns.iter().map(|column| column.text(row)))?;
    }
    writer.flush()
}
