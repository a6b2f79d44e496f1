//! What must hold for any input: invariances, extreme values, and honest gaps.

use rankfold_admm_core::Silent;
use rankfold_eval::joint_sparse::optimality;
use rankfold_eval::relative_error;
use rankfold_linalg::faer::mat;
use rankfold_linalg::{Mat, c32, c64, cast, map};
use rankfold_mmv_doa::doa::{self, Input, locate, locate_observed};
use rankfold_mmv_doa::mmv::{Method, Options, Problem, select_rows, solve, solve_observed};
use rankfold_synth::arrays::{LineScene, Sound, recording};
use rankfold_synth::joint_sparse::{Dictionary, Mixture};

use crate::joint_sparse::mixture;
use crate::{assert_near, refusal};

const ANGLES: [f64; 3] = [-20.0, 0.0, 25.0];
const FINDERS: [doa::Method; 5] =
    [doa::Method::Auto, doa::Method::L21, doa::Method::Music, doa::Method::RootMusic, doa::Method::Esprit];

fn both_methods(share: f64) -> [Options; 2] {
    [Method::Auto, Method::Admm].map(|method| Options { method, ..Options::with_lambda_share(share) })
}

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn scaling_and_permuting_change_nothing_else() {
    let Mixture { dictionary: a, measurements: y, .. } = mixture::<c64>([20, 60, 5, 4], Dictionary::Gaussian);
    let plain = solve(a.as_ref(), y.as_ref(), &Options::default()).unwrap();
    for (of_a, of_y) in [(1.0, 1e100), (1.0, 1e-100), (1e100, 1e100), (1e-100, 1.0), (1e100, 1e-100)] {
        let (a, y) = (map(a.as_ref().reverse_cols(), |x| x * of_a), map(y.as_ref(), |x| x * of_y));
        let found = solve(a.as_ref(), y.as_ref(), &Options::default()).unwrap();
        let x = map(found.x.as_ref().reverse_rows(), |x| x * (of_a / of_y));
        assert!(relative_error(x.as_ref(), plain.x.as_ref()) < 1e-6, "{of_a:e}, {of_y:e}");
    }
}

#[test]
fn two_threads_agree_with_one() {
    let Mixture { dictionary: a, measurements: y, .. } =
        mixture::<f64>([200, 1500, 50, 30], Dictionary::Gaussian);
    let find = || solve(a.as_ref(), y.as_ref(), &Options::with_lambda_share(0.05)).unwrap().x;
    let [one, two] = [1, 2].map(|threads| on_threads(threads, find));
    assert!(relative_error(one.as_ref(), two.as_ref()) < 1e-5);
}

#[test]
fn the_dictionary_s_layout_and_precision_change_nothing() {
    let Mixture { dictionary: a, measurements: y, .. } =
        mixture::<c64>([75, 600, 6, 30], Dictionary::Gaussian);
    let (by_rows, rounded) = (a.transpose().to_owned(), cast::<_, c64>(cast::<_, c32>(a.as_ref()).as_ref()));
    let options = Options { tol: Some(1e-10), ..Options::with_lambda_share(0.05) };
    let plain = solve(a.as_ref(), y.as_ref(), &options).unwrap();
    for other in [by_rows.transpose(), rounded.as_ref()] {
        let found = solve(other, y.as_ref(), &options).unwrap();
        assert!(relative_error(found.x.as_ref(), plain.x.as_ref()) < 1e-6);
    }
}

#[test]
fn values_that_cannot_be_squared_are_refused_and_never_give_zeros() {
    let Mixture { dictionary, measurements, .. } = mixture::<f64>([10, 15, 5, 2], Dictionary::Gaussian);
    let times = |matrix: &Mat<f64>, factor: f64| map(matrix.as_ref(), |x| x * factor);
    for (scale, size) in [(1e-170, "too small"), (1e170, "too large")] {
        let (a, y) = (times(&dictionary, scale), times(&measurements, scale));
        for options in both_methods(0.1) {
            assert!(refusal(solve(a.as_ref(), measurements.as_ref(), &options)).contains(size));
            assert!(refusal(solve(dictionary.as_ref(), y.as_ref(), &options)).contains(size));
        }
        assert!(refusal(select_rows(y.as_ref(), None, &Options::default())).contains(size));
    }
    let (a, y) = (times(&dictionary, 1e100), times(&measurements, 1e-100));
    assert!(refusal(solve(a.as_ref(), y.as_ref(), &both_methods(0.1)[1])).contains("rescale"));
}

#[test]
fn a_weight_or_measurement_that_is_not_a_number_is_named() {
    let Mixture { dictionary: a, measurements: mut y, .. } =
        mixture::<f64>([4, 3, 2, 1], Dictionary::Gaussian);
    for options in both_methods(0.1) {
        let problem =
            Problem { weights: Some(&[1.0, f64::NAN, 1.0]), ..Problem::new(a.as_ref(), y.as_ref()) };
        assert!(refusal(solve_observed(problem, &options, &mut Silent)).contains("weight 2 is NaN"));
    }
    y[(2, 1)] = f64::NAN;
    assert!(
        refusal(solve(a.as_ref(), y.as_ref(), &Options::default()))
            .contains("row 3, column 2 of the measurements")
    );
}

