//! Figures of a joint-sparse answer.

use rankfold_linalg::{Mat, c64};
use rankfold_viz::{Axis, Colours, Figure, Heatmap, Panel, Plot, Series, Side, Style};

use super::Output;
use crate::{NamedFigure, convergence};

/// Spectra (bins × frames) as a heatmap over three decades below `top`, with low frequencies at the bottom.
pub fn spectrogram(spectra: &Mat<c64>, top: f64, rate: Option<u32>) -> Heatmap {
    let mut heatmap =
        Heatmap::within(spectra.as_ref().reverse_rows(), Colours::Log, (1e-3 * top, top), "magnitude");
    let label = if rate.is_some() { "frequency (Hz)" } else { "frequency (cycles a sample)" };
    heatmap.y =
        Side { label: label.into(), edges: (rate.map_or(1.0, f64::from) / 2.0, 0.0), names: Vec::new() };
    heatmap.x.label = "frame".into();
    heatmap
}

/// The rows that were found, and the convergence. `rate` is a recording's samples a second.
pub fn figures(rate: Option<u32>, output: &Output) -> Vec<NamedFigure> {
    let powers =
        output.powers().into_iter().enumerate().filter(|row| row.1 > 0.0).map(|(i, power)| (i as f64, power));
    let rows =
        Axis { range: Some((-1.0, output.powers().len() as f64)), ..Axis::linear("row, counted from 0") };
    let powers = Plot::new(rows, Axis::linear("mean of |X|²")).with(Series::new("", Style::Stems, powers));
    let mut panels = vec![Panel::new("Row powers", powers)];
    match &output.spectra {
        Some([before, after]) => {
            let draw = |(title, spectra)| Panel::new(title, spectrogram(spectra, before.norm_max(), rate));
            panels.extend([("Before", before), ("After", after)].map(draw));
        }
        None => panels.push(Panel::new("X", crate::heatmap(&output.x))),
    }
    let history = (output.report.iterations > 0).then(|| convergence(&output.report.history));
    [("rows".into(), Figure::new("Joint-sparse recovery", panels))].into_iter().chain(history).collect()
}
