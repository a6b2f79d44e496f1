//! The one loop that runs every outer iteration.

use std::time::Instant;

use rankfold_linalg::{Error, Result, require_positive};

use crate::{Certificate, Check, History, Iteration, Observer, Report, Status};

/// When to give up on a residual that is not within the tolerance.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stall {
    /// When it changes by less than this in one iteration.
    ChangeBelow(f64),
    /// When it sets no new low for this many iterations.
    NoProgressFor(usize),
}

/// When a run stops.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// The relative residual or gap that counts as success.
    pub tol: f64,
    /// The most iterations.
    pub max_iter: usize,
    /// The most seconds. The clock is read between iterations.
    pub time_limit: Option<f64>,
    /// When the run has stalled.
    pub stall: Stall,
}

impl Limits {
    /// No time limit, and a stall after 300 iterations without progress.
    pub fn new(tol: f64, max_iter: usize) -> Self {
        Self { tol, max_iter, time_limit: None, stall: Stall::NoProgressFor(300) }
    }

    /// These limits, with whichever of a user's choices are given, once those are checked.
    pub fn overridden(self, tol: Option<f64>, max_iter: Option<usize>, seconds: Option<f64>) -> Result<Self> {
        require_positive("tol", tol)?;
        require_positive("time_limit", seconds)?;
        if max_iter == Some(0) {
            return Err(Error::option("max_iter", "must be at least 1"));
        }
        let (tol, max_iter) = (tol.unwrap_or(self.tol), max_iter.unwrap_or(self.max_iter));
        Ok(Self { tol, max_iter, time_limit: seconds.or(self.time_limit), ..self })
    }
}

/// Runs iterations against one clock, one budget, one history and one observer.
pub struct Driver<'a> {
    limits: Limits,
    observer: &'a mut dyn Observer,
    started: Instant,
    history: History,
    interrupted: bool,
}

impl<'a> Driver<'a> {
    /// Starts the clock.
    pub fn new(limits: Limits, observer: &'a mut dyn Observer) -> Self {
        Self { limits, observer, started: Instant::now(), history: History::default(), interrupted: false }
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Runs `method` to the tolerance, and reports on it.
    pub fn solve(mut self, method: &mut dyn Iteration) -> Result<Report> {
        let (status, certificate) = self.run(method, self.limits.tol)?;
        Ok(self.report(status, certificate))
    }

    /// Runs one stage of a solve to its own tolerance. Stages share the limits, but each takes at least one
    /// step, so that there is always an answer.
    pub fn run(&mut self, method: &mut dyn Iteration, tol: f64) -> Result<(Status, Certificate)> {
        let mut watch = StallWatch { previous: f64::INFINITY, lowest: f64::INFINITY, since_lowest: 0 };
        loop {
            let mut step = method.step()?;
            let certificate = (step.check == Check::Gap).then(|| method.certificate()).transpose()?;
            step.measures.extend(certificate.and_then(|certificate| certificate.gap).map(|gap| ("gap", gap)));
            self.history.push(&step.measures);
            self.interrupted |= self.observer.observe(self.history.iterations(), &step).is_break();

            let status = if certificate.is_some_and(|certificate| certificate.proves(tol)) {
                Some(Status::Solved)
            } else if step.check == Check::Residual && step.residual <= tol {
                Some(Status::Converged)
            } else if watch.has_stalled(step.residual, self.limits.stall) {
                Some(Status::Stalled)
            } else {
                self.exhausted()
            };
            if let Some(status) = status {
                return Ok((status, certificate.map_or_else(|| method.certificate(), Ok)?));
            }
        }
    }

    /// The limit that has been reached, if any.
    pub fn exhausted(&self) -> Option<Status> {
        if self.interrupted {
            Some(Status::Interrupted)
        } else if self.history.iterations() >= self.limits.max_iter {
            Some(Status::MaxIterations)
        } else {
            let late = |limit: &f64| self.started.elapsed().as_secs_f64() >= *limit;
            self.limits.time_limit.filter(late).map(|_| Status::TimeLimit)
        }
    }

    /// The report of all stages, given how the last one ended.
    pub fn report(self, status: Status, certificate: Certificate) -> Report {
        let report = Report::direct(status, certificate.objective, certificate.gap);
        Report { iterations: self.history.iterations(), history: self.history, ..report }
    }
}

struct StallWatch {
    previous: f64,
    lowest: f64,
    since_lowest: usize,
}

impl StallWatch {
    fn has_stalled(&mut self, residual: f64, rule: Stall) -> bool {
        let change = (residual - self.previous).abs();
        self.previous = residual;
        self.since_lowest = if residual < self.lowest { 0 } else { self.since_lowest + 1 };
        self.lowest = self.lowest.min(residual);
        residual.is_nan()
            || match rule {
                Stall::ChangeBelow(least) => change < least,
                Stall::NoProgressFor(iterations) => self.since_lowest >= iterations,
            }
    }
}
