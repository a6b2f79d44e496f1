//! The four plain functions.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use rankfold_formats::{Array, Stored, Triplets};
use rankfold_linalg::{AnyMatrix, Mat, c64};
use rankfold_tasks::{
    NamedFigure, Report, complete as completion, doa as direction, mmv as joint, rpca as robust,
};

use crate::arrays::{Borrowed, any_to_numpy, to_dict, view, with_view};
use crate::running::{Call, adopt_this_thread, refusal};

type Drawing = Box<dyn Fn(Python) -> PyResult<Vec<NamedFigure>> + Send + Sync>;

/// What every solve leaves besides its arrays. Each part is converted only when it is asked for.
#[pyclass(frozen)]
pub struct Outcome {
    report: Report,
    draw: Drawing,
}

impl Outcome {
    pub fn new(
        report: Report,
        draw: impl Fn(Python) -> PyResult<Vec<NamedFigure>> + Send + Sync + 'static,
    ) -> Self {
        Self { report, draw: Box::new(draw) }
    }
}

#[pymethods]
impl Outcome {
    /// Whether the run met its goal, and the warnings.
    fn verdict(&self) -> (bool, Vec<String>) {
        (self.report.status.is_success(), self.report.warnings.clone())
    }

    fn report(&self) -> String {
        serde_json::Value::Object(self.report.to_json()).to_string()
    }

    fn history<'py>(&self, py: Python<'py>) -> Vec<(&'static str, Bound<'py, PyArray1<f64>>)> {
        self.report.history.columns().map(|(name, values)| (name, PyArray1::from_slice(py, values))).collect()
    }

    fn figures(&self, py: Python) -> PyResult<Vec<(String, String)>> {
        adopt_this_thread();
        Ok((self.draw)(py)?.into_iter().map(|(name, figure)| (name, figure.svg())).collect())
    }
}

/// An array that Python holds, copied back to be drawn.
fn held(py: Python, array: &Py<PyAny>) -> PyResult<AnyMatrix> {
    array.bind(py).extract::<Borrowed>()?.to_matrix()
}

#[pyfunction]
pub fn rpca<'py>(
    py: Python<'py>,
    matrix: Bound<'py, PyAny>,
    call: Call,
) -> PyResult<(Bound<'py, PyDict>, Outcome)> {
    let (options, borrowed) = (call.options()?, matrix.extract::<Borrowed>()?);
    let robust::Output { low_rank, sparse, factors, report } = with_view!(&borrowed, view => call.run(py, view.nrows() * view.ncols(), |watch| robust::Split::split(view, &options, watch))?);
    let arrays = to_dict(py, &factors)?;
    let parts = [low_rank, sparse].map(|part| any_to_numpy(py, &part));
    arrays.set_item("low_rank", &parts[0])?;
    arrays.set_item("sparse", &parts[1])?;
    let (matrix, [low_rank, sparse], drawn) = (matrix.unbind(), parts.map(Bound::unbind), report.clone());
    let draw = move |py: Python| {
        let (factors, report) = (factors.clone(), drawn.clone());
        let output =
            robust::Output { low_rank: held(py, &low_rank)?, sparse: held(py, &sparse)?, factors, report };
        Ok(robust::figures(&robust::Input::from_matrix(held(py, &matrix)?), &output))
    };
    Ok((arrays, Outcome::new(report, draw)))
}

/// A sparse matrix's shape, rows, columns, and real and imaginary parts.
type Listed<'py> = (
    (usize, usize),
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, f64>,
    Option<PyReadonlyArray1<'py, f64>>,
);

/// A completion, which is written out as a dense matrix only on request.
#[pyclass(frozen)]
pub struct Completed(Arc<(completion::Input, completion::Output)>);

#[pymethods]
impl Completed {
    fn filled<'py>(&self, py: Python<'py>, threads: Option<usize>) -> PyResult<Bound<'py, PyAny>> {
        let (input, output) = &*self.0;
        let (rows, cols) = input.shape();
        let (bytes, advice) = (32.0 * rows as f64 * cols as f64, "use the factors instead");
        rankfold_formats::require_memory(
            "filled".as_ref(),
            bytes,
            &format!("a {rows}×{cols} matrix"),
            advice,
        )
        .map_err(refusal)?;
        Ok(any_to_numpy(
            py,
            &crate::running::detached(py, threads, &Default::default(), || output.filled(input))?,
        ))
    }
}

