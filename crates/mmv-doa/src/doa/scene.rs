//! One frequency's data, as a covariance matrix.

use rankfold_linalg::{Eigen, Error, Mat, MatRef, Result, c64, map};

use super::geometry::Geometry;
use super::spikes::{self, Spike};
use crate::dense::{columns, outer, require_finite, row_dots};

/// Relative to the mean sensor power. It keeps log σ² finite, and the model invertible, on noiseless data.
pub(super) const NOISE_FLOOR: f64 = 1e-10;
/// Relative to the mean sensor power. It admits a covariance that was computed in single precision.
const COVARIANCE_TOLERANCE: f64 = 1e-4;
/// This many are always trusted: with more than m/2 sources the lower eigenvalues are not all noise.
const TRUSTED_SNAPSHOTS_PER_SENSOR: usize = 10;

#[derive(Debug, Clone)]
pub(super) struct Scene {
    pub geometry: Geometry,
    /// The sample covariance `R`, over `power`.
    pub covariance: Mat<c64>,
    /// The mean power at a sensor.
    pub power: f64,
    pub snapshots: usize,
    /// The snapshots that were left out.
    pub spikes: Vec<Spike>,
}

impl Scene {
    /// From any covariance with a positive trace.
    pub fn new(geometry: Geometry, covariance: MatRef<c64>, snapshots: usize) -> Self {
        let sensors = covariance.nrows();
        let power = mean_power(covariance);
        let entry = |i: usize, j: usize| (covariance[(i, j)] + covariance[(j, i)].conj()) * (0.5 / power);
        Self {
            geometry,
            covariance: Mat::from_fn(sensors, sensors, entry),
            power,
            snapshots,
            spikes: Vec::new(),
        }
    }

    pub fn from_snapshots(geometry: Geometry, snapshots: MatRef<c64>) -> Result<Self> {
        let totals = row_dots(snapshots.transpose(), snapshots.transpose());
        if totals.is_empty() || !totals.iter().all(|total| total.is_finite()) {
            require_finite(snapshots, "snapshots")?;
        }
        let spikes = spikes::find(&totals, |t| snapshots.col(t).iter().map(c64::norm_sqr).collect());
        let sound = (!spikes.is_empty()).then(|| {
            let mut is_sound = vec![true; snapshots.ncols()];
            spikes.iter().for_each(|spike| is_sound[spike.moment] = false);
            columns(snapshots, &(0..is_sound.len()).filter(|&t| is_sound[t]).collect::<Vec<_>>())
        });
        let snapshots = sound.as_ref().map_or(snapshots, Mat::as_ref);
        let weight = (snapshots.ncols() as f64).recip();
        let covariance = map(outer(snapshots).as_ref(), |entry| entry * weight);
        require_power(covariance.as_ref())?;
        if snapshots.col_iter().all(|snapshot| snapshot.iter().all(|entry| entry.im == 0.0)) {
            return Err(Error::input(
                "the snapshots are real-valued, which cannot tell θ from −θ: give complex (I/Q) samples, or sound \
                 as a WAV file",
            ));
        }
        Ok(Self { spikes, ..Self::new(geometry, covariance.as_ref(), snapshots.ncols()) })
    }

    pub fn from_covariance(geometry: Geometry, covariance: MatRef<c64>, snapshots: usize) -> Result<Self> {
        require_finite(covariance, "covariance")?;
        if snapshots == 0 {
            return Err(Error::option("snapshots", "must be at least 1"));
        }
        let (order, allowed) = (covariance.nrows(), COVARIANCE_TOLERANCE * covariance.norm_max());
        let mut pairs = (0..order).flat_map(|i| (i..order).map(move |j| (i, j)));
        if let Some((i, j)) =
            pairs.find(|&(i, j)| (covariance[(i, j)] - covariance[(j, i)].conj()).norm() > allowed)
        {
            let (i, j) = (i + 1, j + 1);
            return Err(Error::input(format!(
                "the covariance is not Hermitian: entry ({i}, {j}) is not the conjugate of entry ({j}, {i})"
            )));
        }
        let lowest = Eigen::values(covariance)?[order - 1];
        if lowest < -allowed {
            return Err(Error::input(format!(
                "the covariance is not positive semidefinite: it has the eigenvalue {lowest:.3e}"
            )));
        }
        require_power(covariance)?;
        Ok(Self::new(geometry, covariance, snapshots))
    }

    pub fn sensors(&self) -> usize {
        self.covariance.nrows()
    }

    /// The scene at some of the sensors.
    pub fn subset(&self, sensors: &[usize]) -> Self {
        let part =
            Mat::from_fn(sensors.len(), sensors.len(), |i, j| self.covariance[(sensors[i], sensors[j])]);
        let scene = Self::new(self.geometry.subset(sensors), part.as_ref(), self.snapshots);
        Self { power: scene.power * self.power, ..scene }
    }

    /// The most sources that these sensors and snapshots can identify, after Wax and Ziskind.
    pub fn capacity(&self) -> usize {
        let snapshots = self.snapshots.min(self.sensors());
        (self.sensors() * snapshots - 1) / (snapshots + 1)
    }

    pub fn require_capacity(&self, sources: Option<usize>) -> Result<()> {
        let (capacity, sensors, snapshots) = (self.capacity(), self.sensors(), self.snapshots);
        let Some(sources) = sources.filter(|&sources| sources > capacity) else { return Ok(()) };
        let few = if capacity + 1 < sensors { format!(" with {snapshots} snapshots") } else { String::new() };
        let problem =
            format!("is {sources}, but {sensors} sensors{few} can locate at most {capacity} sources");
        Err(Error::option("sources", problem))
    }

    /// The scene with only as many snapshots as white noise would need to scatter the lower eigenvalues so.
    ///
    /// White noise gives them a relative variance of m/L. Real noise is never quite white, and a long recording
    /// would otherwise prove every ripple in it to be a source, or a correlation between sources.
    pub fn trusted(mut self) -> Result<Self> {
        let sensors = self.sensors();
        let least = TRUSTED_SNAPSHOTS_PER_SENSOR * sensors;
        if self.snapshots > least {
            let values = Eigen::values(self.covariance.as_ref())?;
            let middle = (values[(sensors - 1) / 2] + values[sensors / 2]).max(2.0 * NOISE_FLOOR) / 2.0;
            let lower = &values[sensors - sensors / 2..];
            let scatter: f64 =
                lower.iter().map(|value| (value.max(NOISE_FLOOR) / middle - 1.0).powi(2)).sum();
            self.snapshots =
                (((sensors * lower.len()) as f64 / scatter) as usize).clamp(least, self.snapshots);
        }
        Ok(self)
    }
}

pub(super) fn mean_power(covariance: MatRef<c64>) -> f64 {
    (0..covariance.nrows()).map(|i| covariance[(i, i)].re).sum::<f64>() / covariance.nrows() as f64
}

fn require_power(covariance: MatRef<c64>) -> Result<()> {
    match mean_power(covariance) {
        power if power.is_normal() => Ok(()),
        power if power < 1.0 => Err(Error::input("the data is all zero, or too small to square")),
        _ => Err(Error::input("the entries are too large to square: keep them below 1e150")),
    }
}
