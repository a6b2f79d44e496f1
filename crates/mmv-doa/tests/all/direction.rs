//! Direction finding on a uniform line.

use rankfold_admm_core::{Silent, Status};
use rankfold_eval::direction::{angle_errors, cramer_rao, rms};
use rankfold_linalg::random::{normal, seeded};
use rankfold_linalg::{Mat, c64, map, product};
use rankfold_mmv_doa::doa::{Input, Method, Options, locate, locate_observed};
use rankfold_synth::arrays::LineScene;

use crate::{assert_near, refusal};

const TRIALS: u64 = 100;
const ANGLES: [f64; 3] = [-20.0, 0.0, 25.0];

fn base() -> LineScene {
    LineScene { jitter: 0.5, ..LineScene::default() }
}

fn snapshots(scene: LineScene) -> Mat<c64> {
    LineScene { jitter: 0.0, ..scene }.generate(1).unwrap().snapshots
}

/// The trials with the right count, the RMSE over the bound, and the RMSE over the standard errors.
fn monte_carlo(scene: &LineScene) -> (usize, f64, f64) {
    let (mut right, mut errors, mut bounds, mut claimed) = (0, Vec::new(), Vec::new(), Vec::new());
    for seed in 0..TRIALS {
        let drawn = scene.generate(seed).unwrap();
        let found = locate(drawn.snapshots.as_ref(), &Options::default()).unwrap();
        errors.extend(angle_errors(&found.angles(), &drawn.angles));
        let [a, d, p] = [&drawn.steering, &drawn.derivatives, &drawn.source_covariance].map(Mat::as_ref);
        bounds.extend(cramer_rao(a, d, p, drawn.noise, scene.snapshots).unwrap());
        if found.sources.len() == drawn.angles.len() {
            right += 1;
            claimed.extend(found.sources.iter().map(|source| source.angle_error.unwrap()));
        }
    }
    (right, rms(&errors) / rms(&bounds), rms(&errors) / rms(&claimed))
}

#[test]
fn the_default_counts_reaches_the_bound_and_knows_its_error() {
    let cases = [
        (base(), 1.15),
        (LineScene { angles: vec![24.0, 26.0], ..base() }, 1.15),
        (LineScene { coherent: true, ..base() }, 1.15),
        (LineScene { snapshots: 5, ..base() }, 1.35),
        (LineScene { gain_error: 0.1, ..base() }, 8.0),
    ];
    for (scene, allowed) in cases {
        let (right, over_bound, over_claim) = monte_carlo(&scene);
        let is_good = right >= 95 && over_bound < allowed && (0.8..1.3).contains(&over_claim);
        assert!(is_good, "{scene:?}: {right}, {over_bound}, {over_claim}");
    }
    assert!(monte_carlo(&LineScene { angles: vec![], ..base() }).0 >= 96);
}

#[test]
fn many_sources_are_found_though_no_one_explains_much() {
    let angles = vec![-60.0, -40.0, -25.0, -10.0, 5.0, 20.0, 35.0, 55.0];
    let (right, over_bound, _) = monte_carlo(&LineScene { angles, ..base() });
    assert!(right >= 95 && over_bound < 1.2, "{right}, {over_bound}");
}

#[test]
fn a_dead_channel_is_named_and_left_out() {
    for (level, coherent) in [(0.0, false), (0.18, false), (5.0, false), (0.18, true)] {
        let (mut y, generator) = (snapshots(LineScene { coherent, ..base() }), &mut seeded(2));
        y.row_mut(4).iter_mut().for_each(|entry| *entry = level * normal::<c64>(generator));
        let found = locate(y.as_ref(), &Options::default()).unwrap();
        assert_eq!((&found.dead_channels[..], found.coherent), (&[4][..], coherent));
        assert_near(&found.angles(), &ANGLES, 0.1);
    }
}

#[test]
fn every_method_is_exact_without_noise_at_any_scale_and_sign() {
    let y = snapshots(LineScene { snr: 300.0, ..base() });
    for method in [Method::Auto, Method::L21, Method::Music, Method::RootMusic, Method::Esprit] {
        let plain = locate(y.as_ref(), &Options::with_method(method)).unwrap();
        assert_near(&plain.angles(), &ANGLES, 1e-3);
        for scale in [1e100, 1e-100] {
            let flipped = map(y.as_ref(), |entry| entry.conj() * scale);
            let found =
                locate(flipped.as_ref(), &Options { conjugate: true, ..Options::with_method(method) })
                    .unwrap();
            assert_near(&found.angles(), &ANGLES, 1e-3);
            assert_near(&[found.sources[0].power / scale / scale], &[plain.sources[0].power], 1e-2);
        }
    }
}

#[test]
fn smoothing_parts_coherent_sources() {
    let y = snapshots(LineScene { coherent: true, ..base() });
    for method in [Method::Music, Method::RootMusic, Method::Esprit] {
        assert_eq!(locate(y.as_ref(), &Options::with_method(method)).unwrap().sources.len(), 1);
        let found =
            locate(y.as_ref(), &Options { smoothing: Some(4), ..Options::with_method(method) }).unwrap();
        assert_near(&found.angles(), &ANGLES, 0.2);
    }
}

