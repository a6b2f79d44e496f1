//! The default method: a blend of shrunk t mixtures that differ in their priors.
//!
//! | Expert | Components | Prior |
//! |---|---|---|
//! | single | 1 | The identity and a graphical lasso, both weakened while the held-back error falls |
//! | transposed | 1 | A falling ridge on the covariance of the records, where they are fewer than the features |
//! | factors | 1 | A few common factors and each feature's own noise, where there are many features |
//! | clusters | 3, 9, 27 | Taken from the single expert; averaged over random starts |
//! | subspaces | up to 27 | A noise floor that falls towards zero, which recovers a union of subspaces exactly |
//!
//! Held-back cells choose the experts' convex weights, and those that count are refitted on all the cells.

mod bag;
mod calibrate;
mod draws;
mod refit;
mod search;
mod trial;
mod weights;

use rand::seq::index;
use rankfold_admm_core::{Certificate, Driver, Limits, Observer, Status};
use rankfold_linalg::random::{Generator, seeded};
use rankfold_linalg::{Mat, Result};
use rankfold_table::Table;

use self::bag::Bag;
use self::calibrate::Answers;
use self::draws::Sampler;
pub(crate) use self::draws::{generator_of, pick};
use self::search::{CLEAR_GAIN, Search};
use self::trial::{Trial, WIDE, root_mean_square};
use crate::assess::{folds, score};
use crate::coding::{Coding, Style};
use crate::columns::Data;
use crate::{Fills, Imputation, Model, Options};

/// The most records that are trained on. More buy little.
const MAX_TRAINING_RECORDS: usize = 4000;
/// A small table is tried on several folds, until this many cells have been held back.
const WANTED_CELLS: usize = 300;

pub(crate) fn impute(
    table: &Table,
    data: &Data,
    standard: Coding,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Imputation> {
    let limits = Limits::new(0.003, 1000).overridden(options.tol, options.max_iter, options.time_limit)?;
    let mut driver = Driver::new(limits, observer);
    let generator = &mut seeded(options.seed);
    let values = training_values(&data.values, generator);
    let held_back = folds(values.as_ref(), &standard, WANTED_CELLS, generator);
    let weights: Vec<f64> = data.variables.iter().map(|variable| options.weight_of(&variable.name)).collect();
    let trial_of = |coding| Trial::new(coding, values.as_ref(), &held_back, &weights);

    let mut search = Search { driver: &mut driver, generator, status: Status::Converged };
    let softened = Coding::new(&data.variables, &data.values, Style::Softened);
    let curved = softened.coders.iter().filter(|coder| coder.is_curved()).count();
    // A second search is dear on many features, and a few of them cannot make a clear difference.
    let is_moot = standard.width() > WIDE && (curved as f64) < CLEAR_GAIN * standard.width() as f64;
    let mut trial = trial_of(if is_moot { softened.clone() } else { standard });
    let mut first = search.first(&trial)?;
    if softened != trial.coding && search.may_continue() {
        // Soften unless the plain coding is clearly better, as it is when columns are sums of others.
        let soft_trial = trial_of(softened);
        let soft_first = search.first(&soft_trial)?;
        if root_mean_square(&first.misses) > (1.0 - CLEAR_GAIN) * root_mean_square(&soft_first.misses) {
            (trial, first) = (soft_trial, soft_first);
        }
    }
    let (bags, clusters_help) = search.experts(&trial, first)?;
    let (may_refit, status) = (search.may_continue(), search.status);
    let members = refit::members(&trial, &bags, may_refit, clusters_help, generator)?;

    let answers = Answers::new(&trial, &bags, &held_back);
    let model = Model {
        variables: data.variables.clone(),
        coding: trial.coding.clone(),
        members: members.iter().map(|(weight, fit)| (*weight, fit.mixture.clone())).collect(),
        exact: answers.exact_variables(),
        misses: answers.percentiles(),
    };
    let scores =
        score(&data.variables, &model.coding, values.as_ref(), &answers.guesses(&model), options.fractional);
    let draws = match options.draws {
        Some(count) => {
            let sampler = Sampler {
                model: &model,
                members: &members,
                training: &trial.whole,
                floors: answers.floors(&model, &values),
            };
            let draws = sampler.draw(data.values.as_ref(), count, options.seed)?;
            draws.iter().map(|draw| Fills::new(table, data, draw, None, options.fractional)).collect()
        }
        None => Vec::new(),
    };
    let (fills, report) = (model.fills(table, data, options), driver.report(status, Certificate::default()));
    let imputation = Imputation::new(table, (data, &model.coding), fills, &scores, options, report);
    let experts = bags.iter().map(Bag::describe).collect();
    Ok(Imputation { draws, experts, model: Some(model), ..imputation })
}

/// A sample of the rows. A variable that is rarely observed brings more rows of its own, or it could not be
/// learnt.
fn training_values(values: &Mat<f64>, generator: &mut Generator) -> Mat<f64> {
    const MIN_OBSERVED: usize = 200;
    let total = values.nrows();
    if total <= MAX_TRAINING_RECORDS {
        return values.clone();
    }
    let mut spare = index::sample(generator, total, total).into_vec();
    let mut rows = spare.split_off(total - MAX_TRAINING_RECORDS);
    for j in 0..values.ncols() {
        let is_observed = |row: &usize| !values[(*row, j)].is_nan();
        let lacking = MIN_OBSERVED.saturating_sub(rows.iter().filter(|row| is_observed(row)).count());
        rows.extend(spare.extract_if(.., |row| is_observed(row)).take(lacking));
    }
    Mat::from_fn(rows.len(), values.ncols(), |i, j| values[(rows[i], j)])
}
