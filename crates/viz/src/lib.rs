#![doc = include_str!("../README.md")]

mod draw;
mod heatmap;
mod picture;
mod plot;
mod ticks;

pub use heatmap::{Colours, Heatmap, Side};
pub use picture::Picture;
pub use plot::{Axis, Plot, Series, Style};
use serde::{Deserialize, Serialize};
pub use ticks::short_number;

/// Panels in a grid, under a title.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// The title, which may be empty.
    pub title: String,
    /// The panels in each row.
    pub columns: usize,
    /// The panels, row by row.
    pub panels: Vec<Panel>,
}

impl Figure {
    /// Lays the panels out in rows of three, or of two where that comes out even.
    pub fn new(title: impl Into<String>, panels: Vec<Panel>) -> Self {
        let columns = if panels.len() == 4 { 2 } else { panels.len().clamp(1, 3) };
        Self { title: title.into(), columns, panels }
    }
}

/// One part of a figure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Panel {
    /// The title, which may be empty.
    pub title: String,
    /// What it shows.
    pub content: Content,
}

impl Panel {
    /// A panel of a plot, a heatmap or a picture.
    pub fn new(title: impl Into<String>, content: impl Into<Content>) -> Self {
        Self { title: title.into(), content: content.into() }
    }
}

/// What a panel shows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// Series against two axes.
    Plot(Plot),
    /// A matrix as colours, with a colour bar.
    Heatmap(Heatmap),
    /// A photograph or a frame.
    Picture(Picture),
}

impl From<Plot> for Content {
    fn from(plot: Plot) -> Self {
        Self::Plot(plot)
    }
}

impl From<Heatmap> for Content {
    fn from(heatmap: Heatmap) -> Self {
        Self::Heatmap(heatmap)
    }
}

impl From<Picture> for Content {
    fn from(picture: Picture) -> Self {
        Self::Picture(picture)
    }
}
