//! Deciding a column's kind from its name and its cells.

use std::cmp::Reverse;
use std::collections::HashMap;

use rankfold_linalg::{Error, Result};
use rankfold_table::{Cell, Column, is_zero_padded};

use super::variable::{Key, Level, stray_word};
use super::{Kind, Variable, is_same, labels};

/// More categories suggest identifiers, and each one adds a feature to the model.
const MAX_LEVELS: usize = 100;
/// The most levels in a rating scale: 0 to 10.
const MAX_RATINGS: usize = 11;
/// Numbers are a closed set of levels only if there are this many cells for each.
const CELLS_PER_LEVEL: usize = 3;
/// The digits of a fill, counted from the first digit of its column's range.
const DIGITS: i32 = 9;

/// A column's distinct values, counted until there are too many for categories.
struct Census<'a> {
    column: &'a Column,
    observed: Vec<usize>,
    /// Each value's first row and its count, commonest first.
    values: Vec<(usize, usize)>,
}

impl<'a> Census<'a> {
    fn new(column: &'a Column) -> Self {
        let observed: Vec<usize> =
            (0..column.cells().len()).filter(|&i| column.cell(i) != Cell::Missing).collect();
        let mut counts = HashMap::new();
        for &row in &observed {
            counts.entry(Key::of(column, row)).or_insert((row, 0)).1 += 1;
            if counts.len() > MAX_LEVELS {
                break;
            }
        }
        let mut values: Vec<(usize, usize)> = counts.into_values().collect();
        values.sort_by_key(|&(row, count)| (Reverse(count), row));
        Self { column, observed, values }
    }

    fn numbers(&self) -> impl Iterator<Item = f64> {
        self.column.cells().iter().filter_map(|cell| cell.number())
    }

    fn levels(&self) -> Vec<Level> {
        let level = |&(row, _): &(usize, usize)| Level {
            text: self.column.text(row).trim().to_owned(),
            number: self.column.cell(row).number(),
        };
        self.values.iter().map(level).collect()
    }

    fn ascending_levels(&self) -> Vec<Level> {
        let mut levels = self.levels();
        levels.sort_by(|a, b| a.number.unwrap_or(0.0).total_cmp(&b.number.unwrap_or(0.0)));
        levels
    }

    /// Whether values repeat as categories do, and as names and remarks do not.
    fn repeats(&self) -> bool {
        let alone = self.values.iter().filter(|value| value.1 == 1).count();
        self.values.len() <= MAX_LEVELS && 2 * alone <= self.observed.len()
    }

    fn most(&self, test: impl Fn(&str) -> bool) -> bool {
        2 * self.observed.iter().filter(|&&row| test(self.column.text(row).trim())).count()
            > self.observed.len()
    }

    fn is_named_as_id(&self) -> bool {
        let name = &self.column.name;
        labels::names_an_id(name)
            || (labels::names_a_record(name) && self.values.iter().all(|value| value.1 == 1))
    }

    fn category_kind(&self) -> Kind {
        match self.values.len() {
            1 => Kind::Constant,
            2 => Kind::Binary,
            _ => Kind::Categorical,
        }
    }

    fn kind_of_numbers(&self) -> Kind {
        let is_whole = self.numbers().all(|x| x.fract() == 0.0);
        let is_closed =
            self.values.len() <= MAX_RATINGS && self.observed.len() >= CELLS_PER_LEVEL * self.values.len();
        let is_evenly_spaced = || {
            let levels: Vec<f64> = self.ascending_levels().iter().filter_map(|level| level.number).collect();
            levels.windows(2).all(|pair| ((pair[1] - pair[0]) / (levels[1] - levels[0]) - 1.0).abs() < 1e-6)
        };
        let texts = || self.observed.iter().map(|&row| self.column.text(row).trim());
        let is_padded =
            || texts().any(is_zero_padded) && texts().map(str::len).min() == texts().map(str::len).max();
        if is_whole && self.is_named_as_id() {
            Kind::Id
        } else if !is_closed && labels::names_a_date(&self.column.name) {
            Kind::Date
        } else if self.values.len() == 1 || (is_closed && self.values.len() == 2) {
            self.category_kind()
        } else if is_closed && is_evenly_spaced() {
            Kind::Ordinal
        } else if is_whole && is_padded() {
            // Only codes are padded to one length with leading zeros.
            if self.repeats() { self.category_kind() } else { Kind::Id }
        } else if is_whole {
            Kind::Integer
        } else {
            Kind::Continuous
        }
    }

