//! NumPy arrays as matrix views, and matrices as NumPy arrays.

use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rankfold_formats::Array;
use rankfold_linalg::{AnyMatrix, Dense, Mat, MatRef, Scalar, c32, c64, cast, with_matrix};

/// A borrowed two-dimensional array, which the Python half has made contiguous in either order.
pub enum Borrowed<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    C64(PyReadonlyArray2<'py, c64>),
    F32(PyReadonlyArray2<'py, f32>),
    C32(PyReadonlyArray2<'py, c32>),
}

// A derived conversion would build an exception for each type that does not match, which takes longer than a
// small solve may add.
impl<'py> FromPyObject<'_, 'py> for Borrowed<'py> {
    type Error = PyErr;

    fn extract(array: pyo3::Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if array.is_instance_of::<PyArray2<f64>>() {
            Self::F64(array.extract()?)
        } else if array.is_instance_of::<PyArray2<c64>>() {
            Self::C64(array.extract()?)
        } else if array.is_instance_of::<PyArray2<f32>>() {
            Self::F32(array.extract()?)
        } else {
            Self::C32(array.extract()?)
        })
    }
}

/// Evaluates an expression with a name bound to a view of a [`Borrowed`] array, whatever its type.
macro_rules! with_view {
    ($array:expr, $view:ident => $body:expr) => {
        $crate::arrays::with_view!($array, $view => $body, F64 C64 F32 C32)
    };
    ($array:expr, $view:ident => $body:expr, $($variant:ident)*) => {
        match $array {
            $($crate::arrays::Borrowed::$variant(array) => {
                let $view = $crate::arrays::view(array)?;
                $body
            })*
        }
    };
}

pub(crate) use with_view;

pub fn view<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<MatRef<'a, T>> {
    // Even copying a large view asks rayon for threads.
    crate::running::adopt_this_thread();
    let (entries, rows, cols) = (array.as_slice()?, array.shape()[0], array.shape()[1]);
    Ok(match array.is_fortran_contiguous() {
        true => MatRef::from_column_major_slice(entries, rows, cols),
        false => MatRef::from_row_major_slice(entries, rows, cols),
    })
}

impl Borrowed<'_> {
    pub fn to_matrix(&self) -> PyResult<AnyMatrix> {
        Ok(with_view!(self, view => rankfold_linalg::map(view, |entry| entry).into()))
    }

    pub fn cast<T: Scalar>(&self) -> PyResult<Mat<T>> {
        Ok(with_view!(self, view => cast(view)))
    }
}

/// The matrix as an array in Fortran order.
pub fn to_numpy<'py, T: Scalar + Element>(py: Python<'py>, matrix: MatRef<T>) -> Bound<'py, PyAny> {
    let entries = Dense::map(matrix, |entry| entry).into_vec();
    let array =
        Array2::from_shape_vec(matrix.shape().f(), entries).expect("there is an entry for each place");
    array.into_pyarray(py).into_any()
}

pub fn any_to_numpy<'py>(py: Python<'py>, matrix: &AnyMatrix) -> Bound<'py, PyAny> {
    with_matrix!(matrix, matrix => to_numpy(py, matrix.as_ref()))
}

/// Arrays by their names.
pub fn to_dict<'py>(py: Python<'py>, arrays: &[Array]) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for Array { name, matrix, is_vector } in arrays {
        match is_vector {
            true => dict.set_item(name, PyArray1::from_slice(py, matrix.cast::<f64>().col_as_slice(0)))?,
            false => dict.set_item(name, any_to_numpy(py, matrix))?,
        }
    }
    Ok(dict)
}
