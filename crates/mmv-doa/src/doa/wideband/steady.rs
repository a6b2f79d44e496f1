//! Steady sources, by the narrowband likelihood summed over frequency.
//!
//! The directions are common to all bins, and each bin has its own source covariance and noise. A new source
//! earns its place only from the bins in which it pays its own penalty, so a tone can stand beside a hiss.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rankfold_admm_core::{Check, Driver, Iteration, Report, Step};
use rankfold_linalg::{Eigen, Error, Mat, Result, c64, product};
use rayon::prelude::*;

use super::Spectra;
use crate::dense::{add_to_diagonal, inner, largest, outer, row_dots};
use crate::doa::estimate::{Found, aliasing};
use crate::doa::geometry::{Geometry, Vector};
use crate::doa::likelihood::{
    Candidate, Likelihood, Model, Span, System, are_distinct, descend, moved, power_behind,
};
use crate::doa::scene::{Scene, mean_power};

/// Noise added to each bin, as a share of its own power. The frequencies within a bin differ, so even a
/// perfect recording is no closer than this to one plane wave.
const OWN_LOADING: f64 = 3e-3;
/// Noise added to each bin, as a share of the strongest bin's power. It covers the window's sidelobes.
const SHARED_LOADING: f64 = 1e-5;
/// A bin with under this share of the power of one within three bins holds mostly that one's leakage.
const LEAKAGE: f64 = 0.3;
/// In log-likelihood, summed over the bins. By chance a direction earns a few units in a bin or two.
const MIN_EVIDENCE: f64 = 12.0;
/// In log-likelihood.
const TOLERANCE: f64 = 0.01;
/// Fewer bins are not worth another thread.
const BINS_PER_THREAD: usize = 16;

/// The bins that hold more than noise.
struct Band {
    scenes: Vec<Scene>,
    /// The array in the highest of them, where it is sharpest.
    top: Geometry,
    /// The power in all the bins, these and the others.
    power: f64,
}

impl Band {
    fn new(spectra: &Spectra, bins: RangeInclusive<usize>, geometry: &Geometry) -> Result<Self> {
        let mut powers = vec![0.0; spectra.channels[0].nrows()];
        for channel in spectra.channels.iter().map(|channel| channel.get(.., 1..)) {
            let squares = powers.iter_mut().zip(row_dots(channel, channel));
            squares.for_each(|(power, square)| *power += square / geometry.sensors() as f64);
        }
        let strongest = largest(&powers[bins.clone()]);
        let heard = |bin: usize| -> Result<Option<(Scene, f64)>> {
            if powers[bin] <= LEAKAGE * largest(&powers[bin.saturating_sub(3)..powers.len().min(bin + 4)]) {
                return Ok(None);
            }
            let frames = spectra.bin(bin);
            let mut covariance = outer(frames.as_ref());
            let loading = OWN_LOADING * mean_power(covariance.as_ref()) + SHARED_LOADING * strongest;
            add_to_diagonal(&mut covariance, loading);
            let centre = bin as f64 + offset(&frames, bin);
            let scene = Scene::new(geometry.scaled(centre), covariance.as_ref(), frames.ncols());
            // White noise has no eigenvalue much above Marchenko and Pastur's edge.
            let edge = (1.0 + (frames.nrows() as f64 / frames.ncols() as f64).sqrt()).powi(2);
            let stands_out = Eigen::values(scene.covariance.as_ref())?[0] > edge;
            stands_out.then(|| Ok((scene.trusted()?, centre))).transpose()
        };
        let heard: Vec<_> = bins.clone().into_par_iter().map(heard).collect::<Result<_>>()?;
        let (scenes, centres): (_, Vec<f64>) = heard.into_iter().flatten().unzip();
        let highest = centres.last().copied().unwrap_or(*bins.start() as f64);
        Ok(Self { scenes, top: geometry.scaled(highest), power: powers[bins].iter().sum() })
    }

    fn models(&self, directions: &[Vector]) -> Option<Vec<Model>> {
        are_distinct(&self.top.steering(directions)).then_some(())?;
        self.bins().map(|scene| Model::correlated(scene, directions, directions.len())).collect()
    }

