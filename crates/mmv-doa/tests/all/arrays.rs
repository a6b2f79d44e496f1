//! Arrays that are not a uniform line.

use rankfold_admm_core::Silent;
use rankfold_eval::direction::separation;
use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::{Mat, Result, map};
use rankfold_mmv_doa::doa::{Estimate, Input, Method, Options, locate_observed};
use rankfold_synth::arrays::{Observation, steering};

use crate::{assert_near, refusal};

fn observe(
    positions: &Mat<f64>,
    given: &Mat<f64>,
    directions: &[(f64, f64)],
    method: Method,
) -> Result<Estimate> {
    let observation = Observation { snapshots: 200, noise: 0.03, coherent: false, gain_error: 0.0 };
    let (snapshots, _) =
        observation.draw(steering(positions.as_ref(), directions).as_ref(), &mut seeded(1))?;
    locate_observed(
        Input::Snapshots(snapshots.as_ref()),
        Some(given.as_ref()),
        &Options::with_method(method),
        &mut Silent,
    )
}

#[track_caller]
pub fn assert_directions(found: &Estimate, truth: &[(f64, f64)], degrees: f64) {
    let pairs = found.sources.iter().zip(truth);
    let misses: Vec<f64> =
        pairs.map(|(source, &at)| separation((source.angle, source.elevation.unwrap()), at)).collect();
    assert!(
        found.sources.len() == truth.len() && misses.iter().all(|&miss| miss < degrees),
        "{:?}",
        found.sources
    );
}

fn square(spacing: f64) -> Mat<f64> {
    Mat::from_fn(16, 2, |i, k| spacing * [i % 4, i / 4][k] as f64)
}

#[test]
fn planes_and_solids_give_azimuth_and_elevation() {
    let solid = map(gaussian::<f64>(14, 3, &mut seeded(4)).as_ref(), |x| 0.5 * x);
    let cases = [
        (square(0.45), [(30.0, 50.0), (200.0, 25.0), (358.0, 70.0)]),
        (solid, [(30.0, -50.0), (200.0, 0.0), (310.0, 70.0)]),
    ];
    for (positions, truth) in cases {
        for (method, degrees) in [(Method::Auto, 0.3), (Method::Music, 0.3), (Method::L21, 3.0)] {
            let mut found = observe(&positions, &positions, &truth, method).unwrap();
            assert!(found.report.warnings.is_empty(), "{:?}", found.report.warnings);

            // A source just short of 360° may be found just past 0°.
            found.sources.sort_by(|a, b| ((a.angle + 355.0) % 360.0).total_cmp(&((b.angle + 355.0) % 360.0)));
            assert_directions(&found, &truth, degrees);
        }
    }
}

#[test]
fn an_uneven_line_has_no_aliases_though_its_gaps_are_wide() {
    let line = Mat::from_fn(6, 1, |i, _| [0.0, 1.0, 2.5, 4.5, 6.0, 8.5][i]);
    // On a line, θ lies towards −x.
    let plane = Mat::from_fn(6, 2, |i, k| if k == 0 { line[(i, 0)] } else { 0.0 });
    let directions = [(90.0 - 48.0, 0.0), (90.0 + 12.0, 0.0)];
    let found = observe(&plane, &line, &directions, Method::Auto).unwrap();
    assert_near(&found.angles(), &[-48.0, 12.0], 0.1);
    assert!(found.report.warnings.is_empty());
    assert!(refusal(observe(&plane, &line, &directions, Method::Esprit)).contains("uniform line"));
    assert!(refusal(observe(&plane, &plane, &directions, Method::Auto)).contains("one column"));
}

#[test]
fn a_sparse_plane_warns_and_one_in_the_wrong_units_is_refused() {
    let found = observe(&square(1.2), &square(1.2), &[(30.0, 40.0)], Method::Auto).unwrap();
    assert!(found.report.warnings[0].contains("aliases"));
    assert!(refusal(observe(&square(0.5), &square(500.0), &[(30.0, 40.0)], Method::Auto)).contains("units"));
}
