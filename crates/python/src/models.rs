//! What the `RobustPCA` and `Completer` estimators learn, and the envelope that they are pickled in.

use std::io::Cursor;

use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rankfold_formats::{Array, Model};
use rankfold_linalg::{Observed, cast};
use rankfold_mc::ColumnModel;
use rankfold_tasks::complete::{self, Entries};
use rankfold_tasks::rpca;

use crate::arrays::{Borrowed, to_dict, to_numpy, view};
use crate::running::{Call, refusal};
use crate::solvers::Outcome;

/// The version of the estimators' arrays. Every later release must open the earlier ones.
const FORMAT: u32 = 1;

#[pyfunction]
pub fn write_model(kind: String, arrays: Vec<(String, Borrowed)>) -> PyResult<Vec<u8>> {
    let arrays = arrays
        .iter()
        .map(|(name, array)| Ok(Array::matrix(name, array.to_matrix()?)))
        .collect::<PyResult<_>>()?;
    let mut bytes = Cursor::new(Vec::new());
    Model { kind, format: FORMAT, fields: serde_json::Value::Null, arrays }.write(&mut bytes)?;
    Ok(bytes.into_inner())
}

#[pyfunction]
pub fn read_model<'py>(py: Python<'py>, kind: &str, bytes: &[u8]) -> PyResult<Bound<'py, PyDict>> {
    to_dict(
        py,
        &Model::read("the pickle".as_ref(), Cursor::new(bytes), kind, FORMAT).map_err(refusal)?.arrays,
    )
}

/// Each row's part in the span of the rows of `components`, and how many rows did not converge.
#[pyfunction]
pub fn project_rows<'py>(
    py: Python<'py>,
    components: PyReadonlyArray2<'py, f64>,
    rows: PyReadonlyArray2<'py, f64>,
    call: Call,
) -> PyResult<(Bound<'py, PyAny>, usize)> {
    let (options, basis, columns) =
        (call.options()?, view(&components)?.transpose(), view(&rows)?.transpose());
    let (projected, unfinished) =
        call.run(py, 100 * rows.len(), |watch| rpca::project_each(basis, columns, &options, watch))?;
    Ok((to_numpy(py, projected.transpose()), unfinished))
}

/// Completes a matrix, which need have nothing missing, and keeps what fills further rows.
#[pyfunction]
pub fn fit_columns<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<'py, f64>,
    call: Call,
) -> PyResult<(Bound<'py, PyDict>, Outcome)> {
    let (options, data) = (call.options()?, Observed::from_dense(view(&rows)?).map_err(refusal)?);
    let input = complete::Input::from(Entries::Real(data));
    let (model, output) = call.run(py, rows.len(), |watch| {
        let output = complete::run(&input, &options, watch)?;
        let (Entries::Real(data), complete::Model::Real(completion)) = (&input.entries, &output.model) else {
            unreachable!("a real matrix has real factors")
        };
        rankfold_tasks::Result::<_>::Ok((ColumnModel::new(completion, data), output))
    })?;
    let arrays = [
        Array::matrix("loadings", model.loadings),
        Array::vector("centres", &model.centres),
        Array::vector("noise", &model.noise),
    ];
    Ok((
        to_dict(py, &arrays)?,
        Outcome::new(output.report.clone(), move |_| Ok(complete::figures(&input, &output))),
    ))
}

#[pyfunction]
pub fn fill_rows<'py>(
    py: Python<'py>,
    model: (PyReadonlyArray2<'py, f64>, Vec<f64>, Vec<f64>),
    rows: PyReadonlyArray2<'py, f64>,
    call: Call,
) -> PyResult<Bound<'py, PyAny>> {
    let (loadings, centres, noise) = model;
    let (model, data) = (ColumnModel { loadings: cast(view(&loadings)?), centres, noise }, view(&rows)?);
    Ok(to_numpy(py, call.run(py, rows.len(), |_| model.fill(data))?.as_ref()))
}
