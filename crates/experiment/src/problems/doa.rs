//! Direction finding as an experiment.

use std::path::{Path, PathBuf};

use rankfold_admm_core::Silent;
use rankfold_eval::direction::{angle_errors, cramer_rao, is_resolved, rms, separation};
use rankfold_formats::ReadOptions;
use rankfold_formats::wav::Recording;
use rankfold_linalg::Mat;
use rankfold_synth::arrays::{LineScene, Sound, recording};
use rankfold_tasks::Report;
use rankfold_tasks::doa::{self, Estimate, Input, Options, sky_map, spectrum_series};
use rankfold_viz::{Series, Style};
use serde::{Deserialize, Serialize};

use crate::{Exchange, Exhibit, Problem, Result, Scores};

/// Direction finding. A program reads `data`, and `positions` if there are any. It is told the `rate` of a
/// recording and the `snapshots` behind a covariance, and writes `angles`.
#[derive(Debug, Clone, Copy)]
pub struct Doa;

/// Where the data comes from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Data {
    /// Generated snapshots of a uniform line.
    Line(LineScene),
    /// A generated recording in free air.
    Sound {
        /// Each microphone's x and y, in metres.
        microphones: Vec<(f64, f64)>,
        /// Each source's azimuth and elevation in degrees, and what it emits.
        sources: Vec<((f64, f64), Sound)>,
        /// Samples a second.
        rate: u32,
        /// The length of the recording.
        samples: usize,
        /// The deviation of each microphone's own noise.
        noise: f64,
    },
    /// Snapshots, a covariance or a recording. Paths are from the spec's folder.
    File {
        /// The data.
        path: PathBuf,
        /// How to read it.
        #[serde(default)]
        read: ReadOptions,
        /// The sensors' positions.
        #[serde(default)]
        positions: Option<PathBuf>,
        /// The snapshots behind it, if it is a covariance.
        #[serde(default)]
        snapshots: Option<usize>,
        /// The true angles or azimuths, if they are known.
        #[serde(default)]
        angles: Option<Vec<f64>>,
    },
}

/// An array's data.
#[derive(Debug, Clone)]
pub struct Instance {
    /// The data and the array.
    pub input: Input,
    spacing: Option<f64>,
    truth: Option<Vec<f64>>,
    /// The rms over the sources of the Cramér–Rao bound, in degrees.
    bound: Option<f64>,
}

/// What a method finds.
#[derive(Debug, Clone)]
pub struct Answer {
    /// Angles or azimuths, in degrees.
    pub angles: Vec<f64>,
    /// All else that a built-in method knows.
    pub estimate: Option<Estimate>,
}

impl Instance {
    /// The error of each true angle. Azimuths wrap round, so each takes the nearest that was found.
    fn errors(&self, found: &[f64], truth: &[f64]) -> Vec<f64> {
        if self.input.positions.as_ref().is_none_or(|positions| positions.ncols() == 1) {
            return angle_errors(found, truth);
        }
        let nearest =
            |&truth: &f64| found.iter().map(|&at| separation((at, 0.0), (truth, 0.0))).fold(180.0, f64::min);
        truth.iter().map(nearest).collect()
    }
}

impl Problem for Doa {
    const NAME: &str = "doa";
    const METRICS: &[&str] = &["error", "worst_error", "bound", "sources", "count_right", "resolved"];
    const EXHIBITS: &[&str] = &["spectrum", "truth"];

    type Data = Data;
    type Options = Options;
    type Instance = Instance;
    type Answer = Answer;