#[pyfunction]
pub fn complete<'py>(
    py: Python<'py>,
    entries: Bound<'py, PyAny>,
    call: Call,
) -> PyResult<(Bound<'py, PyDict>, Outcome, Completed)> {
    let options = call.options()?;
    let input = match entries.is_instance_of::<PyTuple>() {
        false => with_view!(&entries.extract()?, view => completion::Input::from_view(view)),
        true => {
            let (shape, rows, cols, real, imaginary): Listed = entries.extract()?;
            let (rows, cols, real) =
                (rows.as_slice()?.to_vec(), cols.as_slice()?.to_vec(), real.as_slice()?.to_vec());
            let imaginary =
                imaginary.as_ref().map(|part| part.as_slice().map(<[f64]>::to_vec)).transpose()?;
            completion::Input::from_stored(
                Stored::Sparse(Triplets { shape, rows, cols, real, imaginary }),
                |_, _| true,
            )
        }
    };
    let input = input.map_err(refusal)?;
    let output = call.run(py, input.shape().0.saturating_mul(input.shape().1), |watch| {
        completion::run(&input, &options, watch)
    })?;
    let (arrays, report) = (to_dict(py, &output.factors())?, output.report.clone());
    let shared = Arc::new((input, output));
    let completed = Completed(shared.clone());
    Ok((arrays, Outcome::new(report, move |_| Ok(completion::figures(&shared.0, &shared.1))), completed))
}

#[pyfunction]
pub fn mmv<'py>(
    py: Python<'py>,
    arrays: (Borrowed<'py>, Borrowed<'py>),
    weights: Option<Vec<f64>>,
    debias: bool,
    call: Call,
) -> PyResult<(Bound<'py, PyAny>, Outcome)> {
    let (dictionary, measurements) = arrays;
    let (options, weights) = (call.options()?, weights.as_deref());
    let (data, entries) = match (&dictionary, &measurements) {
        (Borrowed::F64(a), Borrowed::F64(y)) => (joint::Borrowed::Real(view(a)?, view(y)?), a.len()),
        (Borrowed::C64(a), Borrowed::C64(y)) => (joint::Borrowed::Complex(view(a)?, view(y)?), a.len()),
        _ => return Err(PyTypeError::new_err("both arrays must be float64, or both complex128")),
    };
    let output =
        call.run(py, entries, |watch| joint::run_borrowed(data, weights, debias, &options, watch))?;
    let (x, report) = (any_to_numpy(py, &output.x), output.report);
    let (kept, drawn) = (x.clone().unbind(), report.clone());
    let draw = move |py: Python| {
        Ok(joint::figures(None, &joint::Output { x: held(py, &kept)?, spectra: None, report: drawn.clone() }))
    };
    Ok((x, Outcome::new(report, draw)))
}

#[pyfunction]
pub fn doa<'py>(
    py: Python<'py>,
    matrix: Borrowed<'py>,
    kind: (Option<usize>, Option<u32>),
    positions: Option<PyReadonlyArray2<'py, f64>>,
    call: Call,
) -> PyResult<(Outcome, Located)> {
    let (snapshots, rate) = kind;
    let (mut complex, mut real) = (None::<Mat<c64>>, None::<Mat<f64>>);
    let data = match (snapshots, rate, &matrix) {
        (_, None, _) => {
            let matrix = match &matrix {
                Borrowed::C64(array) => view(array)?,
                other => Mat::as_ref(complex.insert(other.cast()?)),
            };
            match snapshots {
                Some(snapshots) => direction::Borrowed::Covariance { matrix, snapshots },
                None => direction::Borrowed::Snapshots(matrix),
            }
        }
        (None, Some(rate), Borrowed::F64(array)) => {
            direction::Borrowed::Recording { samples: view(array)?, rate: rate.into() }
        }
        (None, Some(rate), Borrowed::F32(_)) => direction::Borrowed::Recording {
            samples: Mat::as_ref(real.insert(matrix.cast()?)),
            rate: rate.into(),
        },
        _ => return Err(refusal("`rate` is for a recording, which is real, and is not a covariance")),
    };
    let (positions, options) = (positions.as_ref().map(view).transpose()?, call.options()?);
    let entries = with_view!(&matrix, view => view.nrows() * view.ncols());
    let output = call.run(py, entries, |watch| direction::run_borrowed(data, positions, &options, watch))?;
    let (report, output) = (output.report.clone(), Arc::new(output));
    let located = Located(Arc::clone(&output));
    Ok((
        Outcome::new(report, move |_| {
            Ok(direction::figures(&output, &output.estimate.spectrum().map_err(refusal)?))
        }),
        located,
    ))
}

/// Sources, whose spectrum is computed only on request.
#[pyclass(frozen)]
pub struct Located(Arc<direction::Output>);

#[pymethods]
impl Located {
    fn spectrum<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let direction::Spectrum { angles, elevations, power, .. } =
            self.0.estimate.spectrum().map_err(refusal)?;
        to_dict(
            py,
            &[
                Array::vector("angles", &angles),
                Array::vector("elevations", &elevations),
                Array::matrix("power", power),
            ],
        )
    }
}
