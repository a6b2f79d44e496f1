use std::ops::ControlFlow;

use rankfold_admm_core::{Status, Step};
use rankfold_linalg::{Observed, map};
use rankfold_mc::{Method, complete, complete_observed};

use super::*;

fn every_method(unit: f64) -> [Options; 5] {
    let [admm, svt] = [Method::Admm, Method::Svt].map(|method| Options {
        method,
        max_iter: Some(20),
        ..Options::default()
    });
    [Options::default(), with_lambda(2.0 * unit), exact(), admm, svt]
}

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
    for (scaled, plain) in [1e-100, 1e100].into_iter().flat_map(|unit| solve(unit).into_iter().zip(&plain)) {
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
fn an_observer_can_interrupt_every_method() {
    let data = small().generate::<f32>(4).unwrap().observed;
    for options in every_method(1.0) {
        let mut impatient = |iteration: usize, _: &Step| {
            if iteration < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let found = complete_observed(&data, &options, &mut impatient).unwrap();
        assert!(found.report.status == Status::Interrupted && found.report.iterations <= 4);
    }
}

#[test]
fn options_that_would_be_ignored_and_empty_data_are_refused() {
    let data = small().generate::<f64>(5).unwrap().observed;
    for (options, name) in [
        (with_lambda(-1.0), "`lambda`"),
        (Options { exact: true, ..with_lambda(1.0) }, "`exact`"),
        (Options { rank: Some(2), ..exact() }, "`rank`"),
        (Options { pinned: true, ..Options::default() }, "`pinned`"),
    ] {
        assert!(complete(&data, &options).unwrap_err().to_string().starts_with(&format!("option {name}")));
    }
    assert!(complete(&Observed::<f64>::new((2, 2), &[]).unwrap(), &Options::default()).is_err());
    let huge = Observed::new((100_000, 100_000), &[(0, 0, 1.0)]).unwrap();
    assert!(complete(&huge, &Options { method: Method::Admm, ..Options::default() }).is_err());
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
            let restored = rankfold_linalg::Mat::from_fn(70, 90, |row, col| other[(col * 7 % 90, row)]);
            assert!(relative_error(restored.as_ref(), plain.as_ref()) < allowed, "{seed} {options:?}");
        }
    }
}
