//! Robust PCA of a matrix or a video.

mod figures;
mod input;

use std::time::Instant;

pub use figures::figures;
pub use input::{Frames, Input};
use rankfold_admm_core::{Observer, Status};
use rankfold_formats::Array;
use rankfold_linalg::{AnyMatrix, LowRank, Mat, MatRef, Scalar, c32, c64, with_matrix};
pub use rankfold_rpca::Options;
use rankfold_rpca::{Method, decompose_observed};

use crate::{Report, Result};

/// The default gap for a video, where nothing finer can be seen.
const VIDEO_TOL: f64 = 1e-3;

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
