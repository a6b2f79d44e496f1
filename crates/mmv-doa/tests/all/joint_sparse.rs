//! The default joint-sparse solver.

use rankfold_admm_core::{Silent, Status};
use rankfold_eval::joint_sparse::{lambda_max, optimality};
use rankfold_eval::relative_error;
use rankfold_linalg::faer::mat;
use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::{Double, Mat, c64, map, norm, product};
use rankfold_mmv_doa::Stft;
use rankfold_mmv_doa::mmv::{self, Options, Problem, solve, solve_observed};
use rankfold_synth::joint_sparse::{Dictionary, JointSparse, Mixture, TonesAndClicks};

use crate::{assert_near, refusal};

pub fn mixture<T: Double>(
    [sensors, atoms, vectors, active]: [usize; 4],
    dictionary: Dictionary,
) -> Mixture<T> {
    JointSparse { sensors, atoms, vectors, active, noise: 0.05, dictionary }.generate(3).unwrap()
}

/// Each row's correlation with the residual is at most `λ·w`, and is that long along the row where it is active.
pub fn assert_optimal<T: Double>(problem: Problem<T>, x: &Mat<T>, lambda: f64) {
    let residual = problem.measurements - product(problem.dictionary, x.as_ref());
    let correlations = product(problem.dictionary.adjoint(), residual.as_ref());
    for i in 0..x.nrows() {
        let (row, pull) = (x.subrows(i, 1), correlations.subrows(i, 1));
        let limit = lambda * problem.weights.map_or(1.0, |weights| weights[i]);
        let slack = match norm(row) {
            0.0 => norm(pull) - limit,
            size => norm((pull - map(row, |entry| entry.times(limit / size))).as_ref()),
        };
        assert!(slack < 1e-4 * lambda, "row {i} is off by {slack:e}");
    }
}

fn check_shapes<T: Double>() {
    let cases = [
        ([20, 60, 5, 4], Dictionary::Gaussian),
        ([60, 20, 3, 4], Dictionary::Gaussian),
        ([8, 30, 40, 3], Dictionary::Gaussian),
        ([30, 90, 1, 5], Dictionary::Gaussian),
        ([1, 1, 1, 1], Dictionary::Gaussian),
        ([120, 400, 8, 50], Dictionary::Gaussian),
        ([60, 600, 6, 8], Dictionary::LeadField),
    ];
    for ((shape, dictionary), share) in cases.into_iter().flat_map(|case| [(case, 0.3), (case, 0.005)]) {
        let Mixture { dictionary: a, measurements: y, .. } = mixture::<T>(shape, dictionary);
        let (a, y) = (a.as_ref(), y.as_ref());
        let found = solve(a, y, &Options { tol: Some(1e-10), ..Options::with_lambda_share(share) }).unwrap();
        assert_eq!(found.report.status, Status::Solved, "{shape:?} at {share}");
        assert!((found.lambda / (share * lambda_max(a, y)) - 1.0).abs() < 1e-12);
        assert_optimal(Problem::new(a, y), &found.x, found.lambda);
        let score = optimality(a, y, found.x.as_ref(), found.lambda);
        assert!(
            score.gap < 1.1e-10 && (score.objective / found.report.objective.unwrap() - 1.0).abs() < 1e-12
        );
    }
}

#[test]
fn solutions_meet_the_optimality_conditions() {
    check_shapes::<f64>();
    check_shapes::<c64>();
}

#[test]
fn an_early_stop_reports_the_true_gap() {
    let Mixture { dictionary: a, measurements: y, .. } =
        mixture::<f64>([120, 400, 8, 50], Dictionary::Gaussian);
    let found =
        solve(a.as_ref(), y.as_ref(), &Options { max_iter: Some(1), ..Options::with_lambda(0.1) }).unwrap();
    assert_eq!(found.report.status, Status::MaxIterations);
    assert_near(
        &[found.report.gap.unwrap()],
        &[optimality(a.as_ref(), y.as_ref(), found.x.as_ref(), 0.1).gap],
        1e-12,
    );
    let hopeless = Options { tol: Some(1e-300), ..Options::with_lambda(0.1) };
    assert!(solve(a.as_ref(), y.as_ref(), &hopeless).unwrap().report.iterations < 300);
}

