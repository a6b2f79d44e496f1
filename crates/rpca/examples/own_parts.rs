//! The textbook method with a caller's own SVD engine and penalty schedule.

use rankfold_admm_core::{PenaltySchedule, Silent};
use rankfold_linalg::random::{Generator, gaussian, seeded};
use rankfold_linalg::{LowRank, Operand, Result, SvdEngine, orthonormalize, product, thin_svd};
use rankfold_prox_ops::{Soft, Spectral};
use rankfold_rpca::{Operators, Options, alm};
use rankfold_synth::corrupted::Corrupted;

/// A Gaussian sketch of fixed width, with one power iteration.
struct Sketch {
    width: usize,
    generator: Generator,
}

impl SvdEngine<f64> for Sketch {
    fn above(&mut self, operand: &dyn Operand<f64>, cutoff: f64, out: &mut LowRank<f64>) -> Result<()> {
        let start = gaussian(operand.shape().0, self.width, &mut self.generator);
        let basis = orthonormalize(operand.times(operand.adjoint_times(start.as_ref()).as_ref()).as_ref());
        *out = thin_svd(operand.adjoint_times(basis.as_ref()).as_ref())?.into_adjoint();
        out.u = product(basis.as_ref(), out.u.as_ref());
        out.map_values(|_, value| if value > cutoff { value } else { 0.0 });
        Ok(())
    }
}

/// Grows the penalty quickly only while the dual residual is small.
struct Cautious;

impl PenaltySchedule for Cautious {
    fn next(&mut self, penalty: f64, _primal: f64, dual: f64) -> f64 {
        penalty * if dual < 0.05 { 1.5 } else { 1.1 }
    }
}

fn main() -> Result<()> {
    let truth = Corrupted { rows: 200, cols: 150, ..Corrupted::default() }.generate(1)?;
    let engine = Box::new(Sketch { width: 30, generator: seeded(0) });
    let mut nuclear_norm = Spectral::new(Soft { lambda: 1.0 }).with_engine(engine);
    let operators =
        Operators { low_rank: Some(&mut nuclear_norm), schedule: Some(&mut Cautious), sparse: None };
    let parts = alm(truth.data.as_ref(), operators, &Options::default(), &mut Silent)?;

    let error = rankfold_eval::relative_error(parts.dense_low_rank().as_ref(), truth.low_rank.as_ref());
    println!(
        "{} after {} iterations, with an error of {error:.0e}",
        parts.report.status, parts.report.iterations
    );
    assert!(error < 1e-3);
    Ok(())
}
