//! From a table's columns to variables that a model can use.

mod codes;
mod infer;
mod labels;
mod variable;

use std::borrow::Cow;

use rankfold_linalg::{Error, Mat, Result};
use rankfold_table::Table;
use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, is_nfc};
pub(crate) use variable::Variable;

use crate::Options;

/// What a column holds, and so how it is filled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Any numbers.
    Continuous,
    /// Whole numbers.
    Integer,
    /// A few ordered values. A fill is one of them.
    Ordinal,
    /// Two values, such as yes and no.
    Binary,
    /// Unordered values.
    Categorical,
    /// One value, which fills the rest.
    Constant,
    /// Identifiers. This kind and those below pass through untouched.
    Id,
    /// Dates or times.
    Date,
    /// Free text.
    Text,
    /// Nothing at all.
    Empty,
    /// Left out by an option, or unknown to a saved model.
    Excluded,
}

impl Kind {
    /// Whether the values have an order, so that an error has a size.
    pub fn is_quantity(self) -> bool {
        matches!(self, Self::Continuous | Self::Integer | Self::Ordinal)
    }

    /// Whether a column of this kind is used and filled.
    pub fn is_filled(self) -> bool {
        self.is_quantity() || matches!(self, Self::Binary | Self::Categorical | Self::Constant)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// A table as numbers.
pub(crate) struct Data {
    /// The kind of each of the table's columns.
    pub kinds: Vec<Kind>,
    pub variables: Vec<Variable>,
    /// Each variable's column, where the table has one that is to be filled.
    pub positions: Vec<Option<usize>>,
    /// Rows × variables, with NaN for what is not known.
    pub values: Mat<f64>,
    pub warnings: Vec<String>,
}

impl Data {
    /// Works out what each column holds.
    pub fn infer(table: &Table, options: &Options) -> Result<Self> {
        let chosen = chosen_kinds(table, options)?;
        let scales =
            options.scale.iter().map(|scale| infer::parse_scale(scale)).collect::<Result<Vec<_>>>()?;
        let (mut kinds, mut variables, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        for (position, (column, chosen)) in table.columns.iter().zip(chosen).enumerate() {
            let variable = infer::describe(column, chosen, &scales)?;
            kinds.push(variable.kind);
            if variable.kind.is_filled() {
                variables.push(variable);
                positions.push(Some(position));
            } else if is_among(&column.name, &options.key) {
                let problem =
                    format!("names {:?}, which is not filled: its kind is {}", column.name, variable.kind);
                return Err(Error::option("key", problem));
            }
        }
        if variables.is_empty() {
            return Err(Error::input(
                "no column holds numbers or categories: `categorical` and `continuous` name those that do",
            ));
        }
        Self::read(table, kinds, variables, positions, options)
    }

    /// Finds a saved model's variables by name. Repeated names pair off in order.
    pub fn matching(table: &Table, variables: &[Variable], options: &Options) -> Result<Self> {
        let chosen = chosen_kinds(table, options)?;
        let mut kinds = vec![Kind::Excluded; table.columns.len()];
        let mut find = |variable: &Variable| {
            let is_free = |j: usize| kinds[j] == Kind::Excluded && chosen[j].is_none();
            let position =
                (0..kinds.len()).find(|&j| is_free(j) && is_same(&table.columns[j].name, &variable.name))?;
            kinds[position] = variable.kind;
            Some(position)
        };
        let positions: Vec<_> = variables.iter().map(&mut find).collect();
        let lacking =
            variables.iter().zip(&positions).filter(|pair| pair.1.is_none()).map(|pair| &pair.0.name);
        let lacking: Vec<_> = lacking.filter(|name| !is_among(name, &options.exclude)).collect();
        if positions.iter().all(Option::is_none) {
            return Err(Error::input(format!(
                "the table has none of the model's columns: {}",
                quoted(lacking)
            )));
        }
        let mut data = Self::read(table, kinds, variables.to_vec(), positions, options)?;
        if !lacking.is_empty() {
            data.warnings.push(format!("the table lacks some of the model's columns: {}", quoted(lacking)));
        }
        Ok(data)
    }

    fn read(
        table: &Table,
        kinds: Vec<Kind>,
        variables: Vec<Variable>,
        positions: Vec<Option<usize>>,
        options: &Options,
    ) -> Result<Self> {
        let mut values = Mat::full(table.rows(), variables.len(), f64::NAN);
        let mut warnings = Vec::new();
        for (j, (variable, position)) in variables.iter().zip(&positions).enumerate() {
            let Some(column) = position.map(|position| &table.columns[position]) else { continue };
            let unknown = variable.read(column, values.col_as_slice_mut(j))?;
            if !unknown.is_empty() {
                warnings.push(format!(
                    "column {:?} has categories that the model never saw, which inform no fill: {}",
                    column.name,
                    quoted(unknown)
                ));
            }
            if let Some([one, other]) = variable.lookalikes() {
                warnings.push(format!(
                    "column {:?} has {one:?} and {other:?} as different categories",
                    column.name
                ));
            }
            if variable.is_numeric() && !options.keep_codes {
                codes::refuse_codes(&column.name, values.col_as_slice(j))?;
            }
        }
        Ok(Self { kinds, variables, positions, values, warnings })
    }
}

/// The kind that the options give each column, if any.
fn chosen_kinds(table: &Table, options: &Options) -> Result<Vec<Option<Kind>>> {
    if table.rows() == 0 {
        return Err(Error::input("the table has no rows"));
    }
    if let Some(column) = table.columns.iter().find(|column| column.cells().len() != table.rows()) {
        return Err(Error::input(format!("column {:?} is not as long as the first", column.name)));
    }
    let mut chosen = vec![None; table.columns.len()];
    for (option, names, kind) in [
        ("key", &options.key, None),
        ("id", &options.id, Some(Kind::Id)),
        ("exclude", &options.exclude, Some(Kind::Excluded)),
        ("categorical", &options.categorical, Some(Kind::Categorical)),
        ("ordinal", &options.ordinal, Some(Kind::Ordinal)),
        ("integer", &options.integer, Some(Kind::Integer)),
        ("continuous", &options.continuous, Some(Kind::Continuous)),
    ] {
        for name in names {
            if !table.columns.iter().any(|column| is_same(&column.name, name)) {
                let known = quoted(table.columns.iter().map(|column| &column.name));
                return Err(Error::option(option, format!("names {name:?}, but the columns are {known}")));
            }
            for (_, chosen) in
                table.columns.iter().zip(&mut chosen).filter(|pair| is_same(&pair.0.name, name))
            {
                if let Some(earlier) = chosen.filter(|&earlier| Some(earlier) != kind) {
                    return Err(Error::option(option, format!("names {name:?}, which is already {earlier}")));
                }
                *chosen = kind;
            }
        }
    }
    Ok(chosen)
}

/// Text in Unicode's composed form. Systems differ in whether `é` is one character or two.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() }
}

fn is_same(name: &str, other: &str) -> bool {
    composed(name) == composed(other)
}

/// Whether an option's list names this column.
pub(crate) fn is_among(name: &str, names: &[String]) -> bool {
    names.iter().any(|other| is_same(name, other))
}

/// The first few items, for a message.
pub(crate) fn listed(items: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 12;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub(crate) fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    listed(names.into_iter().map(|name| format!("{:?}", name.as_ref())))
}
