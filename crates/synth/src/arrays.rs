//! Plane waves at an array of sensors.

use std::f64::consts::TAU;

use rand::RngExt;
use rankfold_linalg::random::{Generator, gaussian, normal, seeded};
use rankfold_linalg::{Error, Mat, MatRef, Result, c64, product, require_non_negative, require_positive};
use serde::{Deserialize, Serialize};

use crate::require_shape;

/// How Gaussian sources of unit power are observed, whatever the array.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    /// The number of snapshots.
    pub snapshots: usize,
    /// The power of the noise at each sensor.
    pub noise: f64,
    /// Whether all sources carry one signal, each with its own random phase, as echoes do.
    pub coherent: bool,
    /// The rms of each sensor's complex relative error in gain and phase.
    pub gain_error: f64,
}

impl Observation {
    /// Snapshots of the sources whose steering vectors are the columns of `steering`, and their covariance.
    pub fn draw(&self, steering: MatRef<c64>, generator: &mut Generator) -> Result<(Mat<c64>, Mat<c64>)> {
        let (sensors, count) = steering.shape();
        require_shape(sensors.max(count), self.snapshots)?;
        require_non_negative("gain_error", self.gain_error)?;
        require_non_negative("noise", self.noise)?;
        let mixing = match self.coherent {
            true => Mat::from_fn(count, 1, |_, _| c64::cis(TAU * generator.random::<f64>())),
            false => Mat::identity(count, count),
        };
        let signals = gaussian::<c64>(mixing.ncols(), self.snapshots, generator);
        let clean = product(product(steering, mixing.as_ref()).as_ref(), signals.as_ref());
        let gains: Vec<c64> =
            (0..sensors).map(|_| 1.0 + self.gain_error * normal::<c64>(generator)).collect();
        let snapshots = Mat::from_fn(sensors, self.snapshots, |i, t| {
            gains[i] * clean[(i, t)] + self.noise.sqrt() * normal::<c64>(generator)
        });
        Ok((snapshots, product(mixing.as_ref(), mixing.adjoint())))
    }
}

/// The settings of sources in front of a uniform line. The default is the base scene of the experiments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LineScene {
    /// The number of sensors.
    pub sensors: usize,
    /// Their spacing in wavelengths.
    pub spacing: f64,
    /// The sources' angles, in degrees from broadside. Each has unit power.
    pub angles: Vec<f64>,
    /// Adds one more source, this many degrees past the last of `angles`.
    pub separation: Option<f64>,
    /// Each draw turns the whole scene by up to this many degrees either way, which takes it off any grid.
    pub jitter: f64,
    /// One source's power over the noise at a sensor, in decibels.
    pub snr: f64,
    /// The number of snapshots.
    pub snapshots: usize,
    /// See [`Observation::coherent`].
    pub coherent: bool,
    /// See [`Observation::gain_error`].
    pub gain_error: f64,
}

impl Default for LineScene {
    fn default() -> Self {
        let angles = vec![-20.0, 0.0, 25.0];
        let (separation, jitter, coherent, gain_error) = (None, 0.0, false, 0.0);
        Self {
            sensors: 12,
            spacing: 0.5,
            angles,
            separation,
            jitter,
            snr: 15.0,
            snapshots: 100,
            coherent,
            gain_error,
        }
    }
}

/// Snapshots with their truth, and all that the Cramér–Rao bound needs.
#[derive(Debug, Clone)]
pub struct Arrivals {
    /// Sensors × snapshots.
    pub snapshots: Mat<c64>,
    /// The true angles in degrees.
    pub angles: Vec<f64>,
    /// The nominal steering vector of each source.
    pub steering: Mat<c64>,
    /// The steering vectors' derivatives, per degree.
    pub derivatives: Mat<c64>,
    /// The covariance of the sources.
    pub source_covariance: Mat<c64>,
    /// The power of the noise.
    pub noise: f64,
}

impl LineScene {
    /// The steering vectors `exp(−j·2π·spacing·m·sin θ)` of these angles, in degrees.
    pub fn steering(&self, angles: &[f64]) -> Mat<c64> {
        Mat::from_fn(self.sensors, angles.len(), |m, k| {
            c64::cis(self.slope(m) * angles[k].to_radians().sin())
        })
    }

    fn slope(&self, sensor: usize) -> f64 {
        -TAU * self.spacing * sensor as f64
    }

