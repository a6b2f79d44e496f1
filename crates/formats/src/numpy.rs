//! NumPy's npy and npz.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use npyz::{AutoSerialize, DType, Deserialize, NpyFile, Order, TypeChar, WriterBuilder};
use rankfold_linalg::{AnyMatrix, Mat, MatRef, Scalar, c32, c64, with_matrix, zeros};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::error::InFile;
use crate::limits::require_matrix;
use crate::{Error, Result};

/// A named array to write. A vector is a one-column matrix that NumPy sees with one dimension.
#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    /// Its name in the archive.
    pub name: String,
    /// Its entries.
    pub matrix: AnyMatrix,
    /// Whether it has one dimension.
    pub is_vector: bool,
}

impl Array {
    /// A two-dimensional array.
    pub fn matrix(name: &str, matrix: impl Into<AnyMatrix>) -> Self {
        Self { name: name.into(), matrix: matrix.into(), is_vector: false }
    }

    /// A one-dimensional array.
    pub fn vector(name: &str, values: &[f64]) -> Self {
        Self { is_vector: true, ..Self::matrix(name, Mat::from_fn(values.len(), 1, |i, _| values[i])) }
    }
}

pub(crate) fn read_npy(path: &Path) -> Result<AnyMatrix> {
    let file = File::open(path).in_file(path)?;
    let length = file.metadata().in_file(path)?.len();
    read_array(path, file, length)
}

/// Reads an array from a stream of at most `length` bytes.
fn read_array(path: &Path, stream: impl Read, length: u64) -> Result<AnyMatrix> {
    let mut stream = BufReader::with_capacity(1 << 18, stream);
    let file = NpyFile::new(&mut stream as &mut dyn Read)
        .map_err(|cause| Error::new(path, format!("this is not a NumPy array: {cause}")))?;
    let shape = match *file.shape() {
        [] => (1, 1),
        [rows] => (rows as usize, 1),
        [rows, cols] => (rows as usize, cols as usize),
        ref shape => {
            return Err(Error::new(
                path,
                format!("the array's shape is {shape:?}, but a matrix has two sides"),
            ));
        }
    };
    let unreadable = || {
        Error::new(path, format!("entries of type {} are not numbers that can be read", file.dtype().descr()))
    };
    let DType::Plain(kind) = file.dtype() else { return Err(unreadable()) };
    if shape.0 as f64 * shape.1 as f64 * kind.size_field() as f64 > length as f64 {
        let (rows, cols) = shape;
        return Err(Error::new(
            path,
            format!("it is cut short: {length} bytes cannot hold {rows}×{cols} entries"),
        ));
    }
    let read = Reading { path, shape };
    Ok(match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => read.entries(file, npyz::half::f16::to_f32)?.into(),
        (TypeChar::Float, 4) => read.entries(file, |x: f32| x)?.into(),
        (TypeChar::Float, 8) => read.entries(file, |x: f64| x)?.into(),
        (TypeChar::Complex, 8) => read.entries(file, |x: c32| x)?.into(),
        (TypeChar::Complex, 16) => read.entries(file, |x: c64| x)?.into(),
        (TypeChar::Bool, 1) => read.entries::<bool, _>(file, f64::from)?.into(),
        (TypeChar::Int, 1) => read.entries::<i8, _>(file, f64::from)?.into(),
        (TypeChar::Int, 2) => read.entries::<i16, _>(file, f64::from)?.into(),
        (TypeChar::Int, 4) => read.entries::<i32, _>(file, f64::from)?.into(),
        (TypeChar::Int, 8) => read.entries(file, |x: i64| x as f64)?.into(),
        (TypeChar::Uint, 1) => read.entries::<u8, _>(file, f64::from)?.into(),
        (TypeChar::Uint, 2) => read.entries::<u16, _>(file, f64::from)?.into(),
        (TypeChar::Uint, 4) => read.entries::<u32, _>(file, f64::from)?.into(),
        (TypeChar::Uint, 8) => read.entries(file, |x: u64| x as f64)?.into(),
        _ => return Err(unreadable()),
    })
}

struct Reading<'a> {
    path: &'a Path,
    shape: (usize, usize),
}

