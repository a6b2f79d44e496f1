//! Scores of a filled table, with one record a row, and Rubin's rules for pooling several.

use rankfold_linalg::{Mat, MatRef};

/// A table's truth, the part of it that a method saw, and that method's answer.
#[derive(Debug, Clone, Copy)]
pub struct Filled<'a> {
    /// Every cell, or NaN where even the truth is unknown. Categories are any distinct numbers.
    pub truth: MatRef<'a, f64>,
    /// The same with more NaN cells: the hidden ones.
    pub observed: MatRef<'a, f64>,
    /// The answer.
    pub filled: MatRef<'a, f64>,
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

impl Filled<'_> {
    /// The answer and the truth in each hidden cell of a column.
    fn hidden(&self, j: usize) -> impl Iterator<Item = (f64, f64)> {
        let rows = (0..self.truth.nrows()).filter(move |&i| self.observed[(i, j)].is_nan());
        rows.map(move |i| (self.filled[(i, j)], self.truth[(i, j)])).filter(|pair| !pair.1.is_nan())
    }

    /// The answer, rounded in the columns whose observed cells are all whole numbers. That puts a method that
    /// gives fractions on the same footing as one that does not.
    pub fn rounded(&self) -> Mat<f64> {
        let is_whole = |j: usize| self.observed.col(j).iter().all(|x| x.is_nan() || x.fract() == 0.0);
        let whole: Vec<bool> = (0..self.observed.ncols()).map(is_whole).collect();
        let cell = |i, j: usize| if whole[j] { self.filled[(i, j)].round() } else { self.filled[(i, j)] };
        Mat::from_fn(self.filled.nrows(), self.filled.ncols(), cell)
    }

    /// `‖answer − truth‖/‖truth‖` over the hidden cells.
    pub fn relative_error(&self) -> Option<f64> {
        let pairs = || (0..self.truth.ncols()).flat_map(|j| self.hidden(j));
        let miss = mean(pairs().map(|(found, truth)| (found - truth).powi(2)))?;
        Some((miss / mean(pairs().map(|pair| pair.1.powi(2)))?).sqrt())
    }

    /// The root mean square error over the hidden cells of these columns, each in its own true standard
    /// deviations. Constant columns do not count.
    pub fn standardized_error(&self, columns: impl IntoIterator<Item = usize>) -> Option<f64> {
        let squares = columns.into_iter().flat_map(|j| {
            let known = || self.truth.col(j).iter().filter(|x| !x.is_nan());
            let variance =
                mean(known().copied()).and_then(|centre| mean(known().map(|x| (x - centre).powi(2))));
            let variance = variance.filter(|&variance| variance > 0.0);
            self.hidden(j).filter_map(move |(found, truth)| Some((found - truth).powi(2) / variance?))
        });
        mean(squares).map(f64::sqrt)
    }

    /// The share of these columns' hidden cells whose answer is not the truth.
    pub fn wrong_share(&self, columns: impl IntoIterator<Item = usize>) -> Option<f64> {
        mean(columns.into_iter().flat_map(|j| self.hidden(j)).map(|(found, truth)| f64::from(found != truth)))
    }

    /// The share of hidden cells whose answer is within the range observed in their column.
    pub fn share_in_range(&self) -> Option<f64> {
        mean((0..self.truth.ncols()).flat_map(|j| {
            let seen = || self.observed.col(j).iter().copied();
            let range = seen().fold(f64::INFINITY, f64::min)..=seen().fold(f64::NEG_INFINITY, f64::max);
            self.hidden(j).map(move |(found, _)| f64::from(range.contains(&found)))
        }))
    }
}

/// An estimate, and how sure it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Its squared standard error.
    pub variance: f64,
    /// The degrees of freedom of that variance.
    pub degrees: f64,
}

impl Estimate {
    /// The least-squares slope of `y` on `x`.
    pub fn slope(x: &[f64], y: &[f64]) -> Option<Self> {
        let (x_mean, y_mean) = (mean(x.iter().copied())?, mean(y.iter().copied())?);
        let centred = || x.iter().zip(y).map(|(x, y)| (x - x_mean, y - y_mean));
        let spread: f64 = centred().map(|(x, _)| x * x).sum();
        let value = centred().map(|(x, y)| x * y).sum::<f64>() / spread;
        let degrees = x.len() as f64 - 2.0;
        let variance = centred().map(|(x, y)| (y - value * x).powi(2)).sum::<f64>() / degrees / spread;
        variance.is_finite().then_some(Self { value, variance, degrees })
    }

    /// Pools the estimates from two or more imputed tables by Rubin's rules, with Barnard and Rubin's degrees
    /// of freedom.
    pub fn pool(estimates: &[Self]) -> Option<Self> {
        let (count, complete) = (estimates.len() as f64, estimates.get(1)?.degrees);
        let value = mean(estimates.iter().map(|estimate| estimate.value))?;
        let between = estimates.iter().map(|estimate| (estimate.value - value).powi(2)).sum::<f64>();
        let between = between / (count - 1.0) * (1.0 + count.recip());
        let variance = mean(estimates.iter().map(|estimate| estimate.variance))? + between;
        let lost = between / variance;
        let observed = (complete + 1.0) / (complete + 3.0) * complete * (1.0 - lost);
        Some(Self { value, variance, degrees: (lost * lost / (count - 1.0) + observed.recip()).recip() })
    }

    /// Whether the 95% interval holds `truth`. Student's quantile comes from its series in 1/degrees, which
    /// is within 1% from four degrees up, and too small below that.
    pub fn covers(&self, truth: f64) -> bool {
        let quantile =
            [2.555_85, 2.822_50, 2.372_27, 1.959_96].iter().fold(0.0, |sum, c| sum / self.degrees + c);
        (self.value - truth).abs() <= quantile * self.variance.sqrt()
    }
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::faer::mat;

    use super::*;

    const GONE: f64 = f64::NAN;

    #[test]
    fn scores_match_a_case_worked_by_hand() {
        let truth = mat![[0.0, 1.0], [4.0, 2.0], [GONE, 2.0]];
        let observed = mat![[0.0, GONE], [GONE, 2.0], [GONE, GONE]];
        let filled = mat![[0.0, 2.0], [3.0, 2.0], [9.0, 2.0]];
        let scores = Filled { truth: truth.as_ref(), observed: observed.as_ref(), filled: filled.as_ref() };
        assert_eq!(scores.standardized_error([0]), Some(0.5));
        assert_eq!(scores.wrong_share([1]), Some(0.5));
        assert_eq!(scores.share_in_range(), Some(2.0 / 3.0));
        assert!((scores.relative_error().unwrap() - (2.0f64 / 21.0).sqrt()).abs() < 1e-12);
    }

    #[test]
    fn pooling_adds_the_spread_between_tables() {
        let slope = Estimate::slope(&[0.0, 1.0, 2.0], &[0.0, 2.0, 1.0]).unwrap();
        assert_eq!(slope, Estimate { value: 0.5, variance: 0.75, degrees: 1.0 });
        let pooled =
            Estimate::pool(&[1.0, 2.0, 3.0].map(|value| Estimate { value, variance: 4.0, degrees: 1e12 }));
        let pooled = pooled.unwrap();
        assert!((pooled.variance - 16.0 / 3.0).abs() < 1e-12 && (pooled.degrees - 32.0).abs() < 1e-6);
        // Student's 97.5% point at 32 degrees is 2.0369.
        let reach = |quantile: f64| 2.0 + quantile * pooled.variance.sqrt();
        assert!(pooled.covers(reach(2.036)) && !pooled.covers(reach(2.038)));
    }
}
