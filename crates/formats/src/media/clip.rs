//! A sequence of frames: a video, a GIF, or a folder of pictures.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use image::codecs::gif::{GifDecoder, GifEncoder, Repeat};
use image::imageops::FilterType;
use image::{AnimationDecoder, Delay, DynamicImage, Frame};
use serde::{Deserialize, Serialize};

use super::raster::open_image;
use super::{Raster, ffmpeg};
use crate::error::InFile;
use crate::{Error, Format, Outputs, Result, require_memory};

/// Frames a second, where the source does not say.
pub(super) const USUAL_RATE: f64 = 25.0;

/// Frames of one size and kind. There is at least one.
#[derive(Debug, Clone, PartialEq)]
pub struct Clip {
    /// The frames, in order.
    pub frames: Vec<Raster>,
    /// Frames a second.
    pub rate: f64,
}

/// The size to read frames at.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// Each side times this, which is at most one.
    Factor(f64),
    /// This width and height.
    Size(u32, u32),
}

impl FromStr for Scale {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(['x', '×']) {
            Some((width, height)) => {
                width.parse().ok().zip(height.parse().ok()).map(|(w, h)| Self::Size(w, h))
            }
            None => text.parse().ok().map(Self::Factor),
        }
        .ok_or("give a factor such as 0.25, or a size such as 192x144")
    }
}

/// Which frames to read, and how.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClipOptions {
    /// The size to read frames at.
    pub scale: Option<Scale>,
    /// How many frames to skip.
    pub start: usize,
    /// The most frames to read.
    pub frames: Option<usize>,
    /// Whether to drop colour.
    pub grey: bool,
}

/// One reading of a clip.
pub(super) struct Reading<'a> {
    pub path: &'a Path,
    pub options: &'a ClipOptions,
    bytes_per_sample: f64,
}

impl Reading<'_> {
    /// The size at which frames of this size are read.
    pub fn scaled(&self, width: u32, height: u32) -> Result<(u32, u32)> {
        let side = |side: u32, factor: f64| ((f64::from(side) * factor).round() as u32).max(1);
        match self.options.scale {
            None => Ok((width, height)),
            Some(Scale::Factor(factor)) if factor > 0.0 && factor <= 1.0 => {
                Ok((side(width, factor), side(height, factor)))
            }
            Some(Scale::Size(w, h)) if (1..=width).contains(&w) && (1..=height).contains(&h) => Ok((w, h)),
            Some(_) => Err(Error::new(
                self.path,
                format!("`scale` must give a size from 1×1 to its own {width}×{height}"),
            )),
        }
    }

    /// How many of this many frames are read.
    pub fn kept(&self, available: usize) -> usize {
        available.saturating_sub(self.options.start).min(self.options.frames.unwrap_or(usize::MAX))
    }

    pub fn require_memory(&self, (width, height): (u32, u32), channels: usize, frames: usize) -> Result<()> {
        let bytes =
            f64::from(width) * f64::from(height) * channels as f64 * frames as f64 * self.bytes_per_sample;
        let what = format!("working on {frames} frames of {width}×{height}");
        require_memory(
            self.path,
            bytes,
            &what,
            "shrink them with `scale`, take fewer with `start` and `frames`, or set `grey`",
        )
    }

    /// Scales and collects the frames. Memory is checked for those `expected`, and again as more arrive.
    pub fn collect(
        &self,
        images: impl Iterator<Item = Result<DynamicImage>>,
        expected: usize,
        is_scaled: bool,
    ) -> Result<Vec<Raster>> {
        let mut frames = Vec::new();
        let mut checked = 0;
        for image in images.take(self.options.frames.unwrap_or(usize::MAX)) {
            let mut image = image?;
            let own = (image.width(), image.height());
            let size = if is_scaled { own } else { self.scaled(own.0, own.1)? };
            if size != own {
                image = image.resize_exact(size.0, size.1, FilterType::Triangle);
            }
            let frame = Raster { alpha: None, ..Raster::from(image) };
            let frame = if self.options.grey || frame.looks_grey() { frame.into_grey() } else { frame };
            if frames.len() >= checked {
                checked = expected.max(frames.len() + 1 + frames.len() / 8);
                self.require_memory(size, frame.channels, checked)?;
            }
            frames.push(frame);
        }
        Ok(frames)
    }

    fn gif(&self) -> Result<Clip> {
        let path = self.path;
        let decoder = GifDecoder::new(BufReader::new(File::open(path).in_file(path)?)).in_file(path)?;
        let (width, height) = image::ImageDecoder::dimensions(&decoder);
        require_memory(
            path,
            16.0 * f64::from(width) * f64::from(height),
            &format!("a {width}×{height} frame"),
            "",
        )?;
        let mut rate = USUAL_RATE;
        let images = decoder
            .into_frames()
            .enumerate()
            .filter(|(index, frame)| *index >= self.options.start || frame.is_err());
        let images = images.map(|(_, frame)| {
            let frame = frame.in_file(path)?;
            let (milliseconds, per) = frame.delay().numer_denom_ms();
            rate = if milliseconds > 0 { 1000.0 * f64::from(per) / f64::from(milliseconds) } else { rate };
            Ok(DynamicImage::from(frame.into_buffer()))
        });
        Ok(Clip { frames: self.collect(images, 0, false)?, rate })
    }

    fn folder(&self) -> Result<Clip> {
        let paths = pictures_in(self.path).in_file(self.path)?;
        let mut first = None;
        let images = paths.iter().skip(self.options.start).map(|path| {
            let image = open_image(path)?;
            let depth = image.color().bits_per_pixel() / u16::from(image.color().channel_count());
            let kind = format!("{}×{} at {depth} bits", image.width(), image.height());
            match first.get_or_insert_with(|| kind.clone()) {
                first if *first == kind => Ok(image),
                first => Err(Error::new(path, format!("it is {kind}, but the first frame is {first}"))),
            }
        });
        Ok(Clip { frames: self.collect(images, self.kept(paths.len()), false)?, rate: USUAL_RATE })
    }
}