    /// The bins, shared among threads if there are many.
    fn bins(&self) -> impl IndexedParallelIterator<Item = &Scene> {
        self.scenes.par_iter().with_min_len(BINS_PER_THREAD)
    }

    /// The log-likelihood that one more source would gain in each direction, beside the known ones.
    fn gains(&self, known: &[Vector], directions: &[Vector]) -> Vec<f64> {
        /// Directions at a time: few enough that their steering vectors stay in cache.
        const BATCH: usize = 1024;
        let gains = |directions: &[Vector]| {
            let part = |scenes: &[Scene]| {
                let mut gains = vec![0.0; directions.len()];
                scenes.iter().for_each(|scene| add_gains(scene, known, directions, &mut gains));
                gains
            };
            let parts: Vec<_> = self.scenes.par_chunks(BINS_PER_THREAD).map(part).collect();
            (0..directions.len()).map(move |at| parts.iter().map(|gains| gains[at]).sum::<f64>())
        };
        directions.par_chunks(BATCH).flat_map_iter(gains).collect()
    }
}

/// Adds one bin's part of [`Band::gains`].
fn add_gains(scene: &Scene, known: &[Vector], directions: &[Vector], gains: &mut [f64]) {
    let Some(Span { basis, .. }) = Span::new(&scene.geometry.steering(known)) else { return };
    let left = scene.sensors() as f64 - inner(&basis, &product(scene.covariance.as_ref(), basis.as_ref()));
    let free = scene.sensors() - known.len();
    let (mean, others) = (left / free as f64, free as f64 - 1.0);
    for (gain, power) in
        gains.iter_mut().zip(power_behind(scene, directions, &basis)).filter(|pair| pair.1 > mean)
    {
        let rest = (left - power).max(1e-9 * left) / others;
        *gain += scene.snapshots as f64 * (others * (mean / rest).ln() - (power / mean).ln());
    }
}

/// How far a bin's content lies from its centre, in bins, from the phase that it gains in a hop.
fn offset(frames: &Mat<c64>, bin: usize) -> f64 {
    let pairs =
        (1..frames.ncols()).flat_map(|t| frames.col_as_slice(t).iter().zip(frames.col_as_slice(t - 1)));
    let advance: c64 = pairs.map(|(now, before)| now * before.conj()).sum();
    // Noise advances too, but weakly and at random, so only a tone's phase is believed.
    if advance.norm() < 0.5 * inner(frames, frames) {
        return 0.0;
    }
    (if bin.is_multiple_of(2) { advance } else { -advance }).arg() / std::f64::consts::PI
}

impl Likelihood for Band {
    type Model = Vec<Model>;

    fn cost(&self, models: &Vec<Model>) -> f64 {
        models.iter().map(|model| model.cost).sum()
    }

    fn system(&self, models: &Vec<Model>) -> System {
        let add = |a: System, b: System| System {
            fisher: a.fisher + b.fisher,
            descent: a.descent + b.descent,
            ..a
        };
        let systems: Vec<_> = self.bins().zip(models).map(|(scene, model)| scene.system(model)).collect();
        systems.into_iter().reduce(add).expect("a band with no bins has no models")
    }

    fn stepped(&self, models: &Vec<Model>, step: &[f64]) -> Option<Vec<Model>> {
        self.models(&moved(&self.top, &models.first()?.directions, step))
    }
}

struct Search<'a> {
    band: &'a Band,
    grid: Vec<Vector>,
    sources: Option<usize>,
    directions: Vec<Vector>,
    /// Each bin's lowest score with this many sources or fewer.
    scores: Vec<f64>,
}

