//! The proximal operators.

use numpy::{Element, PyReadonlyArray2};
use pyo3::prelude::*;
use rankfold_linalg::{Error, Mat, MatRef, Result, Scalar, cast, require_non_negative};
use rankfold_prox_ops::{Affine, Ball, Bounds, Columnwise, Entrywise, Penalty, Prox, Rowwise, Spectral};

use crate::arrays::{Borrowed, to_numpy, view, with_view};
use crate::running::{Raised, detached, refusal};

/// The prox that `make` builds, applied to a copy of `x`.
fn applied<'py, T: Scalar + Element>(
    py: Python<'py>,
    x: MatRef<T>,
    make: impl FnOnce() -> Result<Box<dyn Prox<T>>> + Send,
) -> PyResult<Bound<'py, PyAny>> {
    let work = || {
        if !x.is_all_finite() {
            return Err(Error::input("the array holds values that are not finite"));
        }
        let mut copy: Mat<T> = cast(x);
        make()?.apply(copy.as_mut(), 1.0).map(|_| copy)
    };
    Ok(to_numpy(py, detached(py, Some(1), &Raised::default(), work)?.map_err(refusal)?.as_ref()))
}

fn lifted<T: Scalar>(
    over: &str,
    penalty: Penalty,
    lambda: f64,
    weights: Option<Mat<f64>>,
) -> Result<Box<dyn Prox<T>>> {
    require_non_negative("lambda", lambda)?;
    let (rule, list) = (penalty.rule(lambda), |weights: Mat<f64>| {
        weights.col_iter().flat_map(|column| column.iter().copied()).collect()
    });
    Ok(match (over, weights) {
        ("entries", None) => Box::new(Entrywise::new(rule)),
        ("entries", Some(weights)) => Box::new(Entrywise::weighted(rule, weights)?),
        ("rows", None) => Box::new(Rowwise::new(rule)),
        ("rows", Some(weights)) => Box::new(Rowwise::weighted(rule, list(weights))?),
        ("columns", None) => Box::new(Columnwise::new(rule)),
        ("columns", Some(weights)) => Box::new(Columnwise::weighted(rule, list(weights))?),
        ("spectrum", None) => Box::new(Spectral::new(rule)),
        ("spectrum", Some(weights)) => Box::new(Spectral::weighted(rule, list(weights))?),
        _ => return Err(Error::option("over", "must be entries, rows, columns or spectrum")),
    })
}

#[pyfunction]
pub fn shrink<'py>(
    py: Python<'py>,
    x: Borrowed<'py>,
    penalty: (String, f64),
    over: &str,
    weights: Option<PyReadonlyArray2<'py, f64>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (rule, lambda) = penalty;
    let penalty: Penalty = serde_json::from_value(rule.into()).map_err(refusal)?;
    let weights = weights.as_ref().map(view).transpose()?.map(cast);
    with_view!(&x, x => applied(py, x, || lifted(over, penalty, lambda, weights)))
}

/// A box's two bounds, a ball's radius, or the two sides of `A·X = B`.
#[derive(FromPyObject)]
pub enum Set<'py> {
    Affine(Borrowed<'py>, Borrowed<'py>),
    Bounds(f64, f64),
    Ball(f64),
}

#[pyfunction]
pub fn project_on<'py>(py: Python<'py>, x: Borrowed<'py>, set: Set<'py>) -> PyResult<Bound<'py, PyAny>> {
    with_view!(&x, x => match &set {
        &Set::Bounds(lower, upper) => applied(py, x, || Ok(Box::new(Bounds { lower, upper }))),
        &Set::Ball(radius) => applied(py, x, || Ok(Box::new(Ball { radius }))),
        Set::Affine(a, b) => {
            let (a, b) = (a.cast()?, b.cast()?);
            applied(py, x, || Ok(Box::new(Affine::new(a.as_ref(), b.as_ref())?)))
        }
    })
}
