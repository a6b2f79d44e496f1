//! Basis pursuit, min ‖x‖₁ subject to A·x = b, from one projection, one shrinkage and the ADMM between them.

use rankfold_admm_core::{Admm, Driver, Fixed, Limits, Silent};
use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::{Mat, Result, norm, product};
use rankfold_prox_ops::{Affine, Entrywise, Soft};

fn main() -> Result<()> {
    // Sixty measurements of a vector of two hundred entries, eight of which are not zero.
    let a = gaussian::<f64>(60, 200, &mut seeded(1));
    let truth = Mat::from_fn(200, 1, |i, _| if i % 25 == 3 { 2.0 - i as f64 / 40.0 } else { 0.0 });
    let b = product(a.as_ref(), truth.as_ref());

    let fits_the_data = Affine::new(a.as_ref(), b.as_ref())?;
    let l1_norm = Entrywise::new(Soft { lambda: 1.0 });
    let mut admm = Admm::new(fits_the_data, l1_norm, Mat::zeros(200, 1), 10.0, Fixed);
    let report = Driver::new(Limits::new(1e-8, 5000), &mut Silent).solve(&mut admm)?;

    let error = norm((&admm.z - &truth).as_ref()) / norm(truth.as_ref());
    println!("{} after {} iterations, with an error of {error:.0e}", report.status, report.iterations);
    assert!(report.status.is_success() && error < 1e-6);
    Ok(())
}
