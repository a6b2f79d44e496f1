//! Holding observed cells back, and scoring guesses at them.

use rand::seq::SliceRandom;
use rankfold_linalg::random::Generator;
use rankfold_linalg::{Mat, MatRef};
use serde::Serialize;

use crate::coding::Coding;
use crate::columns::Variable;

/// A fold holds back one observed cell in this many. More makes a trial unlike the real problem.
const ONE_IN: usize = 10;

/// A row and a variable.
pub(crate) type Place = (usize, usize);

/// Disjoint sets of cells to hold back: as many as it takes to reach `wanted` cells, and at least one.
pub(crate) fn folds(
    values: MatRef<f64>,
    coding: &Coding,
    wanted: usize,
    generator: &mut Generator,
) -> Vec<Vec<Place>> {
    let mut folds = vec![Vec::new(); ONE_IN];
    // Dealing the cells round gives each fold its part of every column, and never the whole of one.
    let mut turn = 0;
    for (j, coder) in coding.coders.iter().enumerate().filter(|(_, coder)| coder.width() > 0) {
        let mut rows: Vec<usize> = (0..values.nrows()).filter(|&i| coder.accepts(values[(i, j)])).collect();
        if rows.len() > 1 {
            rows.shuffle(generator);
            for row in rows {
                folds[turn % ONE_IN].push((row, j));
                turn += 1;
            }
        }
    }
    folds.truncate(wanted.div_ceil(folds[0].len().max(1)).min(turn).max(1));
    folds
}

/// A copy of `values` without these cells.
pub(crate) fn without(values: MatRef<f64>, cells: &[Place]) -> Mat<f64> {
    let mut thinned = values.to_owned();
    cells.iter().for_each(|&cell| thinned[cell] = f64::NAN);
    thinned
}

/// How well observed cells were predicted when they were hidden.
///
/// For quantities an error is the root mean square, in the column's standard deviations. For categories it is
/// the share that are wrong.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct HeldBack {
    /// How many cells were hidden.
    pub cells: usize,
    /// The method's error.
    pub error: f64,
    /// The error of the column's mean, or of its commonest category.
    pub mean_error: f64,
}

impl HeldBack {
    /// The errors over several columns, all of quantities or all of categories.
    pub(crate) fn pooled(parts: impl Iterator<Item = Self>, of_quantities: bool) -> Option<Self> {
        let power = if of_quantities { 2.0 } else { 1.0 };
        let (mut cells, mut sums) = (0, [0.0; 2]);
        for part in parts {
            cells += part.cells;
            sums[0] += part.cells as f64 * part.error.powf(power);
            sums[1] += part.cells as f64 * part.mean_error.powf(power);
        }
        let [error, mean_error] = sums.map(|sum| (sum / cells as f64).powf(power.recip()));
        (cells > 0).then_some(Self { cells, error, mean_error })
    }
}

/// Each variable's mean and deviation, slips aside. For a category they are its commonest level and one.
pub(crate) fn typical_values(
    variables: &[Variable],
    coding: &Coding,
    values: MatRef<f64>,
) -> Vec<(f64, f64)> {
    let typical = |((variable, coder), j): ((&Variable, &crate::coding::Coder), usize)| {
        let (low, high) = coder.range();
        // In units of the range, whose squares cannot overflow.
        let seen = || values.col(j).iter().filter(|&&x| coder.accepts(x)).map(|x| (x - low) / (high - low));
        let count = seen().count() as f64;
        if !variable.kind.is_quantity() || low == high || count == 0.0 {
            return (low, 1.0);
        }
        let mean = seen().sum::<f64>() / count;
        let deviation = (seen().map(|x| (x - mean).powi(2)).sum::<f64>() / count).sqrt();
        (low + mean * (high - low), if deviation > 0.0 { deviation } else { 1.0 } * (high - low))
    };
    variables.iter().zip(&coding.coders).zip(0..).map(typical).collect()
}

/// Each variable's errors, from guesses at held-back cells of `values`. Both guesses are rounded as fills are.
pub(crate) fn score(
    variables: &[Variable],
    coding: &Coding,
    values: MatRef<f64>,
    guesses: &[(Place, f64)],
    fractional: bool,
) -> Vec<Option<HeldBack>> {
    let typical = typical_values(variables, coding, values);
    let mut parts = vec![Vec::new(); variables.len()];
    for &((row, j), guess) in guesses {
        let (variable, (mean, deviation)) = (&variables[j], typical[j]);
        let [error, mean_error] = [guess, mean].map(|guess| {
            let miss = (variable.snap(guess, fractional) - values[(row, j)]).abs() / deviation;
            if variable.kind.is_quantity() { miss } else { miss.min(1.0) }
        });
        parts[j].push(HeldBack { cells: 1, error, mean_error });
    }
    let pool = |(parts, variable): (Vec<_>, &Variable)| {
        HeldBack::pooled(parts.into_iter(), variable.kind.is_quantity())
    };
    parts.into_iter().zip(variables).map(pool).collect()
}
