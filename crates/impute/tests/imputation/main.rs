//! Imputation, against known truths.

mod accuracy;
mod columns;
mod properties;
mod uncertainty;
mod wide;

use rankfold_eval::imputation::Filled;
use rankfold_impute::{Fills, Method, Options, impute};
use rankfold_linalg::Mat;
use rankfold_synth::tables::{Correlated, Mechanism};
use rankfold_table::{Cell, Column, Table};

const METHODS: [Method; 4] = [Method::Auto, Method::Hrmc, Method::Chained, Method::Mean];

fn by(method: Method) -> Options {
    Options { method, ..Options::default() }
}

/// A column from cells with commas between them.
fn typed(name: &str, cells: &str) -> Column {
    let mut column = Column::new(name);
    for text in cells.split(',') {
        column.push(
            text,
            if text.is_empty() { Cell::Missing } else { text.parse().map_or(Cell::Text, Cell::Number) },
        );
    }
    column
}

fn table_of(values: &Mat<f64>) -> Table {
    let column = |j: usize| Column::of_numbers(format!("x{j}"), values.col(j).iter().copied());
    Table { columns: (0..values.ncols()).map(column).collect() }
}

fn applied(fills: &Fills, table: &Table) -> Table {
    let mut table = table.clone();
    fills.apply(&mut table);
    table
}

fn numbers(table: &Table) -> Mat<f64> {
    Mat::from_fn(table.rows(), table.columns.len(), |i, j| {
        table.columns[j].cell(i).number().unwrap_or(f64::NAN)
    })
}

fn fill(values: &Mat<f64>, options: &Options) -> Mat<f64> {
    let table = table_of(values);
    numbers(&applied(&impute(&table, options).unwrap().fills, &table))
}

fn correlated(records: usize, columns: usize, correlation: f64) -> Mat<f64> {
    Correlated { records, columns, correlation }.generate(1).unwrap()
}

fn hide(truth: &Mat<f64>, share: f64) -> Mat<f64> {
    Mechanism::Mcar.hide(truth.as_ref(), share, 1).unwrap()
}

fn error(truth: &Mat<f64>, observed: &Mat<f64>, filled: &Mat<f64>) -> f64 {
    let scores = Filled { truth: truth.as_ref(), observed: observed.as_ref(), filled: filled.as_ref() };
    scores.standardized_error(0..truth.ncols()).unwrap()
}
