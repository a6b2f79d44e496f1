//! `rankfold recommend`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use rankfold_formats::{Format, Target};
use rankfold_tasks::recommend::{self, Input, Options, Pairs, Saved};
use rankfold_tasks::{Error, overlay};
use serde::Serialize;
use serde_json::json;

use crate::flags::{Reading, Reporting, Stopping};
use crate::session::Session;
use crate::{Exit, Result};

const USUAL_TOP: usize = 10;

/// Predict ratings, and list each user's best unrated items
///
/// The first three columns are the user, the item and the rating. IDs are text.
#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  rankfold recommend ratings.csv --top 10 -o lists.csv --save shop.model
  rankfold recommend ratings.csv --predict pairs.csv --predictions predicted.csv
  rankfold recommend newcomers.csv --model shop.model --top 5 -o lists.csv"
)]
pub struct Arguments {
    /// A table of ratings, or a sparse array of users by items
    #[arg(required_unless_present = "model")]
    ratings: Option<PathBuf>,
    /// The length of each user's list [default: 10]
    #[arg(long, value_name = "K")]
    top: Option<NonZeroUsize>,
    /// Write the lists, as the columns user, item, rank, prediction and score
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A table of users and items to predict
    #[arg(long, value_name = "PAIRS")]
    predict: Option<PathBuf>,
    /// Write those rows, with a column prediction
    #[arg(long, value_name = "FILE", requires = "predict")]
    predictions: Option<PathBuf>,
    /// Write each user's offset and latent factors as a table
    #[arg(long, value_name = "FILE")]
    user_factors: Option<PathBuf>,
    /// Write each item's offset and latent factors as a table
    #[arg(long, value_name = "FILE")]
    item_factors: Option<PathBuf>,
    /// Save the model, which holds the ratings too
    #[arg(long, value_name = "MODEL")]
    save: Option<PathBuf>,
    /// Use a saved model, and fold any ratings into it with no refit
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,
    #[command(flatten)]
    solver: Solver,
    #[command(flatten)]
    reading: Reading,
    /// The column of users, by name or by number from 1
    #[arg(long, value_name = "COLUMN", help_heading = "Reading")]
    user_column: Option<String>,
    /// The column of items
    #[arg(long, value_name = "COLUMN", help_heading = "Reading")]
    item_column: Option<String>,
    /// The column of ratings
    #[arg(long, value_name = "COLUMN", help_heading = "Reading")]
    rating_column: Option<String>,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Debug, Args, Serialize)]
#[command(next_help_heading = "Fitting")]
struct Solver {
    /// What counts when a user rates an item again: last or mean [default: last]
    #[arg(long, value_name = "RULE")]
    repeats: Option<String>,
    /// A cap on the number of latent factors
    #[arg(long, value_name = "K")]
    rank: Option<usize>,
    /// The weight of ln(1 + an item's ratings) in a list's score [default: chosen on held-back ratings]
    #[arg(long, value_name = "X")]
    popularity: Option<f64>,
    /// The weight of being rated together with the user's items [default: chosen likewise]
    #[arg(long, value_name = "X")]
    affinity: Option<f64>,
    /// Accept IDs such as 007 and 7 as different ones
    #[arg(long)]
    text_ids: bool,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
}

impl Arguments {
    fn options(&self) -> Result<Options> {
        let mut given = json!(self.solver);
        if given["method"].take().as_str().is_some_and(|method| method != "auto") {
            return Err(Error::Usage("the only `method` for ratings is auto".into()).into());
        }
        let mut options: Options = overlay(given)?;
        // Choosing the blend takes a second fit, which is wasted where no list can come of it.
        let has_others = self.predict.is_some() || self.user_factors.is_some() || self.item_factors.is_some();
        if has_others
            && self.top.is_none()
            && [&self.output, &self.save, &self.model].iter().all(|path| path.is_none())
        {
            options.popularity.get_or_insert(0.0);
        }
        Ok(options)
    }

    pub fn run(self) -> Result<Exit> {
        let (options, reading) = (self.options()?, self.reading.options());
        let tables = [&self.output, &self.predictions, &self.user_factors, &self.item_factors];
        let targets =
            [&tables.map(|path| Target::new(path, Format::TABLES))[..], &[Target::new(&self.save, &[])]]
                .concat();
        let inputs: Vec<&Path> =
            [&self.ratings, &self.predict, &self.model].into_iter().flatten().map(PathBuf::as_path).collect();
        let mut session = Session::new(&self.reporting, &inputs, &targets)?;

        let columns = [self.user_column, self.item_column, self.rating_column];
        let input = self
            .ratings
            .as_ref()
            .map(|path| Input::read(path, &reading, &columns))
            .transpose()?
            .unwrap_or_default();
        let pairs = self.predict.as_ref().map(|path| Pairs::read(path, &reading)).transpose()?;
        let output = match &self.model {
            Some(path) => recommend::reuse(Saved::open(path)?, &input, &options),
            None => recommend::run(&input, &options, &mut session),
        };
        let mut output = output.map_err(|error| error.in_file(inputs[0]))?;

        let outputs = &mut session.outputs;
        if let Some(pairs) = pairs {
            pairs.predict(
                &mut output,
                options.text_ids,
                self.predictions.as_deref().map(|path| (&mut *outputs, path)),
            )?;
        }
        self.output
            .iter()
            .try_for_each(|path| output.stage_top(outputs, path, self.top.map_or(USUAL_TOP, usize::from)))?;
        self.user_factors.iter().try_for_each(|path| output.stage_factors(outputs, path, true))?;
        self.item_factors.iter().try_for_each(|path| output.stage_factors(outputs, path, false))?;
        self.save.iter().try_for_each(|path| output.saved.stage(outputs, path))?;
        session.finish(&output.report, || recommend::figures(&output))
    }
}
