//! Pictures, and sequences of them.

mod clip;
mod ffmpeg;
mod raster;

pub use clip::{Clip, ClipOptions, Scale, read_clip};
pub(crate) use ffmpeg::require_ffmpeg;
pub use raster::{Raster, read_image};
