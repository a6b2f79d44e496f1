//! Predicting ratings, and listing each user's best items.

mod pairs;
mod saved;

use std::path::Path;
use std::time::Instant;

pub use pairs::Pairs;
use rankfold_admm_core::{Observer, Status};
use rankfold_eval::ranking::Ranking;
use rankfold_formats::long::{Columns, Layout, read_long};
use rankfold_formats::text::Dialect;
use rankfold_formats::{Outputs, ReadOptions};
use rankfold_linalg::MatRef;
pub use rankfold_recommend::Options;
use rankfold_recommend::{Model, Ratings, Side, fit_observed};
use rankfold_table::{Cell, Column, Table};
use rankfold_viz::{Axis, Figure, Panel, Plot, Series, Style};
pub use saved::Saved;
use serde_json::json;

use crate::{Error, NamedFigure, Report, Result, convergence};

/// Ratings, with what else their file said.
#[derive(Debug, Clone, Default)]
pub struct Input {
    /// The ratings.
    pub ratings: Ratings,
    /// Their columns' names, and their dialect.
    pub layout: Layout,
}

impl Input {
    /// Reads a long table.
    pub fn read(path: &Path, reading: &ReadOptions, columns: &Columns) -> Result<Self> {
        if reading.transpose || reading.variable.is_some() {
            return Err(Error::Usage("ratings take neither `transpose` nor `variable`: choose columns with `user_column` and `item_column`".into()));
        }
        let mut ratings = Ratings::default();
        let layout =
            read_long(path, reading, columns, |user, item, rating| ratings.push(user, item, rating))?;
        if ratings.count() == 0 {
            return Err(rankfold_formats::Error::new(path, "it holds no ratings").into());
        }
        Ok(Self { ratings, layout })
    }
}

/// A model that is ready to answer.
#[derive(Debug, Clone)]
pub struct Output {
    /// The model, and the names of its columns.
    pub saved: Saved,
    /// The users whom lists are for: those in the ratings, or with no ratings all of them.
    pub users: Vec<usize>,
    /// How tables are written.
    pub dialect: Dialect,
    /// How the fit went.
    pub report: Report,
}

/// Fits a model.
pub fn run(input: &Input, options: &Options, observer: &mut dyn Observer) -> Result<Output> {
    let started = Instant::now();
    let fitted = fit_observed(&input.ratings, options, observer)?;
    let report = describe(Report::new("recommend", "auto", started, fitted.report), &fitted.model, input);
    let mut report = report
        .with("repeats", fitted.repeats)
        .with("noise", fitted.learned.noise)
        .with("held_back_rmse", fitted.learned.held_back_rmse);
    if let Some(validation) = fitted.validation {
        let scores = |Ranking { precision, recall, ndcg, .. }| json!({"precision": precision, "recall": recall, "ndcg": ndcg});
        report = report
            .with("held_back_rmse", validation.errors.rmse)
            .with("held_back_mae", validation.errors.mae);
        report = report
            .with("top_10", scores(validation.lists))
            .with("most_popular_10", scores(validation.most_popular));
    }
    let users = (0..fitted.model.users().ids().len()).collect();
    let saved = Saved { model: fitted.model, columns: input.layout.names.clone() };
    Ok(Output { saved, users, dialect: input.layout.dialect.clone(), report })
}

/// Folds any ratings into a saved model, with no refit.
pub fn reuse(mut saved: Saved, input: &Input, options: &Options) -> Result<Output> {
    let started = Instant::now();
    if *options
        != (Options {
            repeats: options.repeats,
            text_ids: options.text_ids,
            seed: options.seed,
            ..Options::default()
        })
    {
        return Err(Error::Usage(
            "a `model` is not refitted, so it takes none of the options for fitting".into(),
        ));
    }
    let folded = saved.model.fold_in(&input.ratings, options.repeats, options.text_ids)?;
    let mut direct = rankfold_admm_core::Report::direct(Status::Converged, None, None);
    if let unseen @ 1.. = folded.ratings_of_unseen_items {
        direct.warnings.push(format!("{unseen} ratings are of items that the model has never seen, and were left out: refit to learn them"));
    }
    let mut report = describe(Report::new("recommend", "fold_in", started, direct), &saved.model, input);
    report.details.extend(json!(folded).as_object().cloned().unwrap_or_default());
    let users =
        if input.ratings.count() > 0 { folded.users } else { (0..saved.model.users().ids().len()).collect() };
    Ok(Output { saved, users, dialect: input.layout.dialect.clone(), report })
}

