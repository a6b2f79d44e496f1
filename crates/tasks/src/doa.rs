//! Direction finding from snapshots, a covariance or a recording.

use std::path::Path;
use std::time::Instant;

use rankfold_admm_core::Observer;
use rankfold_formats::wav::{self, Recording};
use rankfold_formats::{Format, Labels, MatrixFile, ReadOptions, read_matrix};
use rankfold_linalg::{AnyMatrix, Mat, MatRef, c64, map};
pub use rankfold_mmv_doa::doa::Input as Borrowed;
use rankfold_mmv_doa::doa::{self, Source};
pub use rankfold_mmv_doa::doa::{Estimate, Method, Options, Spectrum};
use rankfold_viz::{Axis, Colours, Figure, Heatmap, Panel, Plot, Series, Side, Style};

use crate::{Error, NamedFigure, Report, Result, convergence};

/// How far below its peak a spectrum is drawn, in decibels.
const DYNAMIC_RANGE: f64 = 60.0;

/// What the sensors measured.
#[derive(Debug, Clone)]
pub enum Data {
    /// Sensors × snapshots.
    Snapshots(Mat<c64>),
    /// A sample covariance, and the number of snapshots behind it.
    Covariance(Mat<c64>, usize),
    /// Sound.
    Recording(Recording),
}

/// An array and its data.
#[derive(Debug, Clone)]
pub struct Input {
    /// What the sensors measured.
    pub data: Data,
    /// One sensor a row. With none, the array is a uniform line.
    pub positions: Option<Mat<f64>>,
    /// What the readers inferred.
    pub notes: Vec<String>,
}

pub(crate) fn read_recording(path: &Path, reading: &ReadOptions) -> Result<Recording> {
    if *reading != ReadOptions::default() {
        return Err(Error::Usage(
            "a recording takes none of the options for reading a table or an array".into(),
        ));
    }
    Ok(wav::read(path)?)
}

/// Reads one sensor a row. Under a header that has a column `x`, only `x`, `y` and `z` are used.
pub fn read_positions(path: &Path) -> Result<Mat<f64>> {
    let refuse = |cause: &str| Err(rankfold_formats::Error::new(path, cause).into());
    let axis_of = |name: &str| {
        let word = name.trim().split(|letter: char| !letter.is_alphanumeric()).next()?.to_lowercase();
        ["x", "y", "z"].iter().position(|axis| *axis == word)
    };
    let mut file = read_matrix(path, &ReadOptions::default())?;
    // Whole-numbered coordinates can count up, just as labels do.
    if file
        .labels
        .rows
        .as_ref()
        .is_some_and(|labels| labels.iter().all(|label| label.trim().parse::<f64>().is_ok()))
    {
        if file.labels.columns.is_none() {
            return refuse(
                "its first column could be x or the sensors' numbers: add a header, such as x,y or id,x,y",
            );
        }
        if axis_of(&file.labels.corner).is_some() {
            file = read_matrix(path, &ReadOptions { row_labels: Some(false), ..ReadOptions::default() })?;
        }
    }
    let MatrixFile { matrix, labels, .. } = file;
    if matrix.is_complex() {
        return refuse("positions must be real numbers");
    }
    let table = matrix.cast::<f64>();
    let names = labels.columns.unwrap_or_default();
    let named: Vec<usize> =
        (0..3).map_while(|axis| names.iter().position(|name| axis_of(name) == Some(axis))).collect();
    let table = match (named.len(), table.nrows()) {
        (0, 1) => table.transpose().to_owned(),
        (0, _) => table,
        (axes, sensors) => Mat::from_fn(sensors, axes, |i, k| table[(i, named[k])]),
    };
    if !table.is_all_finite() {
        return refuse("a position is missing or infinite");
    }
    Ok(table)
}

impl Input {
    /// The data of a uniform line.
    pub fn new(data: Data) -> Self {
        Self { data, positions: None, notes: Vec::new() }
    }

    /// Reads a recording or snapshots, or a covariance if the number of its `snapshots` is given.
    pub fn read(
        path: &Path,
        reading: &ReadOptions,
        snapshots: Option<usize>,
        positions: Option<&Path>,
    ) -> Result<Self> {
        let positions = positions.map(read_positions).transpose()?;
        if Format::among(path, &[Format::MATRICES, &[Format::Wav]].concat())? == Format::Wav {
            if snapshots.is_some() {
                return Err(Error::Usage("`covariance` does not apply to a recording".into()));
            }
            return Ok(Self { positions, ..Self::new(Data::Recording(read_recording(path, reading)?)) });
        }
        let MatrixFile { matrix, notes, .. } = read_matrix(path, reading)?;
        let matrix = if let AnyMatrix::C64(matrix) = matrix { matrix } else { matrix.cast() };
        let data = match snapshots {
            Some(count) => Data::Covariance(matrix, count),
            None => Data::Snapshots(matrix),
        };
        Ok(Self { data, positions, notes })
    }
}

/// The sources that were found.
#[derive(Debug, Clone)]
pub struct Output {
    /// The sources, and their spectrum on request.
    pub estimate: Estimate,
    /// How the solve went, with the sources as lists.
    pub report: Report,
}

