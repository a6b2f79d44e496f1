//! Fitting a model, and choosing its blend on held-back ratings.

use std::collections::HashMap;
use std::time::Instant;

use rankfold_admm_core::{Observer, Report, Silent, Status};
use rankfold_eval::completion::Errors;
use rankfold_eval::ranking::Ranking;
use rankfold_linalg::random::seeded;
use rankfold_linalg::{Error, Observed, Result, require_non_negative};
use rankfold_mc::{Learned, complete_observed};
use serde::{Deserialize, Serialize};

use crate::model::Model;
use crate::ranking::{Blend, company};
use crate::ratings::{Ratings, Repeats};

/// The length of the lists that are judged.
const LIST: usize = 10;
/// With fewer ratings, a tenth of them is too little to choose a blend by.
const MIN_TO_VALIDATE: usize = 500;
/// Users × items scored for each blend, beyond which only a sample of users is judged.
const MAX_SCORES: usize = 20_000_000;
const MIN_USERS: usize = 300;
/// Popularity and affinity in deviations of the ratings, from the mildest blend to the strongest.
const BLENDS: [(f64, f64); 10] = [
    (0.0, 0.0),
    (0.1, 0.0),
    (0.25, 0.0),
    (0.5, 0.0),
    (0.1, 1.0),
    (0.1, 2.0),
    (0.1, 4.0),
    (1.5, 0.0),
    (0.1, 8.0),
    (0.5, 16.0),
];

/// How to fit a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// What counts when a user rates an item more than once.
    pub repeats: Repeats,
    /// The most latent factors.
    pub rank: Option<usize>,
    /// [`Blend::popularity`]. If neither weight is given, both are chosen on held-back ratings, which takes a
    /// second fit. If one is, the other is zero.
    pub popularity: Option<f64>,
    /// [`Blend::affinity`].
    pub affinity: Option<f64>,
    /// Take IDs that are the same number, such as `007` and `7`, for different ones without complaint.
    pub text_ids: bool,
    /// The change of the predictions in a sweep, over the noise, at which a fit has converged (1e-2).
    pub tol: Option<f64>,
    /// The most sweeps of each fit.
    pub max_iter: Option<usize>,
    /// The most seconds.
    pub time_limit: Option<f64>,
    /// Seeds the held-back ratings and the random starts.
    pub seed: u64,
}

/// A model, and what is known of its quality.
#[derive(Debug, Clone)]
pub struct Fitted {
    /// The model, fitted to all the ratings.
    pub model: Model,
    /// Ratings that repeat an earlier one of the same user and item.
    pub repeats: usize,
    /// The noise, and the error on a few held-back ratings.
    pub learned: Learned,
    /// The scores of a second fit, if the blend was chosen by one.
    pub validation: Option<Validation>,
    /// How the fit ended.
    pub report: Report,
}

/// How a model of nine tenths of the ratings does on the rest. A rating of at least the mean is a like.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Validation {
    /// Of the predictions.
    pub errors: Errors,
    /// Of top-10 lists. They are a little hopeful, since the blend was chosen by them.
    pub lists: Ranking,
    /// Of lists of the ten most rated items.
    pub most_popular: Ranking,
}

/// Fits a model to ratings.
pub fn fit(ratings: &Ratings, options: &Options) -> Result<Fitted> {
    fit_observed(ratings, options, &mut Silent)
}

