//! A text file, decoded, and its delimiter.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use rankfold_linalg::memory::reserved;

use super::rows::{self, Row, UNIT_SEPARATOR, parser};
use super::{Delimiter, Dialect, parse_complex};
use crate::error::InFile;
use crate::{Error, ReadOptions, Result, require_memory};

/// The bytes of memory that a table takes for each byte of its file, at worst.
const MEMORY_PER_BYTE: f64 = 8.0;
/// The lines from which the delimiter is found.
const SNIFFED_LINES: usize = 50;
/// The bytes from which the encoding is found, round the first that is not ASCII. The detector is slow.
const SNIFFED_BYTES: usize = 1 << 16;

/// A decoded text file whose delimiter is known.
#[derive(Debug)]
pub(crate) struct Source<'a> {
    path: &'a Path,
    text: String,
    lines: OnceCell<usize>,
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
        let (mut text, is_plain) = decode(path, options)?;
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
            lines: OnceCell::new(),
            dialect: Dialect { delimiter, decimal, crlf, byte_order_mark: !is_plain, extension },
        })
    }

    /// About how many rows of this width there are.
    pub fn likely_rows(&self, width: usize) -> usize {
        let lines = self.lines.get_or_init(|| memchr::memchr_iter(b'\n', self.text.as_bytes()).count());
        (self.text.len() / width).min(*lines) + 1
    }

    pub fn is_quoted(&self) -> bool {
        self.text.starts_with('"')
    }

    /// Calls `visit` with the rows, some at a time. Blank lines are skipped, and so are lines at the top that start
    /// with `# `.
    pub fn for_each_batch(&self, visit: impl FnMut(&[Row]) -> Result<()>) -> Result<()> {
        let mut body = &self.text[..];
        while is_comment(body.as_bytes()) {
            body = body.trim_ascii_start().trim_start_matches(|letter| !matches!(letter, '\n' | '\r'));
        }
        let line = 1 + self.text[..self.text.len() - body.len()].matches('\n').count();
        rows::split(self.path, (body, line), self.dialect.delimiter, visit)
    }
}

fn is_comment(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"# ")
}

/// A whole text file, in whichever encoding it has.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(decode(path, &ReadOptions::default())?.0)
}

/// The text, and whether it was UTF-8 with no byte-order mark.
fn decode(path: &Path, options: &ReadOptions) -> Result<(String, bool)> {
    let mut file = File::open(path).in_file(path)?;
    let length = file.metadata().in_file(path)?.len();
    require_memory(path, length as f64, "reading it", "")?;
    let mut bytes = reserved(length as usize);
    file.read_to_end(&mut bytes).in_file(path)?;
    let encoding = match &options.encoding {
        Some(label) => Encoding::for_label(label.as_bytes())
            .ok_or_else(|| Error::new(path, format!("`encoding` {label:?} is not one that is known")))?,
        None => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            let first = Encoding::ascii_valid_up_to(&bytes);
            let end = bytes.len().min(first + SNIFFED_BYTES);
            detector.feed(&bytes[first.saturating_sub(SNIFFED_BYTES)..end], end == bytes.len());
            detector.guess(None, Utf8Detection::Allow)
        }
    };
    let (text, used, is_malformed) = encoding.decode(&bytes);
    if is_malformed || memchr::memchr(0, text.as_bytes()).is_some() {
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
