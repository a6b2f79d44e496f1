//! Every SVD engine against matrices built from known singular values.

use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::*;

const METHODS: [SvdMethod; 4] = [SvdMethod::Full, SvdMethod::Gram, SvdMethod::Partial, SvdMethod::Randomized];

fn planted<T: Scalar>(rows: usize, cols: usize, values: &[f64], seed: u64) -> LowRank<T> {
    let generator = &mut seeded(seed);
    let mut basis = |length| thin_qr(gaussian::<T>(length, values.len(), generator).as_ref()).0;
    LowRank { u: basis(rows), s: values.to_vec(), v: basis(cols) }
}

fn check<T: Scalar>(engine: &mut dyn SvdEngine<T>, truth: &LowRank<T>, cutoff: f64, rank: usize, tol: f64) {
    let mut found = LowRank::default();
    engine.above(&truth.expand().as_ref(), cutoff, &mut found).unwrap();
    let mut expected = truth.clone();
    expected.truncate(rank);
    assert_eq!(found.rank(), rank);
    let error = norm((found.expand() - expected.expand()).as_ref());
    assert!(error <= tol * truth.s[0], "error {error:e}");
    assert!(found.s.iter().zip(&truth.s).all(|(found, truth)| (found / truth - 1.0).abs() < 100.0 * tol));
}

fn finds_what_is_above_the_cutoff<T: Scalar>(tol: f64) {
    let values: Vec<f64> = (0..60).map(|j| if j < 25 { 40.0 - j as f64 } else { 0.1 }).collect();
    for method in METHODS {
        for (rows, cols) in [(200, 150), (150, 200), (70, 64)] {
            let truth = planted::<T>(rows, cols, &values, 1);
            check(&mut *method.engine(None, 0), &truth, 1.0, 25, tol);
        }
    }
}

#[test]
fn engines_find_what_is_above_the_cutoff_in_every_scalar_type() {
    finds_what_is_above_the_cutoff::<f64>(1e-9);
    finds_what_is_above_the_cutoff::<c64>(1e-9);
    finds_what_is_above_the_cutoff::<f32>(1e-5);
    finds_what_is_above_the_cutoff::<c32>(1e-5);
}

#[test]
fn engines_respect_the_rank_cap() {
    let truth = planted::<f64>(120, 100, &[9.0, 8.0, 7.0, 3.0, 2.0], 2);
    for method in METHODS {
        check(&mut *method.engine(Some(3), 0), &truth, 0.0, 3, 1e-9);
    }
}

#[test]
fn engines_resolve_a_cutoff_far_below_the_largest_value() {
    let truth = planted::<f64>(120, 100, &[1e10, 3.0, 2.0, 0.5], 3);
    for method in METHODS {
        let mut found = LowRank::default();
        method.engine(None, 0).above(&truth.expand().as_ref(), 1.0, &mut found).unwrap();
        assert_eq!(found.rank(), 3);
        assert!((found.s[2] - 2.0).abs() < 1e-4, "{method:?} found {:?}", found.s);
    }
}

#[test]
fn a_zero_matrix_has_no_triplets() {
    for method in METHODS {
        let mut found = LowRank::default();
        method.engine(None, 0).above(&Mat::<f64>::zeros(90, 80).as_ref(), 0.0, &mut found).unwrap();
        assert_eq!((found.rank(), found.shape()), (0, (90, 80)));
    }
}

#[test]
fn tracking_converges_on_a_repeated_operand() {
    let values: Vec<f64> = (0..80).map(|j| if j < 5 { 10.0 } else { 2.0 }).collect();
    let truth = planted::<c64>(150, 120, &values, 4);
    let mut engine = SubspaceSvd::tracking(0);
    for _ in 0..8 {
        engine.above(&truth.expand().as_ref(), 5.0, &mut LowRank::default()).unwrap();
    }
    check(&mut engine, &truth, 5.0, 5, 1e-9);
}

#[test]
fn a_warm_single_precision_gram_engine_sees_past_a_dominant_direction() {
    let values = [1e4, 8.0, 4.0, 2.0, 0.5, 0.25];
    let mut engine = GramSvd::default();
    // The second call reuses the dominant direction, and the third must notice that it has changed.
    for seed in [5, 5, 6] {
        check(&mut engine, &planted::<f32>(40, 3000, &values, seed), 1.0, 4, 2e-5);
    }
}
