//! What was found, in degrees.

use std::sync::Arc;

use rankfold_admm_core::Report;
use rankfold_linalg::{Error, Mat, Result};

use super::geometry::{Geometry, Vector, distance};
use super::likelihood::Model;
use super::{Options, Signal};

/// A method's power in any directions.
pub(super) type Profile = Arc<dyn Fn(&[Vector]) -> Vec<f64> + Send + Sync>;

/// What a method returns.
pub(super) struct Found {
    pub directions: Vec<Vector>,
    pub powers: Vec<f64>,
    /// Of each tangent coordinate of each direction.
    pub variances: Option<Vec<f64>>,
    pub noise: Option<f64>,
    pub coherent: bool,
    pub calibration_error: Option<f64>,
    pub dead_channels: Vec<usize>,
    pub signal: Option<Signal>,
    pub lambda: Option<f64>,
    pub profile: Profile,
    pub report: Report,
}

impl Found {
    pub fn new(directions: Vec<Vector>, powers: Vec<f64>, profile: Profile, report: Report) -> Self {
        Self {
            directions,
            powers,
            variances: None,
            noise: None,
            coherent: false,
            calibration_error: None,
            dead_channels: Vec::new(),
            signal: None,
            lambda: None,
            profile,
            report,
        }
    }

    /// From a model of a scene with this mean power.
    pub fn from_model(model: &Model, power: f64, profile: Profile, report: Report) -> Self {
        let powers = model.powers.iter().map(|share| share * power).collect();
        Self {
            noise: Some(model.noise * power),
            ..Self::new(model.directions.clone(), powers, profile, report)
        }
    }
}

/// One source. Angles and their standard errors are in degrees.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Source {
    /// On a line, θ from broadside. Otherwise the azimuth, counter-clockwise from +x, from 0 to 360.
    pub angle: f64,
    /// The elevation above the xy plane, unless the array is a line.
    pub elevation: Option<f64>,
    /// The power at a sensor. For a recording it is a share: of the onsets for speech, or else of the power.
    pub power: f64,
    /// The standard error of `angle`, where the method has one.
    pub angle_error: Option<f64>,
    /// The standard error of `elevation`, where the method has one.
    pub elevation_error: Option<f64>,
}

/// Power against direction.
#[derive(Debug, Clone)]
pub struct Spectrum {
    /// Angles from broadside, or azimuths, in degrees.
    pub angles: Vec<f64>,
    /// Elevations in degrees. There are none for a line.
    pub elevations: Vec<f64>,
    /// The method's own spectrum: a column for each angle, and a row for each elevation (one for a line).
    pub power: Mat<f64>,
    /// The conventional beamformer's, which assumes nothing. A whole recording has none.
    pub beamformer: Option<Mat<f64>>,
}

/// The answer of [`locate`](super::locate).
#[derive(Clone)]
pub struct Estimate {
    /// The sources, in ascending order of angle.
    pub sources: Vec<Source>,
    /// The power of the noise at a sensor, where the method estimates it.
    pub noise: Option<f64>,
    /// Whether some sources carry the same signal, as echoes do.
    pub coherent: bool,
    /// The rms relative error in the sensors' gains and phases, where the method estimates it.
    pub calibration_error: Option<f64>,
    /// The channels that were left out, counted from zero.
    pub dead_channels: Vec<usize>,
    /// What a recording was taken to hold.
    pub signal: Option<Signal>,
    /// The λ of an ℓ2,1 solve, if there was one.
    pub lambda: Option<f64>,
    /// The sign and angle convention, in words.
    pub convention: String,
    /// How the run went.
    pub report: Report,
    geometry: Geometry,
    grid_step: f64,
    profile: Profile,
    beamformer: Option<Profile>,
}

impl std::fmt::Debug for Estimate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Estimate");
        fields.field("sources", &self.sources).field("report", &self.report).finish_non_exhaustive()
    }
}

/// The step in degrees of the spectrum and the ℓ2,1 grid.
pub(super) fn grid_step(geometry: &Geometry, options: &Options) -> f64 {
    let usual = geometry.freedom() as f64;
    let halvings = (usual / geometry.grid_step().to_degrees()).log2().ceil().max(0.0);
    options.grid_step.unwrap_or(usual / halvings.exp2())
}

