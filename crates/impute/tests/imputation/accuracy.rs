use rankfold_admm_core::Status;
use rankfold_linalg::faer::mat;
use rankfold_synth::tables::{Questionnaire, Subspaces};

use super::*;

const GONE: f64 = f64::NAN;

fn questionnaire() -> Mat<f64> {
    Questionnaire { respondents: 150, items: 12, traits: 2, ..Questionnaire::default() }.generate(1).unwrap()
}

#[test]
fn each_method_on_a_questionnaire() {
    let (truth, observed) = (questionnaire(), hide(&questionnaire(), 0.2));
    let summary = METHODS.map(|method| {
        let status = impute(&table_of(&observed), &by(method)).unwrap().report.status;
        format!("{method:?}: {status}, error {:.1}", error(&truth, &observed, &fill(&observed, &by(method))))
    });
    insta::assert_snapshot!(summary.join("\n"), @"
    Auto: converged, error 0.8
    Hrmc: converged, error 0.8
    Chained: converged, error 0.9
    Mean: converged, error 1.0
    ");
}

#[test]
fn gaussian_data_is_filled_as_well_as_its_true_covariance_allows() {
    let (truth, observed) = (correlated(3000, 8, 0.7), hide(&correlated(3000, 8, 0.7), 0.2));
    let best = Mat::from_fn(3000, 8, |i, _| {
        let seen: Vec<f64> = observed.row(i).iter().copied().filter(|x| !x.is_nan()).collect();
        0.7 * seen.iter().sum::<f64>() / (0.3 + 0.7 * seen.len() as f64)
    });
    let (least, found) =
        (error(&truth, &observed, &best), impute(&table_of(&observed), &Options::default()).unwrap());
    assert!(error(&truth, &observed, &fill(&observed, &Options::default())) < 1.02 * least);
    let held_back = found.quantity_error().unwrap();
    assert!((held_back.error / least - 1.0).abs() < 0.08 && (held_back.mean_error - 1.0).abs() < 0.08);
}

#[test]
fn a_union_of_subspaces_is_recovered_exactly_even_beyond_the_range_seen() {
    let truth =
        Subspaces { points: 240, dimensions: 18, subspaces: 6, rank: 3, noise: 0.0 }.generate(1).unwrap();
    let observed = hide(&truth, 0.2);
    assert!(error(&truth, &observed, &fill(&observed, &Options::default())) < 1e-5);
}

#[test]
fn collinear_columns_of_five_rows_are_the_easy_case() {
    let table = mat![[1.5, 150.0], [2.0, GONE], [3.0, 300.0], [GONE, 400.0], [5.0, 500.0]];
    let filled = fill(&table, &Options::default());
    assert!((filled[(3, 0)] - 4.0).abs() < 0.01 && filled[(1, 1)] == 200.0, "{filled:?}");
}

#[test]
fn noisy_fills_stay_in_range_and_whole_numbers_stay_whole() {
    for method in METHODS {
        let filled = fill(&hide(&questionnaire(), 0.3), &by(method));
        assert!(
            filled.col_iter().flat_map(|column| column.iter()).all(|x| [0.0, 1.0, 2.0, 3.0, 4.0].contains(x))
        );
    }
}

#[test]
fn rescaling_a_column_changes_nothing_else() {
    let mut table = hide(&questionnaire(), 0.2);
    table.col_mut(1).iter_mut().zip(0..).for_each(|(x, row)| *x = (*x + f64::from(row % 13) / 13.0).exp());
    for (method, scale) in
        METHODS.into_iter().flat_map(|method| [(method, 1e-100), (method, 2.54), (method, 1e100)])
    {
        let factor = |j: usize| if j < 2 { scale } else { 1.0 };
        let scaled = fill(&Mat::from_fn(150, 12, |i, j| table[(i, j)] * factor(j)), &by(method));
        let restored = Mat::from_fn(150, 12, |i, j| scaled[(i, j)] / factor(j));
        assert!((restored - fill(&table, &by(method))).norm_max() < 1e-4, "{method:?} {scale}");
    }
}

#[test]
fn ten_cells_a_thousand_times_too_large_are_named_and_barely_move_the_fills() {
    let clean = hide(&rankfold_linalg::map(correlated(300, 6, 0.8).as_ref(), |x| x + 10.0), 0.2);
    let mut slipped = clean.clone();
    let rows: Vec<usize> = (0..300).filter(|&row| !clean[(row, 0)].is_nan()).take(10).collect();
    rows.into_iter().for_each(|row| slipped[(row, 0)] *= 1000.0);
    let moved = error(&fill(&clean, &Options::default()), &clean, &fill(&slipped, &Options::default()));
    assert!(moved < 0.1, "{moved}");
    assert!(
        impute(&table_of(&slipped), &Options::default()).unwrap().report.warnings[0].contains("of \"x0\"")
    );
}

#[test]
fn a_long_table_learns_a_rarely_observed_column_and_stops_by_itself() {
    let truth = correlated(20_000, 4, 0.9);
    let observed = Mat::from_fn(20_000, 4, |i, j| if j == 3 && i % 400 != 0 { GONE } else { truth[(i, j)] });
    let table = table_of(&observed);
    let found = impute(&table, &Options::default()).unwrap();
    assert_eq!(found.report.status, Status::Converged);
    assert!(error(&truth, &observed, &numbers(&applied(&found.fills, &table))) < 0.5);
}

#[test]
fn columns_that_are_mostly_missing_are_filled_nearly_as_well_as_the_truth_allows() {
    let truth = correlated(600, 20, 0.8);
    let observed =
        Mat::from_fn(600, 20, |i, j| if j < 4 && (i + 3 * j) % 10 != 0 { GONE } else { truth[(i, j)] });
    // The true covariance would give 0.46.
    let found = error(&truth, &observed, &fill(&observed, &Options::default()));
    assert!(found < 0.55, "{found}");
}

#[test]
fn one_thread_and_two_agree() {
    let (table, options) =
        (table_of(&hide(&questionnaire(), 0.2)), Options { draws: Some(3), ..Options::default() });
    let [one, two] = [1, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| impute(&table, &options).unwrap())
    });
    assert_eq!((one.fills, one.draws), (two.fills, two.draws));
}

