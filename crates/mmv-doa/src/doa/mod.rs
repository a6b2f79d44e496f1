//! Directions of arrival, and the number of sources, from snapshots, a covariance or a recording.
//!
//! On a line, a sensor at `x` wavelengths sees `exp(−j·2π·x·sin θ)`, with θ from broadside. In a plane or in
//! space, a sensor at `p` sees `exp(+j·2π·p·u)`, where the unit vector `u` points at the source. A flat array
//! cannot tell its two sides apart, and reports the upper one.

mod estimate;
mod geometry;
mod likelihood;
mod options;
mod phasor;
mod roots;
mod scene;
mod sparse;
mod spikes;
mod subspace;
mod wideband;

use std::sync::Arc;

pub use estimate::{Estimate, Source, Spectrum};
use estimate::{Found, aliasing};
use geometry::{Geometry, Vector};
pub use options::{Method, Options, Signal};
use rankfold_admm_core::{Driver, Limits, Observer, Silent};
use rankfold_linalg::{Error, Mat, MatRef, Result, c64};
use scene::Scene;
use wideband::{SPEED_OF_SOUND, Spectra};

/// The most sensors.
pub const MAX_SENSORS: usize = 1024;
/// The most samples in a recording, over all its channels.
pub const MAX_SAMPLES: usize = 1 << 26;
/// With no array size given, more rows than both this and the columns are taken for a transposed matrix.
const PLAUSIBLE_SENSORS: usize = 32;

/// What the sensors measured.
#[derive(Debug, Clone, Copy)]
pub enum Input<'a> {
    /// Complex samples at one frequency: sensors × snapshots.
    Snapshots(MatRef<'a, c64>),
    /// The sample covariance `Y·Yᴴ/L`.
    Covariance {
        /// Sensors × sensors.
        matrix: MatRef<'a, c64>,
        /// The number `L` of snapshots behind it.
        snapshots: usize,
    },
    /// Real samples of sound. Spacing and positions are then in metres.
    Recording {
        /// Channels × samples.
        samples: MatRef<'a, f64>,
        /// Samples a second.
        rate: f64,
    },
}

impl Input<'_> {
    /// The number of sensors, once it agrees with what the user said of the array.
    fn sensors(&self, positions: Option<MatRef<f64>>, options: &Options) -> Result<usize> {
        let expected = positions.map(|positions| positions.nrows()).or(options.sensors);
        if let Some((given, listed)) = options.sensors.zip(expected).filter(|(given, listed)| given != listed)
        {
            return Err(Error::option("sensors", format!("is {given}, but there are {listed} positions")));
        }
        let (rows, cols) = match *self {
            Self::Snapshots(matrix) | Self::Covariance { matrix, .. } => matrix.shape(),
            Self::Recording { samples, .. } => samples.shape(),
        };
        let problem = match (self, expected.filter(|&expected| expected != rows)) {
            (Self::Covariance { .. }, _) if rows != cols => {
                format!("the covariance is {rows}×{cols}, not square")
            }
            (_, Some(sensors)) if positions.is_some_and(|table| table.ncols() == rows) && sensors <= 3 => {
                format!("the positions are {sensors}×{rows} for {rows} sensors, but each sensor needs a row")
            }
            (Self::Recording { .. }, Some(sensors)) => {
                format!("the recording has {rows} channels, but the array has {sensors} sensors")
            }
            (_, Some(sensors)) => {
                let hint = if cols == sensors { ": sensors go in rows (try `transpose`)" } else { "" };
                format!("the data is {rows}×{cols}, but the array has {sensors} sensors{hint}")
            }
            (Self::Snapshots(_), None) if expected.is_none() && rows > cols.max(PLAUSIBLE_SENSORS) => {
                format!(
                    "the data is {rows}×{cols}, which looks transposed, since sensors go in rows: use `transpose`, or \
                 set `sensors` to {rows} if there are that many"
                )
            }
            _ if rows < 2 => format!("a direction needs at least two sensors, and the data has {rows}"),
            _ if rows > MAX_SENSORS => format!("there are {rows} sensors, and the limit is {MAX_SENSORS}"),
            _ => return Ok(rows),
        };
        Err(Error::input(problem))
    }
}

