//! Writing rows of cells as text.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;

use super::{Delimiter, Dialect};

/// About how many cells a thread formats at a time.
const BLOCK_CELLS: usize = 1 << 15;

/// Writes a table of this shape. `cell(row, column, text)` appends a cell's text.
pub(crate) fn write(
    mut out: impl Write,
    (rows, cols): (usize, usize),
    dialect: &Dialect,
    cell: impl Fn(usize, usize, &mut String) + Sync,
) -> io::Result<()> {
    if dialect.byte_order_mark {
        out.write_all("\u{feff}".as_bytes())?;
    }
    let delimiter = match dialect.delimiter {
        Delimiter::Byte(byte) => byte,
        Delimiter::Spaces => b' ',
        Delimiter::DoubleColon => b':',
    };
    let terminator = if dialect.crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
    let format = |block: Range<usize>| -> io::Result<Vec<u8>> {
        let bytes = Vec::with_capacity(block.len() * cols * 20);
        let mut writer =
            csv::WriterBuilder::new().delimiter(delimiter).terminator(terminator).from_writer(bytes);
        let (mut record, mut text) = (csv::ByteRecord::new(), String::new());
        for row in block {
            record.clear();
            for column in 0..cols {
                // Two colons are one colon on each side of an empty cell.
                if column > 0 && dialect.delimiter == Delimiter::DoubleColon {
                    record.push_field(b"");
                }
                text.clear();
                cell(row, column, &mut text);
                record.push_field(text.as_bytes());
            }
            writer.write_byte_record(&record)?;
        }
        writer.into_inner().map_err(|error| error.into_error())
    };
    let height = BLOCK_CELLS.div_ceil(cols.max(1));
    let blocks: Vec<_> = (0..rows).step_by(height).map(|top| top..rows.min(top + height)).collect();
    for batch in blocks.chunks(4 * rayon::current_num_threads()) {
        let texts: Vec<_> = batch.par_iter().cloned().map(format).collect();
        texts.into_iter().try_for_each(|text| out.write_all(&text?))?;
    }
    Ok(())
}