impl Reading<'_> {
    fn entries<S: Deserialize, T: Scalar>(
        &self,
        file: NpyFile<&mut dyn Read>,
        convert: impl Fn(S) -> T,
    ) -> Result<Mat<T>> {
        /// Stored lines that are read at a time, so that transposing them stays in cache.
        const LINES: usize = 32;
        require_matrix(self.path, self.shape, size_of::<T>())?;
        let mut matrix = zeros(self.shape.0, self.shape.1);
        let mut lines =
            if file.order() == Order::C { matrix.as_mut().transpose_mut() } else { matrix.as_mut() };
        let (length, count) = lines.shape();
        let mut stored = file.data::<S>().in_file(self.path)?;
        let mut buffer = Vec::with_capacity(length * LINES.min(count));
        for start in (0..count).step_by(LINES).take_while(|_| length > 0) {
            let width = LINES.min(count - start);
            buffer.clear();
            for entry in stored.by_ref().take(length * width) {
                let damaged = |cause| Error::new(self.path, format!("it is cut short or damaged: {cause}"));
                buffer.push(convert(entry.map_err(damaged)?));
            }
            lines
                .as_mut()
                .subcols_mut(start, width)
                .copy_from(MatRef::from_column_major_slice(&buffer, length, width));
        }
        Ok(matrix)
    }
}

/// An npz file that is open for reading.
pub(crate) struct Archive<'a, R> {
    path: &'a Path,
    zip: ZipArchive<R>,
}

impl<'a, R: Read + Seek> Archive<'a, R> {
    pub fn new(path: &'a Path, source: R) -> Result<Self> {
        let damaged =
            |cause| Error::new(path, format!("it is cut short, or not an archive of arrays: {cause}"));
        Ok(Self { path, zip: ZipArchive::new(source).map_err(damaged)? })
    }

    pub fn names(&self) -> Vec<String> {
        let names = self.zip.file_names().flatten();
        names.filter_map(|name| name.strip_suffix(".npy").map(str::to_owned)).collect()
    }

    pub fn array(&mut self, name: &str) -> Result<AnyMatrix> {
        let mut entry = self.zip.by_name(&format!("{name}.npy")).in_file(self.path)?;
        // Deflate shrinks nothing by more than 1032 to 1, whatever size the archive claims.
        let length = entry.size().min(entry.compressed_size().saturating_mul(1032));
        let array = read_array(self.path, &mut entry, length)
            .map_err(|error| Error::at(self.path, format!("array {name:?}"), error.cause))?;
        // The checksum is tested only at the entry's end.
        io::copy(&mut entry.take(1), &mut io::sink()).in_file(self.path)?;
        Ok(array)
    }

    pub fn other(&mut self, name: &str) -> Result<impl Read> {
        self.zip.by_name(name).in_file(self.path)
    }
}

pub(crate) fn write_npy(out: impl Write, matrix: &AnyMatrix, is_vector: bool) -> io::Result<()> {
    fn write<T: Scalar + AutoSerialize>(out: impl Write, matrix: &Mat<T>, sides: usize) -> io::Result<()> {
        let shape = [matrix.nrows() as u64, matrix.ncols() as u64];
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape[..sides]).order(Order::Fortran);
        let mut writer = options.writer(out).begin_nd()?;
        (0..matrix.ncols()).flat_map(|j| matrix.col_as_slice(j)).try_for_each(|entry| writer.push(entry))?;
        writer.finish()
    }
    with_matrix!(matrix, matrix => write(out, matrix, if is_vector { 1 } else { 2 }))
}

/// Writes arrays, and then any other files, uncompressed as `numpy.savez` does.
pub(crate) fn write_npz(
    out: impl Write + Seek,
    arrays: &[Array],
    others: &[(&str, &[u8])],
) -> io::Result<()> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut zip = ZipWriter::new(out);
    for array in arrays {
        zip.start_file(format!("{}.npy", array.name), options)?;
        let mut buffered = BufWriter::with_capacity(1 << 16, &mut zip);
        write_npy(&mut buffered, &array.matrix, array.is_vector)?;
        buffered.flush()?;
    }
    for (name, bytes) in others {
        zip.start_file(name, options)?;
        zip.write_all(bytes)?;
    }
    zip.finish()?.flush()
}
