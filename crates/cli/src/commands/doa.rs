//! `rankfold doa`.

use std::path::{Path, PathBuf};

use clap::Args;
use rankfold_formats::{Format, Target};
use rankfold_tasks::doa::{self, Input, spectrum_table};
use rankfold_tasks::{Error, overlay};
use serde::Serialize;
use serde_json::json;

use crate::flags::{Reading, Reporting, Stopping};
use crate::session::Session;
use crate::{Exit, Result};

/// Count the sources around an array of sensors, and find their directions
///
/// By default the array is a uniform line, and sensor m = 0, 1, … sees exp(−j·2π·spacing·m·sin θ), with θ from
/// broadside. The methods are auto (maximum likelihood), and the textbook l21, music, root-music and esprit.
#[derive(Debug, Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  rankfold doa snapshots.npy --plot figures
  rankfold doa covariance.npy --covariance --snapshots 1000 --positions antennas.csv --sources 3
  rankfold doa meeting.wav --positions microphones.csv"
)]
pub struct Arguments {
    /// Complex snapshots as sensors × snapshots, a covariance, or a multichannel WAV recording
    input: PathBuf,
    /// One sensor a row, as x or x,y or x,y,z: in wavelengths, or in metres for a WAV or with --frequency
    #[arg(long, value_name = "FILE")]
    positions: Option<PathBuf>,
    /// The input is the covariance Y·Yᴴ/N
    #[arg(long, requires = "snapshots")]
    covariance: bool,
    /// The number of snapshots behind the covariance
    #[arg(long, value_name = "N", requires = "covariance")]
    snapshots: Option<usize>,
    /// Write the power in each direction
    #[arg(long, value_name = "FILE")]
    spectrum: Option<PathBuf>,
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
    /// The number of sources [default: estimated]
    #[arg(long, value_name = "K")]
    sources: Option<usize>,
    /// The spacing of a uniform line, in the units of --positions [default: half a wavelength]
    #[arg(long, value_name = "D")]
    spacing: Option<f64>,
    /// The number of sensors, as a check on the input's shape
    #[arg(long, value_name = "M")]
    sensors: Option<usize>,
    /// The carrier in hertz, which puts the array in metres. For a WAV, the one tone to use
    #[arg(long, value_name = "HZ")]
    frequency: Option<f64>,
    /// The waves' speed in metres a second [default for a WAV: 343]
    #[arg(long, value_name = "C")]
    speed: Option<f64>,
    /// The data has the opposite sign of phase
    #[arg(long)]
    conjugate: bool,
    #[command(flatten)]
    #[serde(flatten)]
    stopping: Stopping,
    /// music, root-music, esprit: average this many subarrays, to part coherent sources
    #[arg(long, value_name = "N")]
    smoothing: Option<usize>,
    /// Take the count and the starting directions from the ℓ2,1 solution
    #[arg(long)]
    coarse: bool,
    /// l21, --coarse: the weight on the rows' norms [default: just above the noise]
    #[arg(long, value_name = "X")]
    lambda: Option<f64>,
    /// l21, --coarse: λ as a share of λmax
    #[arg(long, value_name = "X")]
    lambda_share: Option<f64>,
    /// l21: solve by the textbook ADMM with this penalty
    #[arg(long, value_name = "X")]
    rho: Option<f64>,
    /// The step of the ℓ2,1 grid and of the spectrum [default: 1 on a line, 2 otherwise, finer for a large array]
    #[arg(long, value_name = "DEGREES")]
    grid_step: Option<f64>,
    /// What a WAV holds: speech or steady [default: judged from its level]
    #[arg(long, value_name = "NAME")]
    signal: Option<String>,
    /// The lowest frequency of a WAV to use [default: 1000 for speech]
    #[arg(long, value_name = "HZ")]
    min_frequency: Option<f64>,
    /// The highest frequency of a WAV to use [default: 7000 for speech, 8000 otherwise]
    #[arg(long, value_name = "HZ")]
    max_frequency: Option<f64>,
}

impl Arguments {
    pub fn run(self) -> Result<Exit> {
        let options = overlay(json!(self.solver))?;
        let inputs: Vec<&Path> =
            [self.input.as_path()].into_iter().chain(self.positions.as_deref()).collect();
        let mut session =
            Session::new(&self.reporting, &inputs, &[Target::new(&self.spectrum, Format::MATRICES)])?;

        let input =
            Input::read(&self.input, &self.reading.options(), self.snapshots, self.positions.as_deref())?;
        let in_file = |error: Error| {
            let positions = self.positions.as_ref().filter(|_| error.to_string().contains("positions"));
            error.in_file(positions.unwrap_or(&self.input))
        };
        let output = doa::run(&input, &options, &mut session).map_err(in_file)?;

        let is_wanted = self.spectrum.is_some() || self.reporting.plot.is_some();
        let spectrum = is_wanted.then(|| output.estimate.spectrum()).transpose().map_err(Error::from)?;
        if let Some((path, spectrum)) = self.spectrum.as_ref().zip(spectrum.as_ref()) {
            let (matrix, labels) = spectrum_table(spectrum);
            session.outputs.matrix(path, &matrix, &labels)?;
        }
        session.finish(&output.report, || {
            spectrum.iter().flat_map(|spectrum| doa::figures(&output, spectrum)).collect()
        })
    }
}
