//! What the blend's answers on held-back cells say about how far to trust it.

use rankfold_hrmc::mixture::Moments;
use rankfold_linalg::Mat;
use rayon::prelude::*;

use super::bag::Bag;
use super::trial::{Trial, median_size};
use crate::assess::Place;
use crate::coding::{Coder, LOGISTIC_STEEPNESS};
use crate::{Kind, Model};

/// A variable whose median miss is under this many deviations follows exactly from the others.
const EXACT_MISS: f64 = 0.01;
/// Fewer held-back cells than this calibrate nothing.
const MIN_CELLS: usize = 20;

struct Answer {
    place: Place,
    features: Vec<f64>,
    /// For a quantity: its true feature, and the predicted deviation.
    truth: f64,
    deviation: f64,
}

/// The answers, by variable.
pub(super) struct Answers<'a> {
    coders: &'a [Coder],
    answers: Vec<Vec<Answer>>,
}

/// Where a draw of a variable that piles up at its lowest value becomes that value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Floor {
    /// The feature below which it does.
    pub threshold: f64,
    /// The lowest value otherwise.
    pub next: f64,
}

impl<'a> Answers<'a> {
    pub fn new(trial: &'a Trial, bags: &[Bag], held_back: &[Vec<Place>]) -> Self {
        let predict = |index: usize| {
            let records = &trial.folds[index].records;
            let mut moments = Moments::zeros(records, true);
            for bag in bags.iter().filter(|bag| bag.weight > 0.0) {
                let weight = bag.weight / bag.entries.len() as f64;
                bag.entries.iter().for_each(|entry| entry.fits[index].predict(records, weight, &mut moments));
            }
            moments
        };
        let moments: Vec<Moments> = (0..held_back.len()).into_par_iter().map(predict).collect();
        let spans = trial.coding.spans();
        let mut answers: Vec<Vec<Answer>> = spans.iter().map(|_| Vec::new()).collect();
        for (cells, moments) in held_back.iter().zip(moments) {
            for &(row, j) in cells {
                let (features, cell) =
                    (moments.means.col_as_slice(row)[spans[j].clone()].to_vec(), (spans[j].start, row));
                let (truth, deviation) = (trial.whole.values()[cell], moments.deviation(cell).max(1e-9));
                answers[j].push(Answer { place: (row, j), features, truth, deviation });
            }
        }
        Self { coders: &trial.coding.coders, answers }
    }

    pub fn guesses(&self, model: &Model) -> Vec<(Place, f64)> {
        let guess = |answer: &Answer| {
            (answer.place, model.expected(answer.place.1, &answer.features, answer.deviation))
        };
        self.answers.iter().flatten().map(guess).collect()
    }

    /// Cells at the ends of the range do not count, since a pile there is easy to hit and is a real bound.
    pub fn exact_variables(&self) -> Vec<bool> {
        let is_exact = |(coder, answers): (&Coder, &Vec<Answer>)| {
            let Coder::Quantity { scores, .. } = coder else { return false };
            let inside = scores[0] + 1e-9..scores[scores.len() - 1] - 1e-9;
            let inner = answers.iter().filter(|answer| inside.contains(&answer.truth));
            let misses: Vec<f64> = inner.map(|answer| answer.features[0] - answer.truth).collect();
            misses.len() >= 2 && median_size(&misses) < EXACT_MISS
        };
        self.coders.iter().zip(&self.answers).map(is_exact).collect()
    }

    /// See [`Model::misses`].
    pub fn percentiles(&self) -> Vec<f64> {
        let quantities =
            self.coders.iter().zip(&self.answers).filter(|pair| matches!(pair.0, Coder::Quantity { .. }));
        let ratio = |answer: &Answer| (answer.features[0] - answer.truth).abs() / answer.deviation;
        let mut ratios: Vec<f64> = quantities.flat_map(|pair| pair.1).map(ratio).collect();
        if ratios.len() < MIN_CELLS {
            return Vec::new();
        }
        ratios.sort_by(f64::total_cmp);
        (0..100).map(|percent| ratios[(percent * (ratios.len() + 1) / 100).min(ratios.len() - 1)]).collect()
    }

    /// A bell curve puts too little on a pile of zeros. So the threshold is set where the held-back cells would
    /// get as many as they have.
    pub fn floors(&self, model: &Model, values: &Mat<f64>) -> Vec<Option<Floor>> {
        let floor = |(j, (coder, answers)): (usize, (&Coder, &Vec<Answer>))| {
            let lowest = coder.range().0;
            let share_of =
                |cells: Vec<f64>| cells.iter().filter(|&&x| x == lowest).count() as f64 / cells.len() as f64;
            // The held-back cells' own share and the whole column's err independently, so their mean errs less.
            let share = 0.5 * share_of(answers.iter().map(|answer| values[answer.place]).collect())
                + 0.5 * share_of(values.col(j).iter().copied().filter(|x| !x.is_nan()).collect());
            // Rounding already gives a rating's lowest level a fair part, unless it dominates.
            let least = if model.variables[j].kind == Kind::Ordinal { 0.5 } else { 0.15 };
            if !matches!(coder, Coder::Quantity { .. })
                || answers.len() < MIN_CELLS
                || !(least..1.0).contains(&share)
            {
                return None;
            }
            let below = |threshold: f64| {
                let odds = |answer: &Answer| {
                    (LOGISTIC_STEEPNESS * (answer.features[0] - threshold) / answer.deviation).exp()
                };
                answers.iter().map(|answer| (1.0 + odds(answer)).recip()).sum::<f64>() / answers.len() as f64
            };
            let halve =
                |threshold: f64, step: i32| threshold + 0.5f64.powi(step).copysign(share - below(threshold));
            let next = values.col(j).iter().copied().filter(|&x| x > lowest).fold(coder.range().1, f64::min);
            Some(Floor { threshold: (-2..20).fold(0.0, halve), next })
        };
        self.coders.iter().zip(&self.answers).enumerate().map(floor).collect()
    }
}
