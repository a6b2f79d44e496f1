//! Joint-sparse recovery over a dictionary, the identity or a short-time Fourier transform.

mod figures;
mod l_curve;

use std::borrow::Cow;
use std::path::Path;
use std::time::Instant;

pub use figures::{figures, spectrogram};
pub use l_curve::LCurve;
use rankfold_admm_core::Observer;
use rankfold_formats::{Format, Labels, MatrixFile, Outputs, ReadOptions, read_matrix};
use rankfold_linalg::{AnyMatrix, Double, Mat, MatRef, c64};
use rankfold_mmv_doa::Stft;
use rankfold_mmv_doa::mmv::{self, Problem, Solution, row_powers};
pub use rankfold_mmv_doa::mmv::{Method, Options};
use rankfold_viz::short_number;

use crate::{Report, Result};

/// The samples in a frame, unless the user says otherwise.
pub const DEFAULT_FRAME: usize = 1024;

/// What the measurements are made of.
#[derive(Debug, Clone)]
pub enum Dictionary {
    /// Sensors × atoms.
    Matrix(MatrixFile),
    /// Each row of the measurements is its own atom.
    Identity,
    /// Each row of the measurements is a signal, and each frequency of a frame of this many samples an atom.
    Stft(usize),
}

/// A problem to solve.
#[derive(Debug, Clone)]
pub struct Input {
    /// `A`.
    pub dictionary: Dictionary,
    /// `Y`.
    pub measurements: MatrixFile,
    /// Samples a second, if the measurements are a recording.
    pub rate: Option<u32>,
    /// A weight for each row of `X`.
    pub weights: Option<Vec<f64>>,
    /// Whether to refit the rows that are found by least squares, which undoes their shrinkage.
    pub debias: bool,
}

/// Reads one weight for each row of `X`, from a single row or column.
pub fn read_weights(path: &Path) -> Result<Vec<f64>> {
    let matrix = read_matrix(path, &ReadOptions::default())?.matrix;
    let (rows, cols) = matrix.shape();
    if rows.min(cols) > 1 || matrix.is_complex() {
        let cause =
            format!("the weights must be one row or column of real numbers, and this is {rows}×{cols}");
        return Err(rankfold_formats::Error::new(path, cause).into());
    }
    Ok(matrix.cast::<f64>().col_iter().flat_map(|column| column.iter().copied()).collect())
}

impl Input {
    /// A problem with no labels and no weights.
    pub fn new(dictionary: Dictionary, measurements: impl Into<AnyMatrix>) -> Self {
        Self {
            dictionary,
            measurements: MatrixFile::from(measurements.into()),
            rate: None,
            weights: None,
            debias: false,
        }
    }

    /// Reads the measurements: a matrix, or a recording with a row for each channel.
    pub fn read(dictionary: Dictionary, path: &Path, reading: &ReadOptions) -> Result<Self> {
        if Format::among(path, &[Format::MATRICES, &[Format::Wav]].concat())? == Format::Wav {
            let recording = crate::doa::read_recording(path, reading)?;
            return Ok(Self { rate: Some(recording.rate), ..Self::new(dictionary, recording.samples) });
        }
        Ok(Self {
            dictionary,
            measurements: read_matrix(path, reading)?,
            rate: None,
            weights: None,
            debias: false,
        })
    }

    fn is_complex(&self) -> bool {
        let is_complex = |file: &MatrixFile| file.matrix.is_complex();
        is_complex(&self.measurements)
            || matches!(&self.dictionary, Dictionary::Matrix(file) if is_complex(file))
    }

    /// Refuses, before the solve, a path that `X` cannot be written to.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        let is_sound = self.rate.is_some() && !self.is_complex();
        Format::among(path, &[Format::MATRICES, if is_sound { &[Format::Wav] } else { &[] }].concat())?;
        Ok(())
    }

    /// Stages `X`, with the atoms' names on its rows and the measurements' names on its columns.
    pub fn stage(&self, outputs: &mut Outputs, path: &Path, x: &AnyMatrix) -> Result<()> {
        let labels = self.measurements.labels.clone();
        match (self.rate.filter(|_| Format::of(path) == Some(Format::Wav)), &self.dictionary) {
            (Some(rate), _) => outputs.wav(path, x.cast().as_ref(), rate)?,
            (None, Dictionary::Matrix(file)) => {
                outputs.matrix(
                    path,
                    x,
                    &Labels { rows: file.labels.columns.clone(), corner: String::new(), ..labels },
                )?;
            }
            (None, _) => outputs.matrix(path, x, &labels)?,
        }
        Ok(())
    }
}

/// A type in which problems are solved. A matrix that has it already is not copied.
trait Working: Double {
    fn view(matrix: &AnyMatrix) -> Cow<'_, Mat<Self>>;
}

macro_rules! working {
    ($($scalar:ty: $variant:ident),*) => {$(
        impl Working for $scalar {
            fn view(matrix: &AnyMatrix) -> Cow<'_, Mat<Self>> {
                match matrix {
                    AnyMatrix::$variant(matrix) => Cow::Borrowed(matrix),
                    other => Cow::Owned(other.cast()),
                }
            }
        }
    )*};
}

working!(f64: F64, c64: C64);

/// What was found.
#[derive(Debug, Clone)]
pub struct Output {
    /// `X`, in double precision. Over a short-time Fourier transform, the signals that it stands for.
    pub x: AnyMatrix,
    /// The spectra before and after, as bins × frames, if there was such a transform.
    pub spectra: Option<[Mat<c64>; 2]>,
    /// How the solve went.
    pub report: Report,
}

