//! `rankfold complete`.

use std::path::{Path, PathBuf};

use clap::Args;
use rankfold_formats::{Format, Target};
use rankfold_tasks::complete::{self, Input, Mask, Options};
use rankfold_tasks::{Error, overlay};
use serde::Serialize;
use serde_json::json;

use crate::flags::{Reading, Reporting, Stopping};
use crate::session::Session;
use crate::{Exit, Result};

/// Fill in the missing entries of a matrix, or the holes in a picture
///
/// Missing entries are NaN or empty cells; in a sparse file, whatever is not listed. With no flags it learns
/// the rank, the noise and the offsets, and measures its own error. The methods are auto, the textbook admm,
/// and the baseline svt.
#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  rankfold complete gaps.csv -o filled.csv
  rankfold complete entries.mtx --lambda 15 --factors model.npz
  rankfold complete photo.png --holes scratches.png -o mended.png"
)]
pub struct Arguments {
    /// A matrix or a picture
    input: PathBuf,
    /// Write the observed entries as they are, and estimates elsewhere
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the model as the arrays u, s and v, and row_offset and col_offset if it has them
    #[arg(long, value_name = "FILE")]
    factors: Option<PathBuf>,
    /// A mask whose non-zero entries mark the missing ones
    #[arg(long, value_name = "MASK", conflicts_with = "observed")]
    holes: Option<PathBuf>,
    /// A mask whose non-zero entries mark the known ones
    #[arg(long, value_name = "MASK")]
    observed: Option<PathBuf>,
    #[command(flatten)]
    solver: Solver,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Debug, Args, Serialize)]
#[command(next_help_heading = "Solving")]
struct Solver {
    /// Solve min ½‖P(Z − A)‖² + X‖Z‖*, with no centring or scaling
    #[arg(long, value_name = "X")]
    lambda: Option<f64>,
    /// Solve min ‖Z‖* subject to P(Z) = P(A)
    #[arg(long)]
    exact: bool,
    /// A cap on the rank
    #[arg(long, value_name = "K")]
    rank: Option<usize>,
    /// Whether to learn a mean and an offset for each row and column [default: true for real data]
    #[arg(long, value_name = "BOOL")]
    offsets: Option<bool>,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    /// admm: hold the observed entries fixed, which solves the exact problem
    #[arg(long)]
    pinned: bool,
    /// admm: the penalty parameter, which has no units
    #[arg(long, value_name = "X")]
    rho: Option<f64>,
    /// admm: multiply ρ by ‖P(A)‖/√(mn), as tutorials do
    #[arg(long)]
    scale_rho: bool,
    /// admm: the norm on Z: nuclear, weighted or frobenius
    #[arg(long, value_name = "NAME")]
    penalty: Option<String>,
    /// admm and svt: the SVD engine: full, gram, partial or randomized
    #[arg(long, value_name = "NAME")]
    svd: Option<String>,
    /// svt: the threshold
    #[arg(long, value_name = "X")]
    tau: Option<f64>,
    /// svt: the step
    #[arg(long, value_name = "X")]
    delta: Option<f64>,
}

impl Arguments {
    pub fn run(self) -> Result<Exit> {
        let options: Options = overlay(json!(self.solver))?;
        options.check()?;
        let filled = [Format::MATRICES, &[Format::Image]].concat();
        let targets = [Target::new(&self.output, &filled), Target::new(&self.factors, Format::ARCHIVES)];
        let inputs: Vec<&Path> = [&self.input]
            .into_iter()
            .chain(&self.holes)
            .chain(&self.observed)
            .map(PathBuf::as_path)
            .collect();
        let mut session = Session::new(&self.reporting, &inputs, &targets)?;

        let mask = self.holes.as_deref().map(Mask::Holes).or(self.observed.as_deref().map(Mask::Observed));
        let input = Input::read(&self.input, &self.reading.options(), mask)?;
        self.output.iter().try_for_each(|path| input.check_output(path))?;
        if self.factors.is_some() && complete::uses_patches(&input, &options) {
            let advice = "give `rank` or `lambda` for one model of the whole picture";
            return Err(Error::Usage(format!(
                "a picture is filled patch by patch, and has no `factors`: {advice}"
            ))
            .into());
        }
        let output =
            complete::run(&input, &options, &mut session).map_err(|error| error.in_file(&self.input))?;

        self.output.iter().try_for_each(|path| output.stage(&input, &mut session.outputs, path))?;
        self.factors.iter().try_for_each(|path| session.outputs.arrays(path, &output.factors()))?;
        session.finish(&output.report, || complete::figures(&input, &output))
    }
}
