//! The centre and scale in which the data is fitted.

use rankfold_linalg::statistics::{median, quantile};
use rankfold_linalg::{Observed, threads_for};
use rayon::prelude::*;

/// Rank-1 data reaches 15 by chance, and standardising it raises the error by half.
const SCALE_RATIO: f64 = 30.0;
/// With fewer entries, scales differ by chance.
const MIN_COUNT: usize = 10;
/// Entries enough to tell a line's centre and scale, and the whole matrix's.
const LINE_SAMPLE: usize = 64;
const WHOLE_SAMPLE: usize = 50_000;
/// A standardised value is cut to this size, so that its fourth power is still a number.
const LARGEST: f64 = 1e30;

/// A centre and a scale for each line of one side. They are all equal unless the scales clearly differ.
pub struct Units {
    /// Rows (0) or columns (1).
    pub side: usize,
    pub centres: Vec<f64>,
    pub scales: Vec<f64>,
    pub are_mixed: bool,
    /// Whether most entries are equal, as in counts of rare events.
    pub mostly_tied: bool,
}

impl Units {
    pub fn choose(sides: &[Observed<f64>; 2], centred: bool) -> Self {
        let mut sample = Vec::new();
        let (centre, scale) = centre_and_scale(sides[0].values(), WHOLE_SAMPLE, centred, &mut sample);
        let mostly_tied = 2 * sample.iter().filter(|&&deviation| deviation == 0.0).count() > sample.len();
        let (cols, scale) = (sides[1].shape().0, if scale > 0.0 { scale } else { 1.0 });
        let (centres, scales) = (vec![centre; cols], vec![scale; cols]);
        let (mut chosen, mut widest) =
            (Self { side: 1, centres, scales, are_mixed: false, mostly_tied }, SCALE_RATIO);

        for (side, entries) in sides.iter().enumerate() {
            let pattern = entries.pattern();
            let measure = |sample: &mut Vec<f64>, line: usize| match &entries.values()[pattern.span(line)] {
                [] => (centre, 0.0),
                values => centre_and_scale(values, LINE_SAMPLE, centred, sample),
            };
            let (lines, threads) = (entries.shape().0, threads_for(LINE_SAMPLE * entries.count()));
            let shares = (0..lines).into_par_iter().with_min_len(lines / threads);
            let (centres, scales): (Vec<f64>, Vec<f64>) = shares.map_init(Vec::new, measure).unzip();
            let is_known = |&line: &usize| pattern.span(line).len() >= MIN_COUNT && scales[line] > 0.0;
            let mut known: Vec<f64> = (0..scales.len()).filter(is_known).map(|line| scales[line]).collect();
            let mut at = |share: f64| quantile(&mut known, share).unwrap_or(1.0);
            let (least, ratio) = (at(0.0), at(1.0) / at(0.25));
            if ratio > widest {
                let scales = scales.iter().map(|scale| scale.max(least)).collect();
                (chosen, widest) = (Self { side, centres, scales, are_mixed: true, mostly_tied }, ratio);
            }
        }
        chosen
    }

    /// The line whose units apply at a position.
    pub fn line(&self, row: usize, col: usize) -> usize {
        if self.side == 0 { row } else { col }
    }

    pub fn standardize(&self, row: usize, col: usize, value: f64) -> f64 {
        let line = self.line(row, col);
        ((value - self.centres[line]) / self.scales[line]).clamp(-LARGEST, LARGEST)
    }
}

/// The median, and the upper quartile of the distances from it, of an even sample of about `limit` values.
/// The distances are left in `sample`.
fn centre_and_scale(values: &[f64], limit: usize, centred: bool, sample: &mut Vec<f64>) -> (f64, f64) {
    let count = values.len().min(limit);
    sample.clear();
    sample.extend((0..count).map(|at| values[at * values.len() / count]));
    let centre = if centred { median(sample).unwrap_or(0.0) } else { 0.0 };
    sample.iter_mut().for_each(|value| *value = (*value - centre).abs());
    let mean_distance = || values.iter().map(|value| (value - centre).abs() / values.len() as f64).sum();
    (centre, quantile(sample, 0.75).filter(|&scale| scale > 0.0).unwrap_or_else(mean_distance))
}