fn describe(report: Report, model: &Model, input: &Input) -> Report {
    let report = report
        .noting(&input.layout.notes)
        .with("rank", model.rank())
        .with("mean", model.mean())
        .with("ratings", input.ratings.count());
    report
        .with("users", model.users().ids().len())
        .with("items", model.items().ids().len())
        .with("blend", model.blend())
}

fn numbers(name: impl Into<String>, values: impl IntoIterator<Item = f64>, dialect: &Dialect) -> Column {
    let mut column = Column::of_numbers(name, values);
    if dialect.decimal != '.' {
        column.set_decimal(dialect.decimal);
    }
    column
}

fn words<'a>(name: &str, words: impl IntoIterator<Item = &'a str>) -> Column {
    let mut column = Column::new(name);
    words.into_iter().for_each(|word| column.push(word, Cell::Text));
    column
}

impl Output {
    /// Stages each user's best `k` unrated items, as the columns user, item, rank, prediction and score.
    pub fn stage_top(&mut self, outputs: &mut Outputs, path: &Path, k: usize) -> Result<()> {
        /// The memory that one place in a list takes, as a row of the table.
        const BYTES_PER_PLACE: f64 = 250.0;
        let (started, model, dialect) = (Instant::now(), &self.saved.model, &self.dialect);
        let count = self.users.len() as f64 * k.min(model.items().ids().len()) as f64;
        rankfold_formats::require_memory(path, BYTES_PER_PLACE * count, "this table", "lower `top`")?;
        let lists = model.top(&self.users, k);
        self.report.solve_seconds += started.elapsed().as_secs_f64();
        let places = || {
            self.users
                .iter()
                .zip(&lists)
                .flat_map(|(&user, list)| (1..).zip(list).map(move |(rank, place)| (user, rank, place)))
        };
        let columns = vec![
            words("user", places().map(|(user, ..)| model.users().id(user))),
            words("item", places().map(|(.., place)| model.items().id(place.item))),
            numbers("rank", places().map(|(_, rank, _)| f64::from(rank)), dialect),
            numbers("prediction", places().map(|(.., place)| place.prediction), dialect),
            numbers("score", places().map(|(.., place)| place.score), dialect),
        ];
        Ok(outputs.table(path, &Table { columns }, true, dialect)?)
    }

    /// Stages a table of the users' factors, or the items': the ID, the offset, and one column for each factor.
    pub fn stage_factors(&self, outputs: &mut Outputs, path: &Path, of_users: bool) -> Result<()> {
        let model = &self.saved.model;
        let (name, side): (_, &Side) =
            if of_users { ("user", model.users()) } else { ("item", model.items()) };
        let factors: MatRef<f64> = side.factors();
        let mut columns =
            vec![words(name, side.ids()), numbers("offset", side.offsets().iter().copied(), &self.dialect)];
        columns.extend(
            (1..)
                .zip(factors.col_iter())
                .map(|(k, factor)| numbers(format!("factor_{k}"), factor.iter().copied(), &self.dialect)),
        );
        Ok(outputs.table(path, &Table { columns }, true, &self.dialect)?)
    }
}

/// The strength of each factor, the items in the first two, and the convergence.
pub fn figures(output: &Output) -> Vec<NamedFigure> {
    /// The most items that are drawn.
    const MAX_POINTS: usize = 2000;
    let items = output.saved.model.items().factors();
    let strengths: Vec<f64> = items.col_iter().map(|factor| factor.squared_norm_l2()).collect();
    let spectrum = Plot::new(Axis::linear("factor"), Axis::log("singular value")).with(Series::indexed(
        "",
        Style::Marked,
        &strengths,
    ));
    let mut panels = vec![Panel::new("Strength", spectrum)];
    if items.ncols() >= 2 {
        let points =
            items.row_iter().step_by(items.nrows().div_ceil(MAX_POINTS)).map(|item| (item[0], item[1]));
        panels.push(Panel::new(
            "Items",
            Plot::new(Axis::linear("factor 1"), Axis::linear("factor 2")).with(Series::new(
                "",
                Style::Points,
                points,
            )),
        ));
    }
    vec![("factors".into(), Figure::new("Latent factors", panels)), convergence(&output.report.history)]
}
