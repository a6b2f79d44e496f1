//! Figures that every problem shares.

use std::path::Path;

use rankfold_admm_core::History;
use rankfold_formats::Outputs;
use rankfold_linalg::{AnyMatrix, with_matrix};
use rankfold_viz::{Axis, Colours, Figure, Heatmap, Panel, Plot, Series, Style};

use crate::Result;

/// A figure, and the name of its files.
pub type NamedFigure = (String, Figure);

/// The history's relative residuals and gaps, against the iteration.
pub fn convergence(history: &History) -> NamedFigure {
    let mut plot = Plot::new(Axis::linear("iteration"), Axis::log("relative size"));
    for (name, values) in history.columns() {
        match name {
            "primal" | "dual" => {
                plot.series.push(Series::indexed(format!("{name} residual"), Style::Line, values))
            }
            "residual" | "change" => plot.series.push(Series::indexed(name, Style::Line, values)),
            "gap" => plot.series.push(Series::indexed("proven gap", Style::Marked, values)),
            _ => {}
        }
    }
    ("convergence".into(), Figure::new("Convergence", vec![Panel::new("", plot)]))
}

/// A matrix as a heatmap. A complex one shows its sizes.
pub fn heatmap(matrix: &AnyMatrix) -> Heatmap {
    let (colours, label) =
        if matrix.is_complex() { (Colours::Sequential, "size") } else { (Colours::Diverging, "value") };
    with_matrix!(matrix, matrix => Heatmap::new(matrix.as_ref(), colours, label))
}

/// Stages each figure in `folder`, as SVG and as PNG.
pub fn stage_figures(outputs: &mut Outputs, folder: &Path, figures: &[NamedFigure]) -> Result<()> {
    for (name, figure) in figures {
        outputs.bytes(&folder.join(format!("{name}.svg")), figure.svg())?;
        outputs.bytes(&folder.join(format!("{name}.png")), figure.png())?;
    }
    Ok(())
}
