//! Imputation of a table that Python hands over column by column.

use std::path::PathBuf;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use rankfold_formats::Outputs;
use rankfold_table::{Cell, Column, Table};
use rankfold_tasks::impute::{self as task, Model};

use crate::running::{Call, refusal};
use crate::solvers::Outcome;

/// Numbers with NaN for a missing one, or words with `None`.
#[derive(FromPyObject)]
pub enum Cells<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Words(Vec<Option<String>>),
}

/// A column's position, the rows that were filled, and each fill as text.
type Filled = (usize, Vec<usize>, Vec<String>);

/// A fitted imputer.
#[pyclass(frozen)]
pub struct ImputerModel(Model);

#[pymethods]
impl ImputerModel {
    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        task::open_model(&path).map(Self).map_err(refusal)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        let mut outputs = Outputs::default();
        task::stage_model(&mut outputs, &path, &self.0).map_err(refusal)?;
        outputs.commit().map_err(refusal)
    }
}

fn column(name: String, cells: Cells) -> Column {
    match cells {
        Cells::Numbers(numbers) => Column::of_numbers(name, numbers.as_array().iter().copied()),
        Cells::Words(words) => {
            let mut column = Column::new(name);
            for word in words {
                column.push(
                    word.as_deref().unwrap_or_default(),
                    if word.is_some() { Cell::Text } else { Cell::Missing },
                );
            }
            column
        }
    }
}

/// The fills, then those of each draw; the model of a new fit; and the outcome.
#[pyfunction]
pub fn impute(
    py: Python,
    columns: Vec<(String, Cells)>,
    model: Option<&ImputerModel>,
    call: Call,
) -> PyResult<(Vec<Vec<Filled>>, Option<ImputerModel>, Outcome)> {
    let table = Table { columns: columns.into_iter().map(|(name, cells)| column(name, cells)).collect() };
    let (options, model) = (call.options()?, model.map(|model| &model.0));
    let task::Output { mut imputation, report } =
        call.run(py, 10 * table.rows() * table.columns.len(), |watch| {
            task::run(&table, model, &options, watch)
        })?;
    let tables = std::iter::once(&imputation.fills).chain(&imputation.draws).map(|fills| {
        let texts = |cells: &Column| (0..cells.cells().len()).map(|row| cells.text(row).to_owned()).collect();
        fills
            .columns
            .iter()
            .map(|filled| (filled.position, filled.rows.clone(), texts(&filled.cells)))
            .collect()
    });
    let (tables, model) = (tables.collect(), imputation.model.take().map(ImputerModel));
    Ok((tables, model, Outcome::new(report, move |_| Ok(task::figures(&table, &imputation)))))
}
