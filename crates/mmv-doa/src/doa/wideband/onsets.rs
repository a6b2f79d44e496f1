//! Speakers, by the votes of onsets.
//!
//! Speech is sparse in time and frequency, and an onset arrives before its echoes. So each onset cell of the
//! spectrogram splits one vote among the directions that match its phases, and an ambiguous cell counts for
//! little. The winner claims its cells, and with them its grating lobes. The rest vote again.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rankfold_admm_core::{Certificate, Check, Driver, Iteration, Report, Step};
use rankfold_linalg::simd::{accumulate, vectorized};
use rankfold_linalg::statistics::median;
use rankfold_linalg::{Accum, Mat, Result, Scalar, c32, c64, cast, multiply};
use rayon::prelude::*;

use super::Spectra;
use crate::doa::estimate::Found;
use crate::doa::geometry::{Geometry, Vector};

/// A cell is an onset if it has this many times the mean power of the two frames before it.
const ONSET_RATIO: f64 = 3.0;
/// A cell supports a direction if its phases match this well: `|aᴴz|²/m²` for unit-modulus `z`.
const MIN_MATCH: f32 = 0.95;
/// A source takes the cells that match this well, or their scatter would come back as a second source.
const CLAIM_MATCH: f32 = 0.8;
/// Radians. Finer than the scatter of the votes in a room.
const GRID_STEP: f64 = 0.06;
/// With the count unknown, a source must beat this multiple of the median vote (echoes are not uniform) by
/// this many standard errors. In real rooms echoes reach about 2, and faint speakers about 4.
const BACKGROUND_FACTOR: f64 = 4.0;
const MIN_SIGNIFICANCE: f64 = 3.0;
/// With the count unknown, a source must also claim this share of as many cells as the first. Cells that two
/// speakers share point at neither, and would otherwise add up to a third.
const MIN_CLAIM: f64 = 0.1;
/// Bins in one task. Within it, each bin's steering vectors are the last one's, turned by one bin's phases.
const BINS_PER_TASK: usize = 32;

#[derive(Clone)]
struct Cell {
    bin: usize,
    /// The conjugate phase at each sensor, over the number of sensors.
    phases: Vec<c32>,
    /// What scales its ballots to one vote. Zero until it has been counted.
    weight: f32,
}

fn onset_cells(spectra: &Spectra, bins: RangeInclusive<usize>) -> Vec<Cell> {
    let mut cells = Vec::new();
    for bin in bins {
        let frames = spectra.bin(bin);
        let sensors = frames.nrows() as f64;
        let power = |t: usize| frames.col_as_slice(t).iter().map(c64::norm_sqr).sum();
        let powers: Vec<f64> = (0..frames.ncols()).map(power).collect();
        for t in
            (2..powers.len()).filter(|&t| powers[t] > ONSET_RATIO * (powers[t - 1] + powers[t - 2]) / 2.0)
        {
            let phase = |x: &c64| (x.conj() / (sensors * x.size()).max(f64::MIN_POSITIVE.sqrt())).cast();
            cells.push(Cell { bin, phases: frames.col_as_slice(t).iter().map(phase).collect(), weight: 0.0 });
        }
    }
    cells
}

fn ballot(matched: f32) -> f32 {
    (matched - MIN_MATCH).max(0.0)
}

/// The votes of some cells, in ascending order of bin, for each direction. It weighs any cell that is new.
fn tally(cells: &mut [Cell], geometry: &Geometry, directions: &[Vector]) -> Vec<f64> {
    /// Cells in one product: few enough that their matches stay in cache.
    const BATCH: usize = 8;
    let steering =
        |bin: usize| -> Mat<c32> { cast(geometry.scaled(bin as f64).steering(directions).transpose()) };
    let turn = steering(1);
    let count = |cells: &mut [Cell]| {
        let (mut bin, mut atoms) = (cells[0].bin, steering(cells[0].bin));
        let (mut votes, mut ballots) = (vec![0.0f64; directions.len()], vec![0.0f32; directions.len()]);
        let mut sums = Mat::<c32>::zeros(directions.len(), BATCH);
        for batch in cells.chunk_by_mut(|a, b| a.bin == b.bin).flat_map(|cells| cells.chunks_mut(BATCH)) {
            for _ in std::mem::replace(&mut bin, batch[0].bin)..bin {
                for m in 0..atoms.ncols() {
                    atoms.col_as_slice_mut(m).iter_mut().zip(turn.col_as_slice(m)).for_each(|(a, t)| *a *= t);
                }
            }
            let phases = Mat::from_fn(atoms.ncols(), batch.len(), |m, k| batch[k].phases[m]);
            multiply(sums.subcols_mut(0, batch.len()), Accum::Replace, atoms.as_ref(), phases.as_ref(), 1.0);
            vectorized(
                #[inline(always)]
                || {
                    for (k, cell) in batch.iter_mut().enumerate() {
                        ballots
                            .iter_mut()
                            .zip(sums.col_as_slice(k))
                            .for_each(|(b, sum)| *b = ballot(sum.norm_sqr()));
                        if cell.weight == 0.0 {
                            let total = accumulate(&ballots, &ballots, |ballot, _| ballot) as f32;
                            cell.weight = total.max(1.0 - MIN_MATCH).recip();
                        }
                        let weight = cell.weight;
                        votes
                            .iter_mut()
                            .zip(&ballots)
                            .for_each(|(vote, ballot)| *vote += f64::from(ballot * weight));
                    }
                },
            );
        }
        votes
    };
    let tasks: Vec<_> = cells.chunk_by_mut(|a, b| a.bin / BINS_PER_TASK == b.bin / BINS_PER_TASK).collect();
    let parts: Vec<Vec<f64>> = tasks.into_par_iter().map(count).collect();
    (0..directions.len()).map(|g| parts.iter().fold(0.0, |sum, votes| sum + votes[g])).collect()
}

