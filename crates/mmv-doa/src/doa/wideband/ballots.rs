//! The onset cells of a spectrogram, and how well each matches a direction.

use std::array::from_fn;
use std::ops::RangeInclusive;

use rankfold_linalg::simd::{LANES, total, vectorized};
use rankfold_linalg::{Scalar, c32, c64};
use rayon::prelude::*;

use super::Spectra;
use super::districts::Districts;
use crate::doa::geometry::{Geometry, Vector};

/// A cell is an onset if it has this many times the mean power of the two frames before it.
const ONSET_RATIO: f64 = 3.0;
/// A cell supports a direction if its phases match this well: `|aᴴz|²/m²` for unit-modulus `z`.
const MIN_MATCH: f32 = 0.95;
/// Bins in one task. Its votes are summed in single precision.
const BINS_PER_TASK: usize = 48;

/// One onset.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    bin: usize,
    /// Where its phases start.
    start: usize,
    /// What scales its ballots to one vote. Zero until it has been counted.
    weight: f32,
}

impl Cell {
    /// Its vote for a direction that it matches this well.
    pub fn vote(&self, matched: f32) -> f64 {
        (ballot(matched) * self.weight).into()
    }
}

#[inline(always)]
fn ballot(matched: f32) -> f32 {
    if matched > MIN_MATCH { matched - MIN_MATCH } else { 0.0 }
}

/// What one sensor sees from several directions, laid out for vector instructions.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes {
    re: [f32; LANES],
    im: [f32; LANES],
}

impl Lanes {
    const ZERO: Self = Self { re: [0.0; LANES], im: [0.0; LANES] };

    /// `self += a·b(lane)`.
    #[inline(always)]
    fn add_product(&mut self, a: &Self, b: impl Fn(usize) -> (f32, f32)) {
        for lane in 0..LANES {
            let (re, im) = b(lane);
            self.re[lane] += a.re[lane] * re - a.im[lane] * im;
            self.im[lane] += a.re[lane] * im + a.im[lane] * re;
        }
    }

    /// `self *= turn`.
    #[inline(always)]
    fn turn(&mut self, turn: &Self) {
        let before = std::mem::replace(self, Self::ZERO);
        self.add_product(&before, |lane| (turn.re[lane], turn.im[lane]));
    }
}

/// The phases of every onset.
pub(super) struct Onsets {
    /// The array as seen in bin 1. Each bin's steering vectors are the last one's, turned by these.
    pub geometry: Geometry,
    /// For each cell and sensor: the conjugate phase against the first sensor's, over the number of sensors.
    /// The first sensor is left out, since it is then the same for all.
    phases: Vec<c32>,
}

impl Onsets {
    /// Also returns the cells, in ascending order of bin, which the other methods need them to keep.
    pub fn new(spectra: &Spectra, bins: RangeInclusive<usize>, geometry: &Geometry) -> (Self, Vec<Cell>) {
        let (mut cells, mut phases) = (Vec::new(), Vec::new());
        let sensors = geometry.sensors() as f64;
        for bin in bins {
            let (mut before, mut earlier) = (f64::INFINITY, f64::INFINITY);
            for t in 1..spectra.channels[0].ncols() {
                let values = || spectra.channels.iter().map(|channel| channel[(bin, t)]);
                let power: f64 = values().map(|value| value.norm_sqr()).sum();
                if power > ONSET_RATIO * (before + earlier) / 2.0 {
                    cells.push(Cell { bin, start: phases.len(), weight: 0.0 });
                    let relative = values().skip(1).map(|value| value.conj() * spectra.channels[0][(bin, t)]);
                    phases.extend(relative.map(|z| (z / (sensors * z.size()).max(1e-150)).cast::<c32>()));
                }
                (before, earlier) = (power, before);
            }
        }
        (Self { geometry: geometry.clone(), phases }, cells)
    }

    fn others(&self) -> usize {
        self.geometry.sensors() - 1
    }

    /// The phase that each sensor but the first gains on it from one bin to the next.
    fn turns(&self, direction: Vector) -> impl Iterator<Item = c32> {
        let mut phases = self.geometry.phases(direction);
        let first = phases.next().unwrap_or_default();
        phases.map(move |phase| c64::cis(phase - first).cast())
    }

    /// How well each cell matches one direction.
    pub fn matches(&self, cells: &[Cell], direction: Vector) -> impl Iterator<Item = f32> {
        let (turns, first): (Vec<c32>, _) =
            (self.turns(direction).collect(), (self.others() as f32 + 1.0).recip());
        let (mut bin, mut atom) = (0, vec![c32::from(1.0); turns.len()]);
        cells.iter().map(move |cell| {
            for _ in std::mem::replace(&mut bin, cell.bin)..bin {
                atom.iter_mut().zip(&turns).for_each(|(a, turn)| *a *= turn);
            }
            atom.iter()
                .zip(&self.phases[cell.start..])
                .fold(c32::from(first), |sum, (a, z)| sum + a * z)
                .norm_sqr()
        })
    }

    /// The turns of these directions, as a run of sensors for each [`LANES`] of them. Spare lanes stay zero, and
    /// so match nothing.
    fn lay_out(&self, directions: &[Vector]) -> Vec<Lanes> {
        let mut turns = vec![Lanes::ZERO; directions.len().div_ceil(LANES) * self.others()];
        for (g, &direction) in directions.iter().enumerate() {
            for (lanes, turn) in turns[g / LANES * self.others()..].iter_mut().zip(self.turns(direction)) {
                (lanes.re[g % LANES], lanes.im[g % LANES]) = (turn.re, turn.im);
            }
        }
        turns
    }

