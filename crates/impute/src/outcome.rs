//! What an imputation returns.

use rankfold_admm_core::Report;
use rankfold_hrmc::{Preset, Settings};
use rankfold_linalg::{Error, Mat, Result};
use rankfold_table::{Cell, Column, Table};
use serde::Serialize;

use crate::coding::Coding;
use crate::columns::{Data, listed, quoted};
use crate::{Fills, HeldBack, Kind, Model, Options};

/// What was found and done in one column.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ColumnReport {
    /// The header.
    pub name: String,
    /// What it was taken to hold.
    pub kind: Kind,
    /// The share of its cells that were missing.
    pub missing: f64,
    /// How many were filled.
    pub filled: usize,
    /// How well its observed cells were predicted.
    pub held_back: Option<HeldBack>,
}

/// One kind of mixture in the default blend.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Expert {
    /// `single`, `transposed`, `factors`, `clusters` or `subspaces`.
    pub name: &'static str,
    /// The components that it started with.
    pub components: usize,
    /// Its weight in the blend.
    pub weight: f64,
}

/// What self-representation found.
#[derive(Debug, Clone, Serialize)]
pub struct Representation {
    /// The preset.
    pub preset: Option<Preset>,
    /// Its parameters.
    pub settings: Settings,
    /// Each preset that was tried, with its held-back error.
    pub trials: Vec<(Preset, f64)>,
    /// The items that represent each other: row numbers from 1, columns, or `column=category`.
    #[serde(skip)]
    pub items: Vec<String>,
    /// Column `j` holds the weights with which the other items make up item `j`.
    #[serde(skip)]
    pub coefficients: Mat<f64>,
}

/// A table's fills, and what is known about them.
#[derive(Debug, Clone)]
pub struct Imputation {
    /// The best guess at each missing cell.
    pub fills: Fills,
    /// Random completions, for multiple imputation.
    pub draws: Vec<Fills>,
    /// One entry for each of the table's columns.
    pub columns: Vec<ColumnReport>,
    /// The default method's model, which can fill other tables.
    pub model: Option<Model>,
    /// The default method's blend.
    pub experts: Vec<Expert>,
    /// What `hrmc` found.
    pub representation: Option<Representation>,
    /// How the run ended, and the warnings.
    pub report: Report,
}

impl Imputation {
    /// The parts that every method has. `scores` is empty, or has an entry for each variable.
    pub(crate) fn new(
        table: &Table,
        (data, coding): (&Data, &Coding),
        fills: Fills,
        scores: &[Option<HeldBack>],
        options: &Options,
        mut report: Report,
    ) -> Self {
        let describe = |(position, (column, &kind)): (usize, (&Column, &Kind))| ColumnReport {
            name: column.name.clone(),
            kind,
            missing: column.cells().iter().filter(|&&cell| cell == Cell::Missing).count() as f64
                / table.rows() as f64,
            filled: fills.column(position).map_or(0, |filled| filled.rows.len()),
            held_back: None,
        };
        let mut columns: Vec<_> = table.columns.iter().zip(&data.kinds).enumerate().map(describe).collect();
        for (position, score) in data.positions.iter().zip(scores) {
            position.iter().for_each(|&position| columns[position].held_back = *score);
        }
        report.warnings.extend(data.warnings.iter().cloned());
        report.warnings.extend(column_warnings(&columns, options));
        report.warnings.extend(cell_warnings(data, coding));
        Self {
            fills,
            draws: Vec::new(),
            columns,
            model: None,
            experts: Vec::new(),
            representation: None,
            report,
        }
    }

    /// The held-back error over all quantities, in standard deviations.
    pub fn quantity_error(&self) -> Option<HeldBack> {
        self.pooled(true)
    }

    /// The share of all held-back categories that were guessed wrongly.
    pub fn category_error(&self) -> Option<HeldBack> {
        self.pooled(false)
    }

    fn pooled(&self, of_quantities: bool) -> Option<HeldBack> {
        let alike = self.columns.iter().filter(|column| column.kind.is_quantity() == of_quantities);
        HeldBack::pooled(alike.filter_map(|column| column.held_back), of_quantities)
    }

    /// The table and its draws, stacked as mice and Stata read them: `.imp` is 0 for the table as it was and
    /// then counts the draws, and `.id` counts the rows from 1.
    pub fn long_form(&self, table: &Table) -> Result<Table> {
        if let Some(name) = [".imp", ".id"].into_iter().find(|name| table.position(name).is_some()) {
            return Err(Error::input(format!(
                "the table already has a column {name:?}, which `draws` would add"
            )));
        }
        let (rows, total) = (table.rows(), table.rows() * (self.draws.len() + 1));
        let mut columns = vec![
            Column::of_numbers(".imp", (0..total).map(|row| (row / rows) as f64)),
            Column::of_numbers(".id", (0..total).map(|row| (row % rows + 1) as f64)),
        ];
        for (position, column) in table.columns.iter().enumerate() {
            let mut stacked = column.clone();
            for draw in &self.draws {
                let mut drawn = column.clone();
                draw.column(position).iter().for_each(|filled| drawn.replace(&filled.rows, &filled.cells));
                (0..rows).for_each(|row| stacked.push_from(&drawn, row));
            }
            // Programs know their own token for missing, and an empty cell, but not −99.
            let blanks: Vec<usize> = (0..total).filter(|&row| stacked.cell(row) == Cell::Missing).collect();
            stacked.replace(&blanks, &Column::of_numbers("", blanks.iter().map(|_| f64::NAN)));
            columns.push(stacked);
        }
        Ok(Table { columns })
    }
}

fn column_warnings(columns: &[ColumnReport], options: &Options) -> impl Iterator<Item = String> {
    let reasons = [
        (Kind::Empty, "not filled, since nothing was observed"),
        (Kind::Id, "not filled, as identifiers"),
        (Kind::Date, "not filled, as dates"),
        (Kind::Text, "not filled, as free text (`categorical` overrides that)"),
        (Kind::Excluded, "not filled, as unknown to the model"),
        (Kind::Constant, "filled with the only value seen (use `exclude` if a blank means no)"),
    ];
    reasons.into_iter().filter_map(|(kind, reason)| {
        let with_gaps = columns.iter().filter(|column| column.kind == kind && column.missing > 0.0);
        let names: Vec<_> =
            with_gaps.map(|column| &column.name).filter(|name| !options.exclude.contains(name)).collect();
        (!names.is_empty()).then(|| format!("{reason}: {}", quoted(names)))
    })
}

fn cell_warnings(data: &Data, coding: &Coding) -> Vec<String> {
    let (mut is_known, mut slips) = (vec![false; data.values.nrows()], Vec::new());
    for (j, (variable, coder)) in data.variables.iter().zip(&coding.coders).enumerate() {
        for (row, &value) in data.values.col_as_slice(j).iter().enumerate().filter(|cell| !cell.1.is_nan()) {
            is_known[row] = true;
            if coder.width() > 0 && !coder.accepts(value) {
                slips.push((row, &variable.name));
            }
        }
    }
    let mut warnings = Vec::new();
    if is_known.contains(&false) {
        let rows = is_known.iter().zip(1..).filter(|row| !row.0).map(|row: (_, usize)| row.1.to_string());
        warnings.push(format!("rows with nothing observed get typical values: {}", listed(rows)));
    }
    if !slips.is_empty() {
        let places = listed(slips.iter().map(|(row, name)| format!("row {} of {name:?}", row + 1)));
        warnings
            .push(format!("values far outside their column's range are kept, but inform no fill: {places}"));
    }
    warnings
}
