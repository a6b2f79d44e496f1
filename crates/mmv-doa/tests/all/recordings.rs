//! Directions from sound.

use rankfold_admm_core::Silent;
use rankfold_linalg::faer::mat;
use rankfold_linalg::{Mat, Result};
use rankfold_mmv_doa::doa::{Estimate, Input, Method, Options, Signal, locate_observed};
use rankfold_synth::arrays::Sound::{Bursts, Hiss, Tone};
use rankfold_synth::arrays::{Sound, recording};

use crate::arrays::assert_directions;
use crate::{assert_near, refusal};

const RATE: f64 = 16_000.0;
const PLACES: [(f64, f64); 3] = [(40.0, 20.0), (200.0, 35.0), (290.0, 15.0)];

fn microphones() -> Mat<f64> {
    mat![[0.023, 0.023], [-0.023, 0.023], [-0.023, -0.023], [0.023, -0.023]]
}

fn record(positions: &Mat<f64>, sounds: &[Sound], noise: f64) -> Mat<f64> {
    let sources: Vec<_> = PLACES.into_iter().zip(sounds.iter().copied()).collect();
    recording(positions.as_ref(), &sources, RATE, 32_000, noise, 7).unwrap()
}

fn listen(samples: &Mat<f64>, positions: Option<&Mat<f64>>, options: &Options) -> Result<Estimate> {
    let input = Input::Recording { samples: samples.as_ref(), rate: RATE };
    locate_observed(input, positions.map(Mat::as_ref), options, &mut Silent)
}

#[test]
fn bursts_tones_and_hiss_are_counted_and_placed() {
    let cases: [(&[Sound], Signal); 6] = [
        (&[], Signal::Steady),
        (&[Bursts, Bursts], Signal::Speech),
        (&[Tone(1234.0)], Signal::Steady),
        (&[Tone(900.0), Tone(2010.0)], Signal::Steady),
        (&[Hiss, Tone(3000.0)], Signal::Steady),
        (&[Hiss, Hiss, Hiss], Signal::Steady),
    ];
    for ((sounds, signal), noise) in cases.into_iter().flat_map(|case| [(case, 1e-3), (case, 0.3)]) {
        let found = listen(&record(&microphones(), sounds, noise), Some(&microphones()), &Options::default())
            .unwrap();
        assert_eq!(found.signal, Some(signal), "{sounds:?}");
        assert_directions(&found, &PLACES[..sounds.len()], 2.5);
    }
}

#[test]
fn a_line_of_microphones_keeps_the_sign_of_a_line_and_survives_a_dead_one() {
    let line = Mat::from_fn(6, 2, |i, k| if k == 0 { 0.04 * i as f64 } else { 0.0 });
    // The source is towards +x, so the last microphone hears it first and θ is negative.
    let angle = -(PLACES[0].0.to_radians().cos() * PLACES[0].1.to_radians().cos()).asin().to_degrees();
    let spaced = Options { spacing: Some(0.04), ..Options::default() };
    for sound in [Bursts, Hiss, Tone(2000.0)] {
        let mut samples = record(&line, &[sound], 0.1);
        samples.row_mut(2).fill(0.0);
        let found = listen(&samples, None, &spaced).unwrap();
        assert_near(&found.angles(), &[angle], 0.5);
        assert_eq!(found.dead_channels, [2]);
    }
    let tone = Options { frequency: Some(2000.0), method: Method::Esprit, ..spaced };
    let found = listen(&record(&line, &[Tone(2000.0)], 0.1), None, &tone).unwrap();
    assert_near(&[found.sources[0].angle, found.sources[0].power], &[angle, 1.0], 0.1);
}

#[test]
fn an_unusable_recording_is_refused_with_its_cause() {
    let (samples, array, default) = (record(&microphones(), &[], 1.0), microphones(), Options::default());
    assert!(refusal(listen(&samples, None, &default)).contains("`positions`"));
    assert!(
        refusal(listen(&samples.subrows(0, 3).to_owned(), Some(&array), &default)).contains("3 channels")
    );
    assert!(
        refusal(listen(&samples.subcols(0, 500).to_owned(), Some(&array), &default)).contains("too short")
    );
    assert!(refusal(listen(&Mat::zeros(4, 9000), Some(&array), &default)).contains("silent"));
    assert!(
        refusal(listen(&samples, Some(&array), &Options::with_method(Method::Music))).contains("`frequency`")
    );
    assert!(
        refusal(listen(&samples, Some(&array), &Options { min_frequency: Some(9e3), ..default }))
            .contains("nothing lies")
    );
}