/// Finds the sources.
pub fn run(input: &Input, options: &Options, observer: &mut dyn Observer) -> Result<Output> {
    let data = match &input.data {
        Data::Snapshots(matrix) => Borrowed::Snapshots(matrix.as_ref()),
        Data::Covariance(matrix, snapshots) => {
            Borrowed::Covariance { matrix: matrix.as_ref(), snapshots: *snapshots }
        }
        Data::Recording(sound) => {
            Borrowed::Recording { samples: sound.samples.as_ref(), rate: sound.rate.into() }
        }
    };
    let output = run_borrowed(data, input.positions.as_ref().map(Mat::as_ref), options, observer)?;
    Ok(Output { report: output.report.noting(&input.notes), ..output })
}

/// [`run`], on arrays that the caller keeps.
pub fn run_borrowed(
    data: Borrowed,
    positions: Option<MatRef<f64>>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Output> {
    let started = Instant::now();
    let estimate = doa::locate_observed(data, positions, options, observer)?;
    let list =
        |field: fn(&Source) -> Option<f64>| estimate.sources.iter().map(field).collect::<Option<Vec<f64>>>();
    let is_line = positions.is_none_or(|positions| positions.ncols() == 1);
    let method = if options.method == Method::RootMusic {
        "root-music".into()
    } else {
        serde_json::json!(options.method)
    };
    let report = Report::new("doa", method, started, estimate.report.clone())
        .with("sources", estimate.sources.len())
        .with("angles", estimate.angles())
        .with("elevations", list(|source| source.elevation).filter(|_| !is_line))
        .with("powers", list(|source| Some(source.power)))
        .with("angle_errors", list(|source| source.angle_error))
        .with("elevation_errors", list(|source| source.elevation_error).filter(|_| !is_line))
        .with("noise", estimate.noise)
        .with("coherent", estimate.calibration_error.map(|_| estimate.coherent))
        .with("calibration_error", estimate.calibration_error)
        .with("dead_channels", Some(&estimate.dead_channels).filter(|channels| !channels.is_empty()))
        .with("signal", estimate.signal)
        .with("lambda", estimate.lambda)
        .with("convention", &estimate.convention);
    Ok(Output { estimate, report })
}

/// A spectrum with a row for each direction, under named columns.
pub fn spectrum_table(spectrum: &Spectrum) -> (AnyMatrix, Labels) {
    let Spectrum { angles, elevations, power, .. } = spectrum;
    let names: &[&str] =
        if elevations.is_empty() { &["angle", "power"] } else { &["azimuth", "elevation", "power"] };
    let entry = |index: usize, column: usize| {
        let (row, across) = (index / angles.len(), index % angles.len());
        match names[column] {
            "elevation" => elevations[row],
            "power" => power[(row, across)],
            _ => angles[across],
        }
    };
    let labels =
        Labels { columns: Some(names.iter().map(|&name| name.into()).collect()), ..Labels::default() };
    (Mat::from_fn(power.nrows() * power.ncols(), names.len(), entry).into(), labels)
}

fn decibels(power: &Mat<f64>) -> Mat<f64> {
    let peak = power.norm_max();
    map(power.as_ref(), |power| (10.0 * (power / peak).log10()).max(-DYNAMIC_RANGE))
}

/// One of a line's spectra, in decibels below its peak.
pub fn spectrum_series(label: &str, spectrum: &Spectrum, power: &Mat<f64>) -> Series {
    Series::line(label, spectrum.angles.iter().copied().zip(decibels(power).row(0).iter().copied()))
}

/// One of a planar array's spectra over azimuth and elevation, in decibels below its peak, with the sources ringed.
pub fn sky_map(spectrum: &Spectrum, power: &Mat<f64>, sources: &[Source]) -> Heatmap {
    let mut heatmap =
        Heatmap::new(decibels(power).as_ref().reverse_rows(), Colours::Sequential, "power (dB)");
    let half = (spectrum.angles[1] - spectrum.angles[0]) / 2.0;
    let span = |values: &[f64]| (values[0] - half, values[values.len() - 1] + half);
    let side = |label: &str, edges| Side { label: label.into(), edges, names: Vec::new() };
    let (lowest, highest) = span(&spectrum.elevations);
    heatmap.x = side("azimuth (degrees)", span(&spectrum.angles));
    heatmap.y = side("elevation (degrees)", (highest, lowest));
    heatmap.marks = sources.iter().filter_map(|source| Some((source.angle, source.elevation?))).collect();
    heatmap
}

/// The spectrum beside the beamformer's, as curves for a line and as sky maps otherwise.
pub fn figures(output: &Output, spectrum: &Spectrum) -> Vec<NamedFigure> {
    let (sources, method) = (&output.estimate.sources, output.report.method.as_str());
    let spectra = [(method, &spectrum.power)]
        .into_iter()
        .chain(spectrum.beamformer.iter().map(|power| ("beamformer", power)));
    let panels = if spectrum.elevations.is_empty() {
        let found = Series::new("found", Style::Verticals, sources.iter().map(|source| (source.angle, 0.0)));
        let series =
            spectra.map(|(label, power)| spectrum_series(label, spectrum, power)).chain([found]).collect();
        let (x, y) = (Axis::linear("angle from broadside (degrees)"), Axis::linear("power (dB)"));
        vec![Panel::new("", Plot { x, y, series })]
    } else {
        spectra.map(|(title, power)| Panel::new(title, sky_map(spectrum, power, sources))).collect()
    };
    let history = output.report.gap.map(|_| convergence(&output.report.history));
    [("spectrum".into(), Figure::new("Spatial spectrum", panels))].into_iter().chain(history).collect()
}
