//! Self-representation, against known truths.

use rankfold_admm_core::{Geometric, Silent, Status};
use rankfold_eval::imputation::Filled;
use rankfold_hrmc::{MAX_ITEMS, Operators, Options, Preset, complete, complete_with};
use rankfold_linalg::Mat;
use rankfold_prox_ops::{Columnwise, NonNegative, Soft};
use rankfold_synth::tables::{Mechanism, Questionnaire, Subspaces};

const UNION: Subspaces = Subspaces { points: 150, dimensions: 15, subspaces: 5, rank: 3, noise: 0.0 };

fn hide(truth: &Mat<f64>) -> Mat<f64> {
    Mechanism::Mcar.hide(truth.as_ref(), 0.15, 1).unwrap()
}

fn error(truth: &Mat<f64>, filled: &Mat<f64>) -> f64 {
    let scores = Filled { truth: truth.as_ref(), observed: hide(truth).as_ref(), filled: filled.as_ref() }
        .standardized_error(0..truth.ncols());
    scores.unwrap()
}

fn survey() -> Mat<f64> {
    Questionnaire { respondents: 120, items: 16, traits: 2, ..Questionnaire::default() }.generate(1).unwrap()
}

fn with(preset: Preset) -> Options {
    Options { preset: Some(preset), ..Options::default() }
}

#[test]
fn points_of_a_full_rank_table_are_made_from_their_own_subspace() {
    let truth = UNION.generate(1).unwrap();
    let found = complete(hide(&truth).as_ref(), &Options::default()).unwrap();
    let (mut own, mut all) = (0.0, 0.0);
    for (i, j) in (0..150).flat_map(|i| (0..150).map(move |j| (i, j))) {
        let size = found.coefficients[(i, j)].abs();
        assert!(i != j || size == 0.0);
        own += size * f64::from(UNION.subspace_of(i) == UNION.subspace_of(j));
        all += size;
    }
    assert!(own > 0.95 * all && error(&truth, &found.filled) < 0.1, "{}", error(&truth, &found.filled));
    let tried: Vec<_> = found.trials.iter().map(|(preset, error)| format!("{preset:?} {error:.1}")).collect();
    insta::assert_snapshot!(format!("{:?} {} {tried:?}", found.preset, found.report.status), @r#"Some(Subspaces) converged ["Survey 0.7", "Clustered 0.3", "Subspaces 0.2"]"#);
}

#[test]
fn observed_cells_stay_and_a_column_s_scale_changes_only_that_column() {
    let table = hide(&survey());
    let plain = complete(table.as_ref(), &with(Preset::Survey)).unwrap().filled;
    for scale in [1e-100, 1e100] {
        let factor = |j: usize| if j == 3 { scale } else { 1.0 };
        let scaled = Mat::from_fn(120, 16, |i, j| table[(i, j)] * factor(j));
        let filled = complete(scaled.as_ref(), &with(Preset::Survey)).unwrap().filled;
        for (i, j) in (0..120).flat_map(|i| (0..16).map(move |j| (i, j))) {
            assert!((filled[(i, j)] / factor(j) - plain[(i, j)]).abs() < 1e-4);
            assert!(table[(i, j)].is_nan() || filled[(i, j)] == scaled[(i, j)]);
        }
    }
}

#[test]
fn a_heavy_key_block_pulls_its_fills_to_the_mean() {
    let truth = survey();
    let key = Options { key: vec![0, 1], key_weight: Some(100.0), ..with(Preset::Survey) };
    let error_with =
        |options: &Options| error(&truth, &complete(hide(&truth).as_ref(), options).unwrap().filled);
    assert!(
        error_with(&with(Preset::Survey)) < 0.8
            && error_with(&key) > error_with(&with(Preset::Survey)) + 0.02
    );
}

#[test]
fn the_norm_on_the_coefficients_can_be_swapped() {
    let operators = Operators {
        coefficients: &mut NonNegative,
        errors: &mut Columnwise::new(Soft { lambda: 5.0 }),
        schedule: &mut Geometric { growth: 1.1, limit: 1e6 },
    };
    let (table, settings) = (hide(&survey()), Preset::Survey.settings());
    let found = complete_with(table.as_ref(), settings, operators, &Options::default(), &mut Silent).unwrap();
    assert!(found.coefficients.as_ref().min() == Some(0.0) && found.coefficients.max() > Some(0.1));
}

#[test]
fn a_run_that_is_cut_short_says_so_and_still_fills() {
    let options = Options { max_iter: Some(20), ..Options::default() };
    let found = complete(hide(&survey()).as_ref(), &options).unwrap();
    assert_eq!(found.report.status, Status::MaxIterations);
    assert!(error(&survey(), &found.filled) < 0.9);
}

#[test]
fn tiny_and_constant_tables_are_filled() {
    for preset in [Preset::Survey, Preset::Clustered, Preset::Subspaces] {
        for (rows, cols) in [(2, 1), (2, 2), (5, 3)] {
            let table = Mat::from_fn(rows, cols, |i, j| if i + j == 0 { f64::NAN } else { 7.0 });
            assert_eq!(complete(table.as_ref(), &with(preset)).unwrap().filled[(0, 0)], 7.0);
        }
    }
}

#[test]
fn what_cannot_be_completed_is_refused() {
    let message =
        |table: Mat<f64>| complete(table.as_ref(), &with(Preset::Clustered)).unwrap_err().to_string();
    assert!(message(Mat::full(3, 2, f64::NAN)).contains("column 1 has no observed cell"));
    assert!(message(Mat::full(3, 2, f64::INFINITY)).contains("row 1, column 1"));
    assert!(message(Mat::zeros(MAX_ITEMS + 1, 2)).contains("the limit is 5000"));
}