#[test]
fn a_covariance_and_metres_give_the_same_answer_and_the_spectrum_peaks_there() {
    let y = snapshots(LineScene { spacing: 0.4, ..base() });
    let plain = locate(y.as_ref(), &Options { spacing: Some(0.4), ..Options::default() }).unwrap();
    let matrix = map(product(y.as_ref(), y.adjoint()).as_ref(), |entry| entry / 100.0);
    let options =
        Options { spacing: Some(0.05), frequency: Some(2.4e9), speed: Some(3e8), ..Options::default() };
    let input = Input::Covariance { matrix: matrix.as_ref(), snapshots: 100 };
    assert_near(
        &locate_observed(input, None, &options, &mut Silent).unwrap().angles(),
        &plain.angles(),
        1e-6,
    );
    assert_near(&[plain.noise.unwrap(), plain.sources[1].power / 30.0], &[0.0316, 1.0 / 30.0], 0.008);

    let spectrum = plain.spectrum().unwrap();
    let peaks = (0..181).filter(|&j| spectrum.power[(0, j)] > 0.5).map(|j| spectrum.angles[j]);
    assert_eq!(peaks.collect::<Vec<_>>(), ANGLES);
}

#[test]
fn a_wide_spacing_warns_and_gives_the_alias_nearest_broadside() {
    let y = snapshots(LineScene { spacing: 1.0, angles: vec![10.0, 50.0], ..base() });
    let alias = (50f64.to_radians().sin() - 1.0).asin().to_degrees();
    for method in [Method::Auto, Method::Music, Method::Esprit] {
        let found =
            locate(y.as_ref(), &Options { spacing: Some(1.0), ..Options::with_method(method) }).unwrap();
        assert_near(&found.angles(), &[alias, 10.0], 0.1);
        assert!(found.report.warnings[0].contains("aliases"));
    }
}

#[test]
fn limits_and_doubts_are_reported() {
    let stopped =
        locate(snapshots(base()).as_ref(), &Options { max_iter: Some(2), ..Options::default() }).unwrap();
    assert_eq!((stopped.report.status, stopped.sources.len()), (Status::MaxIterations, 2));
    let single =
        locate(snapshots(LineScene { snapshots: 1, ..base() }).as_ref(), &Options::default()).unwrap();
    assert!(single.report.warnings.iter().any(|warning| warning.contains("unsure")));
}

#[test]
fn misleading_input_is_refused_with_its_cause() {
    let (y, default) = (snapshots(base()), Options::default());
    assert!(refusal(locate(y.transpose(), &default)).contains("`transpose`"));
    assert!(
        refusal(locate(y.as_ref(), &Options { sensors: Some(8), ..default.clone() }))
            .contains("has 8 sensors")
    );
    assert!(
        refusal(locate(map(y.as_ref(), |entry| c64::from(entry.re)).as_ref(), &default))
            .contains("real-valued")
    );
    assert!(
        refusal(locate(y.as_ref(), &Options { sources: Some(12), ..default.clone() })).contains("at most 11")
    );
    assert!(refusal(locate(Mat::zeros(4, 9).as_ref(), &default)).contains("all zero"));
    assert!(refusal(locate(y.subrows(0, 1), &default)).contains("at least two sensors"));
    assert!(
        refusal(locate(y.as_ref(), &Options { smoothing: Some(2), ..default.clone() }))
            .contains("`smoothing`")
    );
    let covariance = |matrix: &Mat<c64>| {
        refusal(locate_observed(
            Input::Covariance { matrix: matrix.as_ref(), snapshots: 9 },
            None,
            &default,
            &mut Silent,
        ))
    };
    assert!(covariance(&y).contains("not square"));
    assert!(covariance(&product(y.as_ref(), y.transpose())).contains("not Hermitian"));
    assert!(
        covariance(&Mat::from_fn(2, 2, |i, j| c64::from(1.0 + f64::from(i != j)))).contains("semidefinite")
    );
}

#[test]
fn tiny_and_degenerate_data_never_panics() {
    use Method::{Auto, Esprit, L21, Music, RootMusic};
    let generator = &mut seeded(5);
    for (sensors, count, kind) in
        (2..6).flat_map(|m| [1, 2, 7].map(|l| (m, l))).flat_map(|(m, l)| (0..3).map(move |k| (m, l, k)))
    {
        let y = Mat::from_fn(sensors, count, |i, _| {
            [normal(generator), c64::I, c64::I * f64::from(i == 0)][kind]
        });
        for (method, sources) in [Auto, L21, Music, RootMusic, Esprit]
            .into_iter()
            .flat_map(|m| [None, Some(0), Some(1), Some(3)].map(|k| (m, k)))
        {
            for coarse in [false, true] {
                let Ok(found) =
                    locate(y.as_ref(), &Options { sources, coarse, ..Options::with_method(method) })
                else {
                    continue;
                };
                assert!(found.sources.iter().all(|source| source.angle.abs() <= 90.0 && source.power >= 0.0));
                assert!(found.sources.len() < sensors && found.spectrum().unwrap().power.is_all_finite());
            }
        }
    }
}

#[test]
fn the_sparse_peaks_of_close_sources_are_those_of_the_optimum() {
    let options = Options::with_method(Method::L21);
    for seed in 0..100 {
        let snapshots = LineScene { angles: vec![24.0, 27.0], ..base() }.generate(seed).unwrap().snapshots;
        let [found, exact] = [None, Some(1e-13)]
            .map(|tol| locate(snapshots.as_ref(), &Options { tol, ..options.clone() }).unwrap());
        assert_eq!((found.report.status, found.angles()), (Status::Solved, exact.angles()), "{seed}");
    }
}
