//! The metrics and exhibits of a completion.

use rankfold_eval::completion::{Errors, factored_distance, factored_norm, nuclear_objective};
use rankfold_eval::ranking::hit_rate;
use rankfold_linalg::{Mat, thin_svd};
use rankfold_viz::{Colours, Heatmap, Series, Style};

use super::{Answer, Instance, Matrix};
use crate::{Error, Exhibit, Result, Scores};

pub const METRICS: &[&str] = &[
    "error",
    "rmse",
    "mae",
    "hit_rate",
    "spread",
    "hole_rmse",
    "psnr",
    "held_back_rmse",
    "rank",
    "objective",
    "warned",
];
pub const EXHIBITS: &[&str] =
    &["truth", "observed", "completed", "difference", "true_spectrum", "true_energy", "spectrum"];
/// What is taken from factors alone. Everything else needs the matrices written out.
const FACTORED: &[&str] = &["error", "rmse", "held_back_rmse", "rank", "objective", "warned"];
/// The length of the lists whose hit rate is taken.
const TOP: usize = 10;

pub fn score(instance: &Instance, answer: &Answer, scores: &mut Scores) -> Result<()> {
    let (observed, (rows, cols)) = (instance.observed(), instance.input.shape());
    scores.set("rank", answer.rank.map(|rank| rank as f64));
    scores.set("warned", answer.warned.map(f64::from));
    let predict = |row, col| answer.matrix.at(row, col);
    scores.set(
        "held_back_rmse",
        instance.held_back.as_ref().map(|held_back| Errors::on(held_back, predict).rmse),
    );
    if let Matrix::Factors(found) = &answer.matrix {
        let found = found.each_ref().map(Mat::as_ref);
        if let Some(lambda) = answer.lambda.filter(|_| scores.wants("objective")) {
            scores.set("objective", nuclear_objective(observed, found, lambda)?);
        }
        if let Some(Matrix::Factors(truth)) = &instance.truth {
            let truth = truth.each_ref().map(Mat::as_ref);
            let distance = factored_distance(found, truth);
            scores.set("error", distance / factored_norm(truth));
            scores.set("rmse", distance / (rows as f64 * cols as f64).sqrt());
        }
    }
    let Some(name) =
        METRICS.iter().chain(EXHIBITS).find(|name| scores.wants(name) && !FACTORED.contains(name))
    else {
        return Ok(());
    };
    if rows * cols > rankfold_synth::MAX_ENTRIES {
        return Err(Error::Other(format!("{name:?} needs a dense matrix, and {rows}×{cols} is too large")));
    }
    score_dense(instance, answer, scores)
}

fn score_dense(instance: &Instance, answer: &Answer, scores: &mut Scores) -> Result<()> {
    let (found, known) = (answer.matrix.dense(), instance.observed().to_dense(f64::NAN));
    let truth = instance.truth.as_ref().map(Matrix::dense);
    let holes = || {
        (0..known.ncols())
            .flat_map(|col| (0..known.nrows()).map(move |row| (row, col)))
            .filter(|&at| known[at].is_nan())
    };
    scores.set(
        "spread",
        deviation(&holes().map(|at| found[at]).collect::<Vec<_>>()) / deviation(instance.observed().values()),
    );

    let range = Heatmap::new(known.as_ref(), Colours::Sequential, "").range;
    let show = |matrix: &Mat<f64>| -> Exhibit {
        match instance.input.picture {
            Some(form) => form.picture(matrix.as_ref()).into(),
            None => Heatmap::within(matrix.as_ref(), Colours::Sequential, range, "value").into(),
        }
    };
    scores.exhibit("observed", || show(&known));
    scores.exhibit("completed", || show(&found));
    if scores.wants("spectrum") {
        let values = singular_values(&found)?;
        scores.exhibit("spectrum", || Series::indexed("", Style::Points, &values));
    }

    let Some(truth) = truth else { return Ok(()) };
    let errors = Errors::between(found.as_ref(), truth.as_ref());
    scores.set("mae", errors.mae);
    scores.set("hit_rate", scores.wants("hit_rate").then(|| hit_rate(found.as_ref(), truth.as_ref(), TOP)));
    scores.set("hole_rmse", Errors::of(holes().map(|at| found[at] - truth[at])).rmse);
    scores
        .set("psnr", instance.input.picture.map(|form| 20.0 * (f64::from(form.white) / errors.rmse).log10()));
    scores.exhibit("truth", || show(&truth));
    scores.exhibit("difference", || Heatmap::new((&found - &truth).as_ref(), Colours::Diverging, "error"));
    if scores.wants("true_spectrum") || scores.wants("true_energy") {
        let values = singular_values(&truth)?;
        let (total, mut so_far) = (truth.squared_norm_l2(), 0.0);
        let shares: Vec<f64> = values
            .iter()
            .map(|value| {
                so_far += value * value / total;
                so_far
            })
            .collect();
        scores.exhibit("true_spectrum", || Series::indexed("", Style::Line, &values));
        scores.exhibit("true_energy", || Series::indexed("", Style::Line, &shares));
    }
    Ok(())
}

/// Those above a thousandth of the largest.
fn singular_values(matrix: &Mat<f64>) -> Result<Vec<f64>> {
    let values = thin_svd(matrix.as_ref())?.s;
    Ok(values.iter().copied().take_while(|&value| value > 1e-3 * values[0]).collect())
}

fn deviation(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    Errors::of(values.iter().map(|value| value - mean)).rmse
}
