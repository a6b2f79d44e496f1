//! ADMM and the augmented Lagrangian, on problems whose answers are known.

use rankfold_admm_core::*;
use rankfold_linalg::faer::mat;
use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::{Mat, c64, norm, product};
use rankfold_prox_ops::{Affine, Entrywise, Ridge, Soft};

fn solve(method: &mut dyn Iteration) -> Report {
    let report = Driver::new(Limits::new(1e-9, 20_000), &mut Silent).solve(method).unwrap();
    assert_eq!(report.status, Status::Converged);
    report
}

fn sparse_system() -> (Mat<c64>, Mat<c64>, Mat<c64>) {
    let a = gaussian(25, 60, &mut seeded(1));
    let truth =
        Mat::from_fn(60, 1, |i, _| if i % 15 == 2 { c64::new(1.0, i as f64 / 30.0) } else { 0.0.into() });
    let b = product(a.as_ref(), truth.as_ref());
    (a, b, truth)
}

fn basis_pursuit(rho: f64, schedule: impl PenaltySchedule) -> usize {
    let (a, b, truth) = sparse_system();
    let affine = Affine::new(a.as_ref(), b.as_ref()).unwrap();
    let mut admm = Admm::new(affine, Entrywise::new(Soft { lambda: 1.0 }), Mat::zeros(60, 1), rho, schedule);
    let report = solve(&mut admm);
    assert!(norm((&admm.z - &truth).as_ref()) < 1e-6);
    report.iterations
}

#[test]
fn admm_recovers_a_sparse_vector_under_every_schedule() {
    basis_pursuit(1.0, Fixed);
    basis_pursuit(0.1, Geometric { growth: 1.2, limit: 10.0 });
    basis_pursuit(1.0, Balancing::default());
}

#[test]
fn balancing_repairs_a_bad_penalty() {
    assert!(5 * basis_pursuit(1e3, Balancing::default()) < basis_pursuit(1e3, Fixed));
}

#[test]
fn the_augmented_lagrangian_recovers_a_sparse_vector() {
    let (a, b, truth) = sparse_system();
    let (l1, constraints) = (Entrywise::new(Soft { lambda: 1.0 }), vec![Constraint::equal(a, b)]);
    let mut method = AugmentedLagrangian::new(l1, constraints, Mat::zeros(60, 1), 0.1, Fixed).unwrap();
    solve(&mut method);
    assert!(norm((&method.x - &truth).as_ref()) < 1e-6);
}

#[test]
fn the_augmented_lagrangian_finds_which_inequalities_bind() {
    // min ½‖x‖² with x₁ + x₂ + x₃ = 3, x₁ ≤ 0.5 and x₂ ≤ 2. By hand: x = (0.5, 1.25, 1.25).
    let constraints = vec![
        Constraint::equal(mat![[1.0, 1.0, 1.0]], mat![[3.0]]),
        Constraint::at_most(mat![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], mat![[0.5], [2.0]]),
    ];
    let (ridge, schedule) = (Entrywise::new(Ridge { lambda: 1.0 }), Geometric { growth: 2.0, limit: 10.0 });
    let mut method =
        AugmentedLagrangian::new(ridge, constraints, Mat::<f64>::zeros(3, 1), 1.0, schedule).unwrap();
    solve(&mut method);
    assert!(norm((&method.x - mat![[0.5], [1.25], [1.25]]).as_ref()) < 1e-7);
    assert!(norm((method.constraints[1].multiplier() - mat![[0.75], [0.0]]).as_ref()) < 1e-7);
}
