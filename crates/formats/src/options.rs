//! How to read a file, where the file does not say.

use serde::{Deserialize, Serialize};

/// Choices that override what a reader infers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// Exchanges a matrix's rows and columns.
    pub transpose: bool,
    /// Whether a table's first row holds names.
    pub header: Option<bool>,
    /// Whether a matrix's first column holds names.
    pub row_labels: Option<bool>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The array in a file that holds several.
    pub variable: Option<String>,
    /// Further words or numbers that mean a missing value.
    pub missing: Vec<String>,
    /// What separates cells: one character, `tab`, `space` or `::`.
    pub delimiter: Option<String>,
    /// The decimal mark, `.` or `,`.
    pub decimal: Option<char>,
    /// The text encoding, by a label such as `utf-16`, `windows-1252` or `gbk`.
    pub encoding: Option<String>,
}

impl ReadOptions {
    /// Those of the missing codes that are numbers.
    pub fn missing_numbers(&self) -> Vec<f64> {
        self.missing.iter().filter_map(|code| crate::text::parse_number(code.trim(), '.')).collect()
    }
}
