//! MATLAB's MAT files: versions 5 to 7.3 in, and version 5 out.

mod hdf5;
mod level5;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use rankfold_linalg::{Mat, Real, Scalar, with_matrix};

use crate::binary::from_parts;
use crate::error::InFile;
use crate::limits::require_matrix;
use crate::{Array, Error, MAX_DIMENSION, ReadOptions, Result, Stored, Triplets};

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
    let (file, mut header) = (File::open(path).in_file(path)?, Vec::new());
    (&file).take(HEADER_BYTES as u64).read_to_end(&mut header).in_file(path)?;
    let variable = match header.get(HEADER_BYTES - 4..) {
        Some(b"\x00\x01IM") => level5::read(path, &file, false, options)?,
        Some(b"\x01\x00MI") => level5::read(path, &file, true, options)?,
        Some(b"\x00\x02IM") => hdf5::read(path, options).map_err(advise_resaving)?,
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
        Ok(Stored::Dense(from_parts((rows, cols), &self.real, self.imaginary.as_deref(), self.is_single)))
    }
}

pub(crate) fn write(mut out: impl Write, arrays: &[Array]) -> io::Result<()> {
    write!(out, "{:<116}", "MATLAB 5.0 MAT-file, written by rankfold")?;
    out.write_all(b"\0\0\0\0\0\0\0\0\x00\x01IM")?;
    arrays
        .iter()
        .try_for_each(|Array { name, matrix, .. }| with_matrix!(matrix, m => write_array(&mut out, name, m)))
}

fn write_array<T: Scalar>(out: &mut impl Write, name: &str, matrix: &Mat<T>) -> io::Result<()> {
    let (class, kind) = match T::IS_SINGLE {
        true => (level5::SINGLE_CLASS, level5::SINGLE),
        false => (level5::DOUBLE_CLASS, level5::DOUBLE),
    };
    let (flags, parts) = if T::IS_REAL { (class, 1) } else { (class | level5::COMPLEX_FLAG, 2) };
    let ((rows, cols), padded) = (matrix.shape(), |bytes: usize| bytes.next_multiple_of(8));
    let part_bytes = rows * cols * size_of::<T::Real>();
    let length = i32::try_from(40 + padded(name.len()) + parts * (8 + padded(part_bytes)))
        .map_err(|_| io::Error::other("a MAT array holds at most 2 GB: use npy"))?;
    let heading = [
        [level5::MATRIX, length as u32],
        [level5::UINT32, 8],
        [flags, 0],
        [level5::INT32, 8],
        [rows as u32, cols as u32],
        [level5::INT8, name.len() as u32],
    ];
    heading.as_flattened().iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))?;
    out.write_all(name.as_bytes())?;
    out.write_all(&[0; 8][..padded(name.len()) - name.len()])?;
    for part in 0..parts {
        out.write_all([kind, part_bytes as u32].map(u32::to_le_bytes).as_flattened())?;
        for j in 0..cols {
            let values = matrix.col_as_slice(j).iter().map(|entry| [entry.re(), entry.im()][part].widen());
            match T::IS_SINGLE {
                true => out
                    .write_all(values.map(|x| (x as f32).to_le_bytes()).collect::<Vec<_>>().as_flattened())?,
                false => out.write_all(values.map(f64::to_le_bytes).collect::<Vec<_>>().as_flattened())?,
            }
        }
        out.write_all(&[0; 8][..padded(part_bytes) - part_bytes])?;
    }
    Ok(())
}