#[test]
fn no_reported_gap_is_below_the_true_one() {
    let Mixture { dictionary, measurements, .. } = mixture::<f64>([60, 300, 4, 25], Dictionary::Gaussian);
    let mut spiked = dictionary.clone();
    spiked[(3, 7)] = 1e12;
    let mut outlier = measurements.clone();
    outlier[(5, 1)] = 1e12;
    let repeated = Mat::from_fn(60, 300, |i, j| dictionary[(i % 20, j % 100)] * f64::from(j % 7 > 0));
    let constant = Mat::full(60, 300, 2.0);
    let cases = [&dictionary, &spiked, &repeated, &constant].map(|a| (a, &measurements));
    for (a, y) in cases.into_iter().chain([(&dictionary, &outlier)]) {
        let (a, y) = (a.as_ref(), y.as_ref());
        let best = solve(a, y, &Options::with_lambda_share(0.02)).unwrap();
        assert!(optimality(a, y, best.x.as_ref(), best.lambda).gap < 1.001e-6);
        for (options, max_iter) in both_methods(0.02).iter().flat_map(|o| [1, 3, 30].map(|n| (o, Some(n)))) {
            let found = solve(a, y, &Options { max_iter, ..options.clone() }).unwrap();
            let objective = optimality(a, y, found.x.as_ref(), found.lambda).objective;
            assert!(found.report.gap.unwrap() >= 1.0 - best.report.objective.unwrap() / objective - 1e-12);
        }
    }
}

#[test]
fn admm_ends_at_the_default_s_answer_from_any_fixed_penalty() {
    let Mixture { dictionary: a, measurements: y, .. } =
        mixture::<c64>([12, 30, 20, 3], Dictionary::Gaussian);
    let [default, admm] = both_methods(0.1).map(|options| Options { tol: Some(1e-9), ..options });
    let exact = solve(a.as_ref(), y.as_ref(), &default).unwrap();
    for rho in [0.03, 1.0, 30.0] {
        let found = solve(a.as_ref(), y.as_ref(), &Options { rho: Some(rho), ..admm.clone() }).unwrap();
        assert!(relative_error(found.x.as_ref(), exact.x.as_ref()) < 1e-5, "{rho}");
    }
}

#[test]
fn a_very_tall_problem_never_needs_sensors_by_sensors() {
    let Mixture { dictionary: a, measurements: y, support, .. } =
        mixture::<f64>([200_000, 6, 2, 2], Dictionary::Gaussian);
    for options in both_methods(0.05) {
        let found = solve(a.as_ref(), y.as_ref(), &options).unwrap();
        assert!(found.report.status.is_success() && found.support == support);
    }
}

#[test]
fn the_order_of_sensors_and_snapshots_and_their_precision_move_no_angle() {
    let snapshots = LineScene::default().generate(1).unwrap().snapshots;
    let rounded = cast::<_, c64>(cast::<_, c32>(snapshots.as_ref()).as_ref());
    let positions = Mat::from_fn(12, 1, |m, _| 0.5 * (11 - m) as f64);
    for options in FINDERS.map(doa::Options::with_method) {
        let plain = locate(snapshots.as_ref(), &options).unwrap().angles();
        assert_near(&plain, &ANGLES, 0.1);
        let reversed = Input::Snapshots(rounded.as_ref().reverse_rows_and_cols());
        let found = locate_observed(reversed, Some(positions.as_ref()), &options, &mut Silent).unwrap();
        // ESPRIT's least squares treats the first sensor and the last differently.
        assert_near(&found.angles(), &plain, if options.method == doa::Method::Esprit { 1e-2 } else { 1e-4 });
    }
}

#[test]
fn a_spike_at_one_sensor_is_named_and_moves_no_angle_but_a_brief_source_counts() {
    let clean = LineScene::default().generate(1).unwrap().snapshots;
    for (options, size) in
        FINDERS.into_iter().flat_map(|m| [1e2, 1e12].map(|size| (doa::Options::with_method(m), size)))
    {
        let mut spiked = clean.clone();
        spiked[(4, 17)] = size.into();
        let found = locate(spiked.as_ref(), &options).unwrap();
        assert_near(&found.angles(), &ANGLES, 0.1);
        assert!(found.report.warnings[0].contains("sensor 5 (counted from 1), in snapshot 18"));
    }
    let (mut pulsed, pulse) = (clean, LineScene::default().steering(&[50.0]));
    (0..12).for_each(|m| pulsed[(m, 17)] += 30.0 * pulse[(m, 0)]);
    assert_near(
        &locate(pulsed.as_ref(), &doa::Options::default()).unwrap().angles(),
        &[-20.0, 0.0, 25.0, 50.0],
        0.2,
    );
}

#[test]
fn a_recording_s_level_a_spike_and_the_threads_move_no_angle() {
    let positions = mat![[0.023, 0.023], [-0.023, 0.023], [-0.023, -0.023], [0.023, -0.023]];
    let listen = |samples: &Mat<f64>| {
        let input = Input::Recording { samples: samples.as_ref(), rate: 16_000.0 };
        locate_observed(input, Some(positions.as_ref()), &doa::Options::default(), &mut Silent)
            .unwrap()
            .angles()
    };
    for sound in [Sound::Bursts, Sound::Hiss] {
        let samples =
            recording(positions.as_ref(), &[((70.0, 20.0), sound)], 16_000.0, 16_000, 0.1, 1).unwrap();
        let plain = on_threads(1, || listen(&samples));
        assert_near(&plain, &[70.0], 2.0);
        assert_eq!(on_threads(2, || listen(&samples)), plain);
        for scale in [1e-300, 1e300] {
            assert_near(&listen(&map(samples.as_ref(), |x| x * scale)), &plain, 1e-3);
        }
        for channel in [0, 2] {
            let mut spiked = samples.clone();
            spiked[(channel, 5000)] = 1e12;
            assert_near(&listen(&spiked), &plain, 0.5);
        }
    }
}
