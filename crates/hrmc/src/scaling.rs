//! Between a table's own units and the standardised items that represent each other.

use rankfold_linalg::{Mat, MatRef};

use crate::Settings;

/// The observed values of one variable.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Summary {
    low: f64,
    high: f64,
    mean: f64,
    pub deviation: f64,
}

impl Summary {
    /// One for each column.
    pub fn of_columns(data: MatRef<f64>) -> Vec<Self> {
        let summarize = |j: usize| {
            let seen: Vec<f64> = data.col(j).iter().copied().filter(|x| !x.is_nan()).collect();
            let low = seen.iter().copied().fold(f64::INFINITY, f64::min);
            let high = seen.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            if low == high {
                return Self { low, high, mean: low, deviation: 0.0 };
            }
            // Dividing by the largest size first keeps squares from overflowing.
            let (unit, count) = (high.max(-low), seen.len() as f64);
            let mean = seen.iter().map(|x| x / unit).sum::<f64>() / count;
            let variance = seen.iter().map(|x| (x / unit - mean).powi(2)).sum::<f64>() / count;
            Self { low, high, mean: mean * unit, deviation: variance.sqrt() * unit }
        };
        (0..data.ncols()).map(summarize).collect()
    }
}

/// A table as a matrix whose columns are the items, with a mean square norm of one.
pub(crate) struct Scaling<'a> {
    data: MatRef<'a, f64>,
    summaries: Vec<Summary>,
    settings: Settings,
    centres: Vec<f64>,
    units: Vec<f64>,
}

impl<'a> Scaling<'a> {
    pub fn new(data: MatRef<'a, f64>, settings: Settings, raw_scales: bool) -> Self {
        let summaries = Summary::of_columns(data);
        let centre = |s: &Summary| if settings.centred || s.deviation == 0.0 { s.mean } else { 0.0 };
        let centres: Vec<f64> = summaries.iter().map(centre).collect();
        let widest = summaries.iter().map(|s| s.deviation).fold(f64::MIN_POSITIVE, f64::max);
        let unit = |s: &Summary| if raw_scales || s.deviation == 0.0 { widest } else { s.deviation };
        let square = |(s, centre): (&Summary, &f64)| {
            (s.deviation / unit(s)).powi(2) + ((s.mean - centre) / unit(s)).powi(2)
        };
        let mean_square = summaries.iter().zip(&centres).map(square).sum::<f64>() / data.ncols() as f64;
        let dimension = if settings.by_records { data.ncols() } else { data.nrows() };
        let norm = (mean_square * dimension as f64).sqrt().max(1.0);
        let units = summaries.iter().map(|s| unit(s) * norm).collect();
        Self { data, summaries, settings, centres, units }
    }

    /// The items, with NaN where a cell is missing.
    pub fn items(&self) -> Mat<f32> {
        let cell = |i: usize, j: usize| ((self.data[(i, j)] - self.centres[j]) / self.units[j]) as f32;
        let (records, variables) = self.data.shape();
        match self.settings.by_records {
            true => Mat::from_fn(variables, records, |j, i| cell(i, j)),
            false => Mat::from_fn(records, variables, cell),
        }
    }

    /// The table, with its missing cells taken from `items`.
    pub fn fill(&self, items: MatRef<f32>) -> Mat<f64> {
        let estimate = if self.settings.by_records { items.transpose() } else { items };
        Mat::from_fn(self.data.nrows(), self.data.ncols(), |i, j| {
            let Summary { low, high, deviation, .. } = self.summaries[j];
            let value = f64::from(estimate[(i, j)]) * self.units[j] + self.centres[j];
            // Real scales have ends, whereas a subspace may well reach beyond the values seen.
            let bounded = self.settings.centred || deviation == 0.0;
            match self.data[(i, j)] {
                observed if !observed.is_nan() => observed,
                _ if bounded => value.clamp(low, high),
                _ => value,
            }
        })
    }
}