    /// The votes of some cells for each direction. It weighs any cell that is new.
    pub fn tally(&self, cells: &mut [Cell], directions: &[Vector]) -> Vec<f64> {
        let districts = Districts::new(directions, &self.geometry);
        let turns = [&districts.members, &districts.centres].map(|directions| self.lay_out(directions));
        let tasks: Vec<_> =
            cells.chunk_by_mut(|a, b| a.bin / BINS_PER_TASK == b.bin / BINS_PER_TASK).collect();
        let parts: Vec<_> =
            tasks.into_par_iter().map(|cells| self.count(cells, &districts, &turns)).collect();
        let mut votes = vec![0.0; directions.len()];
        for part in parts {
            districts
                .order
                .iter()
                .zip(part.as_flattened())
                .for_each(|(&g, &vote)| votes[g] += f64::from(vote));
        }
        votes
    }

    /// `turns` are those of the districts' members, and of their centres.
    fn count(&self, cells: &mut [Cell], districts: &Districts, turns: &[Vec<Lanes>; 2]) -> Vec<[f32; LANES]> {
        let others = self.others();
        let (mut bin, mut atoms, mut needed) = (1, turns.clone(), districts.needed(1, MIN_MATCH));
        let mut votes = vec![[0.0; LANES]; districts.centres.len()];
        let mut ballots = Vec::with_capacity(votes.len());
        vectorized(
            #[inline(always)]
            || {
                for cell in cells {
                    if cell.bin > bin {
                        needed = districts.needed(cell.bin, MIN_MATCH);
                    }
                    for _ in std::mem::replace(&mut bin, cell.bin)..bin {
                        for (atoms, turns) in atoms.iter_mut().zip(turns) {
                            for (atom, turn) in atoms.iter_mut().zip(turns) {
                                atom.turn(turn);
                            }
                        }
                    }
                    let (phases, mut totals) = (&self.phases[cell.start..][..others], [0.0; LANES]);
                    ballots.clear();
                    for (run, (centres, needed)) in atoms[1].chunks_exact(others).zip(&needed).enumerate() {
                        let matched = match_lanes(centres, phases);
                        let mut near =
                            (0..LANES).fold(0, |bits, k| bits | u32::from(matched[k] >= needed[k]) << k);
                        while near != 0 {
                            let district = run * LANES + near.trailing_zeros() as usize;
                            near &= near - 1;
                            let matched = match_lanes(&atoms[0][district * others..], phases);
                            let cast: [f32; LANES] = from_fn(|lane| ballot(matched[lane]));
                            totals = from_fn(|lane| totals[lane] + cast[lane]);
                            ballots.push((district, cast));
                        }
                    }
                    if cell.weight == 0.0 {
                        cell.weight = total(&totals).max(1.0 - MIN_MATCH).recip();
                    }
                    for (district, cast) in &ballots {
                        let before = votes[*district];
                        votes[*district] = from_fn(|lane| before[lane] + cast[lane] * cell.weight);
                    }
                }
            },
        );
        votes
    }
}

/// How well a cell's phases match each lane of a run of sensors.
#[inline(always)]
fn match_lanes(atoms: &[Lanes], phases: &[c32]) -> [f32; LANES] {
    let mut sum = Lanes { re: [(phases.len() as f32 + 1.0).recip(); LANES], ..Lanes::ZERO };
    for (atom, phase) in atoms.iter().zip(phases) {
        sum.add_product(atom, |_| (phase.re, phase.im));
    }
    from_fn(|lane| sum.re[lane] * sum.re[lane] + sum.im[lane] * sum.im[lane])
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::faer::mat;
    use rankfold_linalg::random::{gaussian, seeded};

    use super::*;

    #[test]
    fn the_vector_kernel_gives_the_votes_of_the_plain_formula() {
        let spectra = Spectra::new(gaussian(3, 4000, &mut seeded(1)).as_ref(), 16_000.0).unwrap();
        let geometry = Geometry::new(mat![[0.0, 0.0], [1.0, 0.0], [0.3, 0.8]].as_ref(), 0.005).unwrap();
        let ((onsets, mut cells), grid) =
            (Onsets::new(&spectra, 40..=120, &geometry), geometry.grid(0.1).unwrap());
        let votes = onsets.tally(&mut cells, &grid);
        let mut expected = vec![0.0; grid.len()];
        for bin in 40..=120 {
            let (frames, atoms) = (spectra.bin(bin), geometry.scaled(bin as f64).steering(&grid));
            let power = |t: usize| frames.col(t).squared_norm_l2();
            for t in (2..frames.ncols()).filter(|&t| power(t) > 1.5 * (power(t - 1) + power(t - 2))) {
                let sum = |g: usize| {
                    (0..3).map(|m| atoms[(m, g)].conj() * frames[(m, t)] / frames[(m, t)].norm()).sum::<c64>()
                };
                let ballots: Vec<f64> =
                    (0..grid.len()).map(|g| (sum(g).norm_sqr() / 9.0 - 0.95).max(0.0)).collect();
                let whole = ballots.iter().sum::<f64>().max(0.05);
                expected.iter_mut().zip(ballots).for_each(|(vote, ballot)| *vote += ballot / whole);
            }
        }
        assert!(expected.iter().sum::<f64>() > 5.0);
        assert!(votes.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3));
    }
}
