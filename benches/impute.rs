//! Imputation, by the default blend and by self-representation.

use criterion::Criterion;
use rankfold_impute::{Method, Options, impute};
use rankfold_linalg::Mat;
use rankfold_synth::tables::{Mechanism, Questionnaire, Subspaces};
use rankfold_table::{Column, Table};

fn with_holes(whole: Mat<f64>, share: f64) -> Table {
    let values = Mechanism::Mcar.hide(whole.as_ref(), share, 1).unwrap();
    let column = |j: usize| Column::of_numbers(format!("x{j}"), values.col(j).iter().copied());
    Table { columns: (0..values.ncols()).map(column).collect() }
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let answers = |respondents, items| {
        with_holes(
            Questionnaire { respondents, items, ..Questionnaire::default() }.generate(1).unwrap(),
            0.217,
        )
    };
    let points = Subspaces { points: 500, dimensions: 40, subspaces: 10, rank: 4, noise: 0.0 };
    let cases = [
        ("small", answers(200, 12), Options::default()),
        ("survey", answers(499, 143), Options::default()),
        ("long", answers(5000, 25), Options::default()),
        ("subspaces", with_holes(points.generate(1).unwrap(), 0.5), Options::default()),
        ("draws", answers(500, 25), Options { draws: Some(20), ..Options::default() }),
        ("textbook", answers(499, 143), Options { method: Method::Hrmc, ..Options::default() }),
    ];
    for (name, table, options) in cases {
        criterion.bench_function(&format!("impute/{name}"), |timer| timer.iter(|| impute(&table, &options)));
    }
    criterion.final_summary();
}
