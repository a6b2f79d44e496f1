//! Speakers, by the votes of onsets.
//!
//! Speech is sparse in time and frequency, and an onset arrives before its echoes. So each onset cell of the
//! spectrogram splits one vote among the directions that match its phases, and an ambiguous cell counts for
//! little. The winner claims its cells, and with them its grating lobes. The rest vote again.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rankfold_admm_core::{Check, Driver, Iteration, Report, Step};
use rankfold_linalg::Result;
use rankfold_linalg::statistics::median;

use super::Spectra;
use super::ballots::{Cell, Onsets};
use crate::doa::estimate::Found;
use crate::doa::geometry::{Geometry, Vector};

/// A source takes the cells that match this well, or their scatter would come back as a second source.
const CLAIM_MATCH: f32 = 0.8;
/// Radians. Finer than the scatter of the votes in a room.
const GRID_STEP: f64 = 0.08;
/// With the count unknown, a source must beat this multiple of the median vote (echoes are not uniform) by
/// this many standard errors. In real rooms echoes reach about 2, and faint speakers about 4.
const BACKGROUND_FACTOR: f64 = 4.0;
const MIN_SIGNIFICANCE: f64 = 3.0;
/// With the count unknown, a source must also claim this share of as many cells as the first. Cells that two
/// speakers share point at neither, and would otherwise add up to a third.
const MIN_CLAIM: f64 = 0.1;

struct Election<'a> {
    onsets: &'a Onsets,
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
        self.onsets.matches(cells, direction).zip(cells).map(|(matched, cell)| cell.vote(matched))
    }

    /// The cells that a direction would claim, and the rest.
    fn split(&self, direction: Vector) -> (Vec<Cell>, Vec<Cell>) {
        let mut matches = self.onsets.matches(&self.cells, direction);
        self.cells.iter().partition(|_| matches.next().is_some_and(|matched| matched > CLAIM_MATCH))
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
        let winner = self.onsets.geometry.climb(self.grid[leader], self.step / 2.0, self.step / 16.0, height);
        let (mut claimed, mut rest) = self.split(winner);
        let is_faint =
            self.winners.first().is_some_and(|first| (claimed.len() as f64) < MIN_CLAIM * first.1 as f64);
        if is_faint && self.sources.is_none() {
            return None;
        }
        if rest.len() < claimed.len() {
            self.votes = self.onsets.tally(&mut rest, &self.grid);
        } else {
            let lost = self.onsets.tally(&mut claimed, &self.grid);
            self.votes.iter_mut().zip(lost).for_each(|(votes, lost)| *votes -= lost);
        }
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
    let (grid, (onsets, mut cells)) = (top.grid(step)?, Onsets::new(spectra, bins, geometry));
    let votes = onsets.tally(&mut cells, &grid);
    let mut election =
        Election { onsets: &onsets, grid, step, sources, cells: cells.clone(), votes, winners: Vec::new() };
    let (status, _) = driver.run(&mut election, 0.0)?;
    let share = |(direction, claimed): (Vector, usize)| (direction, claimed as f64 / cells.len() as f64);
    let (directions, shares) = election.winners.into_iter().map(share).unzip();
    let profile = move |directions: &[Vector]| onsets.tally(&mut cells.clone(), directions);
    Ok(Found::new(directions, shares, Arc::new(profile), Report::direct(status, None, None)))
}
