//! The textbook ADMM, and a snapshot of every method.

use std::fmt::Write;

use rankfold_admm_core::{Balancing, Driver, Limits, Silent, Status};
use rankfold_eval::joint_sparse::optimality;
use rankfold_eval::relative_error;
use rankfold_linalg::{Cholesky, Mat, c64, map, norm, product};
use rankfold_mmv_doa::doa;
use rankfold_mmv_doa::mmv::{self, LeastSquares, Method, Options, Problem, solve, solve_observed};
use rankfold_prox_ops::{NonNegative, Penalty};
use rankfold_synth::arrays::LineScene;
use rankfold_synth::joint_sparse::{Dictionary, Mixture};

use crate::assert_near;
use crate::joint_sparse::{assert_optimal, mixture};

fn admm(lambda: f64) -> Options {
    Options { method: Method::Admm, ..Options::with_lambda(lambda) }
}

#[test]
fn the_iterates_are_those_of_the_printed_formulas() {
    for shape in [[8, 20, 3, 2], [20, 8, 3, 2]] {
        let Mixture { dictionary: a, measurements: y, .. } = mixture::<c64>(shape, Dictionary::Gaussian);
        let (atoms, lambda, rho) = (shape[1], 0.2, 0.7);
        let times = |matrix: &Mat<c64>, factor: f64| map(matrix.as_ref(), |entry| entry * factor);
        let system =
            Cholesky::new(product(a.adjoint(), a.as_ref()) + times(&Mat::identity(atoms, atoms), rho))
                .unwrap();
        let (mut z, mut u) = (Mat::zeros(atoms, 3), Mat::zeros(atoms, 3));
        let mut disagreements = Vec::new();
        for _ in 0..12 {
            let mut x = product(a.adjoint(), y.as_ref()) + times(&z, rho) - &u;
            system.solve(x.as_mut());
            let v = &x + times(&u, 1.0 / rho);
            z = Mat::from_fn(atoms, 3, |i, j| v[(i, j)] * (1.0 - lambda / rho / v.row(i).norm_l2()).max(0.0));
            u += times(&(&x - &z), rho);
            disagreements.push((&x - &z).norm_l2());
        }
        let found =
            solve(a.as_ref(), y.as_ref(), &Options { rho: Some(rho), max_iter: Some(12), ..admm(lambda) })
                .unwrap();
        assert!(relative_error(found.x.as_ref(), z.as_ref()) < 1e-12);
        assert_near(found.report.history.column("disagreement").unwrap(), &disagreements, 1e-12);
        let score = optimality(a.as_ref(), y.as_ref(), z.as_ref(), lambda);
        let last = found.report.history.column("objective").unwrap()[11];
        assert_near(&[found.report.gap.unwrap(), last], &[score.gap, score.objective], 1e-10);
    }
}

#[test]
fn admm_agrees_with_the_default_at_any_scale() {
    let Mixture { dictionary, measurements, .. } = mixture::<f64>([12, 30, 20, 3], Dictionary::Gaussian);
    let weights: Vec<f64> =
        (0..30).map(|i| [1.0, 2.0, 0.5, f64::INFINITY][i % 4] * f64::from(i > 0)).collect();
    for (scale, share) in [(1.0, 0.1), (1e50, 0.1), (1e-50, 0.1), (1.0, 2.0)] {
        let (a, y) = (map(dictionary.as_ref(), |x| x * scale), map(measurements.as_ref(), |x| x * scale));
        for weights in [None, Some(&weights[..])] {
            let problem = Problem { weights, ..Problem::new(a.as_ref(), y.as_ref()) };
            let exact = solve_observed(problem, &Options::with_lambda_share(share), &mut Silent).unwrap();
            let found =
                solve_observed(problem, &Options { tol: Some(1e-8), ..admm(exact.lambda) }, &mut Silent)
                    .unwrap();
            assert_eq!(found.report.status, Status::Converged);
            assert_optimal(problem, &found.x, exact.lambda);
            assert!((found.report.objective.unwrap() / exact.report.objective.unwrap() - 1.0).abs() < 1e-6);
            assert!(found.report.gap.unwrap() < 1e-5);
        }
    }
}