#[test]
fn weights_free_favour_and_forbid_rows() {
    let Mixture { dictionary: a, measurements: y, support, .. } =
        mixture::<c64>([10, 30, 14, 3], Dictionary::Gaussian);
    let mut weights: Vec<f64> = (0..30).map(|i| 0.5 + (i % 4) as f64).collect();
    (weights[support[0]], weights[support[1] + 1], weights[support[2]]) = (f64::INFINITY, 0.0, 0.0);
    let problem = Problem { weights: Some(&weights), ..Problem::new(a.as_ref(), y.as_ref()) };
    let found =
        solve_observed(problem, &Options { tol: Some(1e-10), ..Options::with_lambda(0.1) }, &mut Silent)
            .unwrap();
    assert_optimal(problem, &found.x, 0.1);
    assert!(!found.support.contains(&support[0]) && found.support.contains(&(support[1] + 1)));
}

#[test]
fn duplicate_and_zero_atoms_and_zero_data_are_certified() {
    let Mixture { dictionary, measurements: y, .. } = mixture::<f64>([10, 15, 5, 3], Dictionary::Gaussian);
    let a = Mat::from_fn(10, 48, |i, j| if j < 45 { dictionary[(i, j % 15)] } else { 0.0 });
    let found = solve(a.as_ref(), y.as_ref(), &Options::with_lambda(0.05)).unwrap();
    assert!(optimality(a.as_ref(), y.as_ref(), found.x.as_ref(), 0.05).gap <= 1e-6);
    let zero = Mat::<f64>::zeros(10, 12);
    for (a, y) in [(&a, &zero), (&zero, &y), (&zero, &zero)] {
        for options in [Options::default(), Options::with_lambda(1.0), Options::with_lambda_share(0.5)] {
            let found = solve(a.as_ref(), y.as_ref(), &options).unwrap();
            assert_eq!((found.report.status, found.x.norm_max()), (Status::Solved, 0.0));
        }
    }
}

#[test]
fn the_chosen_lambda_finds_the_support_and_a_refit_removes_the_shrinkage() {
    let Mixture { dictionary: a, measurements: y, x, support } =
        mixture::<f64>([60, 200, 10, 6], Dictionary::Gaussian);
    let found = solve(a.as_ref(), y.as_ref(), &Options::default()).unwrap();
    assert_eq!((&found.support, found.report.warnings.len()), (&support, 0));
    let refitted = Problem::new(a.as_ref(), y.as_ref()).refit(&support).unwrap();
    let truth = Mat::from_fn(6, 10, |i, j| x[(support[i], j)]);
    assert!(relative_error(refitted.as_ref(), truth.as_ref()) < 0.03);

    let noise = solve(a.as_ref(), gaussian(60, 10, &mut seeded(1)).as_ref(), &Options::default()).unwrap();
    assert!(noise.support.is_empty() && noise.report.warnings[0].contains("in doubt"));
}

#[test]
fn a_warm_path_matches_cold_starts_and_bends_at_the_noise() {
    let Mixture { dictionary: a, measurements: y, x, .. } =
        mixture::<f64>([10, 15, 5, 2], Dictionary::Gaussian);
    let lambdas: Vec<f64> = (0..20).map(|step| 2.0 * 0.6f64.powi(step)).collect();
    let path =
        mmv::path(Problem::new(a.as_ref(), y.as_ref()), &lambdas, &Options::default(), &mut Silent).unwrap();
    assert_eq!(path.len(), 20);
    for point in &path {
        let cold = solve(a.as_ref(), y.as_ref(), &Options::with_lambda(point.lambda)).unwrap();
        assert!((point.report.objective.unwrap() / cold.report.objective.unwrap() - 1.0).abs() < 1e-6);
    }
    let noise = norm((&y - product(a.as_ref(), x.as_ref())).as_ref());
    assert!((0.5..6.0).contains(&(path[mmv::corner(&path).unwrap()].misfit / noise)));
}

