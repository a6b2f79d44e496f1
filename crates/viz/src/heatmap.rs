//! Heatmaps, stored at the resolution at which they are drawn.

use rankfold_linalg::{MatRef, Real, Scalar};
use serde::{Deserialize, Serialize};

use crate::Picture;

/// The most cells or pixels kept on a side. A panel has no room for more.
pub(crate) const MAX_SIDE: usize = 512;
/// The level of a missing cell. The levels below it span the range.
pub(crate) const MISSING: u8 = u8::MAX;

/// How values become colours.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Colours {
    /// Viridis, from the least value to the greatest.
    #[default]
    Sequential,
    /// Viridis, over the logarithm of the value.
    Log,
    /// Blue to red, with white at zero.
    Diverging,
}

/// What the rows or the columns of a heatmap stand for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// What it measures, with the unit.
    pub label: String,
    /// The values at its two edges: left then right, or top then bottom.
    pub edges: (f64, f64),
    /// A name for each row or column, which replaces the numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

/// A matrix as colours. Row one is at the top.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Heatmap {
    /// The colour bar's label.
    pub label: String,
    /// How values become colours.
    pub colours: Colours,
    /// The values at the ends of the colour bar.
    pub range: (f64, f64),
    /// The columns' meaning.
    pub x: Side,
    /// The rows' meaning.
    pub y: Side,
    /// Text to print in each cell, row by row, or nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Points to ring, in the units of the edges.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<(f64, f64)>,
    pub(crate) levels: Picture,
}

fn shown<T: Scalar>(entry: T) -> f64 {
    if T::IS_REAL { entry.re().widen() } else { entry.magnitude() }
}

impl Heatmap {
    /// A heatmap whose colour bar spans the values. NaN is grey, and a complex entry shows its size.
    pub fn new<T: Scalar>(matrix: MatRef<T>, colours: Colours, label: impl Into<String>) -> Self {
        let (rows, cols) = matrix.shape();
        let sampled = sample(rows).flat_map(|i| sample(cols).map(move |j| shown(matrix[(i, j)])));
        let usable = sampled.filter(|value| value.is_finite() && (colours != Colours::Log || *value > 0.0));
        let (low, high) =
            usable.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)));
        let range = match colours {
            _ if low > high => (1.0, 1.0),
            Colours::Diverging => (-high.max(-low), high.max(-low)),
            _ => (low, high),
        };
        Self::within(matrix, colours, range, label)
    }

    /// A heatmap whose colour bar spans `range`. Values beyond it get the colours of its ends.
    pub fn within<T: Scalar>(
        matrix: MatRef<T>,
        colours: Colours,
        range: (f64, f64),
        label: impl Into<String>,
    ) -> Self {
        let (rows, cols) = matrix.shape();
        let warp =
            |value: f64| if colours == Colours::Log { value.max(f64::MIN_POSITIVE).ln() } else { value };
        let (low, span) = (warp(range.0), warp(range.1) - warp(range.0));
        let level = |value: f64| {
            let share = if span > 0.0 { ((warp(value) - low) / span).clamp(0.0, 1.0) } else { 0.5 };
            if value.is_nan() { MISSING } else { (share * f64::from(MISSING - 1)).round() as u8 }
        };
        let samples =
            sample(rows).flat_map(|i| sample(cols).map(move |j| level(shown(matrix[(i, j)])))).collect();
        let levels = Picture { width: cols.min(MAX_SIDE), height: rows.min(MAX_SIDE), channels: 1, samples };
        let side = |label: &str, count: usize| Side {
            label: label.into(),
            edges: (0.5, count as f64 + 0.5),
            names: Vec::new(),
        };
        let (x, y) = (side("column", cols), side("row", rows));
        Self { label: label.into(), colours, range, x, y, notes: Vec::new(), marks: Vec::new(), levels }
    }

    /// The kept cells' values, row by row, to the resolution of the colour bar.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let (low, high) = self.range;
        self.levels.samples.iter().map(move |&level| {
            match (f64::from(level) / f64::from(MISSING - 1), self.colours) {
                _ if level == MISSING => f64::NAN,
                (share, Colours::Log) => low * (high / low).powf(share),
                (share, _) => low + share * (high - low),
            }
        })
    }

    pub(crate) fn colour(&self, level: u8) -> [u8; 3] {
        let share = f64::from(level) / f64::from(MISSING - 1);
        match self.colours {
            _ if level == MISSING => [190; 3],
            Colours::Diverging => colorous::RED_BLUE.eval_continuous(1.0 - share).into_array(),
            _ => colorous::VIRIDIS.eval_continuous(share).into_array(),
        }
    }
}

/// At most [`MAX_SIDE`] evenly spread indices below `count`.
fn sample(count: usize) -> impl Iterator<Item = usize> {
    let kept = count.min(MAX_SIDE);
    (0..kept).map(move |index| index * count / kept)
}
