//! Flags that the solving commands share. None has a default of its own: those live in the solvers' options.

use std::path::PathBuf;

use clap::Args;
use rankfold_formats::ReadOptions;
use serde::Serialize;
use serde_json::Value;

/// Which method runs, and when it stops. A command flattens this into its solver's flags.
#[derive(Debug, Args, Serialize)]
pub struct Stopping {
    /// The method [default: auto]
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// The relative gap or residual at which to stop
    #[arg(long, value_name = "X")]
    tol: Option<f64>,
    /// The most iterations
    #[arg(long, value_name = "N")]
    max_iter: Option<usize>,
    /// The most seconds to solve for
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<f64>,
    /// Seeds whatever is random
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

/// How to read the input.
#[derive(Debug, Args)]
#[command(next_help_heading = "Reading")]
pub struct Reading {
    /// Exchange the input's rows and columns
    #[arg(long)]
    transpose: bool,
    /// The first row holds names
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data
    #[arg(long)]
    no_header: bool,
    /// The first column holds names
    #[arg(long, conflicts_with = "no_row_labels")]
    row_labels: bool,
    /// The first column is data
    #[arg(long)]
    no_row_labels: bool,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The array in a MAT or npz file that holds several
    #[arg(long, value_name = "NAME")]
    variable: Option<String>,
    /// Further words or numbers that mean a missing value
    #[arg(long, value_name = "TOKEN,…", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// What separates cells: one character, tab, space or ::
    #[arg(long, value_name = "TEXT")]
    delimiter: Option<String>,
    /// The decimal mark, . or ,
    #[arg(long, value_name = "MARK")]
    decimal: Option<char>,
    /// The text encoding, such as utf-16, windows-1252 or gbk
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
}

impl Reading {
    pub fn options(&self) -> ReadOptions {
        let choice = |yes: bool, no: bool| (yes || no).then_some(yes);
        ReadOptions {
            transpose: self.transpose,
            header: choice(self.header, self.no_header),
            row_labels: choice(self.row_labels, self.no_row_labels),
            sheet: self.sheet.clone(),
            variable: self.variable.clone(),
            missing: self.missing.clone(),
            delimiter: self.delimiter.clone(),
            decimal: self.decimal,
            encoding: self.encoding.clone(),
        }
    }
}

/// What to report.
#[derive(Debug, Args)]
#[command(next_help_heading = "Reporting")]
pub struct Reporting {
    /// Print the report as one JSON object, and nothing else, on standard output
    #[arg(long)]
    pub json: bool,
    /// Write each iteration's measures as a table
    #[arg(long, value_name = "FILE")]
    pub history: Option<PathBuf>,
    /// Print each iteration's measures as they come
    #[arg(long, short)]
    pub verbose: bool,
    /// Write this problem's figures into a folder
    #[arg(long, value_name = "DIR")]
    pub plot: Option<PathBuf>,
}

/// Parses a flag that takes a number or a word. Whatever is JSON is read as such, and the rest is text.
pub fn json_or_text(text: &str) -> Result<Value, std::convert::Infallible> {
    let number = || text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from);
    Ok(serde_json::from_str(text).ok().or_else(number).unwrap_or_else(|| text.into()))
}