/// [`fit`], with an observer of each sweep.
pub fn fit_observed(ratings: &Ratings, options: &Options, observer: &mut dyn Observer) -> Result<Fitted> {
    require_non_negative("popularity", options.popularity)?;
    require_non_negative("affinity", options.affinity)?;
    if ratings.count() == 0 {
        return Err(Error::input("there are no ratings"));
    }
    let (started, Options { rank, tol, max_iter, time_limit, seed, .. }) = (Instant::now(), options.clone());
    let mut solver = rankfold_mc::Options { rank, tol, max_iter, time_limit, seed, ..Default::default() };
    let matrix = ratings.to_matrix(options.repeats)?;
    let completion = complete_observed(&matrix, &solver, observer)?;
    let given =
        Blend { popularity: options.popularity.unwrap_or(0.0), affinity: options.affinity.unwrap_or(0.0) };
    let mut model = Model { blend: given, ..Model::new(ratings, &matrix, &completion) };
    let learned = completion.learned.expect("the default method reports what it learnt");

    // Ratings are always noisy and thinly observed, so the solver's warnings about that would say nothing.
    let mut report = Report { warnings: Vec::new(), ..completion.report };
    if matrix.count() < MIN_TO_VALIDATE {
        report.warnings.push(format!(
            "with only {} ratings, expect little more than average ratings: collect more",
            matrix.count()
        ));
    } else if model.rank() == 0 {
        report.warnings.push("no tastes were found beyond each user's and item's average, so predictions are not personal: collect more ratings for each".into());
    }

    let mut validation = None;
    if options.popularity.or(options.affinity).is_none()
        && matrix.count() >= MIN_TO_VALIDATE
        && report.status.is_success()
    {
        solver.time_limit = time_limit.map(|limit| (limit - started.elapsed().as_secs_f64()).max(1e-9));
        let (kept, held_back) = matrix.hold_out(matrix.count() / 10, &mut seeded(seed));
        let second = complete_observed(&kept, &solver, observer)?;
        if let status @ (Status::Interrupted | Status::TimeLimit) = second.report.status {
            report.status = status;
        } else {
            let (blend, scores) = validate(
                &Model { company: company(&kept, seed)?, ..Model::new(ratings, &kept, &second) },
                &held_back,
            );
            (model.blend, validation) = (blend, Some(scores));
        }
    }
    if model.blend.affinity > 0.0 {
        model.company = company(&matrix, seed)?;
    }
    Ok(Fitted { model, repeats: ratings.count() - matrix.count(), learned, validation, report })
}

/// The mildest blend whose precision is as good as the best's, within chance.
fn validate(model: &Model, held_back: &Observed<f64>) -> (Blend, Validation) {
    let (values, (users, items)) = (held_back.values(), held_back.shape());
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let deviation = Errors::of(values.iter().map(|rating| rating - mean)).rmse;
    // Where all ratings are equal, as with purchases, any unit will do, and every rating is a like.
    let (unit, liked) = if model.scale.0 < model.scale.1 { (deviation, mean) } else { (1.0, model.scale.0) };
    let blends = BLENDS
        .map(|(popularity, affinity)| Blend { popularity: unit * popularity, affinity: unit * affinity });

    let stride = users.div_ceil((MAX_SCORES / items).max(MIN_USERS));
    let judged: Vec<usize> = (0..users).step_by(stride).collect();
    let lists = model.score(&judged, |mut scores| {
        let lists =
            blends.map(|blend| scores.list(blend, LIST).iter().map(|place| place.item).collect::<Vec<_>>());
        (scores.user, (lists, scores.most_popular(LIST)))
    });
    let lists: HashMap<_, _> = lists.into_iter().collect();
    let sampled = held_back.map(|user, _, rating| if user % stride == 0 { rating } else { f64::MIN });
    let rankings: Vec<_> = (0..blends.len())
        .map(|at| Ranking::of(&sampled, liked, LIST, |user| lists[&user].0[at].clone()))
        .collect();

    let hits = |ranking: &Ranking| ranking.precision * (LIST * ranking.users) as f64;
    let most = rankings.iter().map(hits).fold(0.0, f64::max);
    let chosen = rankings.iter().position(|ranking| hits(ranking) >= most - 2.0 * most.sqrt()).unwrap_or(0);
    let validation = Validation {
        errors: Errors::on(held_back, |user, item| model.predict_at(Some(user), Some(item))),
        lists: rankings[chosen],
        most_popular: Ranking::of(&sampled, liked, LIST, |user| lists[&user].1.clone()),
    };
    (blends[chosen], validation)
}
