//! Pictures of what was missing, and of what took its place.

use std::cmp::Reverse;

use rankfold_impute::{FilledColumn, HeldBack, Imputation};
use rankfold_linalg::statistics::quantile;
use rankfold_linalg::{Mat, MatRef, map};
use rankfold_table::{Cell, Column, Table};
use rankfold_viz::{Axis, Colours, Figure, Heatmap, Panel, Plot, Series, Style};

use crate::{NamedFigure, convergence};

/// The most columns whose values are drawn: those with the most fills.
const MAX_PANELS: usize = 9;
/// The most points in a distribution.
const BINS: usize = 11;
/// The most rows that a map is drawn from.
const MAP_ROWS: usize = 1024;

/// A map of the cells that are missing.
pub fn missingness_map(table: &Table) -> Heatmap {
    let (rows, shown) = (table.rows(), table.rows().min(MAP_ROWS));
    let is_missing = |i: usize, j: usize| f64::from(table.columns[j].cell(i * rows / shown) == Cell::Missing);
    let cells = Mat::from_fn(shown, table.columns.len(), is_missing);
    let mut map =
        Heatmap::within(cells.as_ref(), Colours::Sequential, (0.0, 1.0), "observed (0) or missing (1)");
    map.y.edges = (0.5, rows as f64 + 0.5);
    map
}

/// The sizes of the weights with which items represent each other. A few large ones must not hide the rest.
pub fn coefficient_map(coefficients: MatRef<f64>) -> Heatmap {
    let sizes: Mat<f64> = map(coefficients, f64::abs);
    let mut used: Vec<f64> =
        sizes.col_iter().flat_map(|column| column.iter().copied()).filter(|&x| x > 0.0).collect();
    let range = (0.0, quantile(&mut used, 0.6).unwrap_or(1.0));
    let mut map = Heatmap::within(sizes.as_ref(), Colours::Sequential, range, "size of coefficient");
    (map.x.label, map.y.label) = ("item represented".into(), "item used".into());
    map
}

/// The observed and the filled values of one column: numbers as they are, and words by their commonness.
fn distribution(column: &Column, filled: &FilledColumn) -> Plot {
    let is_numeric = !column.cells().contains(&Cell::Text);
    let mut words: Vec<(&str, usize)> = Vec::new();
    for row in (0..column.cells().len()).filter(|&row| !is_numeric && column.cell(row) != Cell::Missing) {
        match words.iter_mut().find(|word| word.0 == column.text(row).trim()) {
            Some(word) => word.1 += 1,
            None => words.push((column.text(row).trim(), 1)),
        }
    }
    words.sort_by_key(|word| Reverse(word.1));
    let values = |cells: &Column| -> Vec<f64> {
        let rank = |row: usize| {
            words.iter().position(|word| word.0 == cells.text(row).trim()).map(|rank| rank as f64 + 1.0)
        };
        let value = |row: usize| if is_numeric { cells.cell(row).number() } else { rank(row) };
        (0..cells.cells().len()).filter_map(value).collect()
    };
    let (observed, fills) = (values(column), values(&filled.cells));

    let mut centres = observed.clone();
    centres.sort_by(f64::total_cmp);
    let ends = [centres.len() / 100, centres.len() * 99 / 100]
        .map(|index| centres.get(index).copied().unwrap_or(0.0));
    centres.dedup();
    if centres.len() > BINS {
        centres =
            (0..BINS).map(|bin| ends[0] + (ends[1] - ends[0]) * bin as f64 / (BINS - 1) as f64).collect();
    }
    let series = |label: &str, values: &[f64]| {
        let mut shares = vec![0.0; centres.len().max(1)];
        let edges: Vec<f64> = centres.windows(2).map(|pair| 0.5 * (pair[0] + pair[1])).collect();
        values.iter().for_each(|value| {
            shares[edges.partition_point(|edge| edge < value)] += 1.0 / values.len() as f64
        });
        Series::new(label, Style::Marked, centres.iter().copied().zip(shares))
    };
    let named = words.iter().zip(1..).take(4).map(|(word, rank): (_, u8)| format!("{rank} {:.12}", word.0));
    let label = if is_numeric { "value".to_owned() } else { named.collect::<Vec<_>>().join(", ") };
    let series = vec![series("observed", &observed), series("filled", &fills)];
    let highest = series.iter().flat_map(|series| &series.points).map(|point| point.1).fold(0.1, f64::max);
    Plot {
        x: Axis::linear(label),
        y: Axis { range: Some((0.0, 1.1 * highest)), ..Axis::linear("share of cells") },
        series,
    }
}

fn held_back_errors(imputation: &Imputation) -> Plot {
    let series = |label: &str, pick: fn(HeldBack) -> f64| {
        let error = |column: &rankfold_impute::ColumnReport| column.held_back.map_or(f64::NAN, pick);
        Series::indexed(label, Style::Points, &imputation.columns.iter().map(error).collect::<Vec<_>>())
    };
    Plot::new(Axis::linear("column"), Axis::linear("deviations, or share wrong"))
        .with(series("this method", |held_back| held_back.error))
        .with(series("mean or commonest", |held_back| held_back.mean_error))
}

/// The missingness map, filled against observed values, and whatever the method adds. `table` is not yet filled.
pub fn figures(table: &Table, imputation: &Imputation) -> Vec<NamedFigure> {
    let alone = |name: &str, title: &str, panel: Panel| (name.to_owned(), Figure::new(title, vec![panel]));
    let mut figures = vec![alone("missingness", "Missing cells", Panel::new("", missingness_map(table)))];
    let mut fullest: Vec<&FilledColumn> = imputation.fills.columns.iter().collect();
    fullest.sort_by_key(|filled| Reverse(filled.rows.len()));
    let panel = |filled: &&FilledColumn| {
        Panel::new(&filled.cells.name, distribution(&table.columns[filled.position], filled))
    };
    if !fullest.is_empty() {
        let panels = fullest.iter().take(MAX_PANELS).map(panel).collect();
        figures.push(("filled".into(), Figure::new("Filled against observed values", panels)));
    }
    if imputation.columns.iter().any(|column| column.held_back.is_some()) {
        figures.push(alone(
            "errors",
            "Error on held-back cells",
            Panel::new("", held_back_errors(imputation)),
        ));
    }
    if let Some(found) = &imputation.representation {
        let map = coefficient_map(found.coefficients.as_ref());
        figures.extend([
            alone("coefficients", "Self-representation", Panel::new("", map)),
            convergence(&imputation.report.history),
        ]);
    }
    figures
}
