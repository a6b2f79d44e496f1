//! Series against two axes.

use serde::{Deserialize, Serialize};

/// An axis. Its range follows the data unless it is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Axis {
    /// What it measures, with the unit.
    pub label: String,
    /// Whether the scale is logarithmic.
    pub log: bool,
    /// The values at its ends. A value beyond them, such as zero on a logarithmic axis, is drawn at the edge.
    pub range: Option<(f64, f64)>,
}

impl Axis {
    /// A linear axis.
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), log: false, range: None }
    }

    /// A logarithmic axis.
    pub fn log(label: impl Into<String>) -> Self {
        Self { log: true, ..Self::linear(label) }
    }
}

/// How a series is drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// Joined points.
    #[default]
    Line,
    /// Joined points, each with a marker.
    Marked,
    /// A dashed line, for a reference or a bound.
    Dashed,
    /// Markers alone.
    Points,
    /// A stalk from zero to each marker.
    Stems,
    /// A dashed vertical line at each x, for true positions.
    Verticals,
}

/// Labelled points.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// Its name in the legend. An empty one stays out of it.
    pub label: String,
    /// How it is drawn.
    pub style: Style,
    /// The finite points, as x and y.
    pub points: Vec<(f64, f64)>,
    /// A shaded band, as x, lower y and upper y.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub band: Vec<(f64, f64, f64)>,
}

impl Series {
    /// A series of those points that are finite.
    pub fn new(label: impl Into<String>, style: Style, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        Self { label: label.into(), style, points, band: Vec::new() }
    }

    /// A [`Style::Line`] series.
    pub fn line(label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(label, Style::Line, points)
    }

    /// Values against their positions, counted from one.
    pub fn indexed(label: impl Into<String>, style: Style, values: &[f64]) -> Self {
        Self::new(label, style, values.iter().enumerate().map(|(index, &value)| ((index + 1) as f64, value)))
    }
}

/// Series against two axes, with a legend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plot {
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The series, in the legend's order.
    pub series: Vec<Series>,
}

impl Plot {
    /// A plot with no series yet.
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { x, y, series: Vec::new() }
    }

    /// Adds a series.
    pub fn with(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }
}
