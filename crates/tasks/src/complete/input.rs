//! The observed entries, from a matrix, a sparse file or a picture, and a mask.

use std::path::Path;

use rankfold_formats::media::{Raster, read_image};
use rankfold_formats::{
    Format, Labels, MatrixFile, ReadOptions, Stored, Triplets, read_matrix, read_stored, require_memory,
};
use rankfold_linalg::{AnyMatrix, Mat, MatRef, Observed, Scalar, Triplet, c64, with_matrix};
use rankfold_viz::Picture;

use crate::{Error, Result};

/// The most memory that a solve takes for each real entry, and for each row or column at a modest rank.
const BYTES_PER_ENTRY: f64 = 70.0;
const BYTES_PER_LINE: f64 = 700.0;

/// Observed entries in double precision.
#[derive(Debug, Clone)]
pub enum Entries {
    /// Real ones.
    Real(Observed<f64>),
    /// Complex ones.
    Complex(Observed<c64>),
}

/// A file whose non-zero entries mark some of the input's.
#[derive(Debug, Clone, Copy)]
pub enum Mask<'a> {
    /// They mark the missing entries.
    Holes(&'a Path),
    /// They mark the known entries.
    Observed(&'a Path),
}

/// The form of a picture. As a matrix, its channels lie side by side.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PictureForm {
    /// Pixels across.
    pub width: usize,
    /// Pixels down.
    pub height: usize,
    /// One for grey, or three for colour.
    pub channels: usize,
    /// The brightest sample.
    pub white: u16,
}

impl PictureForm {
    /// A picture's form, and its samples as a matrix.
    pub fn of(raster: &Raster) -> (Self, Mat<f64>) {
        let &Raster { width, height, channels, white, .. } = raster;
        let sample = |row: usize, col: usize| {
            raster.samples[(row * width + col % width) * channels + col / width].into()
        };
        (Self { width, height, channels, white }, Mat::from_fn(height, width * channels, sample))
    }

    /// The nearest picture to a matrix. NaN is black.
    pub fn raster(self, matrix: MatRef<f64>) -> Raster {
        let Self { width, height, channels, white } = self;
        let sample = |at: usize| {
            let value = matrix[(at / channels / width, at % channels * width + at / channels % width)];
            value.round().clamp(0.0, white.into()) as u16
        };
        Raster {
            width,
            height,
            channels,
            white,
            samples: (0..width * height * channels).map(sample).collect(),
            alpha: None,
        }
    }

    /// The same, for a figure.
    pub fn picture(self, matrix: MatRef<f64>) -> Picture {
        Picture::new(self.width, self.height, self.channels, &self.raster(matrix).bytes())
    }
}

/// A matrix to complete.
#[derive(Debug, Clone)]
pub struct Input {
    /// The observed entries.
    pub entries: Entries,
    /// Whether they came in single precision, as the filled matrix then will be.
    pub is_single: bool,
    /// The form of the picture, if it is one.
    pub picture: Option<PictureForm>,
    /// The names of the rows and columns.
    pub labels: Labels,
    /// What the reader inferred that the user should know.
    pub notes: Vec<String>,
}

impl From<Entries> for Input {
    fn from(entries: Entries) -> Self {
        Self { entries, is_single: false, picture: None, labels: Labels::default(), notes: Vec::new() }
    }
}

