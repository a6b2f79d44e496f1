//! What a cell's text means.

use rankfold_linalg::c64;
use rankfold_table::Cell;

use crate::ReadOptions;

/// Words that always mean a missing value, in either letter case. "None" is often a real category.
const MISSING_WORDS: [&str; 10] = ["", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "?", "."];

/// Tells missing cells, numbers and text apart.
#[derive(Debug, Clone)]
pub struct CellReader<'a> {
    decimal: char,
    missing_words: &'a [String],
    missing_numbers: Vec<f64>,
}

impl<'a> CellReader<'a> {
    /// A reader for the options' missing codes, and this decimal mark.
    pub fn new(options: &'a ReadOptions, decimal: char) -> Self {
        Self { decimal, missing_words: &options.missing, missing_numbers: options.missing_numbers() }
    }

    /// The meaning of one cell.
    #[inline(always)]
    pub fn read(&self, text: &str) -> Cell {
        // Most cells are bare numbers, which need no trimming.
        match fast_float2::parse(text) {
            Ok(number) if self.decimal == '.' => self.number(number),
            _ => self.read_trimmed(text.trim()),
        }
    }

    #[inline(always)]
    fn number(&self, number: f64) -> Cell {
        if number.is_nan() || self.missing_numbers.contains(&number) {
            Cell::Missing
        } else {
            Cell::Number(number)
        }
    }

    fn read_trimmed(&self, text: &str) -> Cell {
        if let Some(number) = parse_number(text, self.decimal) {
            return self.number(number);
        }
        let mut words = MISSING_WORDS.into_iter().chain(self.missing_words.iter().map(|word| word.trim()));
        if words.any(|word| word.eq_ignore_ascii_case(text)) { Cell::Missing } else { Cell::Text }
    }
}

/// A real number with this decimal mark, and either kind of minus sign.
#[inline]
pub fn parse_number(text: &str, decimal: char) -> Option<f64> {
    let number = match decimal {
        '.' => fast_float2::parse(text).ok(),
        _ if text.contains('.') => None,
        _ => fast_float2::parse(text.replace(decimal, ".")).ok(),
    };
    number.or_else(|| parse_number(&format!("-{}", text.strip_prefix('−')?), decimal))
}

/// A number such as `1+2i`, `(1-2j)`, `3i` or `4`.
pub fn parse_complex(text: &str, decimal: char) -> Option<c64> {
    let text = text.trim();
    let bare = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')).unwrap_or(text);
    let Some(text) = bare.strip_suffix(['i', 'j', 'I', 'J']) else {
        // Round a real number, brackets are an accountant's minus sign, so they are not dropped.
        return parse_number(text, decimal).map(c64::from);
    };
    // The parts meet at the last sign that does not follow an exponent's letter.
    let is_joint = |&at: &usize| at > 0 && !text[..at].ends_with(['e', 'E']);
    let Some(joint) = text.rmatch_indices(['+', '-']).map(|(at, _)| at).find(is_joint) else {
        return Some(c64::new(0.0, parse_number(text, decimal)?));
    };
    // NumPy writes a negative part as `+-2j`.
    let real = parse_number(text[..joint].trim_end().trim_end_matches('+'), decimal)?;
    Some(c64::new(real, parse_number(&text[joint..].replace(' ', ""), decimal)?))
}
