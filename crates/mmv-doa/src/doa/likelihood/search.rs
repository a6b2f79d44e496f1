//! Counting the sources: each iteration adds one, and refines them all.

use rankfold_admm_core::{Check, Iteration, Step};
use rankfold_linalg::{Eigen, Error, Result};

use super::calibration::penalty;
use super::model::least_cost;
use super::scoring::FINE;
use super::{Candidate, Model, Scan, Span, are_distinct, descend};
use crate::doa::geometry::{Vector, distance};
use crate::doa::scene::Scene;
use crate::doa::subspace;

/// Counts tried past the best one. Two coherent sources can each be useless without the other.
const PATIENCE: usize = 2;
/// In log-likelihood. Rival models differ by several units, so they need not be settled any finer.
const ROUGH: f64 = 0.05;
/// In log-likelihood. Smaller gains are chance, and chasing them would cost accuracy on an ideal array.
const MIN_REFIT_GAIN: f64 = 1.0;
/// The most refits without the leaks.
const MAX_REFITS: usize = 30;

pub(super) struct Search<'a> {
    scene: &'a Scene,
    scan: Scan,
    /// The count, if it is known.
    sources: Option<usize>,
    /// The eigenvalues of the covariance, largest first.
    spectrum: Vec<f64>,
    /// How many eigenvalues stand above the noise. Among many sources no single one explains much, so the
    /// search goes at least this far.
    eigenvalues: usize,
    /// The best model of the highest count so far.
    latest: Candidate,
    best: Candidate,
    /// Directions from a coarse search, to refine in place of searching.
    start: Option<&'a [Vector]>,
}

fn better(a: Candidate, b: Candidate) -> Candidate {
    if b.score < a.score { b } else { a }
}

impl<'a> Search<'a> {
    pub fn new(scene: &'a Scene, sources: Option<usize>, start: Option<&'a [Vector]>) -> Result<Self> {
        scene.require_capacity(sources)?;
        let noise = Model::correlated(scene, &[], 0).and_then(|model| Candidate::new(scene, model));
        let noise = noise.ok_or(Error::Numerical("the covariance has no likelihood"))?;
        let spectrum = Eigen::values(scene.covariance.as_ref())?;
        let eigenvalues = subspace::count(&spectrum, scene.snapshots);
        Ok(Self {
            scene,
            scan: Scan::new(scene)?,
            sources,
            spectrum,
            eigenvalues,
            latest: noise.clone(),
            best: noise,
            start,
        })
    }

    /// The best model, settled finely.
    pub fn answer(self) -> Candidate {
        // A model that was refitted without its leaks is meant to be off the plain likelihood's peak.
        if self.best.credit > MIN_REFIT_GAIN || self.best.model.directions.is_empty() {
            return self.best;
        }
        Candidate::new(self.scene, descend(self.scene, self.best.model.clone(), FINE)).unwrap_or(self.best)
    }

    fn fit(&self, directions: &[Vector], rank: Option<usize>) -> Option<Candidate> {
        let start = Model::start(self.scene, directions, rank).filter(|model| are_distinct(&model.atoms))?;
        Candidate::new(self.scene, descend(self.scene, start, ROUGH))
    }

    /// The structures of `P` that are worth a first try. For one source they are the same.
    fn extremes(&self, count: usize) -> impl Iterator<Item = Option<usize>> {
        [Some(count.min(self.scene.snapshots)), None].into_iter().take(count)
    }

    /// The best model with one source more, or `None` if the array has no room for one.
    ///
    /// The filter `I − AA⁺` removes the known sources entirely, so that even their coherent echoes show. The
    /// filter `C⁻¹` looks for an uncorrelated source, and is less often fooled by diffuse emission.
    fn grow(&self) -> Option<Candidate> {
        let Model { directions, filter, .. } = &self.latest.model;
        let filters = [self.latest.basis(), filter];
        let mut additions: Vec<_> =
            filters.iter().filter_map(|w| self.scan.strongest(self.scene, w)).collect();
        additions.dedup();
        let guesses = additions.iter().map(|&new| [&directions[..], &[new]].concat());
        self.refine(&guesses.collect::<Vec<_>>())
    }

