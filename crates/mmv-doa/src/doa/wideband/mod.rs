//! Directions from a multichannel recording.

mod ballots;
mod districts;
mod onsets;
mod steady;

use std::ops::RangeInclusive;

use rankfold_admm_core::Driver;
use rankfold_linalg::faer::RowRef;
use rankfold_linalg::simd::dot;
use rankfold_linalg::statistics::{median, quantile};
use rankfold_linalg::{Error, Mat, MatRef, Result, c64, map};
use rayon::prelude::*;

use super::estimate::Found;
use super::geometry::Geometry;
use super::scene::Scene;
use super::{MAX_SAMPLES, Options, Signal, spikes};
use crate::Stft;
use crate::dense::{require_finite, row_dots};

/// Metres a second, in air at 20 °C.
pub(super) const SPEED_OF_SOUND: f64 = 343.0;
/// Short enough that one speaker owns a cell, and long enough to resolve a voice's harmonics.
const FRAME_SECONDS: f64 = 0.032;
/// The fewest frames from which a direction is worth giving.
const MIN_FRAMES: usize = 4;
/// Hertz. Below, a small array sees almost no phase difference. Above, speech has little energy.
const SPEECH_BAND: (f64, f64) = (1000.0, 7000.0);
/// Hertz.
const STEADY_BAND: (f64, f64) = (0.0, 8000.0);
/// Sound comes and goes if its loud frames have this many times the power of its quiet ones.
const SPEECH_CONTRAST: f64 = 1.7;
/// A channel with under this share of the median power is dead.
const DEAD: f64 = 1e-3;

/// The short-time spectra of a recording's channels.
pub(super) struct Spectra {
    /// Bins × frames, for each channel.
    channels: Vec<Mat<c64>>,
    /// Hertz from one bin to the next.
    resolution: f64,
    /// What the samples were divided by.
    scale: f64,
}

impl Spectra {
    pub fn new(samples: MatRef<f64>, rate: f64) -> Result<Self> {
        let (channels, length) = samples.shape();
        if !(1.0..=1e7).contains(&rate) {
            return Err(Error::input(format!(
                "a sample rate of {rate} Hz is outside the range from 1 to 1e7"
            )));
        }
        if channels * length > MAX_SAMPLES {
            return Err(Error::input(format!(
                "the recording has over {MAX_SAMPLES} samples: give a part of it"
            )));
        }
        let hop = ((FRAME_SECONDS * rate / 2.0).round() as usize).max(32);
        if length < (MIN_FRAMES + 1) * hop {
            let least = ((MIN_FRAMES + 1) * hop) as f64 / rate;
            return Err(Error::input(format!(
                "the recording is too short: it needs at least {least:.2} seconds"
            )));
        }
        let peak = |channel: RowRef<f64>| channel.iter().map(|x| x.abs().to_bits()).max();
        // Sizes have the order of their bits, in which NaN is highest.
        let scale = f64::from_bits(samples.row_iter().filter_map(peak).max().unwrap_or(0));
        if !scale.is_finite() {
            require_finite(samples, "recording")?;
        }
        if !scale.is_normal() {
            return Err(Error::input("the recording is silent"));
        }
        let stft = Stft::new(2 * hop)?.amplified(scale.recip());
        let transform = |channel: usize| {
            let mut spectra = stft.forward(samples.row(channel));
            // The last frames run off the end, which would sound like a click.
            spectra.truncate(stft.bins(), length / hop);
            spectra
        };
        Ok(Self {
            channels: (0..channels).into_par_iter().map(transform).collect(),
            resolution: rate / (2 * hop) as f64,
            scale,
        })
    }

    /// One bin as channels × frames. The first frame is left out, since it begins before the recording.
    fn bin(&self, bin: usize) -> Mat<c64> {
        Mat::from_fn(self.channels.len(), self.channels[0].ncols() - 1, |c, t| self.channels[c][(bin, t + 1)])
    }

    /// The bins within a band, less those at either end of the spectrum, whose phases are unreliable.
    fn band(&self, options: &Options, default: (f64, f64)) -> Result<RangeInclusive<usize>> {
        let (low, high) = (options.min_frequency, options.max_frequency);
        // One limit that is given lifts the other's default, if that would leave no band.
        let low = low.unwrap_or(if high.is_some_and(|high| high <= default.0) { 0.0 } else { default.0 });
        let high = high.unwrap_or(if low >= default.1 { f64::INFINITY } else { default.1 });
        let top = self.channels[0].nrows() - 3;
        let bins =
            ((low / self.resolution).ceil() as usize).max(2)..=((high / self.resolution) as usize).min(top);
        if bins.is_empty() {
            let highest = top as f64 * self.resolution;
            return Err(Error::input(format!(
                "nothing lies between {low} and {high} Hz in a recording that reaches {highest:.0} Hz: check \
                 `min_frequency` and `max_frequency`"
            )));
        }
        Ok(bins)
    }

