//! Drawing series, with their legend above them so that it hides nothing.

use std::f64::consts::TAU;

use plotters::prelude::{Color, RGBAColor};

use super::canvas::{Anchor, Area, Canvas, INK, Point, SMALL, fitted, text_width};
use super::draw_axes;
use crate::ticks::Scale;
use crate::{Axis, Plot, Series, Style};

/// Okabe and Ito's colours, which stay distinct under colour blindness.
const PALETTE: [(u8, u8, u8); 8] = [
    (0, 114, 178),
    (213, 94, 0),
    (0, 158, 115),
    (204, 121, 167),
    (230, 159, 0),
    (86, 180, 233),
    (0, 0, 0),
    (140, 140, 140),
];
const GRID: RGBAColor = RGBAColor(228, 228, 228, 1.0);
const LEGEND_ROW: f64 = 16.0;
const MAX_LEGEND_ROWS: f64 = 6.0;
const SWATCH: f64 = 26.0;

fn colour(index: usize) -> RGBAColor {
    let (red, green, blue) = PALETTE[index % PALETTE.len()];
    RGBAColor(red, green, blue, 1.0)
}

pub(super) fn draw(canvas: &mut dyn Canvas, plot: &Plot, area: Area) {
    let scale = |axis: &Axis, values: &mut dyn Iterator<Item = f64>| match axis.range {
        Some(range) => Scale::between(range, axis.log),
        None => Scale::around(values, axis.log),
    };
    let x = scale(&plot.x, &mut plot.series.iter().flat_map(|series| &series.points).map(|point| point.0));
    let y = scale(&plot.y, &mut plot.series.iter().flat_map(heights));
    let area = area.inset([0.0, draw_legend(canvas, plot, area.inset([40.0, 0.0, 0.0, 0.0])), 0.0, 0.0]);
    let inside = draw_axes(canvas, area, &(&plot.x.label, x.ticks()), &(&plot.y.label, y.ticks()));
    for (share, _) in x.ticks() {
        canvas.line(&[inside.at(share, 0.0), inside.at(share, 1.0)], GRID, 0.5);
    }
    for (share, _) in y.ticks() {
        canvas.line(&[inside.at(0.0, share), inside.at(1.0, share)], GRID, 0.5);
    }
    let place = |across: f64, up: f64| inside.at(x.share(across), y.share(up));
    for (index, series) in plot.series.iter().enumerate().filter(|(_, series)| series.band.len() > 1) {
        let lower = series.band.iter().map(|&(x, lower, _)| place(x, lower));
        let upper = series.band.iter().rev().map(|&(x, _, upper)| place(x, upper));
        canvas.fill(&lower.chain(upper).collect::<Vec<_>>(), colour(index).mix(0.18));
    }
    for (index, series) in plot.series.iter().enumerate() {
        let points: Vec<Point> = series.points.iter().map(|&(x, y)| place(x, y)).collect();
        let span = if series.style == Style::Stems {
            [place(0.0, 0.0).1; 2]
        } else {
            [inside.top, inside.top + inside.height]
        };
        draw_series(canvas, series.style, index, &points, span);
    }
    canvas.outline(inside);
}

/// The values that the vertical axis must hold for a series.
fn heights(series: &Series) -> impl Iterator<Item = f64> {
    let points = series.points.iter().filter(|_| series.style != Style::Verticals).map(|point| point.1);
    let band = series.band.iter().flat_map(|&(_, lower, upper)| [lower, upper]);
    points.chain(band).chain((series.style == Style::Stems).then_some(0.0))
}

/// `span` holds the two heights between which a vertical runs, or the height from which a stem rises.
fn draw_series(canvas: &mut dyn Canvas, style: Style, index: usize, points: &[Point], span: [f64; 2]) {
    let colour = colour(index);
    match style {
        Style::Line | Style::Marked => canvas.line(points, colour, 1.5),
        Style::Dashed => canvas.dashes(points, colour, 1.5),
        Style::Stems => points.iter().for_each(|&(x, y)| canvas.line(&[(x, span[0]), (x, y)], colour, 1.0)),
        Style::Verticals => {
            points.iter().for_each(|&(x, _)| canvas.dashes(&span.map(|y| (x, y)), colour, 1.0))
        }
        Style::Points => {}
    }
    if matches!(style, Style::Marked | Style::Points | Style::Stems)
        || (style == Style::Line && points.len() == 1)
    {
        // Shapes differ as well as colours, so that series that coincide both show, and survive a grey print.
        let (corners, turn) = [(12, 0.0), (3, 0.0), (4, 0.5), (4, 0.0), (3, 0.5)][index % 5];
        let radius = if points.len() > 300 { 1.8 } else { 3.9 };
        for &(x, y) in points {
            let angles = (0..corners).map(|corner| TAU * (f64::from(corner) + turn) / f64::from(corners));
            canvas.fill(
                &angles.map(|angle| (x + radius * angle.sin(), y - radius * angle.cos())).collect::<Vec<_>>(),
                colour,
            );
        }
    }
}

/// Returns the height that the legend took.
fn draw_legend(canvas: &mut dyn Canvas, plot: &Plot, area: Area) -> f64 {
    let (mut x, mut rows) = (f64::INFINITY, 0.0);
    for (index, series) in plot.series.iter().enumerate().filter(|(_, series)| !series.label.is_empty()) {
        let size = fitted(&series.label, SMALL, area.width - SWATCH);
        let width = SWATCH + text_width(&series.label, size);
        if x + width > area.left + area.width {
            if rows == MAX_LEGEND_ROWS {
                break;
            }
            (x, rows) = (area.left, rows + 1.0);
        }
        let y = area.top + (rows - 0.6) * LEGEND_ROW;
        let (ends, middle) = ([(x, y), (x + SWATCH - 6.0, y)], [(x + SWATCH / 2.0 - 3.0, y)]);
        let is_joined = matches!(series.style, Style::Line | Style::Dashed | Style::Marked);
        if is_joined {
            draw_series(
                canvas,
                if series.style == Style::Dashed { Style::Dashed } else { Style::Line },
                index,
                &ends,
                [y; 2],
            );
        }
        if !is_joined || series.style == Style::Marked {
            draw_series(canvas, series.style, index, &middle, [y + 7.0, y - 8.0]);
        }
        canvas.text(&series.label, (x + SWATCH, y), size, Anchor::Start, INK);
        x += width + 12.0;
    }
    if rows > 0.0 { rows * LEGEND_ROW + 3.0 } else { 0.0 }
}
