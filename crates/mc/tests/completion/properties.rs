//! What must not change an answer.

use rankfold_admm_core::Status;
use rankfold_linalg::{Mat, Observed, c32, c64, cast, map, thin_svd};
use rankfold_mc::{Method, complete};

use super::*;

#[test]
fn scaling_the_data_scales_the_answer() {
    let data = small().generate::<f64>(1).unwrap().observed;
    let solve = |unit: f64| {
        every_method(unit).map(|options| {
            let found = complete(&data.map(|_, _, value| value * unit), &options).unwrap();
            (map(found.estimate().as_ref(), |x| x / unit), found.report.status, found.report.warnings)
        })
    };
    let plain = solve(1.0);
    for (scaled, plain) in
        [1e-290, 255.0, 1e290].into_iter().flat_map(|unit| solve(unit).into_iter().zip(&plain))
    {
        assert!(relative_error(scaled.0.as_ref(), plain.0.as_ref()) < 1e-5);
        assert_eq!((scaled.1, &scaled.2), (plain.1, &plain.2));
    }
}

#[test]
fn degenerate_matrices_give_finite_answers() {
    let constant = |value: f64| small().generate::<f64>(2).unwrap().observed.map(|_, _, _| value);
    let sparse = |shape, triplets: &[(u32, u32, f64)]| Observed::new(shape, triplets).unwrap();
    let line = sparse((1, 4), &[(0, 0, 1.0), (0, 2, 3.0)]);
    for data in [
        constant(0.0),
        constant(7.0),
        sparse((1, 1), &[(0, 0, 2.0)]),
        sparse((3, 3), &[(1, 1, 2.0)]),
        line.transposed(),
        line,
    ] {
        for options in every_method(0.1) {
            assert!(complete(&data, &options).unwrap().estimate().is_all_finite(), "{options:?}");
        }
    }
    let found = complete(&constant(7.0), &Options::default()).unwrap();
    assert!((found.predict(3, 4) - 7.0).abs() < 1e-9 && found.report.warnings.is_empty());
}

#[test]
fn two_threads_agree_with_one() {
    let data = Sampled { rows: 900, cols: 700, noise: 0.1, ..small() }.generate::<f64>(3).unwrap().observed;
    for options in [Options::default(), with_lambda(10.0)] {
        let [one, two] = [1, 2].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| complete(&data, &options).unwrap().estimate())
        });
        assert!(relative_error(two.as_ref(), one.as_ref()) < 1e-4);
    }
}

#[test]
fn transposing_or_permuting_the_data_does_the_same_to_the_answer() {
    for seed in 0..4 {
        let data = Sampled { noise: 0.1 * seed as f64, ..small() }.generate::<f64>(seed).unwrap().observed;
        let shuffled: Vec<_> =
            data.iter().map(|(row, col, value)| (col as u32 * 7 % 90, row as u32, value)).collect();
        let shuffled = Observed::new((90, 70), &shuffled).unwrap();
        // The default holds back other entries then, and settles only to a small share of the noise.
        for (options, allowed) in [(with_lambda(3.0), 1e-3), (Options::default(), 1e-8 + 2e-3 * seed as f64)]
        {
            let [plain, other] = [&data, &shuffled].map(|data| complete(data, &options).unwrap().estimate());
            let restored = Mat::from_fn(70, 90, |row, col| other[(col * 7 % 90, row)]);
            assert!(relative_error(restored.as_ref(), plain.as_ref()) < allowed, "{seed} {options:?}");
        }
    }
}

#[test]
fn the_textbook_methods_commute_with_transposing() {
    let data = small().generate::<f64>(9).unwrap().observed;
    let [.., admm, svt] = every_method(1.0);
    for options in [admm, svt] {
        let [plain, other] =
            [&data, &data.transposed()].map(|data| complete(data, &options).unwrap().estimate());
        assert!(relative_error(other.transpose(), plain.as_ref()) < 1e-6, "{options:?}");
    }
}

#[test]
fn single_precision_agrees_with_double() {
    fn check<Single: Scalar, Double: Scalar>() {
        let single = small().generate::<Single>(10).unwrap().observed;
        let double = single.map(|_, _, value| value.cast::<Double>());
        for options in every_method(1.0) {
            let rough: Mat<Double> = cast(complete(&single, &options).unwrap().estimate().as_ref());
            let fine = complete(&double, &options).unwrap().estimate();
            assert!(relative_error(rough.as_ref(), fine.as_ref()) < 1e-4, "{options:?}");
        }
    }
    check::<f32, f64>();
    check::<c32, c64>();
}

#[test]
fn duplicate_and_zero_columns_are_recovered() {
    let sample = small().generate::<f64>(11).unwrap();
    let plain = sample.truth();
    let truth = Mat::from_fn(70, 90, |row, col| if col % 9 == 0 { 0.0 } else { plain[(row, col / 3)] });
    let data = sample.observed.map(|row, col, _| truth[(row, col)]);
    for options in [Options::default(), exact(), with_lambda(1e-4)] {
        let found = complete(&data, &options).unwrap();
        assert!(found.report.status.is_success());
        assert!(relative_error(found.estimate().as_ref(), truth.as_ref()) < 1e-4, "{options:?}");
    }
}

#[test]
fn the_penalty_parameter_does_not_change_where_admm_converges() {
    let data = Sampled { rows: 30, cols: 40, noise: 0.3, ..small() }.generate::<f64>(12).unwrap().observed;
    let least = complete(&data, &with_lambda(3.0)).unwrap().report.objective.unwrap();
    for rho in [0.02, 0.2, 2.0] {
        let options =
            Options { method: Method::Admm, rho: Some(rho), max_iter: Some(5000), ..with_lambda(3.0) };
        let report = complete(&data, &options).unwrap().report;
        assert!(
            report.status == Status::Converged && (report.objective.unwrap() / least - 1.0).abs() < 1e-6,
            "{rho}"
        );
    }
}

#[test]
fn no_lower_bound_passes_the_norm_of_a_matrix_that_fits() {
    for (seed, oversampling) in [(13, 2.0), (14, 3.0), (15, 6.0)] {
        let settings = Sampled { rows: 40, cols: 50, oversampling: Some(oversampling), ..small() };
        let data = settings.generate::<f64>(seed).unwrap().observed;
        let norm_of =
            |found: &Completion<f64>| thin_svd(found.filled(&data).as_ref()).unwrap().nuclear_norm();
        let best = complete(&data, &exact()).unwrap();
        assert_eq!(best.report.status, Status::Solved);
        for (method, max_iter) in [
            (Method::Auto, 2),
            (Method::Auto, 15),
            (Method::Auto, 40),
            (Method::Auto, 4000),
            (Method::Admm, 50),
        ] {
            let cut = complete(&data, &Options { method, max_iter: Some(max_iter), ..exact() }).unwrap();
            let (objective, gap) = (cut.report.objective.unwrap(), cut.report.gap.unwrap());
            assert!(norm_of(&cut) <= objective * (1.0 + 1e-12) && objective * (1.0 - gap) <= norm_of(&best));
        }
    }
}
