//! Between variables and the features that the methods work on.

use std::ops::Range;

use rankfold_linalg::{Mat, MatRef, threads_for_pass};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::columns::Variable;

/// Values this many 10%–90% ranges outside that range are slips of unit or of typing.
const FENCE: f64 = 20.0;
/// A value further than this many ranges outside a variable's range informs no other cell.
const MAX_OVERSHOOT: f64 = 1.0;
/// Non-negative variables skewed beyond this are moved towards their normal scores,
const MAX_SKEWNESS: f64 = 1.0;
/// by this share: going the whole way bends linear relations too far.
const SOFTENING: f64 = 0.5;
/// The step in normal score between the knots of that map.
const KNOT_SPACING: f64 = 0.1;
/// A logistic distribution of this steepness is within 0.01 of the normal one.
pub(crate) const LOGISTIC_STEEPNESS: f64 = 1.702;

/// Nearly the normal quantile of a share.
pub(crate) fn normal_score(share: f64) -> f64 {
    (share / (1.0 - share)).ln() / LOGISTIC_STEEPNESS
}

/// How features are scaled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// In the variables' own units.
    Raw,
    /// With mean zero and deviation one.
    Standard,
    /// The same, with less skew.
    Softened,
}

/// One variable's features.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Coder {
    /// One feature, by a rising, piecewise linear map through these knots.
    Quantity { values: Vec<f64>, scores: Vec<f64> },
    /// An indicator for each level but the commonest, less its centre and over its scale.
    Category { centres: Vec<f64>, scales: Vec<f64> },
    /// No feature, since the value never varies.
    Fixed(f64),
}

