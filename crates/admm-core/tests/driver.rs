//! The driver's stopping rules, on a method that replays a script.

use std::ops::ControlFlow;

use rankfold_admm_core::*;
use rankfold_linalg::Result;

/// Its residual, and its gap, after `k` steps is `residual(k)`.
struct Script {
    residual: fn(i32) -> f64,
    check: Check,
    taken: i32,
}

impl Iteration for Script {
    fn step(&mut self) -> Result<Step> {
        self.taken += 1;
        let residual = (self.residual)(self.taken);
        Ok(Step { residual, check: self.check, measures: vec![("residual", residual)] })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate { objective: Some(1.0), gap: Some((self.residual)(self.taken)) })
    }
}

fn outcome(residual: fn(i32) -> f64, check: Check, limits: Limits) -> (Status, usize) {
    let report = Driver::new(limits, &mut Silent).solve(&mut Script { residual, check, taken: 0 }).unwrap();
    (report.status, report.iterations)
}

fn halving(k: i32) -> f64 {
    0.5f64.powi(k)
}

#[test]
fn only_a_gap_makes_a_run_solved() {
    let limits = Limits::new(0.01, 20);
    assert_eq!(outcome(halving, Check::Gap, limits), (Status::Solved, 7));
    assert_eq!(outcome(halving, Check::Residual, limits), (Status::Converged, 7));
    assert_eq!(outcome(halving, Check::Skip, limits), (Status::MaxIterations, 20));
}

#[test]
fn a_residual_that_stops_falling_is_a_stall() {
    let limits = |stall| Limits { stall, ..Limits::new(1e-9, 100) };
    let floor = |k| halving(k).max(0.125);
    assert_eq!(outcome(floor, Check::Residual, limits(Stall::ChangeBelow(1e-3))), (Status::Stalled, 4));
    assert_eq!(outcome(floor, Check::Residual, limits(Stall::NoProgressFor(5))), (Status::Stalled, 8));
    assert_eq!(outcome(|_| f64::NAN, Check::Gap, limits(Stall::NoProgressFor(5))), (Status::Stalled, 1));
}

#[test]
fn a_spent_time_limit_ends_the_run_after_one_step() {
    let limits = Limits { time_limit: Some(0.0), ..Limits::new(1e-9, 100) };
    assert_eq!(outcome(halving, Check::Residual, limits), (Status::TimeLimit, 1));
}

#[test]
fn an_observer_interrupts_and_the_report_keeps_the_history_and_the_gap() {
    let mut observer =
        |k: usize, _: &Step| if k == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let mut script = Script { residual: halving, check: Check::Residual, taken: 0 };
    let report = Driver::new(Limits::new(1e-9, 100), &mut observer).solve(&mut script).unwrap();
    assert_eq!((report.status, report.gap), (Status::Interrupted, Some(0.125)));
    assert_eq!(report.history.column("residual").unwrap(), [0.5, 0.25, 0.125]);
}

#[test]
fn a_bound_that_is_not_a_number_proves_nothing() {
    assert!(!Certificate::between(f64::NAN, 1.0).proves(0.5));
    assert!(!Certificate::between(1.0, f64::NAN).proves(0.5));
    assert!(Certificate::between(0.0, 0.0).proves(1e-12));
}
