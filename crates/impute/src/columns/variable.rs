//! One column's values as numbers, and back.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use rankfold_linalg::{Error, Result};
use rankfold_table::{Cell, Column};
use serde::{Deserialize, Serialize};

use super::{Kind, composed};

/// Words that mean the same however they are capitalised. Others, such as the genotypes `Aa` and `aa`, may not.
const CASELESS: [&str; 8] = ["yes", "no", "y", "n", "true", "false", "male", "female"];

/// What makes two cells the same category: `1` and `1.0` are, so are `Yes` and `yes `, and so are the two
/// Unicode forms of `é`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Key<'a> {
    Number(u64),
    Word(Cow<'a, str>),
}

impl<'a> Key<'a> {
    pub fn new(text: &'a str, number: Option<f64>) -> Self {
        let word = || CASELESS.into_iter().find(|word| word.eq_ignore_ascii_case(text.trim()));
        match number {
            // Adding zero turns −0 into 0.
            Some(number) => Self::Number((number + 0.0).to_bits()),
            None => Self::Word(composed(word().unwrap_or(text.trim()))),
        }
    }

    pub fn of(column: &'a Column, row: usize) -> Option<Self> {
        (column.cell(row) != Cell::Missing).then(|| Self::new(column.text(row), column.cell(row).number()))
    }
}

/// One of the few values that a variable can take.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Level {
    /// As it was typed.
    pub text: String,
    pub number: Option<f64>,
}

/// A column that a model uses. Its values are its numbers, or else indices into its levels.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub name: String,
    pub kind: Kind,
    /// Categories from the commonest down, or ordinal values from the lowest up.
    pub levels: Vec<Level>,
    /// The decimal places of a fill, which are far more than its accuracy.
    pub decimals: i32,
}

impl Variable {
    /// Whether the values are the column's own numbers.
    pub fn is_numeric(&self) -> bool {
        self.kind.is_quantity() && self.levels.iter().all(|level| level.number.is_some())
    }

    /// Writes the values of the observed cells, and returns the categories that are not among the levels.
    pub fn read<'a>(&self, column: &'a Column, values: &mut [f64]) -> Result<BTreeSet<&'a str>> {
        let mut unknown = BTreeSet::new();
        if self.is_numeric() {
            for (row, (value, cell)) in values.iter_mut().zip(column.cells()).enumerate() {
                *value = match *cell {
                    Cell::Missing => continue,
                    Cell::Number(number) if number.is_finite() => number,
                    _ => return Err(stray_word(column, row)),
                };
            }
            return Ok(unknown);
        }
        let keys = self.levels.iter().map(|level| Key::new(&level.text, level.number));
        let indices: HashMap<Key, u32> = keys.zip(0..).collect();
        for (row, value) in values.iter_mut().enumerate() {
            match Key::of(column, row).map(|key| indices.get(&key)) {
                Some(Some(&index)) => *value = index.into(),
                Some(None) => drop(unknown.insert(column.text(row))),
                None => {}
            }
        }
        Ok(unknown)
    }

    /// Two levels that differ only in capitals or a full stop, and so may be one category typed in two ways.
    pub fn lookalikes(&self) -> Option<[&str; 2]> {
        let mut seen = HashMap::new();
        self.levels.iter().find_map(|level| {
            let earlier =
                seen.insert(composed(&level.text).trim_end_matches('.').to_lowercase(), level.text.as_str())?;
            Some([earlier, level.text.as_str()])
        })
    }

    /// The name of a quantity, or `name=level` for each level but the commonest.
    pub fn feature_names(&self) -> impl Iterator<Item = String> {
        let indicators = self.levels.iter().skip(1).map(|level| format!("{}={}", self.name, level.text));
        self.kind.is_quantity().then(|| self.name.clone()).into_iter().chain(indicators)
    }

    /// The nearest value that the variable can take. `fractional` lets numbers be.
    pub fn snap(&self, value: f64, fractional: bool) -> f64 {
        match self.kind {
            _ if fractional && self.is_numeric() => value,
            Kind::Continuous => value,
            Kind::Ordinal if self.is_numeric() => {
                let numbers = self.levels.iter().filter_map(|level| level.number);
                numbers.min_by(|a, b| (a - value).abs().total_cmp(&(b - value).abs())).unwrap_or(value)
            }
            _ => value.round(),
        }
    }

    /// Appends the cell for a value that has been snapped.
    pub fn write(&self, value: f64, column: &mut Column) {
        let level = match self.is_numeric() {
            true => self.levels.iter().find(|level| level.number == Some(value)),
            false => self.levels.get(value as usize).or(self.levels.last()),
        };
        let (text, number) = match level {
            Some(level) => (Cow::from(&level.text), level.number),
            None => {
                let power = 10f64.powi(self.decimals.max(0));
                let rounded =
                    Some((value * power).round() / power).filter(|x| x.is_finite()).unwrap_or(value) + 0.0;
                let is_plain = rounded == 0.0 || (1e-7..1e16).contains(&rounded.abs());
                (
                    Cow::from(if is_plain { format!("{rounded}") } else { format!("{rounded:e}") }),
                    Some(rounded),
                )
            }
        };
        column.push(&text, number.map_or(Cell::Text, Cell::Number));
    }
}

pub(super) fn stray_word(column: &Column, row: usize) -> Error {
    Error::input(format!(
        "row {}, column {:?}: {:?} is not a finite number, in a column of numbers. Correct it, name it with \
         `missing` if it means that nothing was recorded, or name the column with `categorical`, `id` or `exclude`",
        row + 1,
        column.name,
        column.text(row)
    ))
}