/// Finds the sources in front of a uniform line.
pub fn locate(snapshots: MatRef<c64>, options: &Options) -> Result<Estimate> {
    locate_observed(Input::Snapshots(snapshots), None, options, &mut Silent)
}

/// Finds the sources in any input, and shows each iteration to `observer`.
///
/// `positions` has one sensor a row, as `x` for a line, or `x, y` or `x, y, z`. With none, the array is a
/// uniform line.
pub fn locate_observed(
    input: Input,
    positions: Option<MatRef<f64>>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Estimate> {
    let limits = options.check(&input, positions.is_some())?;
    let sensors = input.sensors(positions, options)?;
    let per_metre = |hertz: f64| hertz / options.speed.unwrap_or(SPEED_OF_SOUND);
    let scale = match input {
        Input::Recording { .. } => per_metre(options.frequency.unwrap_or(1.0)),
        _ => options.frequency.map_or(1.0, per_metre),
    };
    let line = Mat::from_fn(sensors, 1, |m, _| m as f64 * options.spacing.unwrap_or(0.5 / scale));
    // Conjugating every phase is the same as reflecting the array through its centre.
    let geometry =
        Geometry::new(positions.unwrap_or(line.as_ref()), if options.conjugate { -scale } else { scale })?;

    let scene = match (input, options.frequency) {
        (Input::Snapshots(snapshots), _) => Scene::from_snapshots(geometry, snapshots)?,
        (Input::Covariance { matrix, snapshots }, _) => Scene::from_covariance(geometry, matrix, snapshots)?,
        (Input::Recording { samples, rate }, Some(hertz)) => {
            Spectra::new(samples, rate)?.narrowband(geometry, hertz)?
        }
        (Input::Recording { samples, rate }, None) => {
            let driver = Driver::new(limits, observer);
            let (found, top) = wideband::locate(Spectra::new(samples, rate)?, &geometry, options, driver)?;
            return Estimate::new(found, top, None, options);
        }
    };
    let mut found = narrowband(&scene, options, limits, observer)?;
    found.report.warnings.extend(aliasing(&scene.geometry, &found.directions)?);
    let is_recording = matches!(input, Input::Recording { .. });
    let place = |t: usize| format!("in {} {}", if is_recording { "frame" } else { "snapshot" }, t + 1);
    found.report.warnings.extend(spikes::warning(&scene.spikes, place));
    if scene.covariance.col_iter().all(|column| column.iter().all(|entry| entry.im == 0.0)) {
        found.report.warnings.push("the covariance is real-valued, which cannot tell θ from −θ".into());
    }
    let geometry = scene.geometry.clone();
    let beamformer = move |directions: &[Vector]| {
        let powers = likelihood::power_behind(&scene, directions, &Mat::zeros(sensors, 0));
        powers.iter().map(|power| power * scene.power / sensors as f64).collect()
    };
    Estimate::new(found, geometry, Some(Arc::new(beamformer)), options)
}

fn narrowband(
    scene: &Scene,
    options: &Options,
    limits: Limits,
    observer: &mut dyn Observer,
) -> Result<Found> {
    scene.require_capacity(options.sources)?;
    if options.method == Method::L21 {
        return sparse::locate(scene, options, observer);
    }
    let coarse = options.coarse.then(|| sparse::locate(scene, options, observer)).transpose()?;
    let start = coarse.as_ref().map(|coarse| &coarse.directions[..]);
    let mut found = match options.method {
        Method::Auto => likelihood::locate(scene, options.sources, start, Driver::new(limits, observer))?,
        _ => subspace::locate(scene, options, start)?,
    };
    if let Some(coarse) = coarse {
        found.lambda = coarse.lambda;
        if !coarse.report.status.is_success() {
            found.report.status = coarse.report.status;
        }
    }
    Ok(found)
}
