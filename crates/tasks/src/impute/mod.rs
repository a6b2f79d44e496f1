//! Imputation of a table.

mod figures;

use std::path::{Path, PathBuf};
use std::time::Instant;

pub use figures::{coefficient_map, figures, missingness_map};
use rankfold_admm_core::Observer;
use rankfold_formats::{
    Format, Labels, Outputs, ReadOptions, TableFile, read_array_table, read_table, require_memory,
    require_numbers,
};
use rankfold_impute::{ColumnReport, Fills, HeldBack, impute_observed};
pub use rankfold_impute::{Imputation, Method, Model, Options};
use rankfold_table::Table;
use serde_json::{Value, json};

use crate::{Error, Report, Result};

const MODEL_KIND: &str = "impute";
const MODEL_FORMAT: u32 = 1;
/// The memory for each cell of each stacked draw.
const BYTES_PER_DRAWN_CELL: f64 = 64.0;

/// A table's fills, and the report on them.
#[derive(Debug, Clone)]
pub struct Output {
    /// The fills, the draws and the model.
    pub imputation: Imputation,
    /// How it went.
    pub report: Report,
}

/// Fills a table by a new fit, or else by a saved model.
pub fn run(
    table: &Table,
    model: Option<&Model>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Output> {
    let started = Instant::now();
    let imputation = match model {
        Some(model) => model.fill(table, options),
        None => impute_observed(table, options, observer),
    }?;
    let method = if model.is_some() { json!("saved_model") } else { json!(options.method) };
    let report = Report::new("impute", method, started, imputation.report.clone())
        .with("shape", (table.rows(), table.columns.len()))
        .with("filled", imputation.fills.count())
        .with("draws", options.draws)
        .with("held_back_quantities", imputation.quantity_error())
        .with("held_back_categories", imputation.category_error())
        .with("experts", Some(&imputation.experts).filter(|experts| !experts.is_empty()))
        .with("hrmc", &imputation.representation)
        .with("columns", imputation.columns.iter().map(describe).collect::<Vec<_>>());
    Ok(Output { imputation, report })
}

fn describe(column: &ColumnReport) -> Value {
    let short = |share: f64| (share * 1e4).round() / 1e4;
    let of = |pick: fn(HeldBack) -> f64| column.held_back.map(pick).map(short);
    json!({
        "name": column.name,
        "kind": column.kind,
        "missing": short(column.missing),
        "filled": column.filled,
        "error": of(|held_back| held_back.error),
        "mean_error": of(|held_back| held_back.mean_error),
        "held_back": column.held_back.map(|held_back| held_back.cells),
    })
}

/// Opens a model that [`stage_model`] wrote, in this release or an earlier one.
pub fn open_model(path: &Path) -> Result<Model> {
    let model: Model = rankfold_formats::Model::open_as(path, MODEL_KIND, MODEL_FORMAT)?.fields;
    model.check().map_err(|error| Error::from(error).in_file(path))?;
    Ok(model)
}

/// Stages a model's file.
pub fn stage_model(outputs: &mut Outputs, path: &Path, model: &Model) -> Result<()> {
    let saved = rankfold_formats::Model {
        kind: MODEL_KIND.into(),
        format: MODEL_FORMAT,
        fields: model,
        arrays: Vec::new(),
    };
    Ok(outputs.model(path, &saved)?)
}

/// A table that came from a file, to which the outputs are made to match.
#[derive(Debug, Clone)]
pub struct Input {
    /// The table, with one record a row, and what its file said.
    pub file: TableFile,
    path: PathBuf,
    is_transposed: bool,
    has_row_labels: bool,
}

/// Where to write what, if at all.
#[derive(Debug, Clone, Copy, Default)]
pub struct Destinations<'a> {
    /// The filled table, or with draws their long form.
    pub table: Option<&'a Path>,
    /// Which cells were filled.
    pub mask: Option<&'a Path>,
    /// Each fill's interval.
    pub intervals: Option<&'a Path>,
    /// The coefficient matrix of `hrmc`.
    pub coefficients: Option<&'a Path>,
}