    /// Draws the scene that `seed` names.
    pub fn generate(&self, seed: u64) -> Result<Arrivals> {
        require_shape(self.sensors, self.angles.len().max(1))?;
        require_positive("spacing", self.spacing)?;
        require_non_negative("jitter", self.jitter)?;
        let neighbour = self.angles.last().zip(self.separation).map(|(last, separation)| last + separation);
        let angles = self.angles.iter().copied().chain(neighbour);
        if !angles.clone().all(|angle| angle.abs() <= 90.0) {
            return Err(Error::option("angles", "must lie from −90 to 90 degrees"));
        }
        let generator = &mut seeded(seed);
        let turn = self.jitter * generator.random_range(-1.0..1.0);
        let angles: Vec<f64> = angles.map(|angle| angle + turn).collect();
        let steering = self.steering(&angles);
        let derivatives = Mat::from_fn(self.sensors, angles.len(), |m, k| {
            steering[(m, k)] * c64::new(0.0, (self.slope(m) * angles[k].to_radians().cos()).to_radians())
        });
        let noise = 10f64.powf(-self.snr / 10.0);
        let Self { snapshots, coherent, gain_error, .. } = *self;
        let (snapshots, source_covariance) =
            Observation { snapshots, noise, coherent, gain_error }.draw(steering.as_ref(), generator)?;
        Ok(Arrivals { snapshots, angles, steering, derivatives, source_covariance, noise })
    }
}

/// `p·u` for sensors `p` (rows of x, y and perhaps z) and the unit vector `u` of an azimuth and elevation.
fn leads(positions: MatRef<f64>, (azimuth, elevation): (f64, f64)) -> Vec<f64> {
    let (azimuth, elevation) = (azimuth.to_radians(), elevation.to_radians());
    let unit = [azimuth.cos() * elevation.cos(), azimuth.sin() * elevation.cos(), elevation.sin()];
    positions.row_iter().map(|position| position.iter().zip(unit).map(|(p, u)| p * u).sum()).collect()
}

/// The steering vectors `exp(+j·2π·p·u)` of (azimuth, elevation) pairs in degrees, for positions in wavelengths.
pub fn steering(positions: MatRef<f64>, directions: &[(f64, f64)]) -> Mat<c64> {
    let leads: Vec<_> = directions.iter().map(|&direction| leads(positions, direction)).collect();
    Mat::from_fn(positions.nrows(), directions.len(), |m, k| c64::cis(TAU * leads[k][m]))
}

/// What a source of sound emits. Each has about unit power while it sounds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sound {
    /// One steady tone, in hertz.
    Tone(f64),
    /// Steady noise from 200 Hz up.
    Hiss,
    /// Noise that comes and goes in bursts of 50 ms, as syllables do.
    Bursts,
}

/// A recording in free air (343 m/s), as channels × samples, of far sources at (azimuth, elevation) in degrees.
/// Positions are in metres, and `noise` is the deviation of each microphone's own noise.
pub fn recording(
    positions: MatRef<f64>,
    sources: &[((f64, f64), Sound)],
    rate: f64,
    samples: usize,
    noise: f64,
    seed: u64,
) -> Result<Mat<f64>> {
    /// Sinusoids in a noise. A sum of them can be delayed exactly, by any fraction of a sample.
    const PARTIALS: usize = 600;
    require_shape(positions.nrows(), samples)?;
    require_positive("rate", rate)?;
    let generator = &mut seeded(seed);
    let mut signals = Mat::from_fn(positions.nrows(), samples, |_, _| noise * normal::<f64>(generator));
    let burst = ((0.05 * rate) as usize).max(1);
    for &(direction, sound) in sources {
        let leads = leads(positions, direction);
        let hertz: Vec<f64> = match sound {
            Sound::Tone(hertz) => vec![hertz],
            _ => (0..PARTIALS).map(|_| 200.0 + (0.47 * rate - 200.0) * generator.random::<f64>()).collect(),
        };
        let amplitude = (2.0 / hertz.len() as f64).sqrt();
        let delays = Mat::from_fn(leads.len(), hertz.len(), |m, k| {
            c64::from_polar(amplitude, TAU * hertz[k] * leads[m] / 343.0)
        });
        let turns: Vec<c64> = hertz.iter().map(|hertz| c64::cis(TAU * hertz / rate)).collect();
        let mut phases: Vec<c64> = hertz.iter().map(|_| c64::cis(TAU * generator.random::<f64>())).collect();
        for start in (0..samples).step_by(burst) {
            if sound == Sound::Bursts && generator.random::<f64>() > 0.3 {
                continue;
            }
            let waves = Mat::from_fn(hertz.len(), burst.min(samples - start), |k, _| {
                phases[k] *= turns[k];
                phases[k]
            });
            let heard = product(delays.as_ref(), waves.as_ref());
            let mut part = signals.subcols_mut(start, heard.ncols());
            part += Mat::from_fn(heard.nrows(), heard.ncols(), |m, t| heard[(m, t)].re);
        }
    }
    Ok(signals)
}
