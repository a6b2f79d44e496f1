//! Completing a matrix, or filling the holes in a picture.

mod figures;
mod input;

use std::path::Path;
use std::time::Instant;

pub use figures::figures;
pub use input::{Entries, Input, Mask, PictureForm};
use rankfold_admm_core::{Limits, Observer};
use rankfold_formats::{Array, Format, Outputs};
use rankfold_imaging::inpaint::inpaint;
use rankfold_linalg::{AnyMatrix, Mat, Observed, Scalar, c32, c64};
pub use rankfold_mc::Options;
use rankfold_mc::{Completion, Method, complete_observed};

use crate::{Error, Report, Result};

/// What was fitted.
#[derive(Debug, Clone)]
pub enum Model {
    /// Factors of a real matrix.
    Real(Completion<f64>),
    /// Factors of a complex matrix.
    Complex(Completion<c64>),
    /// A picture filled from groups of patches, with its channels side by side.
    Patches(Mat<f64>),
}

/// A completion.
#[derive(Debug, Clone)]
pub struct Output {
    /// What was fitted.
    pub model: Model,
    /// How the solve went.
    pub report: Report,
}

/// Whether a picture is filled from groups of patches. Any option that names a low-rank model asks for one
/// of the whole picture instead.
pub fn uses_patches(input: &Input, options: &Options) -> bool {
    let is_whole =
        options.lambda.is_some() || options.exact || options.rank.is_some() || options.offsets.is_some();
    input.picture.is_some() && options.method == Method::Auto && !is_whole
}

/// Completes the input.
pub fn run(input: &Input, options: &Options, observer: &mut dyn Observer) -> Result<Output> {
    let started = Instant::now();
    let (model, report) = match (&input.entries, input.picture) {
        (Entries::Real(data), Some(form)) if uses_patches(input, options) => {
            patches(data, form, options, observer)?
        }
        (Entries::Real(data), _) => factored(data, options, observer, Model::Real)?,
        (Entries::Complex(data), _) => factored(data, options, observer, Model::Complex)?,
    };
    let report = Report { solve_seconds: started.elapsed().as_secs_f64(), ..report };
    Ok(Output { model, report: report.noting(&input.notes) })
}

fn factored<T: Scalar>(
    data: &Observed<T>,
    options: &Options,
    observer: &mut dyn Observer,
    wrap: fn(Completion<T>) -> Model,
) -> Result<(Model, Report)> {
    let completion = complete_observed(data, options, observer)?;
    let mut report = Report::new("complete", options.method, Instant::now(), completion.report.clone())
        .with("lambda", completion.lambda)
        .with("rank", completion.low_rank.rank())
        .with("shape", data.shape());
    for part in [serde_json::json!(completion.learned), serde_json::json!(completion.diagnostics)] {
        report.details.extend(part.as_object().cloned().unwrap_or_default());
    }
    Ok((wrap(completion), report))
}

fn patches(
    data: &Observed<f64>,
    form: PictureForm,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<(Model, Report)> {
    options.check()?;
    if options.tol.is_some() {
        return Err(Error::Usage(
            "`tol` does not apply to a picture, which takes a fixed number of rounds".into(),
        ));
    }
    let limits =
        Limits::new(f64::EPSILON, usize::MAX).overridden(None, options.max_iter, options.time_limit)?;
    let mut dense = data.to_dense(f64::NAN);
    let mut channels: Vec<_> = (0..form.channels)
        .map(|channel| dense.subcols(channel * form.width, form.width).to_owned())
        .collect();
    let solved = inpaint(&mut channels, limits, observer)?;
    for (channel, filled) in channels.iter().enumerate() {
        dense.subcols_mut(channel * form.width, form.width).copy_from(filled);
    }
    let report =
        Report::new("complete", "patches", Instant::now(), solved).with("lambda", ()).with("rank", ());
    let report = report.with("shape", (form.height, form.width)).with("observed_share", data.share());
    Ok((Model::Patches(dense), report))
}

impl Output {
    /// The observed entries as they came, and estimates elsewhere, in the input's scalar type.
    pub fn filled(&self, input: &Input) -> AnyMatrix {
        let filled: AnyMatrix = match (&self.model, &input.entries) {
            (Model::Real(completion), Entries::Real(data)) => completion.filled(data).into(),
            (Model::Complex(completion), Entries::Complex(data)) => completion.filled(data).into(),
            (Model::Patches(picture), _) => picture.clone().into(),
            _ => panic!("this output came from another input"),
        };
        match input.is_single {
            true if filled.is_complex() => filled.cast::<c32>().into(),
            true => filled.cast::<f32>().into(),
            false => filled,
        }
    }

    /// The arrays `u`, `s` and `v`, with `row_offset` and `col_offset` if the model has offsets. Patches have none.
    pub fn factors(&self) -> Vec<Array> {
        fn arrays<T: Scalar>(Completion { low_rank, offsets, .. }: &Completion<T>) -> Vec<Array>
        where
            AnyMatrix: From<Mat<T>>,
        {
            let mut arrays = vec![
                Array::matrix("u", low_rank.u.clone()),
                Array::vector("s", &low_rank.s),
                Array::matrix("v", low_rank.v.clone()),
            ];
            if let Some(offsets) = offsets {
                let rows: Vec<f64> = offsets.rows.iter().map(|offset| offsets.mean + offset).collect();
                arrays
                    .extend([Array::vector("row_offset", &rows), Array::vector("col_offset", &offsets.cols)]);
            }
            arrays
        }
        match &self.model {
            Model::Real(completion) => arrays(completion),
            Model::Complex(completion) => arrays(completion),
            Model::Patches(_) => Vec::new(),
        }
    }

    /// Stages [`Output::filled`], as a picture or as a matrix according to `path`.
    pub fn stage(&self, input: &Input, outputs: &mut Outputs, path: &Path) -> Result<()> {
        let filled = self.filled(input);
        match input.picture.filter(|_| Format::of(path) == Some(Format::Image)) {
            Some(form) => outputs.image(path, &form.raster(filled.cast().as_ref()))?,
            None => outputs.matrix(path, &filled, &input.labels)?,
        }
        Ok(())
    }
}
