//! `rankfold impute`.

use std::path::{Path, PathBuf};

use clap::Args;
use rankfold_formats::{Format, Target};
use rankfold_tasks::impute::{self, Destinations, Input, Method, Options};
use rankfold_tasks::{Error, overlay};
use serde::Serialize;
use serde_json::json;

use crate::flags::{Reading, Reporting, Stopping};
use crate::session::Session;
use crate::{Exit, Result};

/// How often an interval holds the truth, unless --level says.
const USUAL_LEVEL: f64 = 0.9;

/// Fill the blank cells of a table of records
///
/// Columns may hold numbers, ratings, yes or no, and categories. IDs, dates and free text pass through, and
/// every observed cell comes back as it was typed. The methods are auto, the textbook hrmc, and the baselines
/// chained and mean.
#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  rankfold impute patients.xlsx -o filled.xlsx --missing -99 --plot figures
  rankfold impute survey.csv -o long.csv --draws 20
  rankfold impute survey.csv --save survey.model && rankfold impute new.csv --model survey.model -o filled.csv"
)]
pub struct Arguments {
    /// A text table, a workbook or an array, with one record a row
    input: PathBuf,
    /// Write the filled table, or with --draws the stacked tables
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write a table with 1 where a cell was filled, and 0 elsewhere
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// Write each fill with its interval, or with its chance of being the right category
    #[arg(long, value_name = "FILE")]
    intervals: Option<PathBuf>,
    /// Write the model, to fill new records with
    #[arg(long, value_name = "MODEL")]
    save: Option<PathBuf>,
    /// Fill with a saved model, and fit nothing
    #[arg(long, value_name = "MODEL", conflicts_with = "save")]
    model: Option<PathBuf>,
    /// hrmc: write the coefficient matrix
    #[arg(long, value_name = "FILE")]
    coefficients: Option<PathBuf>,
    #[command(flatten)]
    solver: Solver,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Debug, Args, Serialize)]
#[command(next_help_heading = "Columns")]
struct Columns {
    /// Identifiers, which pass through
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    id: Vec<String>,
    /// Columns that are neither filled nor used
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Unordered categories, even if they are numbers
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Numbers whose fills must be among the values seen
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    ordinal: Vec<String>,
    /// Numbers whose fills are whole
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    integer: Vec<String>,
    /// Numbers whose fills may be any
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    continuous: Vec<String>,
    /// Ordered answers, such as 'never<sometimes<often', for every column that holds only those; may be repeated
    #[arg(long, value_name = "A<B<…")]
    scale: Vec<String>,
    /// Take values such as -99 and 999 as real
    #[arg(long)]
    keep_codes: bool,
    /// Leave the fills of whole numbers and ratings unrounded
    #[arg(long)]
    fractional: bool,
    /// The columns that matter most
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    key: Vec<String>,
    /// How much more they count [default: 2]
    #[arg(long, value_name = "X")]
    key_weight: Option<f64>,
}

#[derive(Debug, Args, Serialize)]
#[command(next_help_heading = "Solving")]
struct Solver {
    /// Draw this many completed tables, for multiple imputation in mice or Stata
    #[arg(long, value_name = "N")]
    draws: Option<usize>,
    /// How often an interval should hold the truth [default: 0.9]
    #[arg(long, value_name = "SHARE", requires = "intervals")]
    level: Option<f64>,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    /// hrmc: survey, clustered or subspaces [default: the best on held-back cells]
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// hrmc: the weight of the error term
    #[arg(long, value_name = "X")]
    lambda: Option<f64>,
    /// hrmc: the weight of the nuclear norms
    #[arg(long, value_name = "X")]
    rank_weight: Option<f64>,
    /// hrmc: the first penalty
    #[arg(long, value_name = "X")]
    mu: Option<f64>,
    /// hrmc: the penalty's growth in each iteration
    #[arg(long, value_name = "X")]
    growth: Option<f64>,
    /// hrmc: the rule on the coefficients: soft, hard, half or ridge
    #[arg(long, value_name = "NAME")]
    penalty: Option<String>,
    /// hrmc: the rule on each item's error
    #[arg(long, value_name = "NAME")]
    error_penalty: Option<String>,
    /// hrmc: do not standardise the columns
    #[arg(long)]
    raw_scales: bool,
    #[command(flatten)]
    #[serde(flatten)]
    columns: Columns,
}

impl Arguments {
    pub fn run(self) -> Result<Exit> {
        let mut options: Options = overlay(json!(self.solver))?;
        options.level = options.level.or(self.intervals.as_ref().map(|_| USUAL_LEVEL));
        for (flag, path, method, name) in [
            ("save", &self.save, Method::Auto, "auto"),
            ("intervals", &self.intervals, Method::Auto, "auto"),
            ("coefficients", &self.coefficients, Method::Hrmc, "hrmc"),
        ] {
            if path.is_some() && options.method != method {
                return Err(Error::Usage(format!("`{flag}` applies only to `method` {name}")).into());
            }
        }
        let targets = [
            Target::new(&self.output, Format::MATRICES),
            Target::new(&self.mask, Format::TABLES),
            Target::new(&self.intervals, Format::TABLES),
            Target::new(&self.coefficients, Format::MATRICES),
            Target::new(&self.save, &[]),
        ];
        let inputs: Vec<&Path> = [self.input.as_path()].into_iter().chain(self.model.as_deref()).collect();
        let mut session = Session::new(&self.reporting, &inputs, &targets)?;

        let model = self.model.as_deref().map(impute::open_model).transpose()?;
        let input = Input::read(&self.input, &self.reading.options())?;
        self.output.iter().try_for_each(|path| input.check_output(path))?;
        let impute::Output { imputation, report } = input.run(model.as_ref(), &options, &mut session)?;
        let figures = self.reporting.plot.as_ref().map(|_| impute::figures(&input.file.table, &imputation));
        if let Some((path, model)) = self.save.as_deref().zip(imputation.model.as_ref()) {
            impute::stage_model(&mut session.outputs, path, model)?;
        }
        let destinations = Destinations {
            table: self.output.as_deref(),
            mask: self.mask.as_deref(),
            intervals: self.intervals.as_deref(),
            coefficients: self.coefficients.as_deref(),
        };
        input.stage(&mut session.outputs, destinations, &imputation)?;
        session.finish(&report, || figures.unwrap_or_default())
    }
}
