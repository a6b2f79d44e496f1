//! What a spec can say.

mod fields;
mod parse;
mod validate;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::fields::{same, set_field, shown};
pub(crate) use self::parse::{Fault, parse_typed, problem_name};
pub(crate) use self::validate::is_file_name;

/// The version of the formats of specs and results.
pub const FORMAT: u32 = 1;

/// Values by the dotted paths of their fields, such as `data.rank` or `options.lambda`.
pub type Fields = IndexMap<String, Value>;

/// One dimension of a sweep: fields whose lists of values advance together.
pub type Axis = IndexMap<String, Vec<Value>>;

/// An experiment. `D` and `O` are its problem's types of data and options, or JSON once those are checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "D: Deserialize<'de>, O: Deserialize<'de> + Default"))]
pub struct Spec<D = Value, O = Value> {
    /// The version of the format that the spec is written in.
    #[serde(default = "one")]
    pub format: u32,
    /// The problem's name.
    pub problem: String,
    /// The heading of the results.
    #[serde(default)]
    pub title: String,
    /// What the results show.
    #[serde(default)]
    pub caption: String,
    /// With a cell's data fields and a trial's number, this fixes the trial's data.
    pub seed: u64,
    /// Draws of the data in each cell.
    #[serde(default = "one")]
    pub trials: u32,
    /// How to generate the data, or which file holds it.
    pub data: D,
    /// What to run on each draw.
    pub methods: Vec<Method<O>>,
    /// Every combination of these axes is a cell.
    #[serde(default)]
    pub sweep: Vec<Axis>,
    /// What to call fields, metrics and exhibits in tables and figures.
    #[serde(default)]
    pub labels: IndexMap<String, String>,
    /// The tables to write.
    #[serde(default)]
    pub tables: Vec<Table>,
    /// The figures to draw.
    #[serde(default)]
    pub figures: Vec<Figure>,
    /// How far each metric may move from a baseline.
    #[serde(default)]
    pub tolerances: IndexMap<String, Tolerance>,
    /// Overrides that make the experiment larger, on request.
    #[serde(default)]
    pub larger: Fields,
    /// Makes the experiment a race.
    #[serde(default)]
    pub race: Option<Race>,
}

fn one() -> u32 {
    1
}

impl Spec {
    /// The label of a field, a metric or an exhibit: the spec's own, or else its name.
    pub fn label(&self, name: &str) -> String {
        let plain = || name.split_once('.').map_or(name, |(_, rest)| rest).replace('_', " ");
        self.labels.get(name).cloned().unwrap_or_else(plain)
    }
}

/// One way to solve the problem: a built-in method, a registered one, or an outside program.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "O: Deserialize<'de> + Default"))]
pub struct Method<O = Value> {
    /// Its name in tables and figures.
    pub name: String,
    /// The options of a built-in method.
    #[serde(default)]
    pub options: O,
    /// The name under which a Rust method was registered.
    #[serde(default)]
    pub registered: Option<String>,
    /// An outside program and its arguments. It runs in the spec's folder, with no shell.
    #[serde(default)]
    pub program: Vec<String>,
    /// The seconds after which that program is killed.
    #[serde(default = "usual_timeout")]
    pub timeout: f64,
    /// What a registered method or a program is told.
    #[serde(default)]
    pub settings: Fields,
    /// Axes for this method alone, over its `options` and `settings`.
    #[serde(default)]
    pub sweep: Vec<Axis>,
}

fn usual_timeout() -> f64 {
    600.0
}

/// How the trials of a cell become one number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    /// The median, with the quartiles as its spread.
    #[default]
    Median,
    /// The mean, give or take its standard error.
    Mean,
    /// The root mean square, give or take its standard error.
    Rms,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
    /// The share of trials whose value is at most this. A trial with no value is not among them.
    ShareAtMost(f64),
    /// The share of the other trials.
    ShareAbove(f64),
}

/// A table with a row for each method and cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// The name of its files.
    pub name: String,
    /// Its heading.
    #[serde(default)]
    pub title: String,
    /// Keeps the rows whose `method` or swept fields have these values, or one of a list.
    #[serde(default)]
    pub only: Fields,
    /// The columns after those that name the row.
    pub columns: Vec<Column>,
}

/// A column of measured or of given values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Column {
    /// Its heading, if the metric's label will not do.
    pub label: String,
    /// A metric, or `status`.
    pub of: String,
    /// How the trials are summarised.
    pub stat: Statistic,
    /// Text for each row, such as a published figure, or one text for all.
    pub given: Vec<String>,
}

/// A figure of one or more panels.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Figure {
    /// The name of its files.
    pub name: String,
    /// Its heading.
    #[serde(default)]
    pub title: String,
    /// The panels in each row.
    #[serde(default)]
    pub columns: Option<usize>,
    /// The panels.
    pub panels: Vec<Panel>,
}

/// A panel. Which fields matter depends on its [`Kind`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Panel {
    /// What it draws.
    pub draw: Kind,
    /// Its heading.
    #[serde(default)]
    pub title: String,
    /// The metrics, or for [`Kind::Exhibit`] the exhibits, that it shows.
    pub of: Vec<String>,
    /// Keeps the runs whose `method` or swept fields have these values, or one of a list.
    #[serde(default)]
    pub only: Fields,
    /// How the trials are summarised.
    #[serde(default)]
    pub stat: Statistic,
    /// The swept field along the horizontal axis. Lines may use a metric instead.
    #[serde(default)]
    pub x: String,
    /// The swept field along a grid's vertical axis.
    #[serde(default)]
    pub y: String,
    /// The horizontal axis's label, scale and range.
    #[serde(default)]
    pub x_axis: rankfold_viz::Axis,
    /// The same for the values: the vertical axis, or a grid's colour bar.
    #[serde(default)]
    pub axis: rankfold_viz::Axis,
    /// Metrics or exhibits that are the same for every method, such as a bound, and so are drawn once.
    #[serde(default)]
    pub reference: Vec<String>,
}

/// The kinds of panel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Metrics against a swept field, with a line for each method.
    Lines,
    /// One metric of one method as colours, over two swept fields.
    Grid,
    /// What the first trial leaves to look at: a matrix, a picture, or curves such as `history.primal`.
    Exhibit,
}

/// A value may move by `absolute + relative·|baseline|`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerance {
    /// The share of the baseline.
    pub relative: f64,
    /// The floor, under which errors are rounding.
    pub absolute: f64,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { relative: 1e-3, absolute: 1e-6 }
    }
}

/// The accuracy that a race's methods must reach. Each is timed at its fastest settings that do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Race {
    /// The metric.
    pub of: String,
    /// The most that it may be.
    pub at_most: f64,
    /// How the trials are summarised.
    #[serde(default)]
    pub stat: Statistic,
    /// A method whose least value is the yardstick: the accuracy is then the relative excess over it.
    #[serde(default)]
    pub relative_to: Option<String>,
    /// The most times that a quick run is repeated. The fastest counts.
    #[serde(default = "one")]
    pub repeats: u32,
}