/// A folder's pictures, in the order of their names with runs of digits read as numbers.
fn pictures_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| Format::of(path) == Some(Format::Image) && !name(path).starts_with('.'));
    paths.sort_by_cached_key(|path| {
        let letters: Vec<char> = name(path).chars().collect();
        let runs = letters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_iter);
        (runs.map(|run| run.parse::<u128>().map_err(|_| run)).collect::<Vec<_>>(), path.clone())
    });
    Ok(paths)
}

/// Reads a clip in one of [`Format::CLIPS`]. One whose frames all look grey gets one channel.
///
/// A clip is refused if the caller's `bytes_per_sample`, over all its samples, would not fit in memory.
pub fn read_clip(path: &Path, options: &ClipOptions, bytes_per_sample: f64) -> Result<Clip> {
    path.metadata().in_file(path)?;
    let reading = Reading { path, options, bytes_per_sample };
    let mut clip = match Format::among(path, Format::CLIPS)? {
        Format::Video => ffmpeg::read(&reading)?,
        Format::Gif => reading.gif()?,
        _ if path.is_dir() => reading.folder()?,
        _ => return Err(Error::new(path, "it has no extension to give its format")),
    };
    let Some(first) = clip.frames.first() else {
        let is_trimmed = options.start > 0 || options.frames.is_some();
        return Err(Error::new(
            path,
            if is_trimmed { "`start` and `frames` leave no frames" } else { "it holds no frames" },
        ));
    };
    if clip.frames.iter().any(|frame| frame.channels == 3) {
        reading.require_memory((first.width as u32, first.height as u32), 3, clip.frames.len())?;
        for frame in clip.frames.iter_mut().filter(|frame| frame.channels == 1) {
            (frame.channels, frame.samples) =
                (3, frame.samples.iter().flat_map(|&sample| [sample; 3]).collect());
        }
    }
    Ok(clip)
}

fn frame_path(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("frame-{:05}.png", index + 1))
}

impl Outputs {
    /// Refuses a folder whose other pictures would be mixed up with this many frames.
    pub fn check_frames(path: &Path, count: usize) -> Result<()> {
        let ours: std::collections::HashSet<_> = (0..count).map(|index| frame_path(path, index)).collect();
        match pictures_in(path).unwrap_or_default().iter().find(|picture| !ours.contains(*picture)) {
            Some(other) => {
                Err(Error::new(other, "it would be mixed up with the new frames: use an empty folder"))
            }
            None => Ok(()),
        }
    }

    /// Stages a clip in one of [`Format::CLIPS`].
    pub fn clip(&mut self, path: &Path, clip: &Clip) -> Result<()> {
        match Format::among(path, Format::CLIPS)? {
            Format::Video => self.by_path(path, |temporary| ffmpeg::write(path, temporary, clip)),
            Format::Gif => self.write(path, |out| {
                let delay = Delay::from_numer_denom_ms((1000.0 / clip.rate).round() as u32, 1);
                let frames = clip
                    .frames
                    .iter()
                    .map(|frame| Frame::from_parts(frame.to_image(false).into_rgba8(), 0, 0, delay));
                let mut encoder = GifEncoder::new_with_speed(out, 20);
                encoder
                    .set_repeat(Repeat::Infinite)
                    .and_then(|()| encoder.encode_frames(frames))
                    .map_err(io::Error::other)
            }),
            _ => {
                Self::check_frames(path, clip.frames.len())?;
                clip.frames
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, frame)| self.image(&frame_path(path, index), frame))
            }
        }
    }
}
