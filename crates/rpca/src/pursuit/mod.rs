//! The default method: principal component pursuit to a proven duality gap.

mod noise;
mod quartiles;
mod refit;
mod solver;
mod splitting;
mod stepping;
mod sweep;
mod witness;

use rankfold_admm_core::{Driver, Observer, Report, Status};
use rankfold_linalg::simd::vectorized;
use rankfold_linalg::{Double, LowRank, Mat, MatRef, Result, Scalar, zeros};

use self::solver::{Answer, Solver};
use self::splitting::Splitting;
use crate::blocks::over_fit;
use crate::problem::Problem;
use crate::{Decomposition, Method, Noise, Options};

/// The accuracy sought on exact data, where a gap of 1e-4 alone leaves errors of 1e-4 in `L`.
const EXACT: f64 = 1e-8;

/// The relative misfit of an exact fit, which the rounding of the input limits.
fn exact_misfit<D: Double>(problem: &Problem<D>) -> f64 {
    EXACT.max(problem.rounding / 2.0)
}

/// The gap to seek. Faint noise, or a large offset, must not leave `L` less accurate than the noise allows.
fn goal<D: Double>(problem: &Problem<D>, tol: f64) -> f64 {
    if problem.nu > 0.0 { tol.min((0.1 * problem.knee()).max(EXACT)) } else { tol }
}

pub(crate) fn decompose<T: Scalar>(
    matrix: MatRef<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Decomposition<T>> {
    let limits = options.check::<T>(Method::Auto)?;
    let mut driver = Driver::new(limits, observer);
    let mut problem = Problem::new(matrix, options)?;
    let (lambda, scale, nonnegative) = (problem.lambda, problem.scale, options.nonnegative);
    if scale == 0.0 {
        return Ok(Decomposition::of_zeros(matrix.shape(), lambda, nonnegative));
    }
    // Beyond this range single precision could not hold the first iterate.
    let first_step = options.mu.map(|mu| (mu * scale).recip().clamp(1e-6 / lambda, 1e9 / lambda));
    let mut sigma = if let Some(Noise::Sigma(sigma)) = options.noise { sigma / scale } else { 0.0 };
    problem.set_noise(sigma);
    let mut splitting = Splitting::new(&problem, first_step, options.seed);
    if options.noise == Some(Noise::Auto) {
        sigma = noise::estimate(&mut problem, &mut splitting, &mut driver)?;
        problem.set_noise(sigma);
        splitting.scale_step(&problem, 1.0);
    }

    let mut solver = Solver::new(&problem, splitting, limits.tol);
    let (status, mut certificate) = driver.run(&mut solver, limits.tol)?;
    let answer = solver.into_answer();
    certificate.objective = certificate.objective.map(|objective| objective * scale);
    let mut report = driver.report(status, certificate);
    report.history.rescale("step", scale);

    let (low_rank, sparse) = (problem.restore(&answer.fit), sparse_part(&problem, &answer));
    Ok(Decomposition { low_rank, sparse, lambda, noise: sigma * scale, nonnegative, report }.with_warnings())
}

impl<T: Scalar> Decomposition<T> {
    pub(crate) fn of_zeros((rows, cols): (usize, usize), lambda: f64, nonnegative: bool) -> Self {
        let (low_rank, sparse) = (LowRank::zeros(rows, cols), Mat::zeros(rows, cols));
        let report = Report::direct(Status::Solved, Some(0.0), Some(0.0));
        Self { low_rank, sparse, lambda, noise: 0.0, nonnegative, report }
    }
}

/// `M − L` less the dense noise, in the input's units and orientation.
fn sparse_part<D: Double, T: Scalar>(problem: &Problem<D>, answer: &Answer<D>) -> Mat<T> {
    let (rows, cols) = problem.shape();
    let (knee, allowed, scale, negligible) =
        (problem.knee(), problem.allowed(), problem.scale, answer.negligible);
    let mut sparse = if problem.transposed { zeros(cols, rows) } else { zeros(rows, cols) };
    let wide = if problem.transposed { sparse.as_mut().transpose_mut() } else { sparse.as_mut() };
    over_fit(&answer.fit, crate::blocks::split_view(wide), |columns, fit, out| {
        let outlier = move |(&data, &fit): (&D, &D)| {
            let error = data - allowed(fit);
            let outlier = (error - error.clip(knee)).times(scale);
            if error.size() > negligible { outlier.cast() } else { T::default() }
        };
        let mut block = vec![T::default(); fit.len()];
        let entries = block.iter_mut().zip(problem.columns(&columns).iter().zip(fit));
        vectorized(
            #[inline(always)]
            move || {
                for (out, pair) in entries {
                    *out = outlier(pair);
                }
            },
        );
        { out }.copy_from(MatRef::from_column_major_slice(&block, rows, columns.len()));
    });
    sparse
}