/// The multiples of `step` from `low` to `high`.
pub(super) fn axis(low: f64, high: f64, step: f64) -> Vec<f64> {
    ((low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64)
        .map(|i| i as f64 * step)
        .collect()
}

impl Estimate {
    pub(super) fn new(
        found: Found,
        geometry: Geometry,
        beamformer: Option<Profile>,
        options: &Options,
    ) -> Result<Self> {
        let Found { directions, powers, variances, dead_channels, mut report, .. } = found;
        if let Some(wanted) = options.sources.filter(|&wanted| wanted > directions.len()) {
            report
                .warnings
                .push(format!("only {} of the {wanted} sources could be told apart", directions.len()));
        }
        let name = |channel: &usize| {
            format!("channel {} (counted from 1) looks dead, and was left out", channel + 1)
        };
        report.warnings.extend(dead_channels.iter().map(name));
        let source = |k: usize| {
            let (angle, elevation) = geometry.angles(geometry.folded(directions[k]));
            let deviation =
                |t: usize| variances.as_ref().map(|v| v[k * geometry.freedom() + t].sqrt().to_degrees());
            // Near the zenith, a small step is a large turn in azimuth.
            let level = elevation.unwrap_or(0.0).to_radians().cos();
            let angle_error = deviation(0).map(|error| (error / level).min(180.0));
            let elevation_error = elevation.and_then(|_| deviation(1)).map(|error| error.min(90.0));
            Source { angle, elevation, power: powers[k], angle_error, elevation_error }
        };
        let mut sources: Vec<Source> = (0..directions.len()).map(source).collect();
        if sources.iter().any(|source| !(source.angle + source.power).is_finite()) {
            return Err(Error::Numerical("a direction is not finite"));
        }
        sources.sort_by(|a, b| a.angle.total_cmp(&b.angle));
        let (minus, plus) = if options.conjugate { ('+', '−') } else { ('−', '+') };
        let convention = match geometry.is_line {
            true => {
                format!("degrees from broadside; a sensor at x wavelengths sees exp({minus}j·2π·x·sin θ)")
            }
            false => format!(
                "azimuth counter-clockwise from +x, elevation from the xy plane; a sensor at p sees exp({plus}j·2π·p·u)"
            ),
        };
        let Found { noise, coherent, calibration_error, signal, lambda, profile, .. } = found;
        let grid_step = grid_step(&geometry, options);
        Ok(Self {
            sources,
            noise,
            coherent,
            calibration_error,
            dead_channels,
            signal,
            lambda,
            convention,
            report,
            geometry,
            grid_step,
            profile,
            beamformer,
        })
    }

    /// The angle of each source.
    pub fn angles(&self) -> Vec<f64> {
        self.sources.iter().map(|source| source.angle).collect()
    }

    /// Computes the spectrum. For the default method it is `1/aᴴC⁻¹a` of the fitted covariance `C`.
    pub fn spectrum(&self) -> Result<Spectrum> {
        /// Directions at a time, which bounds the memory of their steering vectors.
        const BATCH: usize = 4096;
        let (geometry, step) = (&self.geometry, self.grid_step);
        geometry.require_room(if geometry.is_line { 180.0 / step } else { 360.0 * 90.0 / (step * step) })?;
        let (angles, elevations) = match geometry.is_line {
            true => (axis(-90.0, 90.0, step), Vec::new()),
            false => {
                let lowest = if geometry.faces([0.0, 0.0, -1.0]) { -90.0 } else { 0.0 };
                (axis(0.0, 360.0 - step, step), axis(lowest, 90.0, step))
            }
        };
        let rows = if geometry.is_line { &[0.0][..] } else { &elevations };
        let grid: Vec<Vector> = rows
            .iter()
            .flat_map(|&row| angles.iter().map(move |&angle| geometry.direction(angle, row)))
            .collect();
        let table = |profile: &Profile| {
            let values: Vec<f64> = grid.chunks(BATCH).flat_map(|batch| profile(batch)).collect();
            Mat::from_fn(rows.len(), angles.len(), |i, j| values[i * angles.len() + j])
        };
        let (power, beamformer) = (table(&self.profile), self.beamformer.as_ref().map(table));
        Ok(Spectrum { angles, elevations, power, beamformer })
    }
}

/// A warning if the array sees other directions just as it sees the ones that were found.
pub(super) fn aliasing(geometry: &Geometry, directions: &[Vector]) -> Result<Option<String>> {
    /// A grating lobe's peak is this like the main one, and the grid point nearest to it at least this.
    const ALIAS: f64 = 0.995;
    const NEAR_ALIAS: f64 = 0.85;
    if geometry.is_line {
        return Ok(geometry.period.map(|period| {
            format!(
                "a spacing of {:.3} wavelengths is over a half, so it aliases: directions whose sines differ by \
                 {period:.3} look the same. The angles given are those within ±{:.1}° of broadside",
                period.recip(),
                (period / 2.0).asin().to_degrees()
            )
        }));
    }
    let (step, grid) = (geometry.grid_step(), geometry.grid(geometry.grid_step())?);
    let alias_of = |&source: &Vector| {
        let is_far = |&other: &Vector| distance(source, other) * geometry.aperture > 0.9;
        let likeness = |other: Vector| geometry.likeness(source, other);
        let lobes = grid.iter().copied().filter(|other| is_far(other) && likeness(*other) > NEAR_ALIAS);
        let mut peaks = lobes.map(|lobe| geometry.climb(lobe, step / 2.0, step / 50.0, likeness));
        let alias = peaks.find(|peak| is_far(peak) && likeness(*peak) > ALIAS)?;
        let [source, alias] = [source, alias].map(|direction| {
            let (azimuth, elevation) = geometry.angles(direction);
            format!("azimuth {azimuth:.1}°, elevation {:.1}°", elevation.unwrap_or(0.0))
        });
        Some(format!(
            "the sensors are so far apart that the array aliases: {source} looks the same as {alias}"
        ))
    };
    Ok(directions.iter().find_map(alias_of))
}
