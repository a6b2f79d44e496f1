//! Tables with more columns than rows.

use rankfold_synth::tables::Subspaces;

use super::*;

fn subspaces(points: usize, noise: f64) -> Mat<f64> {
    Subspaces { points, dimensions: 210, subspaces: 2, rank: 3, noise }.generate(1).unwrap()
}

#[test]
fn a_few_factors_are_filled_nearly_to_the_noise_and_exactly_without_it() {
    for noise in [0.3, 0.0] {
        let truth = subspaces(80, noise);
        let observed = hide(&truth, 0.2);
        let [found, least] = [fill(&observed, &Options::default()), subspaces(80, 0.0)]
            .map(|filled| error(&truth, &observed, &filled));
        assert!(found < 1.3 * least + 1e-3, "{found} against {least}");
    }
}

#[test]
fn columns_that_resemble_only_their_neighbours_are_filled_from_them() {
    let mut truth = correlated(50, 210, 0.0);
    for (i, j) in (1..210).flat_map(|j| (0..50).map(move |i| (i, j))) {
        truth[(i, j)] = 0.9 * truth[(i, j - 1)] + 0.436 * truth[(i, j)];
    }
    let observed = hide(&truth, 0.2);
    // The true covariance would give 0.36, and the transposed expert alone gives 0.7.
    let found = error(&truth, &observed, &fill(&observed, &Options::default()));
    assert!(found < 0.55, "{found}");
}

#[test]
fn the_model_fills_rows_that_it_never_saw() {
    let truth = subspaces(80, 0.3);
    let half = |first: usize| Mat::from_fn(40, 210, |i, j| truth[(2 * i + first, j)]);
    let model = impute(&table_of(&hide(&half(0), 0.2)), &Options::default()).unwrap().model.unwrap();
    let (observed, table) = (hide(&half(1), 0.3), table_of(&hide(&half(1), 0.3)));
    let filled = numbers(&applied(&model.fill(&table, &Options::default()).unwrap().fills, &table));
    let clean = subspaces(80, 0.0);
    let clean = Mat::from_fn(40, 210, |i, j| clean[(2 * i + 1, j)]);
    let [found, least] = [filled, clean].map(|filled| error(&half(1), &observed, &filled));
    assert!(found < 1.4 * least, "{found} against {least}");
}

#[test]
fn draws_spread_about_as_far_as_the_truth_lies_from_the_fills() {
    let truth = subspaces(40, 0.5);
    let (observed, options) = (hide(&truth, 0.2), Options { draws: Some(2), ..Options::default() });
    let table = table_of(&observed);
    let found = impute(&table, &options).unwrap();
    let filled = numbers(&applied(&found.fills, &table));
    for draw in &found.draws {
        let ratio = (numbers(&applied(draw, &table)) - &filled).norm_l2() / (&truth - &filled).norm_l2();
        assert!((0.8..1.3).contains(&ratio), "{ratio}");
    }
}

#[test]
fn a_handful_of_rows_with_an_empty_one_is_filled() {
    for rows in [2, 3, 6] {
        let mut table = correlated(rows + 1, 40, 0.5);
        table.row_mut(rows).fill(f64::NAN);
        table[(0, 0)] = f64::NAN;
        assert!(fill(&table, &Options { draws: Some(2), ..Options::default() }).is_all_finite());
    }
}
