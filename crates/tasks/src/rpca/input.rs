//! A matrix or a video to split, and how its parts are written back.

use std::path::Path;

use rankfold_formats::media::{Clip, ClipOptions, Raster, read_clip};
use rankfold_formats::{Format, MatrixFile, Outputs, ReadOptions, read_matrix, require_memory};
use rankfold_imaging::frames::{Rendering, to_matrix, to_samples};
use rankfold_linalg::{AnyMatrix, with_matrix};
use rankfold_viz::Picture;

use crate::{Error, Result};

/// The most memory that a solve takes for each real entry, with its input and its outputs.
const BYTES_PER_ENTRY: f64 = 40.0;

/// The form of a video's frames.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Frames {
    /// Pixels across.
    pub width: usize,
    /// Pixels down.
    pub height: usize,
    /// One for grey, or three for colour.
    pub channels: usize,
    /// The brightest sample.
    pub white: u16,
    /// Frames a second.
    pub rate: f64,
}

impl Frames {
    fn raster(&self, matrix: &AnyMatrix, frame: usize, rendering: Rendering) -> Raster {
        let Self { width, height, channels, white, .. } = *self;
        let samples = with_matrix!(matrix, matrix => to_samples(matrix.as_ref(), frame, white, rendering));
        Raster { width, height, channels, white, samples, alpha: None }
    }

    /// One column of a matrix as a picture.
    pub fn picture(&self, matrix: &AnyMatrix, frame: usize, rendering: Rendering) -> Picture {
        Picture::new(self.width, self.height, self.channels, &self.raster(matrix, frame, rendering).bytes())
    }
}

/// A matrix to split.
#[derive(Debug, Clone)]
pub struct Input {
    /// The entries, and what their file said.
    pub file: MatrixFile,
    /// The form of the frames, if each column is one.
    pub frames: Option<Frames>,
}

impl Input {
    /// A plain matrix.
    pub fn from_matrix(matrix: AnyMatrix) -> Self {
        Self { file: matrix.into(), frames: None }
    }

    /// Reads a matrix, a video, a GIF or a folder of frames. One that could not be solved in memory is refused.
    pub fn read(path: &Path, reading: &ReadOptions, clipping: &ClipOptions) -> Result<Self> {
        let formats = [Format::MATRICES, Format::CLIPS, &[Format::Image]].concat();
        if !Format::CLIPS.contains(&Format::among(path, &formats)?) {
            if *clipping != ClipOptions::default() {
                return Err(Error::Usage("`scale`, `start`, `frames` and `grey` need a video".into()));
            }
            let file = read_matrix(path, reading)?;
            let ((rows, cols), parts) =
                (file.matrix.shape(), if file.matrix.is_complex() { 2.0 } else { 1.0 });
            let bytes = (BYTES_PER_ENTRY - 8.0) * parts * rows as f64 * cols as f64;
            require_memory(path, bytes, &format!("splitting a {rows}×{cols} matrix"), "")?;
            return Ok(Self { file, frames: None });
        }
        if *reading != ReadOptions::default() {
            return Err(Error::Usage(
                "a video takes none of the options for reading a table or an array".into(),
            ));
        }
        let clip = read_clip(path, clipping, BYTES_PER_ENTRY)?;
        let Raster { width, height, channels, white, .. } = clip.frames[0];
        let matrix = to_matrix(&clip.frames.iter().map(|frame| &frame.samples[..]).collect::<Vec<_>>());
        Ok(Self {
            frames: Some(Frames { width, height, channels, white, rate: clip.rate }),
            ..Self::from_matrix(matrix.into())
        })
    }

    /// Refuses, before the solve, a path that a part of this input cannot be written to.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        let clips = if self.frames.is_some() { Format::CLIPS } else { &[] };
        if Format::among(path, &[Format::MATRICES, clips].concat())? == Format::Folder {
            Outputs::check_frames(path, self.file.matrix.shape().1)?;
        }
        Ok(())
    }

    /// Stages a part of this input, as frames or as a matrix according to `path`.
    pub fn stage(
        &self,
        outputs: &mut Outputs,
        path: &Path,
        part: &AnyMatrix,
        rendering: Rendering,
    ) -> Result<()> {
        match self.frames.filter(|_| Format::among(path, Format::CLIPS).is_ok()) {
            Some(form) => {
                let frames = (0..part.shape().1).map(|frame| form.raster(part, frame, rendering)).collect();
                outputs.clip(path, &Clip { frames, rate: form.rate })?;
            }
            None => outputs.matrix(path, part, &self.file.labels)?,
        }
        Ok(())
    }
}
