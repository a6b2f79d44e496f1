use rankfold_admm_core::Status;
use rankfold_eval::completion::nuclear_objective;
use rankfold_linalg::{Observed, c64, norm, product, spectral_norm, thin_svd};
use rankfold_mc::{Path, complete};

use super::*;

fn objective<T: Scalar>(data: &Observed<T>, completion: &Completion<T>, lambda: f64) -> f64 {
    let [left, right] = completion.factors();
    nuclear_objective(data, [left.as_ref(), right.as_ref()], lambda).unwrap()
}

fn meets_the_optimality_conditions<T: Scalar>(lambda: f64) {
    let data = Sampled { noise: 0.5, ..small() }.generate::<T>(1).unwrap().observed;
    let found = complete(&data, &Options { tol: Some(1e-9), ..with_lambda(lambda) }).unwrap();
    assert_eq!(found.report.status, Status::Solved);
    let estimate = found.estimate();
    let residual = data.map(|row, col, value| value - estimate[(row, col)]).to_dense(T::default());
    assert!(spectral_norm(residual.as_ref()).unwrap() <= lambda * (1.0 + 1e-7));
    let pushed = product(residual.as_ref(), found.low_rank.v.as_ref());
    let expected = rankfold_linalg::map(found.low_rank.u.as_ref(), |x| x * T::of(lambda));
    assert!(norm((pushed - expected).as_ref()) < 1e-3 * lambda);
    assert!((found.report.objective.unwrap() / objective(&data, &found, lambda) - 1.0).abs() < 1e-12);
}

#[test]
fn answers_meet_the_optimality_conditions_above_and_inside_the_noise() {
    for lambda in [10.0, 3.0] {
        meets_the_optimality_conditions::<f64>(lambda);
        meets_the_optimality_conditions::<c64>(lambda);
    }
}

#[test]
fn the_gap_bounds_the_excess_wherever_the_run_is_cut() {
    let data = Sampled { noise: 1.0, ..small() }.generate::<f64>(2).unwrap().observed;
    let least =
        objective(&data, &complete(&data, &Options { tol: Some(1e-10), ..with_lambda(6.0) }).unwrap(), 6.0);
    for max_iter in [1, 2, 4, 8, 12, 20, 1000] {
        let cut = complete(&data, &Options { max_iter: Some(max_iter), ..with_lambda(6.0) }).unwrap();
        let excess = 1.0 - least / objective(&data, &cut, 6.0);
        assert!(excess <= cut.report.gap.unwrap(), "{max_iter}");
        assert!(cut.report.status == Status::MaxIterations || excess < 1e-6);
    }
}

#[test]
fn with_every_entry_known_the_singular_values_are_shortened() {
    let data = Sampled { rows: 12, cols: 7, noise: 1.0, observed: 1.0, ..small() }
        .generate::<f64>(3)
        .unwrap()
        .observed;
    let mut expected = thin_svd(data.to_dense(0.0).as_ref()).unwrap();
    expected.map_values(|_, value| value - 2.0);
    let found = complete(&data, &Options { tol: Some(1e-10), ..with_lambda(2.0) }).unwrap();
    assert!(relative_error(found.estimate().as_ref(), expected.expand().as_ref()) < 1e-5);
}

#[test]
fn the_exact_problem_recovers_real_and_complex_matrices() {
    fn check<T: Scalar>(allowed: f64) {
        let sample = small().generate::<T>(4).unwrap();
        let found = complete(&sample.observed, &exact()).unwrap();
        assert_eq!((found.report.status, found.low_rank.rank()), (Status::Solved, 3));
        assert!(error(&found, &sample) < allowed);
        let least = thin_svd(sample.truth().as_ref()).unwrap().nuclear_norm();
        assert!((found.report.objective.unwrap() / least - 1.0).abs() < 1e-5);
    }
    check::<f64>(1e-7);
    check::<c64>(1e-7);
}