#[test]
fn a_power_limit_acts_as_a_ridge() {
    let Mixture { dictionary: a, measurements: y, .. } = mixture::<f64>([12, 30, 4, 3], Dictionary::Gaussian);
    let found =
        solve(a.as_ref(), y.as_ref(), &Options { max_power: Some(2.0), tol: Some(1e-9), ..admm(0.1) })
            .unwrap();
    assert_near(&[norm(found.x.as_ref()).powi(2)], &[2.0], 1e-9);
    // On each active row, the correlation is λ + ν·‖x‖ long, for one multiplier ν > 0.
    let pull = product(a.adjoint(), (&y - product(a.as_ref(), found.x.as_ref())).as_ref());
    let multiplier = |&i: &usize| (pull.row(i).norm_l2() - 0.1) / found.x.row(i).norm_l2();
    let multipliers: Vec<f64> = found.support.iter().map(multiplier).collect();
    assert!(multipliers[0] > 0.1);
    assert_near(&multipliers, &vec![multipliers[0]; multipliers.len()], 1e-4);
}

#[test]
fn any_operator_can_stand_in_for_the_penalty() {
    let (a, y) = (Mat::<f64>::identity(2, 2), Mat::from_fn(2, 1, |i, _| [3.0, -1.0][i]));
    let data = LeastSquares::new(a.as_ref(), y.as_ref()).unwrap();
    let mut observer = Silent;
    let driver = Driver::new(Limits::new(1e-9, 500), &mut observer);
    let (x, _) = mmv::admm(data, NonNegative, 1.0, Balancing::default(), driver).unwrap();
    assert_near(x.col_as_slice(0), &[3.0, 0.0], 1e-7);
}

#[test]
fn joint_sparse_methods_match_their_snapshot() {
    let Mixture { dictionary: a, measurements: y, x, support } =
        mixture::<f64>([24, 48, 8, 4], Dictionary::Gaussian);
    let methods = [
        ("auto, its own λ", Options::default()),
        ("auto", Options::with_lambda(0.2)),
        ("admm", admm(0.2)),
        ("printed ρ", Options { rho_share: Some(0.1), ..admm(0.2) }),
        ("printed threshold", Options { lambda: None, threshold_share: Some(0.1), ..admm(0.2) }),
        ("half", Options { penalty: Some(Penalty::Half), ..admm(0.2) }),
        ("entrywise", Options { entrywise: true, ..admm(0.2) }),
        ("power limit", Options { max_power: Some(10.0), ..admm(0.2) }),
    ];
    let mut text = format!("true rows {support:?}\n");
    for (name, options) in methods {
        let mmv::Solution { x: found, support, lambda, report, .. } =
            solve(a.as_ref(), y.as_ref(), &options).unwrap();
        let (error, objective) = (relative_error(found.as_ref(), x.as_ref()), report.objective.unwrap());
        let (status, rows) = (report.status, support.len());
        writeln!(
            text,
            "{name}: {status}, λ {lambda:.3}, objective {objective:.3}, {rows} rows, error {error:.2}"
        )
        .unwrap();
    }
    insta::assert_snapshot!(text);
}

#[test]
fn direction_methods_match_their_snapshot() {
    use doa::Method::{Auto, Esprit, L21, Music, RootMusic};
    let snapshots =
        LineScene { angles: vec![-20.3, 0.4, 25.2], ..LineScene::default() }.generate(1).unwrap().snapshots;
    let mut text = String::new();
    for method in [Auto, L21, Music, RootMusic, Esprit] {
        for coarse in [false, true].into_iter().filter(|&coarse| !coarse || method != L21) {
            let found = doa::locate(
                snapshots.as_ref(),
                &doa::Options { coarse, ..doa::Options::with_method(method) },
            )
            .unwrap();
            let powers: Vec<f64> = found.sources.iter().map(|source| source.power).collect();
            let (status, angles) = (found.report.status, found.angles());
            writeln!(text, "{method:?}, coarse {coarse}: {status}, angles {angles:.2?}, powers {powers:.1?}")
                .unwrap();
        }
    }
    insta::assert_snapshot!(text);
}