impl Input {
    /// The entries that are listed, are not NaN, and pass `is_known`. A matrix with nothing missing is refused.
    pub fn from_stored(stored: Stored, is_known: impl Fn(usize, usize) -> bool) -> Result<Self> {
        fn observed<T: Scalar>(
            stored: Stored,
            is_known: impl Fn(usize, usize) -> bool,
        ) -> Result<Observed<T>> {
            with_holes(match stored {
                Stored::Dense(mut matrix) => with_matrix!(&mut matrix, matrix => {
                    for col in 0..matrix.ncols() {
                        let entries = matrix.col_as_slice_mut(col).iter_mut().enumerate();
                        entries.filter(|(row, _)| !is_known(*row, col)).for_each(|(_, entry)| *entry = Scalar::of(f64::NAN));
                    }
                    Observed::gathered(Mat::as_ref(matrix))?
                }),
                Stored::Sparse(Triplets { shape, rows, cols, real, imaginary }) => {
                    let value =
                        |at: usize| c64::new(real[at], imaginary.as_ref().map_or(0.0, |parts| parts[at]));
                    let listed = (0..real.len()).map(|at| (rows[at], cols[at], value(at).cast::<T>()));
                    let is_kept = |&(row, col, value): &Triplet<T>| {
                        !value.is_missing() && is_known(row as usize, col as usize)
                    };
                    Observed::listed(shape, listed.filter(is_kept))?
                }
            })
        }
        let (is_complex, is_single) = match &stored {
            Stored::Dense(matrix) => {
                (matrix.is_complex(), matches!(matrix, AnyMatrix::F32(_) | AnyMatrix::C32(_)))
            }
            Stored::Sparse(triplets) => (triplets.imaginary.is_some(), false),
        };
        let entries = match is_complex {
            true => Entries::Complex(observed(stored, is_known)?),
            false => Entries::Real(observed(stored, is_known)?),
        };
        Ok(Self { is_single, ..entries.into() })
    }

    /// The entries that are not NaN, of a matrix that the caller keeps.
    pub fn from_view<T: Scalar>(matrix: MatRef<T>) -> Result<Self> {
        let entries = match T::IS_REAL {
            true => Entries::Real(with_holes(Observed::gathered(matrix)?)?),
            false => Entries::Complex(with_holes(Observed::gathered(matrix)?)?),
        };
        Ok(Self { is_single: T::IS_SINGLE, ..entries.into() })
    }

    /// Reads a matrix or a picture, whose fully transparent pixels are holes.
    pub fn read(path: &Path, reading: &ReadOptions, mask: Option<Mask>) -> Result<Self> {
        let (MatrixFile { matrix, labels, notes }, picture) = match Format::of(path) {
            Some(Format::Image | Format::Gif) => {
                read_picture(path, reading).map(|(file, form)| (file, Some(form)))?
            }
            _ => (read_stored(path, reading)?, None),
        };
        let (rows, cols) = shape_of(&matrix);
        let (listed, copies) = match &matrix {
            Stored::Dense(dense) => (
                with_matrix!(dense, dense => dense.col_iter().flat_map(|col| col.iter()).filter(|x| !x.is_missing()).count()),
                dense.is_complex(),
            ),
            Stored::Sparse(triplets) => (triplets.real.len(), triplets.imaginary.is_some()),
        };
        let bytes = (BYTES_PER_ENTRY * listed as f64 + BYTES_PER_LINE * (rows + cols) as f64)
            * if copies { 4.0 } else { 1.0 };
        require_memory(path, bytes, &format!("completing {listed} entries of a {rows}×{cols} matrix"), "")?;

        let width = picture.map_or(cols, |form| form.width);
        let known = mask.map(|mask| mask.known((rows, width), reading.transpose)).transpose()?;
        let is_known =
            |row: usize, col: usize| known.as_ref().is_none_or(|known| known[col % width * rows + row]);
        let input = Self::from_stored(matrix, is_known).map_err(|error| error.in_file(path))?;
        Ok(Self { picture, labels, notes, ..input })
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        match &self.entries {
            Entries::Real(data) => data.shape(),
            Entries::Complex(data) => data.shape(),
        }
    }

