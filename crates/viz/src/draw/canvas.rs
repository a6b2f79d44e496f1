//! Drawing in layout units, on any plotters backend.

use plotters::prelude::{
    Color, DrawingBackend, FontDesc, FontFamily, FontStyle, FontTransform, RGBAColor, TextStyle,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Pixels to a layout unit. Backends take whole pixels, so lines need more than one to look smooth.
pub(super) const ZOOM: f64 = 2.0;
pub(super) const INK: RGBAColor = RGBAColor(30, 30, 30, 1.0);
pub(super) const PAPER: RGBAColor = RGBAColor(255, 255, 255, 1.0);
pub(super) const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
/// The size of tick labels and legends.
pub(super) const SMALL: f64 = 13.5;
/// The size of axis labels.
pub(super) const NORMAL: f64 = 15.0;

pub(super) type Point = (f64, f64);

#[derive(Debug, Clone, Copy)]
pub(super) struct Area {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Area {
    /// What is left inside these margins: left, top, right and bottom.
    pub fn inset(self, [left, top, right, bottom]: [f64; 4]) -> Self {
        let (width, height) = ((self.width - left - right).max(1.0), (self.height - top - bottom).max(1.0));
        Self { left: self.left + left, top: self.top + top, width, height }
    }

    /// The point at these shares of the way across and up.
    pub fn at(self, across: f64, up: f64) -> Point {
        (self.left + across * self.width, self.top + (1.0 - up) * self.height)
    }
}

/// Which part of a line of text lies at its point.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
    /// The middle of text that reads upwards.
    Upright,
}

/// The few marks that figures are made of. Backends that draw in memory fail only on a bug, hence no results.
pub(super) trait Canvas {
    fn line(&mut self, points: &[Point], colour: RGBAColor, width: f64);
    fn fill(&mut self, corners: &[Point], colour: RGBAColor);
    fn text(&mut self, text: &str, at: Point, size: f64, anchor: Anchor, colour: RGBAColor);
    /// Fills an area with `colour` of the shares of the way across and down.
    fn paint(&mut self, area: Area, colour: &dyn Fn(f64, f64) -> [u8; 3]);

    fn dashes(&mut self, points: &[Point], colour: RGBAColor, width: f64) {
        const DASH: f64 = 5.0;
        let mut travelled = 0.0;
        for pair in points.windows(2) {
            let ((x, y), (dx, dy)) = (pair[0], (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1));
            let (start, length) = (travelled, dx.hypot(dy));
            travelled += length;
            for dash in ((start / DASH) as usize..=(travelled / DASH) as usize).filter(|dash| dash % 2 == 0) {
                let ends = [dash, dash + 1].map(|end| ((end as f64 * DASH - start) / length).clamp(0.0, 1.0));
                if ends[1] > ends[0] {
                    self.line(&ends.map(|share| (x + share * dx, y + share * dy)), colour, width);
                }
            }
        }
    }

    fn outline(&mut self, area: Area) {
        let corners = [(0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.0, 0.0)];
        self.line(&corners.map(|(across, up)| area.at(across, up)), INK, 0.5);
    }
}

fn pixel((x, y): Point) -> (i32, i32) {
    ((x * ZOOM).round() as i32, (y * ZOOM).round() as i32)
}

fn font(size: f64) -> FontDesc<'static> {
    FontDesc::new(FontFamily::Name(FONT), size * ZOOM, FontStyle::Normal)
}

pub(super) fn text_width(text: &str, size: f64) -> f64 {
    font(size).box_size(text).map_or(0.0, |(width, _)| f64::from(width) / ZOOM)
}

/// The largest size up to `size` at which the text fits in `room`.
pub(super) fn fitted(text: &str, size: f64, room: f64) -> f64 {
    (size * (room / text_width(text, size)).min(1.0)).max(6.0)
}

const IN_MEMORY: &str = "drawing in memory cannot fail";

impl<B: DrawingBackend> Canvas for B {
    fn line(&mut self, points: &[Point], colour: RGBAColor, width: f64) {
        let mut pixels: Vec<_> = points.iter().copied().map(pixel).collect();
        pixels.dedup();
        self.draw_path(pixels, &colour.stroke_width((width * ZOOM) as u32)).expect(IN_MEMORY);
    }

    fn fill(&mut self, corners: &[Point], colour: RGBAColor) {
        self.fill_polygon(corners.iter().copied().map(pixel), &colour.filled()).expect(IN_MEMORY);
    }

    fn text(&mut self, text: &str, at: Point, size: f64, anchor: Anchor, colour: RGBAColor) {
        let (across, turn) = match anchor {
            Anchor::Start => (HPos::Left, FontTransform::None),
            Anchor::Middle => (HPos::Center, FontTransform::None),
            Anchor::End => (HPos::Right, FontTransform::None),
            Anchor::Upright => (HPos::Center, FontTransform::Rotate270),
        };
        let style =
            TextStyle::from(font(size).transform(turn)).color(&colour).pos(Pos::new(across, VPos::Center));
        // The backend escapes markup, but XML has no way to hold a control character.
        let text: String =
            text.chars().take(300).map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
        if !text.is_empty() {
            self.draw_text(&text, &style, pixel(at)).expect(IN_MEMORY);
        }
    }

    fn paint(&mut self, area: Area, colour: &dyn Fn(f64, f64) -> [u8; 3]) {
        let (corner, end) = (pixel(area.at(0.0, 1.0)), pixel(area.at(1.0, 0.0)));
        let (width, height) = ((end.0 - corner.0).max(1) as u32, (end.1 - corner.1).max(1) as u32);
        let share = |index: u32, count: u32| (f64::from(index) + 0.5) / f64::from(count);
        let rows =
            (0..height).flat_map(|y| (0..width).flat_map(move |x| colour(share(x, width), share(y, height))));
        self.blit_bitmap(corner, (width, height), &rows.collect::<Vec<u8>>()).expect(IN_MEMORY);
    }
}