#[test]
fn a_path_gives_the_objectives_of_cold_starts_in_fewer_sweeps() {
    let weights = rankfold_synth::completion::Weights::PowerLaw(1.0);
    let data = Sampled { rank: 40, weights, ..small() }.generate::<f64>(5).unwrap().observed;
    let mut path = Path::new(&data, &Options::default()).unwrap();
    let (mut warm_sweeps, mut cold_sweeps) = (0, 0);
    for lambda in [500.0, 4.0, 3.0, 2.4, 2.0, 1.7, 1.5, 2.0] {
        let (warm, cold) = (path.at(lambda).unwrap(), complete(&data, &with_lambda(lambda)).unwrap());
        assert!((objective(&data, &warm, lambda) / objective(&data, &cold, lambda) - 1.0).abs() < 1e-6);
        assert_eq!(warns(&warm, "all zeros"), lambda == 500.0);
        (warm_sweeps, cold_sweeps) =
            (warm_sweeps + warm.report.iterations, cold_sweeps + cold.report.iterations);
    }
    assert!(warm_sweeps < cold_sweeps, "{warm_sweeps} {cold_sweeps}");
}

#[test]
fn a_starved_exact_problem_points_to_the_default() {
    let data = Sampled { oversampling: Some(2.0), ..small() }.generate::<f64>(6).unwrap().observed;
    for max_iter in [20, 4000] {
        let found = complete(&data, &Options { max_iter: Some(max_iter), ..exact() }).unwrap();
        assert!(warns(&found, "default method"), "{max_iter}");
    }
}

/// The gap of an answer, from a dense decomposition of its residual.
fn dense_gap(data: &Observed<f64>, found: &Completion<f64>, lambda: f64) -> f64 {
    let estimate = found.estimate();
    let residual = data.map(|row, col, value| value - estimate[(row, col)]);
    let scale = (lambda / spectral_norm(residual.to_dense(0.0).as_ref()).unwrap()).min(1.0);
    let terms = residual.values().iter().zip(data.values());
    let dual: f64 = terms.map(|(r, a)| scale * r * (a - scale * r / 2.0)).sum();
    1.0 - dual / objective(data, found, lambda)
}

#[test]
fn a_penalty_deep_in_the_noise_is_solved_in_few_sweeps() {
    let settings = Sampled { rows: 400, cols: 300, rank: 5, observed: 0.3, noise: 1.0, ..small() };
    let data = settings.generate::<f64>(7).unwrap().observed;
    let found = complete(&data, &with_lambda(14.0)).unwrap();
    assert!(found.report.status == Status::Solved && found.report.iterations < 100);
    assert!(found.low_rank.rank() > 30 && dense_gap(&data, &found, 14.0) < 2e-4);
}

#[test]
fn a_small_penalty_with_few_entries_reaches_the_objective_of_the_textbook_method() {
    let settings = Sampled { rows: 40, cols: 50, oversampling: Some(2.5), ..small() };
    let data = settings.generate::<f64>(8).unwrap().observed;
    let found = complete(&data, &with_lambda(0.01)).unwrap();
    let admm = Options {
        method: Method::Admm,
        rho: Some(0.005),
        tol: Some(1e-8),
        max_iter: Some(3000),
        ..with_lambda(0.01)
    };
    let least = objective(&data, &complete(&data, &admm).unwrap(), 0.01);
    assert_eq!(found.report.status, Status::Solved);
    assert!((objective(&data, &found, 0.01) / least - 1.0).abs() < 1e-5);
}

#[test]
fn an_exact_answer_at_the_edge_of_recovery_is_the_truth_or_is_warned_of() {
    let (mut recovered, mut missed) = (0, 0);
    for seed in 0..24 {
        let settings =
            Sampled { rows: 80, cols: 80, rank: 4, observed: 0.3 + 0.05 * (seed % 3) as f64, ..small() };
        let sample = settings.generate::<f64>(seed).unwrap();
        let found = complete(&sample.observed, &exact()).unwrap();
        assert_eq!(found.report.status, Status::Solved);
        let is_wrong = error(&found, &sample) > 1e-3;
        assert!(!is_wrong || warns(&found, "entries for the rank"), "{seed}");
        recovered += usize::from(!is_wrong && found.report.warnings.is_empty());
        missed += usize::from(is_wrong);
    }
    assert!(recovered > 4 && missed > 4, "{recovered} {missed}");
}