    fn instance(data: &Data, seed: u64, folder: &Path) -> Result<Instance> {
        let plain = |input, truth| Instance { input, spacing: None, truth, bound: None };
        Ok(match data {
            Data::Line(scene) => {
                let drawn = scene.generate(seed)?;
                let [a, d, p] =
                    [&drawn.steering, &drawn.derivatives, &drawn.source_covariance].map(Mat::as_ref);
                let bound = cramer_rao(a, d, p, drawn.noise, scene.snapshots).ok().map(|bounds| rms(&bounds));
                let input = Input::new(doa::Data::Snapshots(drawn.snapshots));
                Instance { spacing: Some(scene.spacing), bound, ..plain(input, Some(drawn.angles)) }
            }
            Data::Sound { microphones, sources, rate, samples, noise } => {
                let positions =
                    Mat::from_fn(microphones.len(), 2, |i, k| [microphones[i].0, microphones[i].1][k]);
                let samples = recording(positions.as_ref(), sources, (*rate).into(), *samples, *noise, seed)?;
                let data = doa::Data::Recording(Recording { samples, rate: *rate });
                let azimuths = sources.iter().map(|((azimuth, _), _)| *azimuth).collect();
                plain(Input { positions: Some(positions), ..Input::new(data) }, Some(azimuths))
            }
            Data::File { path, read, positions, snapshots, angles } => {
                let positions = positions.as_ref().map(|path| folder.join(path));
                plain(
                    Input::read(&folder.join(path), read, *snapshots, positions.as_deref())?,
                    angles.clone(),
                )
            }
        })
    }

    fn solve(instance: &Instance, options: &Options) -> Result<(Answer, Report)> {
        // Generated snapshots are known to lie the right way round.
        let sensors = match &instance.input.data {
            doa::Data::Snapshots(snapshots) if instance.spacing.is_some() => Some(snapshots.nrows()),
            _ => options.sensors,
        };
        let options = Options { spacing: options.spacing.or(instance.spacing), sensors, ..options.clone() };
        let doa::Output { estimate, report } = doa::run(&instance.input, &options, &mut Silent)?;
        Ok((Answer { angles: estimate.angles(), estimate: Some(estimate) }, report))
    }

    fn score(instance: &Instance, Answer { angles, estimate }: &Answer, scores: &mut Scores) -> Result<()> {
        let mut metrics = vec![("sources", Some(angles.len() as f64)), ("bound", instance.bound)];
        if let Some(truth) = &instance.truth {
            let errors = instance.errors(angles, truth);
            metrics.extend([
                ("error", Some(rms(&errors))),
                ("worst_error", errors.iter().map(|error| error.abs()).reduce(f64::max)),
                ("count_right", Some((angles.len() == truth.len()).into())),
                ("resolved", Some(is_resolved(angles, truth).into())),
            ]);
            scores.exhibit("truth", || {
                Series::new("", Style::Verticals, truth.iter().map(|&angle| (angle, 0.0)))
            });
        }
        metrics.into_iter().for_each(|(name, value)| scores.set(name, value.filter(|_| scores.wants(name))));
        if let Some(estimate) = estimate.as_ref().filter(|_| scores.wants("spectrum")) {
            let spectrum = estimate.spectrum()?;
            scores.exhibit("spectrum", || match spectrum.elevations.len() {
                0 => Exhibit::from(spectrum_series("", &spectrum, &spectrum.power)),
                _ => sky_map(&spectrum, &spectrum.power, &estimate.sources).into(),
            });
        }
        Ok(())
    }

    fn export(instance: &Instance, exchange: &mut Exchange) -> Result<()> {
        exchange.tell("spacing", instance.spacing);
        instance
            .input
            .positions
            .iter()
            .try_for_each(|table| exchange.write("positions", &table.clone().into()))?;
        match &instance.input.data {
            doa::Data::Snapshots(matrix) => exchange.write("data", &matrix.clone().into()),
            doa::Data::Covariance(matrix, snapshots) => {
                exchange.tell("snapshots", snapshots);
                exchange.write("data", &matrix.clone().into())
            }
            doa::Data::Recording(Recording { samples, rate }) => {
                exchange.tell("rate", rate);
                exchange.write("data", &samples.clone().into())
            }
        }
    }

    fn import(_: &Instance, exchange: &Exchange) -> Result<Answer> {
        let found = exchange.read("angles", None)?.cast::<f64>();
        Ok(Answer {
            angles: found.col_iter().flat_map(|column| column.iter().copied()).collect(),
            estimate: None,
        })
    }
}
