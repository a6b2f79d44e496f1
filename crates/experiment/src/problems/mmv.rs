//! Joint-sparse recovery as an experiment.

use std::path::{Path, PathBuf};

use rankfold_admm_core::Silent;
use rankfold_eval::joint_sparse::{lambda_max, optimality, support_recovery};
use rankfold_eval::relative_error;
use rankfold_formats::{ReadOptions, read_matrix};
use rankfold_linalg::{AnyMatrix, Mat, Scalar, c64, norm, require_positive};
use rankfold_synth::arrays::LineScene;
use rankfold_synth::joint_sparse::{self, JointSparse, Mixture, TonesAndClicks};
use rankfold_tasks::mmv::{self, Dictionary, Input, LCurve, Options, spectrogram};
use rankfold_tasks::{Report, overlay};
use rankfold_viz::Series;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Exchange, Problem, Result, Scores};

/// The weight of a row that is believed to be active.
const FAVOURED: f64 = 0.3;

/// Joint-sparse recovery. A program reads `dictionary` and `measurements`, is told `lambda`, and writes `x`.
///
/// Two registered methods use part of the truth, and take the solver's options as their settings: `half_known`
/// favours every other active row by its weight, and `power_limited` limits `‖X‖²` to a third of its true value.
#[derive(Debug, Clone, Copy)]
pub struct Mmv;

/// Where the problem comes from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Source {
    /// A generated real problem.
    Real(JointSparse),
    /// A generated complex problem.
    Complex(JointSparse),
    /// Snapshots of a line array, over steering vectors 1° apart.
    Line(LineScene),
    /// A generated signal, over a short-time Fourier transform.
    Tones {
        /// The signal.
        signal: TonesAndClicks,
        /// The samples in a frame.
        frame: usize,
    },
    /// Two matrices, by their paths from the spec's folder.
    Files {
        /// `A`.
        dictionary: PathBuf,
        /// `Y`.
        measurements: PathBuf,
    },
}

/// A spec's data.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    /// Where the problem comes from.
    pub from: Source,
    /// A share of λmax for every method that chooses no λ of its own. Programs and `true_gap` need it.
    #[serde(default)]
    pub lambda_share: Option<f64>,
    /// The least λ of the `l_curve` exhibit.
    #[serde(default)]
    pub path_from: Option<f64>,
    /// Whether the rows that are found are refitted by least squares.
    #[serde(default)]
    pub debias: bool,
}

/// The true `X`, and its support.
type Truth = (AnyMatrix, Vec<usize>);

/// A problem to solve.
#[derive(Debug, Clone)]
pub struct Instance {
    /// The dictionary and the measurements.
    pub input: Input,
    /// The λ that the data sets, if it does.
    pub lambda: Option<f64>,
    path_from: Option<f64>,
    truth: Option<Truth>,
}

/// What a method finds.
#[derive(Debug, Clone)]
pub struct Answer {
    /// `X`, or the signals that it stands for.
    pub x: AnyMatrix,
    /// The spectra before and after, over a short-time Fourier transform.
    pub spectra: Option<[Mat<c64>; 2]>,
}

impl Instance {
    fn dictionary(&self) -> Option<&AnyMatrix> {
        if let Dictionary::Matrix(file) = &self.input.dictionary { Some(&file.matrix) } else { None }
    }

    fn is_complex(&self) -> bool {
        self.input.measurements.matrix.is_complex() || self.dictionary().is_some_and(AnyMatrix::is_complex)
    }

    fn lambda_max<T: Scalar>(&self) -> Option<f64> {
        Some(lambda_max(
            self.dictionary()?.cast::<T>().as_ref(),
            self.input.measurements.matrix.cast().as_ref(),
        ))
    }

    fn truth(&self) -> Result<&Truth> {
        self.truth
            .as_ref()
            .ok_or_else(|| Error::Other("this method needs generated data, with a known truth".into()))
    }