/// Follows the knots, and past their ends the line through the first and the last.
fn interpolate(x: f64, from: &[f64], to: &[f64]) -> f64 {
    let last = from.len() - 1;
    let (a, b) = match from.partition_point(|&knot| knot <= x) {
        above if above == 0 || above > last => (0, last),
        above => (above - 1, above),
    };
    to[a] + (x - from[a]) / (from[b] - from[a]) * (to[b] - to[a])
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

/// The part of a sorted column that is inside the fence.
fn without_slips(sorted: &[f64]) -> &[f64] {
    // Where one value fills most of a column, as zero often does, the others set the scale.
    let middle = sorted[sorted.len() / 2];
    let others: Vec<f64> = sorted.iter().copied().filter(|&x| x != middle).collect();
    let Some(last) = others.len().checked_sub(1) else { return sorted };
    let (low, high) = (others[last / 10].min(middle), others[last - last / 10].max(middle));
    let reach = FENCE * (high - low);
    &sorted[sorted.partition_point(|&x| x < low - reach)..sorted.partition_point(|&x| x <= high + reach)]
}

impl Coder {
    fn new(variable: &Variable, column: &[f64], style: Style) -> Self {
        let mut seen: Vec<f64> = column.iter().copied().filter(|x| !x.is_nan()).collect();
        if variable.kind.is_quantity() {
            seen.sort_unstable_by(f64::total_cmp);
            return Self::quantity(without_slips(&seen), style);
        }
        let mut counts = vec![0.0; variable.levels.len()];
        seen.iter().for_each(|&level| counts[level as usize] += 1.0);
        let moments = counts[1..].iter().map(|count| count / seen.len() as f64).map(|share| match style {
            Style::Raw => (0.0, 1.0),
            _ => (share, (share * (1.0 - share)).sqrt()),
        });
        let (centres, scales) = moments.unzip();
        Self::Category { centres, scales }
    }

    fn quantity(sorted: &[f64], style: Style) -> Self {
        let (low, high) = (sorted[0], sorted[sorted.len() - 1]);
        if low == high {
            return Self::Fixed(low);
        }
        let standardized = |values: Vec<f64>, scores: Vec<f64>| {
            let each = || sorted.iter().map(|&x| interpolate(x, &values, &scores));
            let centre = mean(each());
            let deviation = mean(each().map(|score| (score - centre).powi(2))).sqrt();
            scores.iter().map(|score| (score - centre) / deviation).collect::<Vec<f64>>()
        };
        let ends = vec![low, high];
        let line =
            if style == Style::Raw { ends.clone() } else { standardized(ends.clone(), vec![0.0, 1.0]) };
        let linear = |x: f64| interpolate(x, &ends, &line);
        if style != Style::Softened
            || low < 0.0
            || mean(sorted.iter().map(|&x| linear(x).powi(3))).abs() <= MAX_SKEWNESS
        {
            return Self::Quantity { values: ends, scores: line };
        }
        let (mut values, mut scores, mut below) = (Vec::new(), Vec::new(), 0.0);
        for ties in sorted.chunk_by(|a, b| a == b) {
            let score = normal_score((below + 0.5 * ties.len() as f64) / sorted.len() as f64);
            below += ties.len() as f64;
            if ties[0] == high || scores.last().is_none_or(|last| score >= last + KNOT_SPACING) {
                values.push(ties[0]);
                scores.push(score);
            }
        }
        let normal = standardized(values.clone(), scores);
        let mixed =
            values.iter().zip(normal).map(|(&x, normal)| SOFTENING * normal + (1.0 - SOFTENING) * linear(x));
        Self::Quantity { scores: standardized(values.clone(), mixed.collect()), values }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Quantity { .. } => 1,
            Self::Category { centres, .. } => centres.len(),
            Self::Fixed(_) => 0,
        }
    }

    pub fn is_curved(&self) -> bool {
        matches!(self, Self::Quantity { values, .. } if values.len() > 2)
    }

    /// Whether this can serve the variable, as one that was read from a file may not.
    pub fn fits(&self, variable: &Variable) -> bool {
        let rises = |knots: &[f64]| knots.len() >= 2 && knots.is_sorted_by(|a, b| a < b);
        match self {
            Self::Quantity { values, scores } => {
                rises(values) && rises(scores) && values.len() == scores.len()
            }
            Self::Category { centres, scales } => {
                centres.len() == scales.len() && centres.len() + 1 == variable.levels.len()
            }
            Self::Fixed(_) => true,
        }
    }

    /// The lowest and highest values seen, slips aside.
    pub fn range(&self) -> (f64, f64) {
        match self {
            Self::Quantity { values, .. } => (values[0], values[values.len() - 1]),
            Self::Category { centres, .. } => (0.0, centres.len() as f64),
            Self::Fixed(value) => (*value, *value),
        }
    }

    /// Whether a value is known, and near enough to the others to be believed.
    pub fn accepts(&self, value: f64) -> bool {
        let (low, high) = self.range();
        (value - value.clamp(low, high)).abs() <= MAX_OVERSHOOT * (high - low)
    }

    pub fn encode(&self, value: f64, features: &mut [f64]) {
        match self {
            _ if !self.accepts(value) => features.fill(f64::NAN),
            Self::Quantity { values, scores } => features[0] = interpolate(value, values, scores),
            Self::Category { centres, scales } => {
                for (index, feature) in features.iter_mut().enumerate() {
                    *feature = (f64::from(value as usize == index + 1) - centres[index]) / scales[index];
                }
            }
            Self::Fixed(_) => {}
        }
    }

    /// A quantity, which may be out of range, or the likeliest level.
    pub fn decode(&self, features: &[f64]) -> f64 {
        match self {
            Self::Quantity { values, scores } => interpolate(features[0], scores, values),
            Self::Category { .. } => {
                let chances = self.chances(features).into_iter().enumerate().rev();
                chances.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |likeliest| likeliest.0 as f64)
            }
            Self::Fixed(value) => *value,
        }
    }

    /// [`Self::decode`], kept within the range.
    pub fn decode_within(&self, features: &[f64]) -> f64 {
        let (low, high) = self.range();
        self.decode(features).clamp(low, high)
    }

    /// The chance of each level, from the expected features of a category.
    pub fn chances(&self, features: &[f64]) -> Vec<f64> {
        let Self::Category { centres, scales } = self else { return vec![1.0] };
        let mut chances = vec![1.0];
        chances.extend(
            features.iter().zip(centres.iter().zip(scales)).map(|(x, (centre, scale))| centre + x * scale),
        );
        chances[0] -= chances[1..].iter().sum::<f64>();
        let total: f64 = chances.iter().map(|chance| chance.max(0.0)).sum();
        chances.iter_mut().for_each(|chance| *chance = chance.max(0.0) / total);
        chances
    }

    /// The weight of each feature's squared error, such that the variable counts once, and a rare level little.
    pub fn importances(&self) -> Vec<f64> {
        let Self::Category { scales, .. } = self else { return vec![1.0; self.width()] };
        let total: f64 = scales.iter().map(|scale| scale * scale).sum();
        scales.iter().map(|scale| scale * scale / total).collect()
    }
}

/// Every variable's coder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Coding {
    pub coders: Vec<Coder>,
}

impl Coding {
    pub fn new(variables: &[Variable], values: &Mat<f64>, style: Style) -> Self {
        let coder = |(j, variable)| Coder::new(variable, values.col_as_slice(j), style);
        // Sorting a value takes as long as several passes over it.
        let least = variables.len() / threads_for_pass(8 * values.nrows() * values.ncols());
        Self { coders: variables.par_iter().enumerate().with_min_len(least).map(coder).collect() }
    }

    pub fn width(&self) -> usize {
        self.coders.iter().map(Coder::width).sum()
    }

    /// Each variable's features.
    pub fn spans(&self) -> Vec<Range<usize>> {
        let span = |end: &mut usize, coder: &Coder| Some(std::mem::replace(end, *end + coder.width())..*end);
        self.coders.iter().scan(0, span).collect()
    }

    /// Features × records, from rows × variables.
    pub fn encode(&self, values: MatRef<f64>) -> Mat<f64> {
        let mut features = Mat::zeros(self.width(), values.nrows());
        for ((coder, span), column) in self.coders.iter().zip(self.spans()).zip(values.col_iter()) {
            for (record, &value) in column.iter().enumerate() {
                coder.encode(value, &mut features.col_as_slice_mut(record)[span.clone()]);
            }
        }
        features
    }
}
