//! Joint-sparse recovery: `min ½‖Y − A·X‖² + λ·Σ wᵢ‖row i of X‖`, real or complex.

mod anderson;
mod descent;
mod identity;
mod least_squares;
mod newton;
mod nonnegative;
mod options;
mod path;
mod scaled;
mod selection;
mod sweeps;
mod textbook;
mod working_set;

pub use identity::{Tones, keep_tones, select_rows};
pub use least_squares::LeastSquares;
pub use options::{Method, Options};
pub use path::{PathPoint, corner, path};
use rankfold_admm_core::{Driver, Observer, Report, Silent};
use rankfold_linalg::{Double, Error, Mat, MatRef, Result, product};
pub(crate) use selection::noise_ceiling;
pub use textbook::admm;

use crate::dense::{columns, pseudo_inverse, require_squarable, row_norms};
use scaled::Scaled;
use working_set::WorkingSet;

/// The most entries in `X`.
pub const MAX_ENTRIES: usize = 1 << 28;

/// The data of a problem.
#[derive(Debug, Clone, Copy)]
pub struct Problem<'a, T> {
    /// `A`: sensors × atoms.
    pub dictionary: MatRef<'a, T>,
    /// `Y`: sensors × vectors.
    pub measurements: MatRef<'a, T>,
    /// A weight for each row of `X`. Zero frees a row from the penalty, and infinity forbids it.
    pub weights: Option<&'a [f64]>,
}

impl<'a, T: Double> Problem<'a, T> {
    /// A problem in which every row has weight one.
    pub fn new(dictionary: MatRef<'a, T>, measurements: MatRef<'a, T>) -> Self {
        Self { dictionary, measurements, weights: None }
    }

    /// Checks all but the dictionary's entries, which [`Scaled`] checks on its first pass over them.
    fn check(&self) -> Result<()> {
        let ((sensors, atoms), (rows, vectors)) = (self.dictionary.shape(), self.measurements.shape());
        if rows != sensors {
            let hint = match (vectors == sensors, atoms == rows) {
                (true, _) => ": the measurements look transposed (try `transpose`)",
                (_, true) => ": the dictionary looks transposed (try `transpose_dictionary`)",
                _ => "",
            };
            return Err(Error::input(format!(
                "the dictionary is {sensors}×{atoms} and the measurements are {rows}×{vectors}, but both need \
                 one row for each sensor{hint}"
            )));
        }
        if !(1..=MAX_ENTRIES).contains(&atoms.saturating_mul(vectors)) {
            return Err(Error::input(format!(
                "X would be {atoms}×{vectors}, but must have from 1 to {MAX_ENTRIES} entries"
            )));
        }
        require_squarable(self.measurements, "measurements")?;
        check_weights(self.weights, atoms)
    }

    /// The least λ at which every penalised row is zero.
    pub fn lambda_max(self) -> Result<f64> {
        Ok(Scaled::new(self)?.lambda_max)
    }

    /// The least-squares coefficients of the atoms in `support`, one a row. These are free of the shrinkage
    /// that the penalty causes. Where those atoms are dependent, they are the coefficients of least norm.
    pub fn refit(&self, support: &[usize]) -> Result<Mat<T>> {
        if support.is_empty() {
            return Ok(Mat::zeros(0, self.measurements.ncols()));
        }
        let inverse = pseudo_inverse(columns(self.dictionary, support).as_ref())?;
        Ok(product(inverse.as_ref(), self.measurements))
    }
}

fn check_weights(weights: Option<&[f64]>, rows: usize) -> Result<()> {
    let Some(weights) = weights else { return Ok(()) };
    if weights.len() != rows {
        return Err(Error::input(format!("there are {} weights for the {rows} rows of X", weights.len())));
    }
    match weights.iter().position(|weight| weight.is_nan() || *weight < 0.0) {
        Some(i) => Err(Error::input(format!("weight {} is {}, but must be zero or more", i + 1, weights[i]))),
        None => Ok(()),
    }
}

/// A solver's answer.
#[derive(Debug, Clone)]
pub struct Solution<T> {
    /// `X`: atoms × vectors.
    pub x: Mat<T>,
    /// The rows of `X` that are not zero, counted from zero, in ascending order.
    pub support: Vec<usize>,
    /// The λ that was used.
    pub lambda: f64,
    /// The least λ at which every penalised row is zero.
    pub lambda_max: f64,
    /// How the run went.
    pub report: Report,
}

/// The mean of `|X|²` along each row.
pub fn row_powers<T: Double>(x: MatRef<T>) -> Vec<f64> {
    row_norms(x).iter().map(|size| size * size / x.ncols() as f64).collect()
}

fn support_of<T: Double>(x: &Mat<T>) -> Vec<usize> {
    let mut sizes = vec![0.0; x.nrows()];
    for j in 0..x.ncols() {
        let entries = sizes.iter_mut().zip(x.col_as_slice(j));
        entries.for_each(|(size, entry)| *size += entry.re().abs() + entry.im().abs());
    }
    (0..x.nrows()).filter(|&i| sizes[i] != 0.0).collect()
}

/// Solves a problem in which every row has weight one.
pub fn solve<T: Double>(a: MatRef<T>, y: MatRef<T>, options: &Options) -> Result<Solution<T>> {
    solve_observed(Problem::new(a, y), options, &mut Silent)
}

/// Solves a problem, and shows each iteration to `observer`.
pub fn solve_observed<T: Double>(
    problem: Problem<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Solution<T>> {
    let limits = options.check()?;
    let scaled = Scaled::new(problem)?;
    if options.method == Method::Admm {
        return textbook::solve(&scaled, options, limits, observer);
    }
    let mut driver = Driver::new(limits, observer);
    let mut solver = WorkingSet::new(&scaled);
    let (lambda, warning) = selection::lambda(options, &mut solver, &mut driver)?;
    let (status, certificate) = solver.run(lambda, limits.tol, &mut driver)?;
    let mut report = driver.report(status, certificate);
    report.warnings.extend(warning);
    let (x, support) = solver.answer();
    Ok(Solution { x, support, lambda, lambda_max: scaled.lambda_max, report })
}