    fn measure<T: Scalar>(&self, x: &AnyMatrix, scores: &mut Scores) {
        let x: Mat<T> = x.cast();
        if let Some((truth, support)) = &self.truth {
            scores.set(
                "error",
                scores.wants("error").then(|| relative_error(x.as_ref(), truth.cast().as_ref())),
            );
            scores.set("recovered", scores.wants("recovered").then(|| support_recovery(x.as_ref(), support)));
        }
        let is_active = |&i: &usize| norm(x.subrows(i, 1)) > 0.0;
        scores.set(
            "active_rows",
            scores.wants("active_rows").then(|| (0..x.nrows()).filter(is_active).count() as f64),
        );
        if let Some((a, lambda)) = self.dictionary().zip(self.lambda).filter(|_| scores.wants("true_gap")) {
            let y = self.input.measurements.matrix.cast();
            scores.set("true_gap", optimality(a.cast().as_ref(), y.as_ref(), x.as_ref(), lambda).gap);
        }
    }
}

fn generated<T: Scalar>(settings: &JointSparse, seed: u64) -> Result<(Input, Option<Truth>)>
where
    AnyMatrix: From<Mat<T>>,
{
    let Mixture { dictionary, measurements, x, support } = settings.generate::<T>(seed)?;
    let dictionary = match settings.dictionary {
        joint_sparse::Dictionary::Identity => Dictionary::Identity,
        _ => Dictionary::Matrix(AnyMatrix::from(dictionary).into()),
    };
    Ok((Input::new(dictionary, measurements), Some((x.into(), support))))
}

fn solve(instance: &Instance, input: &Input, options: &Options) -> Result<(Answer, Report)> {
    let has_own = options.lambda_share.is_some() || options.threshold_share.is_some();
    let options =
        Options { lambda: options.lambda.or(instance.lambda.filter(|_| !has_own)), ..options.clone() };
    let mmv::Output { x, spectra, report } = mmv::run(input, &options, &mut Silent)?;
    Ok((Answer { x, spectra }, report))
}

pub(super) fn half_known(instance: &Instance, settings: &Value) -> Result<(Answer, Option<Report>)> {
    let (truth, support) = instance.truth()?;
    let mut weights = vec![1.0; truth.shape().0];
    support.iter().step_by(2).for_each(|&row| weights[row] = FAVOURED);
    let input = Input { weights: Some(weights), ..instance.input.clone() };
    solve(instance, &input, &overlay(settings.clone())?).map(|(answer, report)| (answer, Some(report)))
}

pub(super) fn power_limited(instance: &Instance, settings: &Value) -> Result<(Answer, Option<Report>)> {
    let max_power = Some(norm(instance.truth()?.0.cast::<c64>().as_ref()).powi(2) / 3.0);
    let options = Options { max_power, ..overlay(settings.clone())? };
    solve(instance, &instance.input, &options).map(|(answer, report)| (answer, Some(report)))
}

/// The real part of each row as a curve, about its row number, counted from one. Every row shares one `unit`.
fn traces(matrix: &AnyMatrix, unit: f64) -> Vec<Series> {
    let matrix = matrix.cast::<f64>();
    let trace = |i: usize| {
        (0..matrix.ncols()).map(|t| (t as f64, (i + 1) as f64 + matrix[(i, t)] / unit)).collect::<Vec<_>>()
    };
    (0..matrix.nrows())
        .filter(|&i| matrix.row(i).norm_max() > 0.0)
        .map(|i| Series::line("", trace(i)))
        .collect()
}

impl Problem for Mmv {
    const NAME: &str = "mmv";
    const METRICS: &[&str] = &["error", "recovered", "active_rows", "true_gap", "corner_lambda"];
    const EXHIBITS: &[&str] = &["l_curve", "measurements", "traces", "true_traces", "before", "after"];

