use rankfold_eval::imputation::Estimate;
use rankfold_synth::tables::Questionnaire;

use super::*;

fn draws(values: &Mat<f64>, count: usize, method: Method) -> Vec<Mat<f64>> {
    let table = table_of(values);
    let found = impute(&table, &Options { draws: Some(count), ..by(method) }).unwrap();
    found.draws.iter().map(|draw| numbers(&applied(draw, &table))).collect()
}

#[test]
fn pooled_intervals_cover_a_slope_when_cells_are_missing_at_random() {
    for method in [Method::Auto, Method::Chained] {
        let covers = |&seed: &u64| {
            let truth = Correlated { records: 150, columns: 4, correlation: 0.6 }.generate(seed).unwrap();
            let drawn = draws(&Mechanism::Mar.hide(truth.as_ref(), 0.25, seed).unwrap(), 8, method);
            let slope =
                |table: &Mat<f64>| Estimate::slope(table.col_as_slice(2), table.col_as_slice(3)).unwrap();
            Estimate::pool(&drawn.iter().map(slope).collect::<Vec<_>>()).unwrap().covers(0.6)
        };
        let covered = (0..100).filter(covers).count();
        assert!(covered >= 90, "{method:?} {covered}");
    }
}

#[test]
fn intervals_hold_their_level_even_when_columns_outnumber_rows() {
    for (records, columns) in [(500, 8), (50, 80)] {
        let truth = correlated(records, columns, 0.6);
        let options = Options { level: Some(0.9), ..Options::default() };
        let intervals = impute(&table_of(&hide(&truth, 0.2)), &options).unwrap().fills.intervals();
        let ends = numbers(&intervals);
        let holds = |&k: &usize| {
            let cell =
                (ends[(k, 0)] as usize - 1, intervals.columns[1].text(k)[1..].parse::<usize>().unwrap());
            (ends[(k, 3)]..=ends[(k, 4)]).contains(&truth[cell])
        };
        let share = (0..ends.nrows()).filter(holds).count() as f64 / ends.nrows() as f64;
        assert!((0.85..0.95).contains(&share), "{records}×{columns}: {share}");
    }
}

#[test]
fn draws_keep_the_share_of_zeros_in_a_zero_inflated_column() {
    let mut truth = correlated(2000, 4, 0.5);
    truth.col_mut(0).iter_mut().for_each(|x| *x = if *x < 0.25 { 0.0 } else { x.exp() });
    let observed = hide(&truth, 0.3);
    let holes: Vec<usize> = (0..2000).filter(|&row| observed[(row, 0)].is_nan()).collect();
    let zeros = |table: &Mat<f64>| {
        holes.iter().filter(|&&row| table[(row, 0)] == 0.0).count() as f64 / holes.len() as f64
    };
    let drawn = draws(&observed, 5, Method::Auto).iter().map(zeros).sum::<f64>() / 5.0;
    assert!((drawn - zeros(&truth)).abs() < 0.07, "{drawn} for {}", zeros(&truth));
}

#[test]
fn the_long_form_stacks_the_table_and_draws_that_differ() {
    let truth = Questionnaire { respondents: 40, items: 5, traits: 1, ..Questionnaire::default() }
        .generate(1)
        .unwrap();
    let table = table_of(&hide(&truth, 0.2));
    let long =
        impute(&table, &Options { draws: Some(2), ..Options::default() }).unwrap().long_form(&table).unwrap();
    let values = numbers(&long);
    assert_eq!((long.columns[0].name.as_str(), values.shape()), (".imp", (120, 7)));
    assert_eq!([values[(39, 0)], values[(39, 1)], values[(80, 0)], values[(80, 1)]], [0.0, 40.0, 2.0, 1.0]);
    assert!(!values.subrows(0, 40).is_all_finite() && values.subrows(40, 80).is_all_finite());
    assert_ne!(values.get(40..80, 2..), values.get(80..120, 2..));
}