    /// The kind of a column with words in it, or an error if they look like strays among numbers.
    fn kind_with_words(&self, first_word: usize) -> Result<Kind> {
        let name = &self.column.name;
        let distinct_numbers =
            self.values.iter().filter(|value| self.column.cell(value.0) != Cell::Text).count();
        let mostly_numbers = 2 * self.numbers().count() > self.observed.len()
            || (distinct_numbers > 2 && 2 * distinct_numbers > self.values.len());
        Ok(match () {
            () if self.is_named_as_id() => Kind::Id,
            () if self.most(labels::is_date) => Kind::Date,
            () if labels::names_free_text(name) => Kind::Text,
            () if mostly_numbers && !self.most(is_zero_padded) => {
                return Err(stray_word(self.column, first_word));
            }
            () if self.repeats() && self.values.len() <= MAX_RATINGS => self.category_kind(),
            () if self.most(labels::is_dressed_number) => {
                return Err(Error::input(format!(
                    "row {}, column {name:?}: {:?} and its like are not plain numbers. Remove any unit or thousands \
                     mark, set `decimal`, or name the column with `categorical`, `id` or `exclude`",
                    first_word + 1,
                    self.column.text(first_word)
                )));
            }
            () if self.repeats() => self.category_kind(),
            () if self.most(|text| !text.contains(' ') && text.contains(|c: char| c.is_ascii_digit())) => {
                Kind::Id
            }
            () => Kind::Text,
        })
    }

    fn decimals(&self) -> i32 {
        let range = self.numbers().fold(f64::MIN, f64::max) - self.numbers().fold(f64::MAX, f64::min);
        if range > 0.0 && range.is_finite() { DIGITS - 1 - range.log10().floor() as i32 } else { DIGITS }
    }
}

/// The answers in `never<sometimes<often`.
pub(super) fn parse_scale(scale: &str) -> Result<Vec<Level>> {
    let answers: Vec<&str> = scale.split('<').map(str::trim).collect();
    let is_new = |(index, answer): (usize, &&str)| {
        !answer.is_empty() && !answers[..index].iter().any(|earlier| is_same(earlier, answer))
    };
    if answers.len() < 2 || !answers.iter().enumerate().all(is_new) {
        let problem =
            format!("must list different answers in order, as in never<sometimes<often, not {scale:?}");
        return Err(Error::option("scale", problem));
    }
    let level =
        |text: &str| Level { text: text.into(), number: text.parse().ok().filter(|x: &f64| x.is_finite()) };
    Ok(answers.into_iter().map(level).collect())
}

/// The variable that a column holds, given the kind that the user chose for it, if any.
pub(super) fn describe(column: &Column, chosen: Option<Kind>, scales: &[Vec<Level>]) -> Result<Variable> {
    let census = Census::new(column);
    let variable =
        |kind, levels| Variable { name: column.name.clone(), kind, levels, decimals: census.decimals() };
    let first_word = column.cells().iter().position(|&cell| cell == Cell::Text);
    let covers = |scale: &&Vec<Level>| {
        let is_on =
            |row| scale.iter().any(|level| Some(Key::new(&level.text, level.number)) == Key::of(column, row));
        census.values.iter().all(|value| is_on(value.0))
    };
    if let (None | Some(Kind::Ordinal), Some(_), Some(scale)) =
        (chosen, first_word, scales.iter().find(covers))
    {
        return Ok(variable(Kind::Ordinal, scale.clone()));
    }
    let refuse =
        |option, problem: &str| Err(Error::option(option, format!("names {:?}, {problem}", column.name)));
    let kind = match (chosen, first_word) {
        (Some(kind @ (Kind::Id | Kind::Excluded)), _) => kind,
        _ if census.observed.is_empty() => Kind::Empty,
        (Some(kind @ (Kind::Categorical | Kind::Ordinal)), _) if census.values.len() > MAX_LEVELS => {
            let option = if kind == Kind::Ordinal { "ordinal" } else { "categorical" };
            return refuse(option, &format!("which has more than {MAX_LEVELS} different values"));
        }
        (Some(Kind::Categorical), _) => census.category_kind(),
        (Some(Kind::Ordinal), Some(_)) => {
            return refuse("ordinal", "which holds words: give their order with `scale`");
        }
        (Some(kind), _) => kind,
        (None, Some(row)) => census.kind_with_words(row)?,
        (None, None) => census.kind_of_numbers(),
    };
    let levels = match kind {
        Kind::Ordinal => census.ascending_levels(),
        Kind::Binary | Kind::Categorical | Kind::Constant => census.levels(),
        _ => Vec::new(),
    };
    Ok(variable(kind, levels))
}