impl Input {
    /// Reads a text table, a workbook or an array.
    pub fn read(path: &Path, reading: &ReadOptions) -> Result<Self> {
        if !Format::TABLES.contains(&Format::among(path, Format::MATRICES)?) {
            let (file, has_row_labels) = (read_array_table(path, reading)?, reading.row_labels == Some(true));
            return Ok(Self { file, path: path.to_owned(), is_transposed: false, has_row_labels });
        }
        if reading.variable.is_some() {
            return Err(Error::Usage("`variable` does not apply to a table".into()));
        }
        // Turned over, the first row labels the records, and so is a header whatever it holds.
        let header = reading.header.or(reading.transpose.then_some(true));
        let mut file = read_table(path, &ReadOptions { header, ..reading.clone() })?;
        if !file.has_header && header.is_none() {
            file.notes.push("the first row was taken as a record: use `header` if it holds names".into());
        }
        if reading.transpose {
            file.table = file.table.transposed();
        }
        let has_row_labels = reading.transpose || reading.row_labels == Some(true);
        Ok(Self { file, path: path.to_owned(), is_transposed: reading.transpose, has_row_labels })
    }

    /// Refuses, before the solve, a path that the filled table cannot be written to.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        Ok(require_numbers(path, &self.file.table)?)
    }

    /// [`run`], with errors and notes that refer to the file.
    pub fn run(
        &self,
        model: Option<&Model>,
        options: &Options,
        observer: &mut dyn Observer,
    ) -> Result<Output> {
        let table = &self.file.table;
        if let Some(draws) = options.draws.filter(|&draws| draws <= rankfold_impute::MAX_DRAWS) {
            let cells = ((draws + 1) * table.rows() * table.columns.len()) as f64;
            require_memory(
                &self.path,
                BYTES_PER_DRAWN_CELL * cells,
                "stacking the draws",
                "ask for fewer `draws`",
            )?;
        }
        let mut options = options.clone();
        if self.has_row_labels && model.is_none() {
            options.id.push(table.columns[0].name.clone());
        }
        let Output { mut imputation, report } =
            run(table, model, &options, observer).map_err(|error| self.locate(error))?;
        let filled = std::iter::once(&mut imputation.fills).chain(&mut imputation.draws);
        filled
            .flat_map(|fills| &mut fills.columns)
            .for_each(|column| column.cells.set_decimal(self.file.dialect.decimal));
        Ok(Output { imputation, report: report.noting(&self.file.notes) })
    }

    /// Adds the file to an error, and the line to one that starts with a row.
    fn locate(&self, error: Error) -> Error {
        let message = error.to_string();
        let row = message.strip_prefix("row ").and_then(|rest| rest.split_once(',')?.0.parse::<usize>().ok());
        match row.and_then(|row| self.file.lines.get(row - 1)).filter(|_| !self.is_transposed) {
            Some(line) => rankfold_formats::Error::at(&self.path, format!("line {line}"), message).into(),
            None => error.in_file(&self.path),
        }
    }

    /// Stages the outputs. It takes the input, so that a large table is filled where it lies.
    pub fn stage(self, outputs: &mut Outputs, to: Destinations, imputation: &Imputation) -> Result<()> {
        let TableFile { mut table, has_header, dialect, .. } = self.file;
        let as_it_came = |outputs: &mut Outputs, path: &Path, table: &Table| match self.is_transposed {
            true => outputs.table(path, &table.transposed(), has_header, &dialect),
            false => outputs.table(path, table, has_header, &dialect),
        };
        if let Some(path) = to.mask {
            let mut mask = Fills::mask(&imputation.fills, &table);
            if self.has_row_labels {
                mask.columns[0] = table.columns[0].clone();
            }
            as_it_came(outputs, path, &mask)?;
        }
        if let Some(path) = to.intervals {
            let mut intervals = imputation.fills.intervals();
            intervals.columns.iter_mut().for_each(|column| column.set_decimal(dialect.decimal));
            outputs.table(path, &intervals, true, &dialect)?;
        }
        if let Some((path, found)) = to.coefficients.zip(imputation.representation.as_ref()) {
            let names = Some(found.items.clone());
            let labels = Labels { rows: names.clone(), columns: names, ..Labels::default() };
            outputs.matrix(path, &found.coefficients.clone().into(), &labels)?;
        }
        match to.table {
            Some(path) if imputation.draws.is_empty() => {
                imputation.fills.apply(&mut table);
                as_it_came(outputs, path, &table)?;
            }
            Some(path) => {
                let stacked =
                    imputation.long_form(&table).map_err(|error| Error::from(error).in_file(&self.path))?;
                outputs.table(path, &stacked, true, &dialect)?;
            }
            None => {}
        }
        Ok(())
    }
}