    /// Refuses, before the solve, a path that the filled matrix cannot be written to.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        let pictures: &[Format] = if self.picture.is_some() { &[Format::Image] } else { &[] };
        // A workbook holds each cell's text beside its value.
        let entry_bytes = if Format::among(path, &[Format::MATRICES, pictures].concat())? == Format::Workbook
        {
            72.0
        } else {
            16.0
        };
        let ((rows, cols), parts) =
            (self.shape(), if matches!(self.entries, Entries::Complex(_)) { 2.0 } else { 1.0 });
        let (bytes, what) =
            (entry_bytes * parts * rows as f64 * cols as f64, format!("the filled {rows}×{cols} matrix"));
        Ok(require_memory(path, bytes, &what, "write the model with `factors` instead")?)
    }
}

/// The entries of a matrix, which must have something missing.
fn with_holes<T: Scalar>(entries: Observed<T>) -> Result<Observed<T>> {
    let shape = entries.shape();
    if entries.count() == shape.0 * shape.1 {
        let ratings =
            if shape.1 == 3 { ". For rows of user, item and rating, use the command recommend" } else { "" };
        let advice =
            "if zeros stand for missing entries, give `missing` 0; or give a mask with `observed` or `holes`";
        return Err(rankfold_linalg::Error::input(format!("nothing is missing: {advice}{ratings}")).into());
    }
    Ok(entries)
}

fn shape_of(stored: &Stored) -> (usize, usize) {
    match stored {
        Stored::Dense(matrix) => matrix.shape(),
        Stored::Sparse(triplets) => triplets.shape,
    }
}

/// A pixel is a hole if it is transparent, or if all its samples are one of the missing codes.
fn read_picture(path: &Path, reading: &ReadOptions) -> Result<(MatrixFile<Stored>, PictureForm)> {
    if *reading != (ReadOptions { missing: reading.missing.clone(), ..ReadOptions::default() }) {
        return Err(Error::Usage("of the options for reading, a picture takes only `missing`".into()));
    }
    let (raster, codes) = (read_image(path)?, reading.missing_numbers());
    let (form, mut matrix) = PictureForm::of(&raster);
    for (at, pixel) in raster.samples.chunks(form.channels).enumerate() {
        let is_coded = codes.iter().any(|&code| pixel.iter().all(|&sample| f64::from(sample) == code));
        if is_coded || raster.alpha.as_ref().is_some_and(|alpha| alpha[at] == 0) {
            (0..form.channels).for_each(|channel| {
                matrix[(at / form.width, channel * form.width + at % form.width)] = f64::NAN
            });
        }
    }
    let veiled = raster.alpha.iter().flatten().filter(|&&alpha| alpha > 0 && alpha < form.white).count();
    let notes =
        Vec::from_iter((veiled > 0).then(|| {
            format!("{veiled} partly transparent pixels were taken as known, and are written opaque")
        }));
    Ok((MatrixFile { matrix: Stored::Dense(matrix.into()), labels: Labels::default(), notes }, form))
}

impl Mask<'_> {
    /// Whether each entry is known, column by column.
    fn known(self, (rows, cols): (usize, usize), transpose: bool) -> Result<Vec<bool>> {
        let (Self::Holes(path) | Self::Observed(path)) = self;
        let refuse = |cause: String| Err(rankfold_formats::Error::new(path, cause).into());
        let mask = read_matrix(path, &ReadOptions { transpose, ..ReadOptions::default() })?.matrix;
        if mask.shape() != (rows, cols) {
            return refuse(format!(
                "the mask is {}×{}, but the data is {rows}×{cols}",
                mask.shape().0,
                mask.shape().1
            ));
        }
        let mut known = Vec::with_capacity(rows * cols);
        for (row, col) in (0..cols).flat_map(|col| (0..rows).map(move |row| (row, col))) {
            let size = with_matrix!(&mask, mask => mask[(row, col)].magnitude());
            if size.is_nan() {
                return refuse(format!("the mask has no value at row {}, column {}", row + 1, col + 1));
            }
            known.push((size != 0.0) == matches!(self, Self::Observed(_)));
        }
        Ok(known)
    }
}