#[test]
fn a_run_that_is_cut_short_says_so_and_still_beats_the_mean() {
    let (truth, observed) = (questionnaire(), hide(&questionnaire(), 0.2));
    let options = Options { max_iter: Some(1), ..Options::default() };
    assert_eq!(impute(&table_of(&observed), &options).unwrap().report.status, Status::MaxIterations);
    assert!(error(&truth, &observed, &fill(&observed, &options)) < 0.9);
}

#[test]
fn tiny_sparse_and_repetitive_tables_are_filled_by_every_method() {
    for (seed, method) in (0..240).zip(METHODS.into_iter().cycle()) {
        let (records, columns) = ([2, 3, 5, 9, 30][seed % 5], [1, 2, 7][seed % 3]);
        let truth = Correlated { records, columns, correlation: [0.5, 1.0][seed / 120] }
            .generate(seed as u64)
            .unwrap();
        let coarse =
            Mat::from_fn(
                records,
                columns,
                |i, j| if j % 2 == 1 { truth[(i, j)].round() } else { truth[(i, j)] },
            );
        let mut table = Mechanism::Mcar.hide(coarse.as_ref(), (seed % 7) as f64 / 8.0, seed as u64).unwrap();
        table.subrows_mut(0, 2).copy_from(coarse.subrows(0, 2));
        let options = Options { draws: (method == Method::Auto).then_some(2), ..by(method) };
        assert!(fill(&table, &options).is_all_finite(), "{seed}");
    }
}
