//! `rankfold mmv`.

use std::path::{Path, PathBuf};

use clap::Args;
use rankfold_formats::{Format, Labels, ReadOptions, Target, read_matrix};
use rankfold_linalg::Mat;
use rankfold_tasks::mmv::{self, DEFAULT_FRAME, Dictionary, Input, LCurve, read_weights};
use rankfold_tasks::{Error, overlay};
use serde::Serialize;
use serde_json::json;

use crate::flags::{Reading, Reporting, Stopping};
use crate::session::Session;
use crate::{Exit, Result};

/// Find the few atoms that explain several measurement vectors at once
///
/// Solves min ½‖Y − AX‖² + λ‖X‖₂,₁, real or complex. The methods are auto, which proves its answer, and the
/// textbook admm. The reading flags apply to both files, except --transpose and --variable.
#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  rankfold mmv A.npy Y.npy -o X.npy
  rankfold mmv A.csv Y.csv --lambda-share 0.1 --debias --powers powers.csv --path path.csv
  rankfold mmv identity channels.csv -o active.csv
  rankfold mmv stft hum.wav --debias -o tones.wav"
)]
pub struct Arguments {
    /// A: a file of sensors × atoms, or the word identity or stft
    dictionary: PathBuf,
    /// Y: sensors × vectors, or a WAV recording
    measurements: PathBuf,
    /// Write X, or for stft the signals that are left
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the mean of |X|² along each row
    #[arg(long, value_name = "FILE")]
    powers: Option<PathBuf>,
    /// Refit the rows that are found by least squares, which undoes their shrinkage
    #[arg(long)]
    debias: bool,
    /// A weight for each row of X: 0 frees it, and inf forbids it
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Also solve along a path of λ, write its L-curve, and report the corner
    #[arg(long, value_name = "FILE")]
    path: Option<PathBuf>,
    /// The least λ of the path [default: λmax/1000]
    #[arg(long, value_name = "X", requires = "path")]
    path_from: Option<f64>,
    /// stft: the samples in a frame [default: 1024]
    #[arg(long, value_name = "N")]
    frame: Option<usize>,
    #[command(flatten)]
    solver: Solver,
    #[command(flatten)]
    reading: Reading,
    /// Exchange the dictionary's rows and columns
    #[arg(long, help_heading = "Reading")]
    transpose_dictionary: bool,
    /// The dictionary's array in a MAT or npz file that holds several
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    dictionary_variable: Option<String>,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Debug, Args, Serialize)]
#[command(next_help_heading = "Solving")]
struct Solver {
    /// The weight on the rows' norms [default: chosen from the data]
    #[arg(long, value_name = "X")]
    lambda: Option<f64>,
    /// λ as a share of λmax, the least value that gives X = 0
    #[arg(long, value_name = "X")]
    lambda_share: Option<f64>,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    /// admm: a fixed penalty [default: balances the residuals]
    #[arg(long, value_name = "X")]
    rho: Option<f64>,
    /// admm: a fixed penalty as a share of ‖AᴴA‖
    #[arg(long, value_name = "X")]
    rho_share: Option<f64>,
    /// admm: in place of λ, shorten rows by this share of ‖X + U/ρ‖/√atoms
    #[arg(long, value_name = "X")]
    threshold_share: Option<f64>,
    /// admm: the rule on rows: soft (ℓ2,1), half (ℓ2,½), hard or ridge
    #[arg(long, value_name = "NAME")]
    penalty: Option<String>,
    /// admm: shrink each entry by itself
    #[arg(long)]
    entrywise: bool,
    /// admm: the limit P in ‖X‖² ≤ P
    #[arg(long, value_name = "P")]
    max_power: Option<f64>,
}

impl Arguments {
    fn dictionary(&self) -> Result<Dictionary> {
        let is_stft = self.dictionary == Path::new("stft");
        if self.frame.is_some() && !is_stft {
            return Err(Error::Usage("`frame` applies only to the stft dictionary".into()).into());
        }
        Ok(if is_stft {
            Dictionary::Stft(self.frame.unwrap_or(DEFAULT_FRAME))
        } else if self.dictionary == Path::new("identity") {
            Dictionary::Identity
        } else {
            let (transpose, variable) = (self.transpose_dictionary, self.dictionary_variable.clone());
            let reading = ReadOptions { transpose, variable, ..self.reading.options() };
            Dictionary::Matrix(read_matrix(&self.dictionary, &reading).map_err(|mut error| {
                error.cause = error.cause.replace("`variable`", "`dictionary_variable`");
                error
            })?)
        })
    }

    pub fn run(self) -> Result<Exit> {
        let options = overlay(json!(self.solver))?;
        let sounds = [Format::MATRICES, &[Format::Wav]].concat();
        let targets = [
            Target::new(&self.output, &sounds),
            Target::new(&self.powers, Format::MATRICES),
            Target::new(&self.path, Format::MATRICES),
        ];
        let inputs =
            [self.dictionary.as_path(), &self.measurements].into_iter().chain(self.weights.as_deref());
        let mut session = Session::new(&self.reporting, &inputs.collect::<Vec<_>>(), &targets)?;

        let input = Input::read(self.dictionary()?, &self.measurements, &self.reading.options())?;
        let weights = self.weights.as_deref().map(read_weights).transpose()?;
        let input = Input { weights, debias: self.debias, ..input };
        self.output.iter().try_for_each(|path| input.check_output(path))?;
        let in_file = |error: Error| {
            let message = error.to_string();
            let weights = self.weights.as_ref().filter(|_| message.contains("weight"));
            let dictionary = Some(&self.dictionary).filter(|_| message.contains(" of the dictionary"));
            error.in_file(weights.or(dictionary).unwrap_or(&self.measurements))
        };
        let mut output = mmv::run(&input, &options, &mut session).map_err(in_file)?;
        let curve = self.path.as_ref().map(|_| LCurve::new(&input, &options, self.path_from, &mut session));
        let curve = curve.transpose().map_err(in_file)?;

        self.output.iter().try_for_each(|path| input.stage(&mut session.outputs, path, &output.x))?;
        if let Some(path) = &self.powers {
            let powers = output.powers();
            let labels = Labels { columns: Some(vec!["row".into(), "power".into()]), ..Labels::default() };
            session.outputs.matrix(
                path,
                &Mat::from_fn(powers.len(), 2, |i, j| [i as f64, powers[i]][j]).into(),
                &labels,
            )?;
        }
        if let Some((path, curve)) = self.path.as_ref().zip(curve.as_ref()) {
            let (matrix, labels) = curve.table();
            session.outputs.matrix(path, &matrix, &labels)?;
            output.report = curve.describe(output.report);
        }
        let figures = || {
            mmv::figures(input.rate, &output).into_iter().chain(curve.as_ref().map(LCurve::figure)).collect()
        };
        session.finish(&output.report, figures)
    }
}