impl Output {
    /// The mean of `|X|²` along each row.
    pub fn powers(&self) -> Vec<f64> {
        match (&self.spectra, &self.x) {
            (Some([_, kept]), _) => row_powers(kept.as_ref()),
            (None, x) if x.is_complex() => row_powers((*c64::view(x)).as_ref()),
            (None, x) => row_powers((*f64::view(x)).as_ref()),
        }
    }
}

/// Solves the problem.
pub fn run(input: &Input, options: &Options, observer: &mut dyn Observer) -> Result<Output> {
    if input.is_complex() {
        solve::<c64>(input, options, observer)
    } else {
        solve::<f64>(input, options, observer)
    }
}

fn solve<T: Working>(input: &Input, options: &Options, observer: &mut dyn Observer) -> Result<Output>
where
    AnyMatrix: From<Mat<T>>,
{
    let (started, weights) = (Instant::now(), input.weights.as_deref());
    let y = T::view(&input.measurements.matrix);
    let y: MatRef<T> = (*y).as_ref();
    let output = match &input.dictionary {
        Dictionary::Matrix(file) => {
            let output = solve_matrices(
                ((*T::view(&file.matrix)).as_ref(), y),
                weights,
                input.debias,
                options,
                observer,
            )?;
            let notes: Vec<_> = file.notes.iter().map(|note| format!("in the dictionary, {note}")).collect();
            Output { report: output.report.noting(&notes), ..output }
        }
        Dictionary::Identity => {
            let solution = mmv::select_rows(y, weights, options)?;
            let rows = &solution.support;
            let refitted = input.debias.then(|| Mat::from_fn(rows.len(), y.ncols(), |i, j| y[(rows[i], j)]));
            finish(solution, refitted, options, started)
        }
        Dictionary::Stft(frame) => keep_tones(input, *frame, options)?,
    };
    Ok(Output { report: output.report.noting(&input.measurements.notes), ..output })
}

/// A dictionary and measurements that the caller keeps.
#[derive(Debug, Clone, Copy)]
pub enum Borrowed<'a> {
    /// Real ones.
    Real(MatRef<'a, f64>, MatRef<'a, f64>),
    /// Complex ones.
    Complex(MatRef<'a, c64>, MatRef<'a, c64>),
}

/// [`run`], with no copy of the data.
pub fn run_borrowed(
    data: Borrowed,
    weights: Option<&[f64]>,
    debias: bool,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Output> {
    match data {
        Borrowed::Real(a, y) => solve_matrices((a, y), weights, debias, options, observer),
        Borrowed::Complex(a, y) => solve_matrices((a, y), weights, debias, options, observer),
    }
}

fn solve_matrices<T: Double>(
    (dictionary, measurements): (MatRef<T>, MatRef<T>),
    weights: Option<&[f64]>,
    debias: bool,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Output>
where
    AnyMatrix: From<Mat<T>>,
{
    let (started, problem) = (Instant::now(), Problem { dictionary, measurements, weights });
    let solution = mmv::solve_observed(problem, options, observer)?;
    let refitted = debias.then(|| problem.refit(&solution.support)).transpose()?;
    Ok(finish(solution, refitted, options, started))
}

/// The output, with the active rows replaced by `refitted` if there is a refit.
fn finish<T: Double>(
    mut solution: Solution<T>,
    refitted: Option<Mat<T>>,
    options: &Options,
    started: Instant,
) -> Output
where
    AnyMatrix: From<Mat<T>>,
{
    for (&i, row) in solution.support.iter().zip(refitted.iter().flat_map(Mat::row_iter)) {
        solution.x.row_mut(i).copy_from(row);
    }
    let report = report(&solution, refitted.is_some(), options, started);
    Output { x: solution.x.into(), spectra: None, report }
}

fn keep_tones(input: &Input, frame: usize, options: &Options) -> Result<Output> {
    let (started, matrix) = (Instant::now(), &input.measurements.matrix);
    if matrix.is_complex() {
        return Err(rankfold_linalg::Error::input(
            "the stft dictionary takes real signals, and these are complex",
        )
        .into());
    }
    // A single column is one signal, however it was saved.
    let (signals, is_column) = (f64::view(matrix), matrix.shape().1 == 1);
    let signals = if is_column { signals.transpose() } else { (*signals).as_ref() };
    let tones =
        mmv::keep_tones(signals, &Stft::new(frame)?, input.weights.as_deref(), options, input.debias)?;
    let unit = input.rate.map_or(1.0, f64::from) / frame as f64;
    let frequencies: Vec<f64> = tones.solution.support.iter().map(|&bin| bin as f64 * unit).collect();
    let report = report(&tones.solution, input.debias, options, started).with("frequencies", frequencies);
    let x = AnyMatrix::from(tones.signals);
    let spectra = Some([tones.spectra, tones.solution.x]);
    Ok(Output { x: if is_column { x.transposed() } else { x }, spectra, report })
}

fn report<T>(solution: &Solution<T>, is_debiased: bool, options: &Options, started: Instant) -> Report {
    let mut report = Report::new("mmv", options.method, started, solution.report.clone());
    if solution.support.is_empty() && solution.lambda >= solution.lambda_max && report.warnings.is_empty() {
        report
            .warnings
            .push(format!("X is zero, since λ is not below λmax = {}", short_number(solution.lambda_max)));
    }
    let report = report
        .with("lambda", solution.lambda)
        .with("lambda_max", solution.lambda_max)
        .with("debiased", is_debiased.then_some(true));
    report.with("active_rows", solution.support.len()).with("support", &solution.support)
}
