//! A figure as SVG or PNG.

mod canvas;
mod plot;
mod raster;

use std::sync::Once;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use plotters::prelude::{BitMapBackend, FontStyle};
use plotters_svg::SVGBackend;

use self::canvas::{Anchor, Area, Canvas, FONT, INK, NORMAL, PAPER, SMALL, ZOOM, fitted, text_width};
use crate::{Content, Figure};

const PANEL: (f64, f64) = (440.0, 340.0);
/// A figure of one panel has room for a longer title and legend.
const LONE_PANEL: (f64, f64) = (600.0, 420.0);
const TITLE_HEIGHT: f64 = 34.0;

impl Figure {
    /// The figure as an SVG document. Its text stays text, and each heatmap is one embedded image.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut SVGBackend::with_string(&mut svg, self.pixels()));
        svg
    }

    /// The figure as a PNG file.
    pub fn png(&self) -> Vec<u8> {
        let (width, height) = self.pixels();
        let mut pixels = vec![255; 3 * width as usize * height as usize];
        self.draw(&mut BitMapBackend::with_buffer(&mut pixels, (width, height)));
        let mut png = Vec::new();
        let encoder = PngEncoder::new_with_quality(&mut png, CompressionType::Default, FilterType::Up);
        encoder
            .write_image(&pixels, width, height, ExtendedColorType::Rgb8)
            .expect("the buffer fits the size");
        png
    }

    /// The first panel's place, and the panels in a row.
    fn layout(&self) -> (Area, usize) {
        let (width, height) = if self.panels.len() == 1 { LONE_PANEL } else { PANEL };
        let top = if self.title.is_empty() { 0.0 } else { TITLE_HEIGHT };
        (Area { left: 0.0, top, width, height }, self.columns.min(self.panels.len()).max(1))
    }

    fn page(&self) -> Area {
        let (first, columns) = self.layout();
        let rows = self.panels.len().div_ceil(columns).max(1);
        Area {
            left: 0.0,
            top: 0.0,
            width: first.width * columns as f64,
            height: first.top + first.height * rows as f64,
        }
    }

    fn pixels(&self) -> (u32, u32) {
        ((self.page().width * ZOOM) as u32, (self.page().height * ZOOM) as u32)
    }

    fn draw(&self, canvas: &mut dyn Canvas) {
        static FONT_IS_LOADED: Once = Once::new();
        FONT_IS_LOADED.call_once(|| {
            let loaded = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
            assert!(loaded.is_ok(), "the bundled font is valid");
        });
        let (page, (first, columns)) = (self.page(), self.layout());
        canvas.fill(&[page.at(0.0, 0.0), page.at(1.0, 0.0), page.at(1.0, 1.0), page.at(0.0, 1.0)], PAPER);
        heading(canvas, &self.title, page, 19.0);
        for (index, panel) in self.panels.iter().enumerate() {
            let (column, row) = ((index % columns) as f64, (index / columns) as f64);
            let area = Area { left: column * first.width, top: first.top + row * first.height, ..first };
            heading(canvas, &panel.title, area, 16.0);
            let area = area.inset([6.0, if panel.title.is_empty() { 10.0 } else { TITLE_HEIGHT }, 14.0, 6.0]);
            match &panel.content {
                Content::Plot(plot) => plot::draw(canvas, plot, area),
                Content::Heatmap(heatmap) => raster::draw_heatmap(canvas, heatmap, area),
                Content::Picture(picture) => raster::draw_picture(canvas, picture, area),
            }
        }
    }
}

fn heading(canvas: &mut dyn Canvas, text: &str, area: Area, size: f64) {
    let at = (area.left + area.width / 2.0, area.top + TITLE_HEIGHT / 2.0 + 2.0);
    canvas.text(text, at, fitted(text, size, area.width - 20.0), Anchor::Middle, INK);
}

/// An axis's label, and its ticks as shares of its length with their text.
type Ruler<'a> = (&'a str, Vec<(f64, String)>);

fn widest(ticks: &[(f64, String)]) -> f64 {
    ticks.iter().map(|(_, text)| text_width(text, SMALL)).fold(0.0, f64::max).min(110.0)
}

/// Labels both axes round the edge of `area`, and returns the room inside them.
fn draw_axes(
    canvas: &mut dyn Canvas,
    area: Area,
    (x_label, x_ticks): &Ruler,
    (y_label, y_ticks): &Ruler,
) -> Area {
    let inside = area.inset([widest(y_ticks) + 32.0, 0.0, 0.0, 42.0]);
    let fitting = (inside.width / (widest(x_ticks) + 8.0)) as usize;
    for (share, text) in x_ticks.iter().step_by(x_ticks.len().div_ceil(fitting.max(1)).max(1)) {
        let (x, y) = inside.at(*share, 0.0);
        canvas.line(&[(x, y), (x, y + 4.0)], INK, 0.5);
        canvas.text(text, (x, y + 13.0), fitted(text, SMALL, 110.0), Anchor::Middle, INK);
    }
    for (share, text) in
        y_ticks.iter().step_by(y_ticks.len().div_ceil(1 + (inside.height / SMALL) as usize).max(1))
    {
        let (x, y) = inside.at(0.0, *share);
        canvas.line(&[(x - 4.0, y), (x, y)], INK, 0.5);
        canvas.text(text, (x - 7.0, y), fitted(text, SMALL, 110.0), Anchor::End, INK);
    }
    let (x, y) = (inside.at(0.5, 0.0).0, inside.at(0.0, 0.5).1);
    canvas.text(
        x_label,
        (x, area.top + area.height - 9.0),
        fitted(x_label, NORMAL, inside.width),
        Anchor::Middle,
        INK,
    );
    canvas.text(y_label, (area.left + 9.0, y), fitted(y_label, NORMAL, area.height), Anchor::Upright, INK);
    inside
}
