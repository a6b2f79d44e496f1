//! The figures of a split.

use rankfold_imaging::frames::Rendering;
use rankfold_viz::{Axis, Figure, Panel, Plot, Series, Style};

use super::{Input, Output};
use crate::{NamedFigure, convergence, heatmap};

/// The parts, the singular values of `L`, and the convergence.
pub fn figures(input: &Input, output: &Output) -> Vec<NamedFigure> {
    let (data, Output { low_rank, sparse, .. }) = (&input.file.matrix, output);
    let panels = match input.frames {
        None => [("Data", data), ("Low-rank part", low_rank), ("Sparse part", sparse)]
            .map(|(title, matrix)| Panel::new(title, heatmap(matrix)))
            .to_vec(),
        Some(form) => [1, 3]
            .map(|quarter| quarter * data.shape().1 / 4)
            .into_iter()
            .flat_map(|frame| {
                [
                    Panel::new(format!("Frame {}", frame + 1), form.picture(data, frame, Rendering::Value)),
                    Panel::new("Background", form.picture(low_rank, frame, Rendering::Value)),
                    Panel::new("Foreground", form.picture(sparse, frame, Rendering::Size)),
                ]
            })
            .collect(),
    };
    let mut figures =
        vec![("parts".into(), Figure::new("Robust PCA", panels)), convergence(&output.report.history)];
    if let Some(values) = output.factors.iter().find(|array| array.name == "s") {
        let series = Series::indexed("", Style::Marked, values.matrix.cast::<f64>().col_as_slice(0));
        let plot = Plot::new(Axis::linear("index"), Axis::log("singular value")).with(series);
        figures.push((
            "spectrum".into(),
            Figure::new("Spectrum of the low-rank part", vec![Panel::new("", plot)]),
        ));
    }
    figures
}
