//! MATLAB's MAT files: versions 5 to 7.3 in, and version 5 out.

mod hdf5;
mod level5;

use std::io::{self, Write};
use std::path::Path;

use rankfold_linalg::{AnyMatrix, Mat, Real, Scalar, c32, c64, with_matrix};

use crate::error::InFile;
use crate::limits::require_matrix;
use crate::{Array, Error, MAX_DIMENSION, ReadOptions, Result, Stored, Triplets, require_memory};

const HEADER_BYTES: usize = 128;

/// A variable's numbers, column by column, whichever version stored them.
struct Variable {
    shape: Vec<usize>,
    is_single: bool,
    real: Vec<f64>,
    imaginary: Option<Vec<f64>>,
    /// For a sparse array, each entry's row, and where each column starts.
    sparse: Option<(Vec<f64>, Vec<f64>)>,
}

pub(crate) fn read(path: &Path, options: &ReadOptions) -> Result<Stored> {
    require_memory(path, 3.0 * path.metadata().in_file(path)?.len() as f64, "reading it", "")?;
    let bytes = std::fs::read(path).in_file(path)?;
    let variable = match bytes.get(HEADER_BYTES - 4..HEADER_BYTES) {
        Some(b"\x00\x01IM") => level5::read(path, &bytes[HEADER_BYTES..], false, options)?,
        Some(b"\x01\x00MI") => level5::read(path, &bytes[HEADER_BYTES..], true, options)?,
        Some(b"\x00\x02IM") => hdf5::read(path, bytes, options).map_err(advise_resaving)?,
        _ => return Err(Error::new(path, "this is not a MAT file of version 5 or later: save it with -v7")),
    };
    variable.into_stored(path)
}

/// The earliest `-v7.3` files use parts of HDF5 that the library does not read.
fn advise_resaving(error: Error) -> Error {
    let advice = if error.cause.contains("HDF5") { "; if MATLAB opens it, save it with -v7" } else { "" };
    Error { cause: error.cause + advice, ..error }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(path, format!("it is cut short or damaged: {cause}"))
}

impl Variable {
    fn into_stored(mut self, path: &Path) -> Result<Stored> {
        let [rows, cols] = self.shape[..] else {
            return Err(Error::new(
                path,
                format!("the array's shape is {:?}, but a matrix has two sides", self.shape),
            ));
        };
        let misfit = || damaged(path, format!("its entries do not fit its shape, {rows}×{cols}"));
        if self.imaginary.as_ref().is_some_and(|imaginary| imaginary.len() != self.real.len()) {
            return Err(misfit());
        }
        if let Some((entry_rows, starts)) = self.sparse.take() {
            let count = starts.last().map_or(0, |&end| end as usize);
            let is_sound = rows.max(cols) <= MAX_DIMENSION
                && starts.len() == cols + 1
                && starts[0] == 0.0
                && starts.is_sorted()
                && count <= entry_rows.len().min(self.real.len())
                && entry_rows[..count].iter().all(|row| (0.0..rows as f64).contains(row));
            if !is_sound {
                return Err(misfit());
            }
            self.imaginary.iter_mut().chain([&mut self.real]).for_each(|part| part.truncate(count));
            let column =
                |j: usize| std::iter::repeat_n(j as u32, starts[j + 1] as usize - starts[j] as usize);
            return Ok(Stored::Sparse(Triplets {
                shape: (rows, cols),
                rows: entry_rows[..count].iter().map(|&row| row as u32).collect(),
                cols: (0..cols).flat_map(column).collect(),
                real: self.real,
                imaginary: self.imaginary,
            }));
        }
        if rows.checked_mul(cols) != Some(self.real.len()) {
            return Err(misfit());
        }
        require_matrix(path, (rows, cols), if self.imaginary.is_some() { 16 } else { 8 })?;
        Ok(Stored::Dense(match (self.is_single, self.imaginary.is_some()) {
            (true, false) => self.dense::<f32>().into(),
            (false, false) => self.dense::<f64>().into(),
            (true, true) => self.dense::<c32>().into(),
            (false, true) => self.dense::<c64>().into(),
        }))
    }

    fn dense<T: Scalar>(&self) -> Mat<T> {
        let rows = self.shape[0];
        Mat::from_fn(rows, self.shape[1], |i, j| {
            let imaginary = self.imaginary.as_ref().map_or(0.0, |imaginary| imaginary[i + j * rows]);
            c64::new(self.real[i + j * rows], imaginary).cast()
        })
    }
}

pub(crate) fn write(mut out: impl Write, arrays: &[Array]) -> io::Result<()> {
    write!(out, "{:<116}", "MATLAB 5.0 MAT-file, written by rankfold")?;
    out.write_all(b"\0\0\0\0\0\0\0\0\x00\x01IM")?;
    arrays.iter().try_for_each(|Array { name, matrix, .. }| write_array(&mut out, name, matrix))
}

fn write_array(out: &mut impl Write, name: &str, matrix: &AnyMatrix) -> io::Result<()> {
    fn part<T: Scalar>(matrix: &Mat<T>, part: fn(T) -> T::Real) -> (u32, Vec<u8>) {
        let values = matrix.col_iter().flat_map(|column| column.iter()).map(|&entry| part(entry).widen());
        if T::IS_SINGLE {
            (level5::SINGLE, values.flat_map(|value| (value as f32).to_le_bytes()).collect())
        } else {
            (level5::DOUBLE, values.flat_map(f64::to_le_bytes).collect())
        }
    }
    let words = |words: [u32; 2]| words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<u8>>();
    let (rows, cols) = matrix.shape();
    let real = with_matrix!(matrix, matrix => part(matrix, Scalar::re));
    let class = if real.0 == level5::SINGLE { level5::SINGLE_CLASS } else { level5::DOUBLE_CLASS };
    let flags = class | if matrix.is_complex() { level5::COMPLEX_FLAG } else { 0 };
    let mut elements = vec![
        (level5::UINT32, words([flags, 0])),
        (level5::INT32, words([rows as u32, cols as u32])),
        (level5::INT8, name.into()),
        real,
    ];
    elements.extend(matrix.is_complex().then(|| with_matrix!(matrix, matrix => part(matrix, Scalar::im))));
    let length: usize = elements.iter().map(|(_, bytes)| 8 + bytes.len().next_multiple_of(8)).sum();
    let length =
        i32::try_from(length).map_err(|_| io::Error::other("a MAT array holds at most 2 GB: use npy"))?;
    out.write_all(&words([level5::MATRIX, length as u32]))?;
    for (kind, bytes) in elements {
        out.write_all(&words([kind, bytes.len() as u32]))?;
        out.write_all(&bytes)?;
        out.write_all(&[0; 8][..bytes.len().next_multiple_of(8) - bytes.len()])?;
    }
    Ok(())
}
