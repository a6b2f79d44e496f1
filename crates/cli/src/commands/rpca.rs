//! `rankfold rpca`.

use std::path::{Path, PathBuf};

use clap::Args;
use rankfold_formats::media::{ClipOptions, Scale};
use rankfold_formats::{Format, ReadOptions, Target, read_matrix};
use rankfold_imaging::frames::Rendering;
use rankfold_tasks::overlay;
use rankfold_tasks::rpca::{self, Input};
use serde::Serialize;
use serde_json::{Value, json};

use crate::flags::{Reading, Reporting, Stopping, json_or_text};
use crate::session::Session;
use crate::{Exit, Result};

/// Split a matrix or a video into a low-rank part and a sparse part
///
/// Solves min ‖L‖* + λ‖S‖₁ subject to L + S = M. NaN is a missing entry, and a video is one column a frame.
/// The methods are auto, which proves its answer, and the textbook alm.
#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  rankfold rpca data.csv --low-rank L.csv --sparse S.csv
  rankfold rpca street.avi --scale 0.25 --frames 200 --low-rank background.mp4 --sparse foreground.mp4"
)]
pub struct Arguments {
    /// A matrix, a video, a GIF or a folder of frames
    input: PathBuf,
    /// Write L, or the background
    #[arg(long, value_name = "FILE")]
    low_rank: Option<PathBuf>,
    /// Write S, or the foreground
    #[arg(long, value_name = "FILE")]
    sparse: Option<PathBuf>,
    /// Write L as the arrays u, s and v
    #[arg(long, value_name = "FILE")]
    factors: Option<PathBuf>,
    /// Split the input against the subspace in an earlier --factors file, with no new fit
    #[arg(long, value_name = "FILE", conflicts_with = "factors")]
    basis: Option<PathBuf>,
    #[command(flatten)]
    solver: Solver,
    #[command(flatten)]
    video: Video,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Debug, Args, Serialize)]
#[command(next_help_heading = "Solving")]
struct Solver {
    /// The weight on the sparse part [default: 1/√(share observed × longer side)]
    #[arg(long, value_name = "X")]
    lambda: Option<f64>,
    /// The deviation of dense noise on every entry, or auto to estimate it
    #[arg(long, value_name = "SIGMA|auto", value_parser = json_or_text)]
    noise: Option<Value>,
    /// Keep L from going negative
    #[arg(long)]
    nonnegative: bool,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    /// The first penalty
    #[arg(long, value_name = "X")]
    mu: Option<f64>,
    /// alm: the penalty's growth in each iteration
    #[arg(long, value_name = "X")]
    growth: Option<f64>,
    /// alm: a cap on the rank of L
    #[arg(long, visible_alias = "rank", value_name = "K")]
    max_rank: Option<usize>,
    /// alm: the SVD engine: full, gram, partial or randomized
    #[arg(long, value_name = "NAME")]
    svd: Option<String>,
    /// alm: the rule on singular values: soft, hard, half or ridge
    #[arg(long, value_name = "NAME")]
    penalty: Option<String>,
    /// alm: the rule on the entries of S
    #[arg(long, value_name = "NAME")]
    sparse_penalty: Option<String>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Video")]
struct Video {
    /// Shrink the frames by a factor such as 0.25, or to a size such as 192x144
    #[arg(long, value_name = "FACTOR|WxH")]
    scale: Option<Scale>,
    /// Skip this many frames
    #[arg(long, value_name = "N")]
    start: Option<usize>,
    /// Take at most this many frames
    #[arg(long, value_name = "N")]
    frames: Option<usize>,
    /// Drop colour, which is three times as fast
    #[arg(long, alias = "gray")]
    grey: bool,
}

impl Arguments {
    pub fn run(self) -> Result<Exit> {
        let options = overlay(json!(self.solver))?;
        let parts = [Format::MATRICES, Format::CLIPS].concat();
        let targets = [
            Target::new(&self.low_rank, &parts),
            Target::new(&self.sparse, &parts),
            Target::new(&self.factors, Format::ARCHIVES),
        ];
        let inputs: Vec<&Path> = [self.input.as_path()].into_iter().chain(self.basis.as_deref()).collect();
        let mut session = Session::new(&self.reporting, &inputs, &targets)?;

        let Video { scale, start, frames, grey } = self.video;
        let clipping = ClipOptions { scale, start: start.unwrap_or_default(), frames, grey };
        let input = Input::read(&self.input, &self.reading.options(), &clipping)?;
        self.low_rank.iter().chain(&self.sparse).try_for_each(|path| input.check_output(path))?;
        let output = match &self.basis {
            None => rpca::run(&input, &options, &mut session),
            Some(path) => {
                let basis =
                    read_matrix(path, &ReadOptions { variable: Some("u".into()), ..ReadOptions::default() })?;
                rpca::project(&input, &basis.matrix, &options, &mut session)
            }
        };
        let output = output.map_err(|error| error.in_file(&self.input))?;

        for (path, part, rendering) in [
            (&self.low_rank, &output.low_rank, Rendering::Value),
            (&self.sparse, &output.sparse, Rendering::Size),
        ] {
            path.iter().try_for_each(|path| input.stage(&mut session.outputs, path, part, rendering))?;
        }
        self.factors.iter().try_for_each(|path| session.outputs.arrays(path, &output.factors))?;
        session.finish(&output.report, || rpca::figures(&input, &output))
    }
}
