//! Runs of binary numbers.

use std::io::{self, Read};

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