#[test]
fn the_identity_has_its_closed_form() {
    let found =
        mmv::select_rows(mat![[3.0, 4.0], [0.0, 1.0]].as_ref(), None, &Options::with_lambda(2.5)).unwrap();
    assert_eq!((found.x, found.report.objective), (mat![[1.5, 2.0], [0.0, 0.0]], Some(9.875)));
    let Mixture { measurements, support, .. } = mixture::<f64>([32, 32, 64, 5], Dictionary::Identity);
    assert_eq!(mmv::select_rows(measurements.as_ref(), None, &Options::default()).unwrap().support, support);
}

#[test]
fn the_transform_inverts_and_tones_outlast_clicks() {
    let stft = Stft::new(128).unwrap();
    let settings =
        TonesAndClicks { samples: 8001, tones: vec![0.125], clicks: 6, click_size: 10.0, noise: 0.1 };
    let (mixture, tones) = settings.generate(1).unwrap();
    let restored = stft.inverse(stft.forward(mixture.row(0)).as_ref(), 8001);
    assert_near(&restored, &mixture.row(0).iter().copied().collect::<Vec<_>>(), 1e-12);
    let kept = mmv::keep_tones(mixture.as_ref(), &stft, None, &Options::default(), true).unwrap();
    assert_eq!(kept.solution.support, [15, 16, 17]);
    let [before, after] =
        [&mixture, &kept.signals].map(|signal| relative_error(signal.as_ref(), tones.as_ref()));
    assert!(after < before / 3.0);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let Mixture { dictionary: mut a, measurements: y, .. } =
        mixture::<f64>([10, 15, 5, 2], Dictionary::Gaussian);
    let default = Options::default();
    assert!(refusal(solve(a.as_ref(), y.transpose(), &default)).contains("measurements look transposed"));
    assert!(refusal(solve(a.transpose(), y.as_ref(), &default)).contains("dictionary looks transposed"));
    let both = Options { lambda: Some(1.0), ..Options::with_lambda_share(0.1) };
    assert!(refusal(solve(a.as_ref(), y.as_ref(), &both)).contains("cannot be given with"));
    assert!(
        refusal(solve(a.as_ref(), y.as_ref(), &Options { rho: Some(1.0), ..default.clone() }))
            .contains("admm")
    );
    let weighted = Problem { weights: Some(&[1.0]), ..Problem::new(a.as_ref(), y.as_ref()) };
    assert!(refusal(solve_observed(weighted, &default, &mut Silent)).contains("1 weights for the 15 rows"));
    for bad in [f64::NAN, f64::INFINITY] {
        a[(3, 7)] = bad;
        assert!(
            refusal(solve(a.as_ref(), y.as_ref(), &default)).contains("row 4, column 8 of the dictionary")
        );
    }
}

fn check_many_alike_atoms<T: Double>() {
    let Mixture { dictionary: a, measurements: y, .. } =
        mixture::<T>([100, 700, 5, 40], Dictionary::Correlated);
    let options = Options { tol: Some(1e-11), ..Options::with_lambda_share(0.005) };
    let found = solve(a.as_ref(), y.as_ref(), &options).unwrap();
    assert!(found.report.status == Status::Solved && found.support.len() > 130, "{}", found.support.len());
    assert_optimal(Problem::new(a.as_ref(), y.as_ref()), &found.x, found.lambda);
}

#[test]
fn more_alike_rows_than_sensors_are_solved_far_beyond_single_precision() {
    check_many_alike_atoms::<f64>();
    check_many_alike_atoms::<c64>();
}
