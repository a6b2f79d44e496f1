//! A text table as a grid: its title, its columns and its decimal mark.

use std::path::Path;

use rankfold_linalg::{in_parallel, threads_for};
use rankfold_table::{Cell, Column};

use super::{CellReader, Delimiter, Dialect, Row, Source, parse_complex};
use crate::table::{Grid, Numerals};
use crate::{Error, ReadOptions, Result};

const MAX_TITLE_ROWS: usize = 4;
/// Reading a cell takes as long as about this many multiply-adds.
const WORK_PER_CELL: usize = 600;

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
    let grid = Grid { dialect: Dialect { decimal, ..source.dialect.clone() }, ..Grid::default() };
    let reader = CellReader::new(options, decimal);
    let mut filling = Filling { path, source, reader, numerals, grid, points: 0, is_past_labels: false };
    source.for_each_batch(|mut rows| {
        while let Some(top) = rows.split_first().filter(|_| filling.is_at_top()) {
            filling.fit_columns(top.0.cells);
            filling.push(std::slice::from_ref(top.0))?;
            rows = top.1;
        }
        filling.push(rows)
    })?;
    Ok((filling.grid, filling.points))
}

/// A grid as its rows arrive.
struct Filling<'a> {
    path: &'a Path,
    source: &'a Source<'a>,
    reader: CellReader<'a>,
    numerals: Numerals,
    grid: Grid,
    points: usize,
    /// Whether there has been a number beside the first column. Later ones cannot be labels.
    is_past_labels: bool,
}

impl Filling<'_> {
    /// Whether the next row could still change the columns, or be their labels.
    fn is_at_top(&self) -> bool {
        self.grid.columns.len() <= 1
            || self.grid.lines.len() <= MAX_TITLE_ROWS
            || (self.numerals == Numerals::Dropped && !self.is_past_labels)
    }

    /// Makes the columns, or makes them afresh if this row shows those before it to be a title.
    fn fit_columns(&mut self, row: &[&str]) {
        let Self { source, grid, reader, .. } = self;
        let (width, rows) = (grid.columns.len(), grid.lines.len());
        let is_text = |column: &Column, row: usize| column.cell(row) == Cell::Text;
        // A title may hold the delimiter, but then only a wider row of names shows it to be one.
        let ends_a_title =
            row.len() > width && (width == 1 || row.iter().all(|text| reader.read(text).number().is_none()));
        if rows > 0
            && ends_a_title
            && (0..rows).all(|row| is_text(&grid.columns[0], row))
            && (width == 1 || rows <= MAX_TITLE_ROWS)
        {
            grid.notes.push(format!("rows above the table were left out: {rows}"));
            (grid.columns, grid.lines, self.is_past_labels) = (Vec::new(), Vec::new(), false);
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
    }

    /// Appends rows, with the columns shared among the threads.
    fn push(&mut self, rows: &[Row]) -> Result<()> {
        let Self { grid, reader, .. } = self;
        let (width, separator) = (grid.columns.len(), grid.dialect.delimiter);
        if let Some(row) = rows.iter().find(|row| row.cells.len() != width) {
            return Err(row.misfit(self.path, (grid.lines[0], width), separator));
        }
        let drops_numerals = self.numerals == Numerals::Dropped && self.is_past_labels;
        let counts_points = separator != Delimiter::Byte(b',');
        let share = width.div_ceil(threads_for(WORK_PER_CELL * width * rows.len())).max(1);
        let fill = |(columns, first): (&mut [Column], usize)| {
            let (mut points, mut has_numbers) = (0, false);
            for row in rows {
                for (index, (column, &text)) in (first..).zip(columns.iter_mut().zip(&row.cells[first..])) {
                    let cell = reader.read(text);
                    let is_number = cell.number().is_some();
                    points += usize::from(is_number && counts_points && text.contains('.'));
                    column.push(if is_number && drops_numerals && index > 0 { "" } else { text }, cell);
                    has_numbers |= is_number && index > 0;
                }
            }
            (points, has_numbers)
        };
        for (points, has_numbers) in
            in_parallel(grid.columns.chunks_mut(share).zip((0..).step_by(share)), fill)
        {
            self.points += points;
            self.is_past_labels |= has_numbers;
        }
        grid.lines.extend(rows.iter().map(|row| row.line));
        Ok(())
    }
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