impl Search<'_> {
    fn scores(&self, models: Vec<Model>) -> Option<Vec<f64>> {
        self.band.bins().zip(models).map(|(scene, model)| Some(Candidate::new(scene, model)?.score)).collect()
    }

    /// The known directions and the best one more, all refined.
    fn extended(&self, known: &[Vector]) -> Option<Vec<Model>> {
        let gains = self.band.gains(known, &self.grid);
        let best =
            (0..gains.len()).filter(|&g| gains[g] > 0.0).max_by(|&i, &j| gains[i].total_cmp(&gains[j]))?;
        Some(descend(self.band, self.band.models(&[known, &[self.grid[best]]].concat())?, TOLERANCE))
    }

    /// Lets each earlier source look again, since it was placed while the later ones were still unexplained.
    fn reseated(&self, models: Vec<Model>) -> Vec<Model> {
        (1..models[0].directions.len()).fold(models, |models, _| {
            let mut others = models[0].directions.clone();
            others.rotate_left(1);
            let rival = self.extended(&others[..others.len() - 1]);
            // A source that stays still moves to the back, so that the next one gets its turn.
            let rival = rival.filter(|rival| self.band.cost(rival) < self.band.cost(&models));
            rival.or_else(|| self.band.models(&others)).unwrap_or(models)
        })
    }

    /// Adds a source, if one is wanted.
    fn grow(&mut self) -> Option<()> {
        (self.directions.len() < self.sources.unwrap_or(self.band.top.sensors() - 1)).then_some(())?;
        let models = self.extended(&self.directions)?;
        let scores = self.scores(models.clone())?;
        let evidence: f64 = self.scores.iter().zip(&scores).map(|(old, new)| (old - new).max(0.0)).sum();
        (self.sources.is_some() || evidence > MIN_EVIDENCE).then_some(())?;
        let models = self.reseated(models);
        self.directions.clone_from(&models[0].directions);
        let scores = self.scores(models)?;
        self.scores.iter_mut().zip(scores).for_each(|(old, new)| *old = old.min(new));
        Some(())
    }
}

impl Iteration for Search<'_> {
    fn step(&mut self) -> Result<Step> {
        let residual = self.grow().map_or(0.0, |()| (self.directions.len() as f64).recip());
        Ok(Step {
            residual,
            check: Check::Residual,
            measures: vec![("sources", self.directions.len() as f64)],
        })
    }
}

/// `geometry` is the array as seen in bin 1.
pub(super) fn locate(
    spectra: &Spectra,
    bins: RangeInclusive<usize>,
    geometry: &Geometry,
    sources: Option<usize>,
    driver: &mut Driver,
) -> Result<Found> {
    let capacity = geometry.sensors() - 1;
    if let Some(sources) = sources.filter(|&sources| sources > capacity) {
        let problem = format!(
            "is {sources}, but {} channels can locate at most {capacity} steady sources",
            capacity + 1
        );
        return Err(Error::option("sources", problem));
    }
    let band = Band::new(spectra, bins, geometry)?;
    let grid = band.top.grid(band.top.grid_step())?;
    let mut search = Search { band: &band, grid, sources, directions: Vec::new(), scores: Vec::new() };
    search.scores = band.models(&[]).and_then(|models| search.scores(models)).unwrap_or_default();
    let mut report = Report::direct(driver.run(&mut search, 0.0)?.0, None, None);

    let directions = search.directions;
    let models = band.models(&directions).unwrap_or_default();
    let variances = (!directions.is_empty()).then(|| band.system(&models).variances()).flatten();
    // Where the array is too small to part the sources, their fitted powers can exceed the whole.
    let share = |k: usize| {
        let bins = band.scenes.iter().zip(&models);
        bins.map(|(scene, model)| scene.power * model.powers[k] / model.powers.iter().sum::<f64>().max(1.0))
            .sum::<f64>()
    };
    let shares = (0..directions.len()).map(|k| (share(k) / band.power).min(1.0)).collect();
    if sources.is_none() && directions.len() == capacity {
        report
            .warnings
            .push(format!("this array can locate at most {capacity} steady sources, so there may be more"));
    }
    if band.scenes.first().is_some_and(|lowest| lowest.geometry.aperture > 0.9 * band.top.aperture) {
        report.warnings.extend(aliasing(&band.top.at_one_frequency(), &directions)?);
    }
    let profile = move |directions: &[Vector]| band.gains(&[], directions);
    Ok(Found { variances, ..Found::new(directions, shares, Arc::new(profile), report) })
}