/// How well each cell matches one direction.
fn matches<'a>(cells: &'a [Cell], geometry: &Geometry, direction: Vector) -> impl Iterator<Item = f32> + 'a {
    let turn: Vec<c64> = geometry.phases(direction).map(c64::cis).collect();
    let (mut bin, mut atom) = (0, vec![c64::from(1.0); turn.len()]);
    cells.iter().map(move |cell| {
        for _ in std::mem::replace(&mut bin, cell.bin)..bin {
            atom.iter_mut().zip(&turn).for_each(|(a, t)| *a *= t);
        }
        atom.iter().zip(&cell.phases).map(|(a, z)| a.cast::<c32>() * z).sum::<c32>().norm_sqr()
    })
}

struct Election<'a> {
    geometry: &'a Geometry,
    grid: Vec<Vector>,
    step: f64,
    sources: Option<usize>,
    /// The cells that no winner has claimed, and their votes.
    cells: Vec<Cell>,
    votes: Vec<f64>,
    /// Each winner, and how many cells it claimed.
    winners: Vec<(Vector, usize)>,
}

impl Election<'_> {
    fn votes_for(&self, cells: &[Cell], direction: Vector) -> impl Iterator<Item = f64> {
        matches(cells, self.geometry, direction)
            .zip(cells)
            .map(|(matched, cell)| (ballot(matched) * cell.weight).into())
    }

    /// The cells that a direction would claim, and the rest.
    fn split(&self, direction: Vector) -> (Vec<Cell>, Vec<Cell>) {
        let mut matches = matches(&self.cells, self.geometry, direction);
        self.cells.iter().cloned().partition(|_| matches.next().is_some_and(|matched| matched > CLAIM_MATCH))
    }

    /// Seats the next winner, if there is one.
    fn elect(&mut self) -> Option<()> {
        let leader = (0..self.grid.len()).max_by(|&i, &j| self.votes[i].total_cmp(&self.votes[j]))?;
        let (near, _) = self.split(self.grid[leader]);
        let standard_error =
            self.votes_for(&near, self.grid[leader]).map(|vote| vote * vote).sum::<f64>().sqrt();
        let threshold =
            BACKGROUND_FACTOR * median(&mut self.votes.clone())? + MIN_SIGNIFICANCE * standard_error;
        let is_wanted =
            self.sources.map_or(self.votes[leader] > threshold, |count| self.winners.len() < count);
        if !is_wanted || standard_error == 0.0 {
            return None;
        }
        let height = |direction: Vector| self.votes_for(&near, direction).sum();
        let winner = self.geometry.climb(self.grid[leader], self.step / 2.0, self.step / 16.0, height);
        let (mut claimed, rest) = self.split(winner);
        let is_faint =
            self.winners.first().is_some_and(|first| (claimed.len() as f64) < MIN_CLAIM * first.1 as f64);
        if is_faint && self.sources.is_none() {
            return None;
        }
        let lost = tally(&mut claimed, self.geometry, &self.grid);
        self.votes.iter_mut().zip(lost).for_each(|(votes, lost)| *votes -= lost);
        self.winners.push((winner, claimed.len()));
        self.cells = rest;
        Some(())
    }
}

impl Iteration for Election<'_> {
    fn step(&mut self) -> Result<Step> {
        let residual = self.elect().map_or(0.0, |()| (self.winners.len() as f64).recip());
        Ok(Step { residual, check: Check::Residual, measures: vec![("sources", self.winners.len() as f64)] })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate::default())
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
    let top = geometry.scaled(*bins.end() as f64);
    let step = top.grid_step().min(GRID_STEP);
    let (grid, mut cells) = (top.grid(step)?, onset_cells(spectra, bins));
    let votes = tally(&mut cells, geometry, &grid);
    let mut election =
        Election { geometry, grid, step, sources, cells: cells.clone(), votes, winners: Vec::new() };
    let (status, _) = driver.run(&mut election, 0.0)?;
    let share = |(direction, claimed): (Vector, usize)| (direction, claimed as f64 / cells.len() as f64);
    let (directions, shares) = election.winners.into_iter().map(share).unzip();
    let geometry = geometry.clone();
    let profile = move |directions: &[Vector]| tally(&mut cells.clone(), &geometry, directions);
    Ok(Found::new(directions, shares, Arc::new(profile), Report::direct(status, None, None)))
}
