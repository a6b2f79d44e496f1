//! Drawing heatmaps and pictures.

use std::f64::consts::TAU;

use plotters::prelude::RGBAColor;

use super::canvas::{Anchor, Area, Canvas, INK, NORMAL, PAPER, SMALL, fitted};
use super::{draw_axes, widest};
use crate::ticks::Scale;
use crate::{Colours, Heatmap, Picture, Side};

const BAR_WIDTH: f64 = 12.0;
const RING: RGBAColor = RGBAColor(230, 40, 40, 1.0);

/// The sample at these shares of the way across and down.
fn nearest(picture: &Picture, across: f64, down: f64, channel: usize) -> u8 {
    picture.at((across * picture.width as f64) as usize, (down * picture.height as f64) as usize, channel)
}

pub(super) fn draw_picture(canvas: &mut dyn Canvas, picture: &Picture, area: Area) {
    let (width, height) = (picture.width.max(1) as f64, picture.height.max(1) as f64);
    let zoom = (area.width / width).min(area.height / height);
    let (side, spare) = ((area.width - zoom * width) / 2.0, area.height - zoom * height);
    let colour = |across, down| [0, 1, 2].map(|channel| nearest(picture, across, down, channel));
    canvas.paint(area.inset([side, 0.0, side, spare]), &colour);
}

/// A side's ticks, as shares of the way from its first edge.
fn ticks(side: &Side) -> Vec<(f64, String)> {
    let named =
        |(index, name): (usize, &String)| ((index as f64 + 0.5) / side.names.len() as f64, name.clone());
    if side.names.is_empty() {
        Scale::between(side.edges, false).ticks()
    } else {
        side.names.iter().enumerate().map(named).collect()
    }
}

pub(super) fn draw_heatmap(canvas: &mut dyn Canvas, heatmap: &Heatmap, area: Area) {
    let palette: Vec<[u8; 3]> = (0..=u8::MAX).map(|level| heatmap.colour(level)).collect();
    let bar_ticks = Scale::between(heatmap.range, heatmap.colours == Colours::Log).ticks();
    let bar_room = BAR_WIDTH + widest(&bar_ticks) + if heatmap.label.is_empty() { 14.0 } else { 34.0 };
    let upward = ticks(&heatmap.y).into_iter().map(|(share, text)| (1.0 - share, text)).collect();
    let axes = area.inset([0.0, 0.0, bar_room, 0.0]);
    let inside = draw_axes(canvas, axes, &(&heatmap.x.label, ticks(&heatmap.x)), &(&heatmap.y.label, upward));
    let colour = |across, down| palette[usize::from(nearest(&heatmap.levels, across, down, 0))];
    canvas.paint(inside, &colour);
    canvas.outline(inside);

    let (columns, rows) = (heatmap.levels.width.max(1), heatmap.levels.height.max(1));
    for (index, note) in heatmap.notes.iter().enumerate() {
        let across = ((index % columns) as f64 + 0.5) / columns as f64;
        let down = ((index / columns) as f64 + 0.5) / rows as f64;
        let ink = if colour(across, down)[1] > 150 { INK } else { PAPER };
        let size = fitted(note, SMALL, inside.width / columns as f64 - 4.0);
        canvas.text(note, inside.at(across, 1.0 - down), size, Anchor::Middle, ink);
    }
    for &(x, y) in &heatmap.marks {
        let share = |side: &Side, value| Scale::between(side.edges, false).share(value);
        let (x, y) = inside.at(share(&heatmap.x, x), 1.0 - share(&heatmap.y, y));
        let angles = (0..=24).map(|step| TAU * f64::from(step) / 24.0);
        canvas.line(
            &angles.map(|angle| (x + 7.0 * angle.cos(), y + 7.0 * angle.sin())).collect::<Vec<_>>(),
            RING,
            1.0,
        );
    }

    let bar = Area { left: inside.left + inside.width + 8.0, width: BAR_WIDTH, ..inside };
    canvas.paint(bar, &|_, down| palette[((1.0 - down) * 254.0).round() as usize]);
    canvas.outline(bar);
    for (share, text) in &bar_ticks {
        let (x, y) = bar.at(1.0, *share);
        canvas.line(&[(x, y), (x + 3.0, y)], INK, 0.5);
        canvas.text(text, (x + 5.0, y), SMALL, Anchor::Start, INK);
    }
    let at = (area.left + area.width - 6.0, bar.at(0.0, 0.5).1);
    canvas.text(&heatmap.label, at, fitted(&heatmap.label, NORMAL, area.height), Anchor::Upright, INK);
}
