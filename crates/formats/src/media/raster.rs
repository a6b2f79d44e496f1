//! One picture.

use std::io;
use std::path::Path;

use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader};

use crate::error::InFile;
use crate::{Error, Outputs, Result, require_memory};

/// A picture's samples, row by row from the top, with each pixel's channels together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Raster {
    /// Pixels across.
    pub width: usize,
    /// Pixels down.
    pub height: usize,
    /// One for grey, or three for red, green and blue.
    pub channels: usize,
    /// The brightest sample: 255 or 65535.
    pub white: u16,
    /// The samples.
    pub samples: Vec<u16>,
    /// Each pixel's opacity, from zero to `white`, if the file had any.
    pub alpha: Option<Vec<u16>>,
}

pub(super) fn open_image(path: &Path) -> Result<DynamicImage> {
    let mut reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format).in_file(path)?;
    reader.no_limits();
    let mut decoder = reader.into_decoder().in_file(path)?;
    let (width, height) = decoder.dimensions();
    require_memory(
        path,
        24.0 * f64::from(width) * f64::from(height),
        &format!("a {width}×{height} picture"),
        "",
    )?;
    let orientation = decoder.orientation().in_file(path)?;
    let mut image = DynamicImage::from_decoder(decoder).in_file(path)?;
    image.apply_orientation(orientation);
    if matches!(image, DynamicImage::ImageRgb32F(_) | DynamicImage::ImageRgba32F(_)) {
        return Err(Error::new(path, "its samples are floating point, and only 8 and 16 bits are read"));
    }
    Ok(image)
}

/// Reads a picture, turned the way that its file says.
pub fn read_image(path: &Path) -> Result<Raster> {
    open_image(path).map(Raster::from)
}

impl From<DynamicImage> for Raster {
    fn from(image: DynamicImage) -> Self {
        let colour = image.color();
        let (stored, channels) =
            (usize::from(colour.channel_count()), if colour.has_color() { 3 } else { 1 });
        let (white, mut samples) = match image.as_flat_samples_u16() {
            Some(flat) => (u16::MAX, flat.samples.to_vec()),
            None => (255, image.as_bytes().iter().map(|&byte| byte.into()).collect()),
        };
        let alpha = colour.has_alpha().then(|| samples.chunks(stored).map(|pixel| pixel[channels]).collect());
        if colour.has_alpha() {
            samples = samples.chunks(stored).flat_map(|pixel| &pixel[..channels]).copied().collect();
        }
        Self {
            width: image.width() as usize,
            height: image.height() as usize,
            channels,
            white,
            samples,
            alpha,
        }
    }
}

impl Raster {
    /// Whether every pixel's channels are equal.
    pub fn looks_grey(&self) -> bool {
        self.samples.chunks(self.channels).all(|pixel| pixel.iter().all(|&sample| sample == pixel[0]))
    }

    /// The picture's luma, by the weights of ITU-R BT.601.
    pub fn into_grey(self) -> Self {
        if self.channels == 1 {
            return self;
        }
        let luma = |&[r, g, b]: &[u16; 3]| {
            ((299 * u32::from(r) + 587 * u32::from(g) + 114 * u32::from(b) + 500) / 1000) as u16
        };
        Self { channels: 1, samples: self.samples.as_chunks().0.iter().map(luma).collect(), ..self }
    }

    /// The samples at eight bits each.
    pub fn bytes(&self) -> Vec<u8> {
        let shift = if self.white > 255 { 8 } else { 0 };
        self.samples.iter().map(|sample| (sample >> shift) as u8).collect()
    }

    /// The picture with no opacity, at sixteen bits if it has them and they are `allowed`.
    pub(super) fn to_image(&self, allowed: bool) -> DynamicImage {
        let (width, height) = (self.width as u32, self.height as u32);
        match (self.channels, self.white > 255 && allowed) {
            (1, true) => {
                ImageBuffer::from_raw(width, height, self.samples.clone()).map(DynamicImage::ImageLuma16)
            }
            (_, true) => {
                ImageBuffer::from_raw(width, height, self.samples.clone()).map(DynamicImage::ImageRgb16)
            }
            (1, false) => ImageBuffer::from_raw(width, height, self.bytes()).map(DynamicImage::ImageLuma8),
            (_, false) => ImageBuffer::from_raw(width, height, self.bytes()).map(DynamicImage::ImageRgb8),
        }
        .expect("a raster has a sample for each channel of each pixel")
    }
}

impl Outputs {
    /// Stages an opaque picture. PNG and TIFF keep sixteen bits; the other formats get eight.
    pub fn image(&mut self, path: &Path, raster: &Raster) -> Result<()> {
        let format = ImageFormat::from_path(path).in_file(path)?;
        let image = raster.to_image(matches!(format, ImageFormat::Png | ImageFormat::Tiff));
        if format == ImageFormat::Pnm {
            // Only saving by name picks the right one of the PNM formats.
            return self.by_path(path, |temporary| image.save(temporary).in_file(path));
        }
        self.write(path, |out| image.write_to(out, format).map_err(io::Error::other))
    }
}
