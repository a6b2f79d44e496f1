//! NumPy's npy and npz.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use rankfold_linalg::memory::zeroed;
use rankfold_linalg::{AnyMatrix, Mat, MatRef, Scalar, c32, c64, map_into, with_matrix, zeros};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::binary::read_numbers;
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
    let mut stream = BufReader::new(stream);
    let file = NpyHeader::from_reader(&mut stream)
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
    let word = kind.size_field() as usize / if kind.type_char() == TypeChar::Complex { 2 } else { 1 };
    let reversed = (kind.endianness() == Endianness::Big).then_some(word);
    let read = Reading { path, shape, order: file.order(), reversed, stream: &mut stream };
    macro_rules! whole {
        ($type:ty) => {
            read.entries(|bytes| <$type>::from_le_bytes(bytes) as f64)?.into()
        };
    }
    Ok(match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => read.entries(|bytes| npyz::half::f16::from_le_bytes(bytes).to_f32())?.into(),
        (TypeChar::Float, 4) => read.entries(f32::from_le_bytes)?.into(),
        (TypeChar::Float, 8) => read.entries(f64::from_le_bytes)?.into(),
        (TypeChar::Complex, 8) => {
            read.entries(|bytes: [u8; 8]| complex::<c32, _>(&bytes, f32::from_le_bytes))?.into()
        }
        (TypeChar::Complex, 16) => {
            read.entries(|bytes: [u8; 16]| complex::<c64, _>(&bytes, f64::from_le_bytes))?.into()
        }
        (TypeChar::Bool, 1) => read.entries(|[byte]| f64::from(byte != 0))?.into(),
        (TypeChar::Int, 1) => whole!(i8),
        (TypeChar::Int, 2) => whole!(i16),
        (TypeChar::Int, 4) => whole!(i32),
        (TypeChar::Int, 8) => whole!(i64),
        (TypeChar::Uint, 1) => whole!(u8),
        (TypeChar::Uint, 2) => whole!(u16),
        (TypeChar::Uint, 4) => whole!(u32),
        (TypeChar::Uint, 8) => whole!(u64),
        _ => return Err(unreadable()),
    })
}

fn complex<T: Scalar, const SIZE: usize>(bytes: &[u8], part: impl Fn([u8; SIZE]) -> T::Real) -> T {
    let parts = bytes.as_chunks().0;
    T::from_parts(part(parts[0]), part(parts[1]))
}

struct Reading<'a> {
    path: &'a Path,
    shape: (usize, usize),
    order: Order,
    reversed: Option<usize>,
    stream: &'a mut dyn Read,
}

impl Reading<'_> {
    fn entries<const SIZE: usize, T: Scalar>(self, number: impl Fn([u8; SIZE]) -> T) -> Result<Mat<T>> {
        /// The fewest stored lines that are read at a time, so that turning them over fills whole cache lines,
        const LINES: usize = 16;
        /// and the fewest entries.
        const ENTRIES: usize = 1 << 17;
        require_matrix(self.path, self.shape, size_of::<T>())?;
        let ((rows, cols), is_by_row) = (self.shape, self.order == Order::C);
        let mut matrix = zeros(rows, cols);
        let (length, count) = if is_by_row { (cols, rows) } else { (rows, cols) };
        let batch = ENTRIES.div_ceil(length.max(1)).max(if is_by_row { LINES } else { 1 });
        let mut buffer = zeroed(length * batch.min(count));
        for start in (0..count).step_by(batch).take_while(|_| length > 0) {
            let lines = batch.min(count - start);
            let stored = &mut buffer[..length * lines];
            read_numbers(self.stream, stored, self.reversed, &number)
                .map_err(|cause| Error::new(self.path, format!("it is cut short or damaged: {cause}")))?;
            let stored = MatRef::from_column_major_slice(stored, length, lines);
            match is_by_row {
                true => map_into(matrix.subrows_mut(start, lines), stored.transpose(), |entry| entry),
                false => map_into(matrix.subcols_mut(start, lines), stored, |entry| entry),
            }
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
        let path = self.path;
        let (mut entry, length) = self.entry(&format!("{name}.npy"))?;
        let array = read_array(path, &mut entry, length)
            .map_err(|error| Error::at(path, format!("array {name:?}"), error.cause))?;
        // The checksum is tested only at the entry's end.
        io::copy(&mut entry.take(1), &mut io::sink()).in_file(path)?;
        Ok(array)
    }

    /// A file in the archive, and the most bytes that it can hold.
    pub fn entry(&mut self, name: &str) -> Result<(impl Read + use<'_, 'a, R>, u64)> {
        let entry = self.zip.by_name(name).in_file(self.path)?;
        // Deflate shrinks nothing by more than 1032 to 1, whatever size the archive claims.
        let length = entry.size().min(entry.compressed_size().saturating_mul(1032));
        Ok((entry, length))
    }
}

pub(crate) fn write_npy(out: impl Write, matrix: &AnyMatrix, is_vector: bool) -> io::Result<()> {
    fn write<T: Scalar + AutoSerialize>(out: impl Write, matrix: &Mat<T>, sides: usize) -> io::Result<()> {
        let shape = [matrix.nrows() as u64, matrix.ncols() as u64];
        let header = npyz::WriteOptions::new_header_only().dtype(T::default_dtype()).shape(&shape[..sides]);
        // That type has this machine's byte order.
        let mut out = header.order(Order::Fortran).writer(out).write_header_only()?;
        (0..matrix.ncols()).try_for_each(|j| out.write_all(bytemuck::cast_slice(matrix.col_as_slice(j))))
    }
    with_matrix!(matrix, matrix => write(out, matrix, if is_vector { 1 } else { 2 }))
}

/// Where an archive is written. As a trait object, it lets the archive's writer be compiled once.
pub(crate) trait Sink: Write + Seek {}

impl<T: Write + Seek> Sink for T {}

/// Writes arrays, and then any other files, uncompressed as `numpy.savez` does.
pub(crate) fn write_npz(out: &mut dyn Sink, arrays: &[Array], others: &[(&str, &[u8])]) -> io::Result<()> {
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
