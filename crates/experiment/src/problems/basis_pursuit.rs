//! Basis pursuit as an experiment.

use std::path::Path;

use rankfold_admm_core::Silent;
use rankfold_eval::relative_error;
use rankfold_linalg::Mat;
use rankfold_synth::sparse_system::{SparseSystem, System};
use rankfold_tasks::{Report, basis_pursuit};
use rankfold_viz::{Series, Style};

use crate::{Exchange, Problem, Result, Scores};

/// `min ‖x‖₁` subject to `A·x = b`. A program reads `a` and `b`, and writes `x`.
#[derive(Debug, Clone, Copy)]
pub struct BasisPursuit;

impl Problem for BasisPursuit {
    const NAME: &str = "basis_pursuit";
    const METRICS: &[&str] = &["error"];
    const EXHIBITS: &[&str] = &["found", "truth"];

    type Data = SparseSystem;
    type Options = basis_pursuit::Options;
    type Instance = System;
    type Answer = Mat<f64>;

    fn instance(data: &SparseSystem, seed: u64, _: &Path) -> Result<System> {
        Ok(data.generate(seed)?)
    }

    fn solve(system: &System, options: &Self::Options) -> Result<(Mat<f64>, Report)> {
        Ok(basis_pursuit::run(system.a.as_ref(), system.b.as_ref(), options, &mut Silent)?)
    }

    fn score(system: &System, found: &Mat<f64>, scores: &mut Scores) -> Result<()> {
        scores.set("error", relative_error(found.as_ref(), system.x.as_ref()));
        scores.exhibit("found", || Series::indexed("", Style::Stems, found.col_as_slice(0)));
        scores.exhibit("truth", || {
            let mut series = Series::indexed("", Style::Points, system.x.col_as_slice(0));
            series.points.retain(|point| point.1 != 0.0);
            series
        });
        Ok(())
    }

    fn export(system: &System, exchange: &mut Exchange) -> Result<()> {
        exchange.write("a", &system.a.clone().into())?;
        exchange.write("b", &system.b.clone().into())
    }

    fn import(system: &System, exchange: &Exchange) -> Result<Mat<f64>> {
        Ok(exchange.read("x", Some(system.x.shape()))?.cast())
    }
}
