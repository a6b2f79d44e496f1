//! The cells that were filled, kept apart from the table so that it is never copied.

use rankfold_table::{Cell, Column, Table};

use crate::columns::Data;

/// For each variable, a value for each of its NaN cells, from the top down.
pub(crate) type Guesses<T = f64> = Vec<Vec<T>>;

/// How sure the fills of one column are.
#[derive(Debug, Clone, PartialEq)]
pub enum Uncertainty {
    /// The ends of each fill's interval.
    Interval {
        /// The lower ends.
        low: Box<Column>,
        /// The upper ends.
        high: Box<Column>,
    },
    /// The chance that each fill is the right category.
    Chances(Vec<f64>),
}

/// The fills of one column.
#[derive(Debug, Clone, PartialEq)]
pub struct FilledColumn {
    /// The column's place in the table.
    pub position: usize,
    /// The rows that were missing, in order.
    pub rows: Vec<usize>,
    /// A cell for each of those.
    pub cells: Column,
    /// How sure they are, if a level was asked for.
    pub uncertainty: Option<Uncertainty>,
}

/// One completion of a table.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fills {
    /// The columns that had cells to fill, from left to right.
    pub columns: Vec<FilledColumn>,
}

impl Fills {
    /// `bounds` holds the ends of an interval for a quantity, and a chance, twice, for a category.
    pub(crate) fn new(
        table: &Table,
        data: &Data,
        guesses: &Guesses,
        bounds: Option<&Guesses<[f64; 2]>>,
        fractional: bool,
    ) -> Self {
        let mut columns = Vec::new();
        for (j, variable) in data.variables.iter().enumerate() {
            let Some(position) = data.positions[j] else { continue };
            // A category that a saved model never saw is unknown to it, but is not missing.
            let unknown = (0..table.rows()).filter(|&row| data.values[(row, j)].is_nan());
            let (indices, rows): (Vec<usize>, Vec<usize>) = unknown
                .enumerate()
                .filter(|&(_, row)| table.columns[position].cell(row) == Cell::Missing)
                .unzip();
            let written = |value: &dyn Fn(usize) -> f64| {
                let mut column = Column::new(&variable.name);
                indices
                    .iter()
                    .for_each(|&i| variable.write(variable.snap(value(i), fractional), &mut column));
                column
            };
            let uncertainty = bounds.map(|bounds| match variable.kind.is_quantity() {
                true => Uncertainty::Interval {
                    low: written(&|i| bounds[j][i][0]).into(),
                    high: written(&|i| bounds[j][i][1]).into(),
                },
                false => Uncertainty::Chances(indices.iter().map(|&i| bounds[j][i][0]).collect()),
            });
            if !rows.is_empty() {
                columns.push(FilledColumn {
                    position,
                    rows,
                    cells: written(&|i| guesses[j][i]),
                    uncertainty,
                });
            }
        }
        columns.sort_by_key(|column| column.position);
        Self { columns }
    }

    /// How many cells were filled.
    pub fn count(&self) -> usize {
        self.columns.iter().map(|column| column.rows.len()).sum()
    }

    /// The fills of the table's column at `position`.
    pub fn column(&self, position: usize) -> Option<&FilledColumn> {
        let index = self.columns.binary_search_by_key(&position, |column| column.position).ok()?;
        Some(&self.columns[index])
    }

    /// Writes the fills into the table that they were made for. No other cell changes.
    pub fn apply(&self, table: &mut Table) {
        for FilledColumn { position, rows, cells, .. } in &self.columns {
            table.columns[*position].replace(rows, cells);
        }
    }

    /// A table of the same shape and header, with 1 where a cell was filled and 0 elsewhere.
    pub fn mask(&self, table: &Table) -> Table {
        let mark = |(position, column): (usize, &Column)| {
            let rows = self.column(position).map_or(&[][..], |filled| &filled.rows);
            let is_filled = |row: usize| f64::from(rows.binary_search(&row).is_ok());
            Column::of_numbers(&column.name, (0..table.rows()).map(is_filled))
        };
        Table { columns: table.columns.iter().enumerate().map(mark).collect() }
    }

    /// One row for each fill: its `row` from 1, `column`, `value`, and `low` and `high` or `chance`.
    pub fn intervals(&self) -> Table {
        let [mut row, mut name, mut value, mut lows, mut highs, mut chance] =
            ["row", "column", "value", "low", "high", "chance"].map(Column::new);
        for filled in &self.columns {
            for (index, position) in filled.rows.iter().enumerate() {
                row.push_number((position + 1) as f64);
                name.push(&filled.cells.name, Cell::Text);
                value.push_from(&filled.cells, index);
                if let Some(Uncertainty::Interval { low, high }) = &filled.uncertainty {
                    lows.push_from(low, index);
                    highs.push_from(high, index);
                } else {
                    [&mut lows, &mut highs].into_iter().for_each(|end| end.push("", Cell::Missing));
                }
                chance.push_number(match &filled.uncertainty {
                    Some(Uncertainty::Chances(chances)) => (chances[index] * 1e3).round() / 1e3,
                    _ => f64::NAN,
                });
            }
        }
        Table { columns: vec![row, name, value, lows, highs, chance] }
    }
}