    /// The best model near any of these guesses, over every structure of `P`.
    fn refine(&self, guesses: &[Vec<Vector>]) -> Option<Candidate> {
        let fits = guesses
            .iter()
            .flat_map(|guess| self.extremes(guess.len()).filter_map(|rank| self.fit(guess, rank)));
        let leader = self.reseat(fits.reduce(better)?);
        let (directions, structure) = (leader.model.directions.clone(), leader.model.rank);
        let count = directions.len();
        let others = self.extremes(count).chain((1..count.min(self.scene.snapshots)).map(Some));
        // The last count matters only if it wins.
        let is_last = self.start.is_none() && self.sources.is_none() && count >= self.enough();
        let bar = if is_last { self.best.score } else { f64::INFINITY };
        let challenge = |leader: Candidate, rank: Option<usize>| {
            let least = least_cost(self.scene, &self.spectrum[..rank.unwrap_or(count)])
                + penalty(self.scene, count, rank);
            let may_win = rank != structure && least < leader.score.min(bar);
            may_win.then(|| self.fit(&directions, rank)).flatten().into_iter().fold(leader, better)
        };
        Some(self.refit_without_leaks(others.fold(leader, challenge)))
    }

    /// Lets each source look again. One may be stuck on a sidelobe, or at the wrong end of a line.
    fn reseat(&self, leader: Candidate) -> Candidate {
        let geometry = &self.scene.geometry;
        let retry = |leader: &Candidate, index: usize| {
            let mut directions = leader.model.directions.clone();
            let old = directions.remove(index);
            let new = self.scan.strongest(self.scene, &Span::new(&geometry.steering(&directions))?.basis)?;
            directions.insert(index, new);
            (distance(old, new) > geometry.grid_step()).then(|| self.fit(&directions, leader.model.rank))?
        };
        (0..leader.model.directions.len()).fold(leader, |leader, index| match retry(&leader, index) {
            Some(rival) => better(leader, rival),
            None => leader,
        })
    }

    /// A strong source's leak drags a weak one off its place. Refits with the leaks out, while that pays.
    fn refit_without_leaks(&self, mut leader: Candidate) -> Candidate {
        let rank = leader.model.rank.unwrap_or(leader.model.directions.len());
        let refit = |leader: &Candidate| {
            let cleaned = (leader.credit > MIN_REFIT_GAIN).then(|| leader.cleaned(self.scene))?;
            let fitted =
                descend(&cleaned, Model::correlated(&cleaned, &leader.model.directions, rank)?, ROUGH);
            Candidate::new(self.scene, Model::correlated(self.scene, &fitted.directions, rank)?)
        };
        for _ in 0..MAX_REFITS {
            match refit(&leader).filter(|trial| trial.score < leader.score - MIN_REFIT_GAIN) {
                Some(trial) => leader = trial,
                None => break,
            }
        }
        leader
    }

    /// The count at which to give up on beating the best model.
    fn enough(&self) -> usize {
        let found = self.best.model.directions.len();
        // Hidden coherent sources would leave an eigenvalue unexplained, or leak from a source that is coherent with them.
        let is_explained = self.best.model.rank.is_none_or(|rank| rank == found)
            && found == self.eigenvalues
            && self.best.credit < MIN_REFIT_GAIN;
        let patience = if is_explained && found > 0 { 1 } else { PATIENCE };
        (found + patience).max(self.eigenvalues).min(self.scene.capacity())
    }

    fn is_finished(&self) -> bool {
        self.start.is_some() || self.latest.model.directions.len() >= self.sources.unwrap_or(self.enough())
    }
}

impl Iteration for Search<'_> {
    fn step(&mut self) -> Result<Step> {
        let next = match self.start {
            Some(start) => self.refine(&[start.to_vec()]),
            None if self.is_finished() => None,
            None => self.grow(),
        };
        let has_grown = next.is_some();
        if let Some(next) = next {
            // Calibration errors are sized from few dimensions, so ghosts win by luck more often: ask for more.
            if self.sources.is_some() || next.score < self.best.score - self.best.credit.ln_1p() {
                self.best = next.clone();
            }
            self.latest = next;
        }
        let measures =
            vec![("sources", self.latest.model.directions.len() as f64), ("score", self.latest.score)];
        let residual = if has_grown && !self.is_finished() { 1.0 / (1.0 + measures[0].1) } else { 0.0 };
        Ok(Step { residual, check: Check::Residual, measures })
    }
}
