//! A text file as rows of cells.

use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::{Delimiter, Dialect, parse_complex};
use crate::error::InFile;
use crate::{Error, ReadOptions, Result, require_memory};

/// The bytes of memory that a table takes for each byte of its file, at worst.
const MEMORY_PER_BYTE: f64 = 8.0;
/// The lines from which the delimiter is found.
const SNIFFED_LINES: usize = 50;
/// The bytes from which the encoding is found, from the first that is not ASCII. The detector is slow.
const SNIFFED_BYTES: usize = 1 << 16;
/// Stands in for `::`, since the parser splits on one byte.
const UNIT_SEPARATOR: u8 = 0x1f;

/// A decoded text file whose delimiter is known.
#[derive(Debug)]
pub struct Source<'a> {
    path: &'a Path,
    text: String,
    /// The file's habits. The decimal mark is the one in the options, or else a point.
    pub dialect: Dialect,
}

impl<'a> Source<'a> {
    /// Reads and decodes the file, and finds its delimiter.
    pub fn open(path: &'a Path, options: &ReadOptions) -> Result<Self> {
        require_memory(
            path,
            MEMORY_PER_BYTE * path.metadata().in_file(path)?.len() as f64,
            "reading it",
            "",
        )?;
        let (mut text, is_plain) = decode(path, std::fs::read(path).in_file(path)?, options)?;
        // Excel's way to state the delimiter. Its line is left blank, so that the others keep their numbers.
        let stated = text.lines().next().and_then(|line| line.strip_prefix("sep=")).map(str::to_owned);
        text.drain(..stated.as_ref().map_or(0, |stated| "sep=".len() + stated.len()));
        let delimiter = match options.delimiter.as_ref().or(stated.as_ref()) {
            Some(name) => Delimiter::named(name).ok_or_else(|| {
                Error::new(path, "`delimiter` must be one ASCII character, tab, space or ::")
            })?,
            None => sniff(&text),
        };
        let decimal = options.decimal.unwrap_or('.');
        if !matches!(decimal, '.' | ',') {
            return Err(Error::new(path, "`decimal` must be a point or a comma"));
        }
        if delimiter == Delimiter::DoubleColon {
            text = text.replace("::", char::from(UNIT_SEPARATOR).encode_utf8(&mut [0]));
        }
        let crlf = text.find('\n').is_some_and(|end| text[..end].ends_with('\r'));
        let extension = crate::format::extension(path);
        Ok(Self {
            path,
            text,
            dialect: Dialect { delimiter, decimal, crlf, byte_order_mark: !is_plain, extension },
        })
    }

    /// About how many rows of this width there are.
    pub(super) fn likely_rows(&self, width: usize) -> usize {
        memchr::memchr_iter(b'\n', self.text.as_bytes()).count().min(self.text.len() / width) + 1
    }

    pub(super) fn is_quoted(&self) -> bool {
        self.text.starts_with('"')
    }

    /// Calls `visit` with each row's line, counted from one, and its cells. Blank lines are skipped, and so
    /// are lines at the top that start with `# `.
    pub fn for_each_row(&self, mut visit: impl FnMut(usize, &csv::StringRecord) -> Result<()>) -> Result<()> {
        let delimiter = match self.dialect.delimiter {
            Delimiter::Byte(byte) => byte,
            Delimiter::Spaces => b' ',
            Delimiter::DoubleColon => UNIT_SEPARATOR,
        };
        let bytes = self.text.as_bytes();
        let mut reader = parser(delimiter, bytes);
        let mut row = csv::StringRecord::new();
        let mut is_at_top = true;
        while reader.read_record(&mut row).in_file(self.path)? {
            // The parser's position is where it began to look, before any line ends.
            let position = row.position().expect("a row that was read has a position");
            let skipped =
                bytes[position.byte() as usize..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
            let line = position.line() as usize + skipped.filter(|byte| **byte == b'\n').count();
            is_at_top &= is_comment(&bytes[position.byte() as usize..]);
            if self.dialect.delimiter == Delimiter::Spaces && row.iter().any(str::is_empty) {
                row = row.iter().filter(|cell| !cell.is_empty()).collect();
            }
            let is_blank = row.len() <= 1 && row.as_slice().trim().is_empty();
            if !is_blank && !is_at_top {
                visit(line, &row)?;
            }
        }
        Ok(())
    }
}

fn is_comment(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"# ")
}

/// A whole text file, in whichever encoding it has.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(decode(path, std::fs::read(path).in_file(path)?, &ReadOptions::default())?.0)
}

/// The text, and whether it was UTF-8 with no byte-order mark.
fn decode(path: &Path, bytes: Vec<u8>, options: &ReadOptions) -> Result<(String, bool)> {
    let encoding = match &options.encoding {
        Some(label) => Encoding::for_label(label.as_bytes())
            .ok_or_else(|| Error::new(path, format!("`encoding` {label:?} is not one that is known")))?,
        None => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            let end = bytes.len().min(Encoding::ascii_valid_up_to(&bytes) + SNIFFED_BYTES);
            detector.feed(&bytes[..end], end == bytes.len());
            detector.guess(None, Utf8Detection::Allow)
        }
    };
    let (text, used, is_malformed) = encoding.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(Error::new(
            path,
            format!("it is not text in {}: if it is text, set `encoding`", used.name()),
        ));
    }
    let is_plain = used == UTF_8 && Encoding::for_bom(&bytes).is_none();
    Ok((if is_plain { String::from_utf8(bytes).in_file(path)? } else { text.into_owned() }, is_plain))
}

/// The delimiter that gives the most lines one width. General sniffers mistake decimal commas for delimiters
/// and miss columns of numbers aligned with spaces, which are the usual cases here.
fn sniff(text: &str) -> Delimiter {
    let lines = text.lines().filter(|line| !line.trim().is_empty() && !is_comment(line.as_bytes()));
    let lines: Vec<_> = lines.take(SNIFFED_LINES).collect();
    let sample = lines.join("\n");
    let agreeing = |byte: u8| {
        let rows = parser(byte, sample.as_bytes()).into_byte_records().flatten();
        let mut widths: Vec<usize> = rows.map(|row| row.len()).filter(|&width| width > 1).collect();
        widths.sort_unstable();
        widths.chunk_by(usize::eq).map(<[usize]>::len).max().unwrap_or(0)
    };
    // A tie goes to the last, since a comma may be a decimal mark.
    let (count, byte) =
        b",|;\t".iter().map(|&byte| (agreeing(byte), byte)).max_by_key(|found| found.0).unwrap_or_default();
    let is_spaced =
        |line: &str| line.split(' ').filter(|word| parse_complex(word, '.').is_some()).count() > 1;
    let most = |count: usize| 2 * count > lines.len();
    if most(lines.iter().filter(|line| line.contains("::")).count())
        && lines[0].matches("::").count() >= lines[0].matches(char::from(byte)).count()
    {
        Delimiter::DoubleColon
    } else if !most(count) && lines.last().is_some_and(|line| is_spaced(line)) {
        Delimiter::Spaces
    } else {
        Delimiter::Byte(if count > 0 { byte } else { b',' })
    }
}

fn parser(delimiter: u8, bytes: &[u8]) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(bytes)
}
