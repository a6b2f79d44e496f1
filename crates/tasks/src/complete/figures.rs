//! The figures of a completion.

use rankfold_linalg::{Mat, Observed, Scalar};
use rankfold_mc::Completion;
use rankfold_viz::{Axis, Colours, Figure, Heatmap, Panel, Plot, Series, Style};

use super::{Entries, Input, Model, Output};
use crate::{NamedFigure, convergence};

/// The most rows, and columns, that are drawn. A larger matrix shows evenly spaced ones.
const MAX_DRAWN: usize = 500;

/// The observed and completed entries, the singular values, the coverage and the convergence.
pub fn figures(input: &Input, output: &Output) -> Vec<NamedFigure> {
    let mut figures = match (&input.entries, &output.model) {
        (Entries::Real(data), Model::Real(completion)) => of_factors(data, completion),
        (Entries::Complex(data), Model::Complex(completion)) => of_factors(data, completion),
        _ => Vec::new(),
    };
    if let (Some(form), Entries::Real(data)) = (input.picture, &input.entries) {
        let panels = [("With holes", data.to_dense(f64::NAN)), ("Filled", output.filled(input).cast())];
        let panels = panels.map(|(title, matrix)| Panel::new(title, form.picture(matrix.as_ref())));
        figures.push(("picture".into(), Figure::new("Inpainting", panels.to_vec())));
    }
    figures.push(convergence(&output.report.history));
    figures
}

fn of_factors<T: Scalar>(data: &Observed<T>, completion: &Completion<T>) -> Vec<NamedFigure> {
    let (rows, cols) = data.shape();
    let [down, across] = [rows, cols].map(|lines| lines.div_ceil(MAX_DRAWN));
    let estimate = Mat::from_fn(rows.div_ceil(down), cols.div_ceil(across), |i, j| {
        completion.predict(i * down, j * across)
    });
    let mut observed = Mat::full(estimate.nrows(), estimate.ncols(), T::of(f64::NAN));
    data.iter()
        .filter(|(row, col, _)| row % down == 0 && col % across == 0)
        .for_each(|(row, col, value)| observed[(row / down, col / across)] = value);
    let label = if T::IS_REAL { "value" } else { "size" };
    let range = Heatmap::new(estimate.as_ref(), Colours::Sequential, label).range;
    let matrices = [("Observed", observed), ("Completed", estimate)].map(|(title, matrix)| {
        let mut heatmap = Heatmap::within(matrix.as_ref(), Colours::Sequential, range, label);
        (heatmap.y.edges, heatmap.x.edges) = ((0.5, rows as f64 + 0.5), (0.5, cols as f64 + 0.5));
        Panel::new(title, heatmap)
    });

    let values = Series::indexed("", Style::Marked, &completion.low_rank.s);
    let spectrum = Plot::new(Axis::linear("index"), Axis::log("singular value")).with(values);
    let mut coverage = Plot::new(
        Axis::linear("share of the rows or columns, sparsest first"),
        Axis::linear("entries observed"),
    );
    for (name, mut counts) in
        [("rows", data.pattern().row_counts()), ("columns", data.pattern().col_counts())]
    {
        counts.sort_unstable();
        let point = |step: usize| (step as f64 / 200.0, counts[step * (counts.len() - 1) / 200] as f64);
        coverage.series.push(Series::line(name, (0..=200).map(point)));
    }
    vec![
        ("completion".into(), Figure::new("Matrix completion", matrices.to_vec())),
        ("spectrum".into(), Figure::new("Spectrum of the completion", vec![Panel::new("", spectrum)])),
        ("coverage".into(), Figure::new("Coverage", vec![Panel::new("", coverage)])),
    ]
}
