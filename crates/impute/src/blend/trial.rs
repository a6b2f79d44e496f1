//! The training records with cells held back, on which the experts compete.

use rankfold_hrmc::mixture::{Fit, Moments, Prior, Records};
use rankfold_linalg::statistics::median;
use rankfold_linalg::{Mat, MatRef, Result};
use rayon::prelude::*;

use crate::assess::{Place, without};
use crate::coding::Coding;

/// Steps in each fit. Stopping early regularises, and more random starts are a better use of the time.
pub(super) const STEPS: usize = 4;
/// Past this many features a step is dear, and each hole is well enough predicted for half as many to do.
pub(super) const WIDE: usize = 200;
/// A tiny table takes the steps that make up this many cells, since its few whole records make each one short.
const CHEAP_CELLS: usize = 2000;
/// Averaging over random starts is worth up to 3% of the error on a small table.
pub(super) const MAX_STARTS: usize = 12;
/// A large table gains less from them, and gets as many as make up this many cells.
const CELLS_OVER_STARTS: usize = 200_000;

/// One held-back feature of one record.
struct Question {
    cell: (usize, usize),
    /// The square root of its weight in the error.
    stress: f64,
}

pub(super) struct Fold {
    pub records: Records,
    questions: Vec<Question>,
}

pub(super) struct Trial {
    pub coding: Coding,
    /// The records with nothing held back.
    pub whole: Records,
    pub folds: Vec<Fold>,
}

/// A fit for each fold, and their weighted misses on all the held-back features.
#[derive(Clone)]
pub(super) struct Entry {
    pub fits: Vec<Fit>,
    pub misses: Vec<f64>,
}

pub(super) fn root_mean_square(misses: &[f64]) -> f64 {
    (misses.iter().map(|miss| miss * miss).sum::<f64>() / misses.len().max(1) as f64).sqrt()
}

pub(super) fn median_size(misses: &[f64]) -> f64 {
    median(&mut misses.iter().map(|miss| miss.abs()).collect::<Vec<_>>()).unwrap_or(0.0)
}

impl Trial {
    /// `weights` says how much each variable's error counts.
    pub fn new(coding: Coding, values: MatRef<f64>, held_back: &[Vec<Place>], weights: &[f64]) -> Self {
        let spans = coding.spans();
        let importances: Vec<f64> = coding.coders.iter().flat_map(|coder| coder.importances()).collect();
        let ask = |&(record, j): &Place| {
            let importances = &importances;
            spans[j]
                .clone()
                .map(move |i| Question { cell: (i, record), stress: (weights[j] * importances[i]).sqrt() })
        };
        let fold = |cells: &Vec<Place>| Fold {
            records: Records::new(coding.encode(without(values, cells).as_ref())),
            questions: cells.iter().flat_map(ask).collect(),
        };
        let folds = held_back.iter().map(fold).collect();
        Self { whole: Records::new(coding.encode(values)), coding, folds }
    }

    /// The steps in each fit.
    pub fn steps(&self) -> usize {
        match self.whole.width() {
            width if width > WIDE => STEPS / 2,
            width => STEPS.max(CHEAP_CELLS / (width * self.whole.count())),
        }
    }

    /// The random starts that the clusters may share.
    pub fn starts(&self) -> usize {
        (CELLS_OVER_STARTS / (self.whole.width() * self.whole.count())).min(MAX_STARTS)
    }

    /// The weighted misses of these guesses, as features × records, at a fold's held-back features.
    pub fn misses(&self, fold: &Fold, guesses: &Mat<f64>) -> Vec<f64> {
        let miss =
            |&Question { cell, stress }: &Question| stress * (guesses[cell] - self.whole.values()[cell]);
        fold.questions.iter().map(miss).collect()
    }

    /// Improves each fold's fit, under a new prior if one is given, and scores it.
    pub fn enter(&self, mut fits: Vec<Fit>, prior: Option<&Prior>, steps: usize) -> Result<Entry> {
        let train = |(fit, fold): (&mut Fit, &Fold)| {
            if let Some(prior) = prior {
                fit.restart(prior.clone());
            }
            fit.improve(&fold.records, steps, None)?;
            let mut moments = Moments::zeros(&fold.records, false);
            fit.predict(&fold.records, 1.0, &mut moments);
            Ok(self.misses(fold, &moments.means))
        };
        let misses: Result<Vec<_>> = fits.par_iter_mut().zip(&self.folds).map(train).collect();
        Ok(Entry { misses: misses?.concat(), fits })
    }
}