    type Data = Data;
    type Options = Options;
    type Instance = Instance;
    type Answer = Answer;

    fn instance(data: &Data, seed: u64, folder: &Path) -> Result<Instance> {
        require_positive("lambda_share", data.lambda_share)?;
        let (input, truth) = match &data.from {
            Source::Real(settings) => generated::<f64>(settings, seed)?,
            Source::Complex(settings) => generated::<c64>(settings, seed)?,
            Source::Line(scene) => {
                let snapshots = scene.generate(seed)?.snapshots;
                let steering = scene.steering(&(-90..=90).map(f64::from).collect::<Vec<_>>());
                (Input::new(Dictionary::Matrix(AnyMatrix::from(steering).into()), snapshots), None)
            }
            Source::Tones { signal, frame } => {
                let (mixture, tones) = signal.generate(seed)?;
                (Input::new(Dictionary::Stft(*frame), mixture), Some((tones.into(), vec![0])))
            }
            Source::Files { dictionary, measurements } => {
                let dictionary =
                    Dictionary::Matrix(read_matrix(&folder.join(dictionary), &ReadOptions::default())?);
                (Input::read(dictionary, &folder.join(measurements), &ReadOptions::default())?, None)
            }
        };
        let input = Input { debias: data.debias, ..input };
        let mut instance = Instance { input, lambda: None, path_from: data.path_from, truth };
        if let Some(share) = data.lambda_share {
            let fits = instance
                .dictionary()
                .is_some_and(|a| a.shape().0 == instance.input.measurements.matrix.shape().0);
            let highest = fits.then(|| instance.lambda_max::<c64>()).flatten();
            let unfit = || {
                Error::Other("the data's lambda_share needs a dictionary with a row for each sensor".into())
            };
            instance.lambda = Some(share * highest.ok_or_else(unfit)?);
        }
        Ok(instance)
    }

    fn solve(instance: &Instance, options: &Options) -> Result<(Answer, Report)> {
        solve(instance, &instance.input, options)
    }

    fn score(instance: &Instance, answer: &Answer, scores: &mut Scores) -> Result<()> {
        if instance.is_complex() {
            instance.measure::<c64>(&answer.x, scores);
        } else {
            instance.measure::<f64>(&answer.x, scores);
        }
        if scores.wants("l_curve") || scores.wants("corner_lambda") {
            let curve = LCurve::new(&instance.input, &Options::default(), instance.path_from, &mut Silent)?;
            scores.set("corner_lambda", curve.corner().map(|corner| corner.lambda));
            scores.exhibit("l_curve", || curve.series());
        }
        let measurements = &instance.input.measurements.matrix;
        let unit = || measurements.cast::<f64>().norm_max() / 2.0;
        scores.exhibit("measurements", || rankfold_tasks::heatmap(measurements));
        scores.exhibit("traces", || traces(&answer.x, unit()));
        instance.truth.iter().for_each(|(truth, _)| scores.exhibit("true_traces", || traces(truth, unit())));
        if let Some([before, after]) = &answer.spectra {
            scores.exhibit("before", || spectrogram(before, before.norm_max(), None));
            scores.exhibit("after", || spectrogram(after, before.norm_max(), None));
        }
        Ok(())
    }

    fn export(instance: &Instance, exchange: &mut Exchange) -> Result<()> {
        exchange.tell("lambda", instance.lambda);
        instance.dictionary().iter().try_for_each(|dictionary| exchange.write("dictionary", dictionary))?;
        exchange.write("measurements", &instance.input.measurements.matrix)
    }

    fn import(instance: &Instance, exchange: &Exchange) -> Result<Answer> {
        let (rows, vectors) = instance.input.measurements.matrix.shape();
        let atoms = instance.dictionary().map_or(rows, |dictionary| dictionary.shape().1);
        Ok(Answer { x: exchange.read("x", Some((atoms, vectors)))?, spectra: None })
    }
}
