//! Runs of numbers, from bytes and into matrices.

use std::io::{self, Read};

use rankfold_linalg::{AnyMatrix, Mat, Real, Scalar, c32, c64, update_columns, zeros};

/// Numbers that are read at a time.
const RUN: usize = 1 << 14;

/// Fills `out` from a stream of numbers of `SIZE` bytes. `number` reads one as little-endian, so if the stream is
/// big-endian, `reversed` is the size of the words to turn round first.
pub(crate) fn read_numbers<const SIZE: usize, T>(
    stream: &mut dyn Read,
    out: &mut [T],
    reversed: Option<usize>,
    number: impl Fn([u8; SIZE]) -> T,
) -> io::Result<()> {
    let mut buffer = vec![[0; SIZE]; RUN.min(out.len())];
    for run in out.chunks_mut(RUN) {
        let bytes = buffer[..run.len()].as_flattened_mut();
        stream.read_exact(bytes)?;
        if let Some(size) = reversed {
            bytes.chunks_mut(size).for_each(<[u8]>::reverse);
        }
        run.iter_mut().zip(&buffer).for_each(|(out, &bytes)| *out = number(bytes));
    }
    Ok(())
}

/// A matrix from its real parts, and any imaginary ones, column by column.
pub(crate) fn from_parts(
    shape: (usize, usize),
    real: &[f64],
    imaginary: Option<&[f64]>,
    is_single: bool,
) -> AnyMatrix {
    fn fill<T: Scalar>((rows, cols): (usize, usize), real: &[f64], imaginary: &[f64]) -> Mat<T> {
        let mut matrix = zeros(rows, cols);
        update_columns([&mut matrix], |j, [column]| {
            for (entry, (&re, &im)) in
                column.iter_mut().zip(real[j * rows..].iter().zip(&imaginary[j * rows..]))
            {
                *entry = T::from_parts(Real::narrow(re), Real::narrow(im));
            }
            []
        });
        matrix
    }
    // A real type drops whatever it is given as imaginary parts.
    match (is_single, imaginary) {
        (true, None) => fill::<f32>(shape, real, real).into(),
        (false, None) => fill::<f64>(shape, real, real).into(),
        (true, Some(imaginary)) => fill::<c32>(shape, real, imaginary).into(),
        (false, Some(imaginary)) => fill::<c64>(shape, real, imaginary).into(),
    }
}
