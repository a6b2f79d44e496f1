//! A matrix in whichever format its path names.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use rankfold_linalg::{AnyMatrix, Mat, Real, Scalar, with_matrix};

use crate::error::InFile;
use crate::labels::{matrix_to_table, table_to_matrix, write_text};
use crate::{
    Array, Error, Format, Labels, Outputs, ReadOptions, Result, Triplets, market, matlab, media, numpy,
    workbook,
};

/// A matrix as its file stores it.
#[derive(Debug, Clone, PartialEq)]
pub enum Stored {
    /// Every entry, with NaN for a missing one.
    Dense(AnyMatrix),
    /// Some entries.
    Sparse(Triplets),
}

/// A matrix, with what else its file said.
#[derive(Debug, Clone, PartialEq)]
pub struct MatrixFile<M = AnyMatrix> {
    /// The entries.
    pub matrix: M,
    /// The names of rows and columns, and how to write the matrix back as it came.
    pub labels: Labels,
    /// What the reader inferred that the user should know.
    pub notes: Vec<String>,
}

impl<M> From<M> for MatrixFile<M> {
    fn from(matrix: M) -> Self {
        Self { matrix, labels: Labels::default(), notes: Vec::new() }
    }
}

/// Reads a dense matrix. An entry that a sparse file does not list is zero, and a picture is read as grey.
pub fn read_matrix(path: &Path, options: &ReadOptions) -> Result<MatrixFile> {
    let MatrixFile { matrix, labels, notes } = read_stored(path, options)?;
    let matrix = match matrix {
        Stored::Dense(matrix) => matrix,
        Stored::Sparse(triplets) => triplets.to_dense(path, 0.0)?,
    };
    Ok(MatrixFile { matrix, labels, notes })
}

/// Reads a matrix, and keeps a sparse one sparse.
pub fn read_stored(path: &Path, options: &ReadOptions) -> Result<MatrixFile<Stored>> {
    path.metadata().in_file(path)?;
    let (mut labels, mut notes) = (Labels::default(), Vec::new());
    let mut matrix = match Format::among(path, &[Format::MATRICES, &[Format::Image]].concat())? {
        Format::Npy => Stored::Dense(numpy::read_npy(path)?),
        Format::Npz => {
            let mut archive = numpy::Archive::new(path, BufReader::new(File::open(path).in_file(path)?))?;
            let name = choose_variable(path, &archive.names(), options)?;
            Stored::Dense(archive.array(&name)?)
        }
        Format::Matlab => matlab::read(path, options)?,
        Format::Market => market::read(path)?,
        Format::Image => {
            let grey = media::read_image(path)?.into_grey();
            Stored::Dense(
                Mat::from_fn(grey.height, grey.width, |i, j| f64::from(grey.samples[i * grey.width + j]))
                    .into(),
            )
        }
        _ => {
            let file = table_to_matrix(path, options)?;
            (labels, notes) = (file.labels, file.notes);
            Stored::Dense(file.matrix)
        }
    };
    mark_missing(&mut matrix, &options.missing_numbers());
    if options.transpose {
        labels = labels.transposed();
        matrix = match matrix {
            Stored::Dense(matrix) => Stored::Dense(matrix.transposed()),
            Stored::Sparse(triplets) => Stored::Sparse(triplets.transposed()),
        };
    }
    Ok(MatrixFile { matrix, labels, notes })
}

/// The array that the options name, or else the only one.
pub(crate) fn choose_variable(path: &Path, names: &[String], options: &ReadOptions) -> Result<String> {
    let listed = names.join(", ");
    match (&options.variable, names) {
        (_, []) => Err(Error::new(path, "it holds no array of numbers")),
        (Some(name), _) if names.contains(name) => Ok(name.clone()),
        (Some(name), _) => Err(Error::new(path, format!("it has no array {name:?}, only {listed}"))),
        (None, [only]) => Ok(only.clone()),
        (None, _) => {
            Err(Error::new(path, format!("it holds several arrays ({listed}): choose one with `variable`")))
        }
    }
}

fn mark_missing(matrix: &mut Stored, codes: &[f64]) {
    fn mark<T: Scalar>(entries: &mut [T], code: f64) {
        let missing = T::from_parts(Real::narrow(f64::NAN), Default::default());
        entries.iter_mut().filter(|entry| **entry == T::of(code)).for_each(|entry| *entry = missing);
    }
    for &code in codes {
        match matrix {
            Stored::Dense(matrix) => {
                with_matrix!(matrix, matrix => (0..matrix.ncols()).for_each(|j| mark(matrix.col_as_slice_mut(j), code)));
            }
            Stored::Sparse(Triplets { real, imaginary: None, .. }) => mark(real, code),
            Stored::Sparse(Triplets { real, imaginary: Some(imaginary), .. }) => {
                let coded = real.iter_mut().zip(imaginary).filter(|(re, im)| (**re, **im) == (code, 0.0));
                coded.for_each(|(re, _)| *re = f64::NAN);
            }
        }
    }
}

impl Outputs {
    /// Stages a matrix in one of [`Format::MATRICES`]. A table gets the labels; an archive calls it `matrix`.
    pub fn matrix(&mut self, path: &Path, matrix: &AnyMatrix, labels: &Labels) -> Result<()> {
        match Format::among(path, Format::MATRICES)? {
            Format::Npy => self.write(path, |out| numpy::write_npy(out, matrix, false)),
            Format::Npz | Format::Matlab => self.arrays(path, &[Array::matrix("matrix", matrix.clone())]),
            Format::Market => self.write(path, |out| market::write(out, matrix)),
            Format::Workbook => {
                let table = matrix_to_table(matrix, labels, labels.dialect.decimal);
                self.write(path, |out| workbook::write(out, &table, labels.columns.is_some()))
            }
            _ => self.write(path, |out| write_text(out, matrix, labels, &labels.dialect.for_path(path))),
        }
    }

    /// Stages named arrays in one of [`Format::ARCHIVES`].
    pub fn arrays(&mut self, path: &Path, arrays: &[Array]) -> Result<()> {
        match Format::among(path, Format::ARCHIVES)? {
            Format::Npz => self.write(path, |out| numpy::write_npz(out, arrays, &[])),
            _ => self.write(path, |out| matlab::write(out, arrays)),
        }
    }
}