    /// The scene in the bin nearest to a frequency. Powers are those of a tone at the bin's centre.
    pub fn narrowband(&self, geometry: Geometry, frequency: f64) -> Result<Scene> {
        let (bin, hop) = ((frequency / self.resolution).round() as usize, self.channels[0].nrows() - 1);
        if !(1..hop).contains(&bin) {
            let (low, high) = (self.resolution, self.resolution * (hop - 1) as f64);
            return Err(Error::option(
                "frequency",
                format!("must be from {low:.0} to {high:.0} Hz in this recording"),
            ));
        }
        let unit = 2f64.sqrt() * self.scale / hop as f64;
        Scene::from_snapshots(geometry, map(self.bin(bin).as_ref(), |entry| entry * unit).as_ref())
    }

    /// The power of each channel in each frame, less the lowest bins, which hold any offset.
    fn levels(&self) -> Mat<f64> {
        Mat::from_fn(self.channels.len(), self.channels[0].ncols(), |channel, t| {
            let bins = &self.channels[channel].col_as_slice(t)[2..];
            dot(bins, bins)
        })
    }

    /// Silences the frames in which one channel spikes, here and in `levels`, and returns a warning if any do.
    fn silence_spikes(&mut self, levels: &mut Mat<f64>) -> Option<String> {
        let spikes = spikes::find(&levels.col_iter().map(|frame| frame.sum()).collect::<Vec<_>>(), |t| {
            levels.col_as_slice(t).to_vec()
        });
        for spike in &spikes {
            self.channels.iter_mut().for_each(|spectra| spectra.col_mut(spike.moment).fill(c64::default()));
            levels.col_mut(spike.moment).fill(0.0);
        }
        spikes::warning(&spikes, |t| format!("near {:.2} seconds", t as f64 / (2.0 * self.resolution)))
    }

    /// Removes the channels that are all but silent, and returns their indices.
    fn drop_dead_channels(&mut self, levels: &Mat<f64>) -> Vec<usize> {
        let powers: Vec<f64> = levels.get(.., 1..).row_iter().map(|channel| channel.sum()).collect();
        let least = DEAD * median(&mut powers.clone()).unwrap_or(0.0);
        let dead: Vec<usize> = (0..powers.len()).filter(|&channel| powers[channel] <= least).collect();
        dead.iter().rev().for_each(|&channel| drop(self.channels.remove(channel)));
        dead
    }

    /// Whether the level in a band comes and goes. Each bin counts alike, so that a loud hum hides nothing.
    fn fluctuates(&self, bins: RangeInclusive<usize>) -> bool {
        let spectra = self.channels[0].get(*bins.start()..bins.end() + 1, 1..);
        let weights: Vec<f64> =
            row_dots(spectra, spectra).into_iter().map(|power| power.max(1e-100).recip()).collect();
        let level =
            |t: usize| spectra.col(t).iter().zip(&weights).map(|(x, weight)| x.norm_sqr() * weight).sum();
        let mut levels: Vec<f64> = (0..spectra.ncols()).map(level).collect();
        let [quiet, loud] = [0.25, 0.95].map(|share| quantile(&mut levels, share).unwrap_or(0.0));
        // The fewer the bins, the more their sum varies by chance.
        loud > quiet * SPEECH_CONTRAST.max(1.0 + 7.0 / (weights.len() as f64).sqrt())
    }
}

/// Finds the sources, given the array's geometry at 1 Hz. Also returns its geometry at the top of the band.
pub(super) fn locate(
    mut spectra: Spectra,
    geometry: &Geometry,
    options: &Options,
    mut driver: Driver,
) -> Result<(Found, Geometry)> {
    let mut levels = spectra.levels();
    let spiked = spectra.silence_spikes(&mut levels);
    let dead_channels = spectra.drop_dead_channels(&levels);
    let live: Vec<usize> =
        (0..geometry.sensors()).filter(|channel| !dead_channels.contains(channel)).collect();
    if live.len() < 2 {
        return Err(Error::input("fewer than two channels carry any sound, and a direction needs two"));
    }
    // The array as seen in bin 1.
    let geometry = geometry.subset(&live).scaled(spectra.resolution);
    let is_speech = match options.signal {
        Some(signal) => signal == Signal::Speech,
        None => spectra.band(options, SPEECH_BAND).is_ok_and(|bins| spectra.fluctuates(bins)),
    };
    let mut outcome = None;
    if is_speech {
        let bins = spectra.band(options, SPEECH_BAND)?;
        let top = geometry.scaled(*bins.end() as f64);
        let found = onsets::locate(&spectra, bins, &geometry, options.sources, &mut driver)?;
        // A sound that swells or starts once has too few onsets, but may be steady enough.
        let settles =
            options.signal.is_some() || !found.directions.is_empty() || !found.report.status.is_success();
        outcome = settles.then_some((Found { signal: Some(Signal::Speech), ..found }, top));
    }
    let (mut found, top) = match outcome {
        Some(outcome) => outcome,
        None => {
            let bins = spectra.band(options, STEADY_BAND)?;
            let top = geometry.scaled(*bins.end() as f64);
            let found = steady::locate(&spectra, bins, &geometry, options.sources, &mut driver)?;
            (Found { signal: Some(Signal::Steady), ..found }, top)
        }
    };
    let warnings = std::mem::take(&mut found.report.warnings);
    found.report = driver.report(found.report.status, Default::default());
    found.report.warnings = warnings.into_iter().chain(spiked).collect();
    Ok((Found { dead_channels, ..found }, top))
}
