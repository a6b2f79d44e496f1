//! Cutting text into rows of cells.

use std::path::Path;

use memchr::{memchr_iter, memchr3_iter, memrchr};

use super::Delimiter;
use crate::error::InFile;
use crate::{Error, Result};

/// Stands in for `::`, since the parser splits on one byte.
pub(super) const UNIT_SEPARATOR: u8 = 0x1f;
/// About how many cells are handed on at a time: few enough that their text is still in cache.
const BATCH_CELLS: usize = 1 << 14;

/// One row of a table.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Row<'a> {
    /// Its line in the file, from one.
    pub line: usize,
    pub cells: &'a [&'a str],
}

impl Row<'_> {
    /// The fault of not being as wide as the first row, whose line and width are given.
    pub fn misfit(&self, path: &Path, (first, width): (usize, usize), delimiter: Delimiter) -> Error {
        let cells = self.cells.len();
        let cause =
            format!("it has {cells} cells, but line {first} has {width} (with `delimiter` {delimiter})");
        Error::at(path, format!("line {}", self.line), cause)
    }
}

/// Rows on their way to a visitor.
struct Batch<'a> {
    delimiter: Delimiter,
    cells: Vec<&'a str>,
    /// Each row's line, and where its cells end.
    ends: Vec<(usize, usize)>,
}

impl<'a> Batch<'a> {
    fn new(delimiter: Delimiter) -> Self {
        Self { delimiter, cells: Vec::new(), ends: Vec::new() }
    }

    fn push(&mut self, cell: &'a str) {
        if !cell.is_empty() || self.delimiter != Delimiter::Spaces {
            self.cells.push(cell);
        }
    }

    fn end_row(&mut self, line: usize) {
        self.ends.push((line, self.cells.len()));
    }

    /// Hands on the rows that are not blank.
    fn flush(&mut self, visit: &mut impl FnMut(&[Row]) -> Result<()>) -> Result<()> {
        let mut start = 0;
        let row = |(line, end)| Row { line, cells: &self.cells[std::mem::replace(&mut start, end)..end] };
        let is_filled =
            |row: &Row| row.cells.len() > 1 || row.cells.iter().any(|cell| !cell.trim().is_empty());
        visit(&self.ends.drain(..).map(row).filter(is_filled).collect::<Vec<_>>())?;
        self.cells.clear();
        Ok(())
    }
}

pub(super) fn parser(delimiter: u8, bytes: &[u8]) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(bytes)
}

/// Calls `visit` with the rows of `text`, which starts on `line`. The CSV parser takes them as far as the last quote.
/// Past that a cell is whatever lies between two separators, and finding those is four times as fast.
pub(super) fn split(
    path: &Path,
    (text, first_line): (&str, usize),
    delimiter: Delimiter,
    mut visit: impl FnMut(&[Row]) -> Result<()>,
) -> Result<()> {
    let separator = match delimiter {
        Delimiter::Byte(byte) => byte,
        Delimiter::Spaces => b' ',
        Delimiter::DoubleColon => UNIT_SEPARATOR,
    };
    let bytes = text.as_bytes();
    let quoted = memrchr(b'"', bytes).map_or(0, |last| last + 1);
    let (mut reader, mut records, mut done) = (parser(separator, bytes), Vec::new(), 0);
    while done < quoted {
        let (mut lines, mut cells) = (Vec::new(), 0);
        while done < quoted && cells < BATCH_CELLS {
            // The parser's position is where it begins to look, before any line ends.
            let skipped = bytes[done..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
            let line = reader.position().line() as usize - 1 + skipped.filter(|byte| **byte == b'\n').count();
            records.resize_with(records.len().max(lines.len() + 1), csv::StringRecord::new);
            let record = &mut records[lines.len()];
            reader.read_record(record).in_file(path)?;
            (done, cells) = (reader.position().byte() as usize, cells + record.len());
            lines.push(first_line + line);
        }
        let mut batch = Batch::new(delimiter);
        for (record, line) in records.iter().zip(lines) {
            record.iter().for_each(|cell| batch.push(cell));
            batch.end_row(line);
        }
        batch.flush(&mut visit)?;
    }

    let (text, mut line) = (&text[done..], first_line + memchr_iter(b'\n', &bytes[..done]).count());
    let (mut batch, mut start) = (Batch::new(delimiter), 0);
    for end in memchr3_iter(separator, b'\n', b'\r', text.as_bytes()) {
        batch.push(&text[start..end]);
        start = end + 1;
        let mark = text.as_bytes()[end];
        if mark != separator {
            batch.end_row(line);
            line += usize::from(mark == b'\n');
            if batch.cells.len().max(batch.ends.len()) >= BATCH_CELLS {
                batch.flush(&mut visit)?;
            }
        }
    }
    batch.push(&text[start..]);
    batch.end_row(line);
    batch.flush(&mut visit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Vec<(usize, Vec<String>)> {
        let mut rows = Vec::new();
        let note = |batch: &[Row]| {
            rows.extend(
                batch.iter().map(|row| (row.line, row.cells.iter().map(|&cell| cell.into()).collect())),
            );
            Ok(())
        };
        split(Path::new(""), (text, 1), Delimiter::Byte(b','), note).unwrap();
        rows
    }

    #[test]
    fn rows_past_the_last_quote_are_cut_as_the_parser_would_cut_them() {
        let pieces = ["a", "é", " ", ",", ",", "\n", "\r\n", "\r", "\"b,\n\""];
        for seed in 0..4000usize {
            let piece = |place: u32| pieces[seed.wrapping_mul(2_654_435_761) / 9usize.pow(place) % 9];
            let text: String = (0..9).map(piece).collect();
            // A quote at the very end sends all of the text through the parser.
            let mut parsed = rows(&format!("{text}\n\"end\""));
            if parsed.pop().unwrap().1 == ["end"] {
                assert_eq!(rows(&text), parsed, "{text:?}");
            }
        }
    }

    #[test]
    fn lines_keep_their_numbers_from_batch_to_batch() {
        let text = "\"x\",1\r\n\r\n".repeat(BATCH_CELLS) + &"x,1\r\n\r\n".repeat(BATCH_CELLS);
        let rows = rows(&text);
        assert_eq!(rows.len(), 2 * BATCH_CELLS);
        assert!(rows.iter().enumerate().all(|(at, row)| row.0 == 2 * at + 1 && row.1 == ["x", "1"]));
    }
}
