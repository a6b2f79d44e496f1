//! Few measurements of vectors that share a support, and signals that are sparse in frequency.

use std::f64::consts::TAU;

use rand::RngExt;
use rand::seq::index;
use rankfold_linalg::random::{Generator, gaussian, normal, seeded};
use rankfold_linalg::{Error, Mat, Result, Scalar, map, norm, product, require_non_negative, scale_columns};
use serde::{Deserialize, Serialize};

use crate::require_shape;

/// How the atoms are made. Each has unit length.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dictionary {
    /// Independent Gaussian entries.
    #[default]
    Gaussian,
    /// Gaussian entries with a correlation of 0.9 from each atom to the next, as in spectra or genetic markers.
    Correlated,
    /// The fields of current dipoles inside a helmet of magnetometers, as in MEG. Neighbours are nearly alike.
    LeadField,
    /// Atom `i` reaches sensor `i` alone.
    Identity,
}

/// The settings of `Y = A·X + noise`, where few rows of `X` are not zero.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JointSparse {
    /// The rows of `A`.
    pub sensors: usize,
    /// The columns of `A`.
    pub atoms: usize,
    /// The columns of `Y`.
    pub vectors: usize,
    /// How many rows of `X` are not zero. They are Gaussian.
    pub active: usize,
    /// The norm of the noise over that of `A·X`.
    #[serde(default)]
    pub noise: f64,
    /// How the atoms are made.
    #[serde(default)]
    pub dictionary: Dictionary,
}

/// A problem and its truth.
#[derive(Debug, Clone)]
pub struct Mixture<T> {
    /// `A`.
    pub dictionary: Mat<T>,
    /// `Y`.
    pub measurements: Mat<T>,
    /// `X`.
    pub x: Mat<T>,
    /// The rows of `X` that are not zero, in ascending order.
    pub support: Vec<usize>,
}

impl JointSparse {
    /// Draws the problem that `seed` names.
    pub fn generate<T: Scalar>(&self, seed: u64) -> Result<Mixture<T>> {
        let Self { sensors, atoms, vectors, active, noise, dictionary } = *self;
        require_shape(sensors, atoms)?;
        require_shape(sensors.max(atoms), vectors)?;
        require_non_negative("noise", noise)?;
        if active > atoms {
            return Err(Error::option("active", format!("cannot exceed the {atoms} atoms")));
        }
        let generator = &mut seeded(seed);
        let mut dictionary: Mat<T> = match dictionary {
            Dictionary::Gaussian => gaussian(sensors, atoms, generator),
            Dictionary::Correlated => chained(gaussian(sensors, atoms, generator)),
            Dictionary::LeadField => lead_field(sensors, atoms, generator),
            Dictionary::Identity if sensors == atoms => Mat::identity(sensors, atoms),
            Dictionary::Identity => {
                return Err(Error::option("atoms", "must equal the sensors for the identity"));
            }
        };
        let factors: Vec<f64> = (0..atoms).map(|j| norm(dictionary.subcols(j, 1)).recip()).collect();
        scale_columns(&mut dictionary, factors);
        let mut support = index::sample(generator, atoms, active).into_vec();
        support.sort_unstable();
        let mut x = Mat::zeros(atoms, vectors);
        support.iter().for_each(|&i| x.row_mut(i).iter_mut().for_each(|entry| *entry = normal(generator)));
        let clean = product(dictionary.as_ref(), x.as_ref());
        let level = T::of(noise * norm(clean.as_ref()) / ((sensors * vectors) as f64).sqrt());
        let measurements = clean + map(gaussian::<T>(sensors, vectors, generator).as_ref(), |e| e * level);
        Ok(Mixture { dictionary, measurements, x, support })
    }
}

/// Independent columns, each mixed with the last mixed one.
fn chained<T: Scalar>(mut atoms: Mat<T>) -> Mat<T> {
    const CORRELATION: f64 = 0.9;
    let [kept, new] = [CORRELATION, (1.0 - CORRELATION * CORRELATION).sqrt()].map(T::of);
    for j in 1..atoms.ncols() {
        (0..atoms.nrows()).for_each(|i| atoms[(i, j)] = kept * atoms[(i, j - 1)] + new * atoms[(i, j)]);
    }
    atoms
}

/// The radial field `(q × r₀)·r/|r − r₀|³` at sensors `r` on the unit hemisphere, of dipoles `q` at `r₀` below.
fn lead_field<T: Scalar>(sensors: usize, atoms: usize, generator: &mut Generator) -> Mat<T> {
    let on_hemisphere = |height: f64, turn: f64, radius: f64| {
        let ring = (1.0 - height * height).sqrt();
        [ring * (TAU * turn).cos(), ring * (TAU * turn).sin(), height].map(|x| radius * x)
    };
    let golden = (5f64.sqrt() - 1.0) / 2.0;
    let helmet: Vec<_> = (0..sensors)
        .map(|i| on_hemisphere((i as f64 + 0.5) / sensors as f64, golden * i as f64, 1.0))
        .collect();
    let mut field = Mat::zeros(sensors, atoms);
    for j in 0..atoms {
        let place = on_hemisphere(generator.random(), generator.random(), generator.random_range(0.5..0.8));
        let moment: [f64; 3] = std::array::from_fn(|_| normal(generator));
        let cross =
            |k: usize| moment[(k + 1) % 3] * place[(k + 2) % 3] - moment[(k + 2) % 3] * place[(k + 1) % 3];
        for (i, sensor) in helmet.iter().enumerate() {
            let square: f64 = (0..3).map(|k| (sensor[k] - place[k]).powi(2)).sum();
            field[(i, j)] = T::of((0..3).map(|k| cross(k) * sensor[k]).sum::<f64>() / square.powf(1.5));
        }
    }
    field
}

/// The settings of a signal in which lasting tones are mixed with short bursts of noise.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TonesAndClicks {
    /// The length of the signal.
    pub samples: usize,
    /// The frequency of each tone, in cycles a sample. Each has amplitude one.
    pub tones: Vec<f64>,
    /// The number of clicks.
    pub clicks: usize,
    /// The deviation of a click at its start. It decays over about twenty samples.
    pub click_size: f64,
    /// The deviation of the steady noise.
    pub noise: f64,
}

impl TonesAndClicks {
    /// The mixture that `seed` names, and its tones alone, each as one row.
    pub fn generate(&self, seed: u64) -> Result<(Mat<f64>, Mat<f64>)> {
        const DECAY: f64 = 20.0;
        require_shape(self.samples, self.tones.len().max(self.clicks).max(1))?;
        require_non_negative("click_size", self.click_size)?;
        require_non_negative("noise", self.noise)?;
        let generator = &mut seeded(seed);
        let phases: Vec<f64> = self.tones.iter().map(|_| generator.random()).collect();
        let tones = Mat::from_fn(1, self.samples, |_, t| {
            self.tones.iter().zip(&phases).map(|(rate, phase)| (TAU * (rate * t as f64 + phase)).sin()).sum()
        });
        let mut mixture =
            map(gaussian::<f64>(1, self.samples, generator).as_ref(), |e| self.noise * e) + &tones;
        for _ in 0..self.clicks {
            for (age, t) in (generator.random_range(0..self.samples)..self.samples).take(200).enumerate() {
                mixture[(0, t)] += self.click_size * (-(age as f64) / DECAY).exp() * normal::<f64>(generator);
            }
        }
        Ok((mixture, tones))
    }
}
