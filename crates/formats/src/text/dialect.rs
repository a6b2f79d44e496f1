//! How a text table is written.

use std::fmt;
use std::path::Path;

use crate::format::extension;

/// What separates cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delimiter {
    /// One ASCII character.
    Byte(u8),
    /// Any run of spaces.
    Spaces,
    /// `::`.
    DoubleColon,
}

impl Delimiter {
    /// The delimiter that an option names.
    pub(super) fn named(name: &str) -> Option<Self> {
        match name.as_bytes() {
            b"tab" | b"\\t" => Some(Self::Byte(b'\t')),
            b"space" | b" " => Some(Self::Spaces),
            b"::" => Some(Self::DoubleColon),
            &[byte] => Some(Self::Byte(byte)),
            _ => None,
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Byte(b'\t') => formatter.write_str("tab"),
            Self::Byte(byte) => write!(formatter, "{:?}", char::from(*byte)),
            Self::Spaces => formatter.write_str("space"),
            Self::DoubleColon => formatter.write_str("::"),
        }
    }
}

/// The habits of a text table, kept so that it can be written back as it came.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dialect {
    /// What separates cells.
    pub delimiter: Delimiter,
    /// The decimal mark.
    pub decimal: char,
    /// Whether lines end in CRLF.
    pub crlf: bool,
    /// Whether to write a byte-order mark: a file that was not plain UTF-8 came from a program that needs one.
    pub byte_order_mark: bool,
    /// The extension of the file that had these habits.
    pub extension: Option<String>,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            delimiter: Delimiter::Byte(b','),
            decimal: '.',
            crlf: false,
            byte_order_mark: false,
            extension: None,
        }
    }
}

impl Dialect {
    /// These habits for a file at `path`. Going to `.csv` or `.tsv` from another extension sets the delimiter.
    pub fn for_path(&self, path: &Path) -> Self {
        let extension = extension(path);
        let delimiter = match extension.as_deref() {
            _ if extension == self.extension => self.delimiter,
            Some("tsv" | "tab") => Delimiter::Byte(b'\t'),
            Some("csv") => Delimiter::Byte(if self.decimal == ',' { b';' } else { b',' }),
            _ => self.delimiter,
        };
        Self { delimiter, extension, ..self.clone() }
    }
}
