//! Robust PCA of a matrix or a video.

use std::path::Path;
use std::time::Instant;

use rankfold_admm_core::{Observer, Status};
use rankfold_formats::media::{Clip, ClipOptions, Raster, read_clip};
use rankfold_formats::{
    Array, Format, Labels, MatrixFile, Outputs, ReadOptions, read_matrix, require_memory,
};
use rankfold_imaging::frames::{Rendering, to_matrix, to_samples};
use rankfold_linalg::{AnyMatrix, LowRank, Mat, MatRef, Scalar, c32, c64, with_matrix};
pub use rankfold_rpca::Options;
use rankfold_rpca::{Method, decompose_observed};
use rankfold_viz::{Axis, Colours, Figure, Heatmap, Panel, Picture, Plot, Series, Style};

use crate::{Error, NamedFigure, Report, Result, convergence};

/// The default gap for a video, where nothing finer can be seen.
const VIDEO_TOL: f64 = 1e-3;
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
        Self { file: MatrixFile { matrix, labels: Labels::default(), notes: Vec::new() }, frames: None }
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

/// The two parts, in the input's scalar type.
#[derive(Debug, Clone)]
pub struct Output {
    /// `L`, or the background.
    pub low_rank: AnyMatrix,
    /// `S`, or the foreground.
    pub sparse: AnyMatrix,
    /// `L` as the arrays `u`, `s` and `v`. A projection has none.
    pub factors: Vec<Array>,
    /// How the solve went.
    pub report: Report,
}

/// Splits the input.
pub fn run(input: &Input, options: &Options, observer: &mut dyn Observer) -> Result<Output> {
    let video_tol = (input.frames.is_some() && options.method == Method::Auto).then_some(VIDEO_TOL);
    let options = Options { tol: options.tol.or(video_tol), ..options.clone() };
    let output = with_matrix!(&input.file.matrix, matrix => split(matrix.as_ref(), &options, observer))?;
    Ok(Output { report: output.report.noting(&input.file.notes), ..output })
}

/// A scalar type whose matrices can be split where the caller keeps them. As a generic function, this would
/// compile the solver again in every caller.
pub trait Split: Sized {
    /// Splits the matrix.
    fn split(matrix: MatRef<Self>, options: &Options, observer: &mut dyn Observer) -> Result<Output>;
}

macro_rules! splits {
    ($($scalar:ty),*) => {$(
        impl Split for $scalar {
            #[inline(never)]
            fn split(matrix: MatRef<Self>, options: &Options, observer: &mut dyn Observer) -> Result<Output> {
                split(matrix, options, observer)
            }
        }
    )*};
}

splits!(f32, f64, c32, c64);

fn split<T: Scalar>(matrix: MatRef<T>, options: &Options, observer: &mut dyn Observer) -> Result<Output>
where
    AnyMatrix: From<Mat<T>>,
{
    let started = Instant::now();
    let parts = decompose_observed(matrix, options, observer)?;
    let low_rank = parts.dense_low_rank().into();
    let LowRank { u, s, v } = parts.low_rank;
    let report = Report::new("rpca", options.method, started, parts.report)
        .with("lambda", parts.lambda)
        .with("rank", s.len())
        .with("noise", options.noise.map(|_| parts.noise))
        .with("shape", matrix.shape());
    let factors = vec![Array::matrix("u", u), Array::vector("s", &s), Array::matrix("v", v)];
    Ok(Output { low_rank, sparse: parts.sparse.into(), factors, report })
}

/// Each column's part in the span of `basis`, and how many columns did not converge. Each is solved alone, so
/// that its answer does not depend on the others.
pub fn project_each(
    basis: MatRef<f64>,
    columns: MatRef<f64>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<(Mat<f64>, usize)> {
    let (mut projected, mut unfinished) = (Mat::zeros(columns.nrows(), columns.ncols()), 0);
    for j in 0..columns.ncols() {
        let column = columns.subcols(j, 1);
        if column.col(0).iter().all(|entry| entry.is_nan()) {
            return Err(
                rankfold_linalg::Error::input(format!("sample {} has only missing entries", j + 1)).into()
            );
        }
        let part = rankfold_rpca::project(basis, column, options, observer)?;
        projected.subcols_mut(j, 1).copy_from(&part.low_rank);
        unfinished += usize::from(!part.report.status.is_success());
        if part.report.status == Status::Interrupted {
            break;
        }
    }
    Ok((projected, unfinished))
}

/// Splits the input against the span of `basis`, which is usually the factor `u` of an earlier run.
pub fn project(
    input: &Input,
    basis: &AnyMatrix,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Output> {
    fn against<T: Scalar>(
        basis: &AnyMatrix,
        columns: &Mat<T>,
        options: &Options,
        observer: &mut dyn Observer,
    ) -> Result<Output>
    where
        AnyMatrix: From<Mat<T>>,
    {
        let started = Instant::now();
        let parts = rankfold_rpca::project(basis.cast().as_ref(), columns.as_ref(), options, observer)?;
        let report = Report::new("rpca", "projection", started, parts.report);
        let report = report.with("rank", basis.shape().1).with("shape", columns.shape());
        Ok(Output {
            low_rank: parts.low_rank.into(),
            sparse: parts.sparse.into(),
            factors: Vec::new(),
            report,
        })
    }
    let options = Options { tol: options.tol.or(input.frames.map(|_| VIDEO_TOL)), ..options.clone() };
    let output = match &input.file.matrix {
        real if basis.is_complex() && !real.is_complex() => {
            against(basis, &real.cast::<c64>(), &options, observer)
        }
        matrix => with_matrix!(matrix, matrix => against(basis, matrix, &options, observer)),
    }?;
    Ok(Output { report: output.report.noting(&input.file.notes), ..output })
}

/// A matrix as a heatmap. A complex one shows its sizes.
pub fn heatmap(matrix: &AnyMatrix) -> Heatmap {
    let (colours, label) =
        if matrix.is_complex() { (Colours::Sequential, "size") } else { (Colours::Diverging, "value") };
    with_matrix!(matrix, matrix => Heatmap::new(matrix.as_ref(), colours, label))
}

/// The parts, the singular values of `L`, and the convergence.
pub fn figures(input: &Input, output: &Output) -> Vec<NamedFigure> {
    let (data, Output { low_rank, sparse, .. }) = (&input.file.matrix, output);
    let panels = match input.frames {
        None => [("Data", data), ("Low-rank part", low_rank), ("Sparse part", sparse)]
            .map(|(title, matrix)| Panel::new(title, heatmap(matrix)))
            .to_vec(),
        Some(form) => [1, 3]
            .map(|quarter| quarter * data.shape().1 / 4)
            .into_iter()
            .flat_map(|frame| {
                [
                    Panel::new(format!("Frame {}", frame + 1), form.picture(data, frame, Rendering::Value)),
                    Panel::new("Background", form.picture(low_rank, frame, Rendering::Value)),
                    Panel::new("Foreground", form.picture(sparse, frame, Rendering::Size)),
                ]
            })
            .collect(),
    };
    let mut figures =
        vec![("parts".into(), Figure::new("Robust PCA", panels)), convergence(&output.report.history)];
    if let Some(values) = output.factors.iter().find(|array| array.name == "s") {
        let series = Series::indexed("", Style::Marked, values.matrix.cast::<f64>().col_as_slice(0));
        let plot = Plot::new(Axis::linear("index"), Axis::log("singular value")).with(series);
        figures.push((
            "spectrum".into(),
            Figure::new("Spectrum of the low-rank part", vec![Panel::new("", plot)]),
        ));
    }
    figures
}
