//! Recommendation as an experiment.

use std::path::{Path, PathBuf};

use rankfold_admm_core::Silent;
use rankfold_eval::completion::Errors;
use rankfold_eval::ranking::{Ranking, top_k};
use rankfold_linalg::random::{Generator, seeded};
use rankfold_linalg::{Mat, Observed};
use rankfold_recommend::{Ratings, Repeats};
use rankfold_tasks::Report;
use rankfold_tasks::recommend::{self, Input, Options};
use serde::{Deserialize, Serialize};

use crate::{Exchange, Problem, Result, Scores};

/// The length of the lists.
const TOP: usize = 10;

/// Ratings, of which a tenth is held back. A program reads `entries` as for completion, and `pairs` of a user
/// and an item, and writes a column of `predictions`.
#[derive(Debug, Clone, Copy)]
pub struct Recommend;

/// Where the ratings come from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Data {
    /// Generated ratings.
    Ratings(rankfold_synth::completion::Ratings),
    /// A table of users, items and ratings.
    File {
        /// Its path, from the spec's folder.
        path: PathBuf,
    },
}

/// Ratings to learn from.
#[derive(Debug, Clone)]
pub struct Instance {
    /// The ratings, with users and items named by their indices.
    pub input: Input,
    kept: Observed<f64>,
    held_back: Observed<f64>,
}

/// What a method says of the held-back ratings.
#[derive(Debug, Clone)]
pub struct Answer {
    /// A prediction for each, in order.
    pub predictions: Vec<f64>,
    /// Each user's best unrated items, if the method makes lists.
    pub lists: Option<Vec<Vec<usize>>>,
}

pub(super) fn read_ratings(path: &Path) -> Result<Observed<f64>> {
    Ok(Input::read(path, &Default::default(), &Default::default())?.ratings.to_matrix(Repeats::Last)?)
}

/// Nine tenths of the entries, and the rest.
pub(super) fn split(entries: &Observed<f64>, generator: &mut Generator) -> (Observed<f64>, Observed<f64>) {
    entries.hold_out(entries.count() / 10, generator)
}

fn listed(entries: &Observed<f64>, width: usize) -> Mat<f64> {
    let rows: Vec<[f64; 3]> =
        entries.iter().map(|(row, col, value)| [row as f64, col as f64, value]).collect();
    Mat::from_fn(rows.len(), width, |entry, part| rows[entry][part])
}

pub(super) fn write_entries(entries: &Observed<f64>, exchange: &mut Exchange) -> Result<()> {
    exchange.tell("shape", entries.shape());
    exchange.write("entries", &listed(entries, 3).into())
}

impl Problem for Recommend {
    const NAME: &str = "recommend";
    const METRICS: &[&str] = &["rmse", "mae", "precision", "recall", "ndcg", "popular_precision"];
    const EXHIBITS: &[&str] = &[];

    type Data = Data;
    type Options = Options;
    type Instance = Instance;
    type Answer = Answer;

    fn instance(data: &Data, seed: u64, folder: &Path) -> Result<Instance> {
        let all = match data {
            Data::Ratings(settings) => settings.generate(seed)?.observed,
            Data::File { path } => read_ratings(&folder.join(path))?,
        };
        let (kept, held_back) = split(&all, &mut seeded(seed));
        Ok(Instance {
            input: Input { ratings: Ratings::from_matrix(&kept), ..Input::default() },
            kept,
            held_back,
        })
    }

    fn solve(instance: &Instance, options: &Options) -> Result<(Answer, Report)> {
        let output = recommend::run(&instance.input, options, &mut Silent)?;
        let model = &output.saved.model;
        let predict = |(user, item, _)| model.predict(model.users().id(user), model.items().id(item));
        let lists = model
            .top(&output.users, TOP)
            .iter()
            .map(|list| list.iter().map(|place| place.item).collect())
            .collect();
        Ok((
            Answer { predictions: instance.held_back.iter().map(predict).collect(), lists: Some(lists) },
            output.report,
        ))
    }

    /// A held-back rating of at least the mean is a like.
    fn score(
        Instance { kept, held_back, .. }: &Instance,
        answer: &Answer,
        scores: &mut Scores,
    ) -> Result<()> {
        let errors =
            Errors::of(answer.predictions.iter().zip(held_back.values()).map(|(found, truth)| found - truth));
        scores.set("rmse", errors.rmse);
        scores.set("mae", errors.mae);
        let Some(lists) = &answer.lists else { return Ok(()) };
        let (liked, counts) =
            (kept.values().iter().sum::<f64>() / kept.count() as f64, kept.pattern().col_counts());
        let ranking = Ranking::of(held_back, liked, TOP, |user| lists[user].clone());
        scores.set("precision", ranking.precision);
        scores.set("recall", ranking.recall);
        scores.set("ndcg", ranking.ndcg);

        let by_count = top_k(counts.iter().map(|&count| count as f64).enumerate(), usize::MAX);
        let popular = |user: usize| {
            let unrated = by_count
                .iter()
                .map(|best| best.0)
                .filter(|&item| kept.pattern().columns(user).binary_search(&(item as u32)).is_err());
            unrated.take(TOP).collect()
        };
        scores.set("popular_precision", Ranking::of(held_back, liked, TOP, popular).precision);
        Ok(())
    }

    fn export(instance: &Instance, exchange: &mut Exchange) -> Result<()> {
        write_entries(&instance.kept, exchange)?;
        exchange.write("pairs", &listed(&instance.held_back, 2).into())
    }

    fn import(instance: &Instance, exchange: &Exchange) -> Result<Answer> {
        let predictions = exchange.read("predictions", Some((instance.held_back.count(), 1)))?.cast::<f64>();
        Ok(Answer { predictions: predictions.col_as_slice(0).to_vec(), lists: None })
    }
}
