//! The inexact augmented Lagrangian method, as papers print it.

use rankfold_admm_core::{Certificate, Check, Driver, Geometric, Iteration, Observer, PenaltySchedule, Step};
use rankfold_linalg::{
    Dense, Error, LowRank, Mat, MatRef, Real, Result, Scalar, SubspaceSvd, SvdEngine, SvdMethod, map, norm,
    simd, thin_svd, update_columns, zeros,
};
use rankfold_prox_ops::{Entrywise, NonNegative, Penalty, Prox, Soft, Spectral};

use crate::problem::Problem;
use crate::{Decomposition, Method, Options};

/// The first penalty times `‖M‖₂`.
const FIRST_PENALTY: f64 = 1.2;
const GROWTH: f64 = 1.2;
/// How far the penalty may grow.
const MAX_GROWTH: f64 = 1e7;
/// How finely the gap is resolved.
const FINEST_GAP: f64 = 1e-8;
/// `‖M‖` over what it would be with typical entries alone, past which the default tolerance leaves them rough.
const HUGE: f64 = 1e3;

/// The parts of [`alm`] that a caller replaces. Those left as `None` follow the options.
#[derive(Default)]
pub struct Operators<'a, T> {
    /// The prox of the penalty on `L`.
    pub low_rank: Option<&'a mut dyn Prox<T>>,
    /// The prox of the penalty on `S`, with its weight λ included.
    pub sparse: Option<&'a mut dyn Prox<T>>,
    /// How μ changes.
    pub schedule: Option<&'a mut dyn PenaltySchedule>,
}

/// The textbook method. From `L = S = Y = 0` it repeats
///
/// ```text
/// L = SVT(M − S + Y/μ, 1/μ);   S = soft(M − L + Y/μ, λ/μ);   Y += μ(M − L − S);   μ = min(1.2·μ, 1e7·μ₀)
/// ```
///
/// until `‖M − L − S‖/‖M‖` is within the tolerance. That proves feasibility, not optimality, so the status is
/// `Converged`. With the standard operators the report also holds the gap that `Y` proves.
pub fn alm<T: Scalar>(
    matrix: MatRef<T>,
    operators: Operators<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Decomposition<T>> {
    let driver = Driver::new(options.check::<T>(Method::Alm)?, observer);
    let problem = Problem::new(matrix, options)?;
    let (lambda, nonnegative, (rows, cols)) = (problem.lambda, options.nonnegative, matrix.shape());
    if problem.scale == 0.0 {
        return Ok(Decomposition::of_zeros((rows, cols), lambda, nonnegative));
    }
    if !(1e-120..1e120).contains(&problem.scale) {
        return Err(Error::input("`method` alm needs typical entries between 1e-120 and 1e120"));
    }
    let typical_norm = problem.scale * ((rows * cols) as f64).sqrt();
    let known = map(matrix, T::or_zero);
    let mu = options.mu.map_or_else(|| Ok(FIRST_PENALTY / largest_singular_value(known.as_ref())?), Ok)?;

    let rules = [options.penalty, options.sparse_penalty].map(|rule| rule.unwrap_or(Penalty::Soft));
    let is_standard =
        rules == [Penalty::Soft; 2] && operators.low_rank.is_none() && operators.sparse.is_none();
    let engine = options.svd.unwrap_or(SvdMethod::Partial).engine(options.max_rank, options.seed);
    let mut spectral = Spectral::new(rules[0].rule(1.0)).with_engine(engine);
    // The usual rule is named outright, which spares a dynamic call for every entry.
    let (mut soft, mut other) = (Entrywise::new(Soft { lambda }), Entrywise::new(rules[1].rule(lambda)));
    let entrywise: &mut dyn Prox<T> = if rules[1] == Penalty::Soft { &mut soft } else { &mut other };
    let mut geometric = Geometric { growth: options.growth.unwrap_or(GROWTH), limit: MAX_GROWTH * mu };

    let mut method = Alm {
        low_rank_prox: operators.low_rank.map_or(&mut spectral, |prox| prox),
        sparse_prox: operators.sparse.map_or(entrywise, |prox| prox),
        schedule: operators.schedule.map_or(&mut geometric, |schedule| schedule),
        missing: (0..cols).map(|j| (0..rows).filter(|&i| matrix[(i, j)].is_missing()).collect()).collect(),
        size: norm(known.as_ref()),
        low_rank: zeros(rows, cols),
        sparse: zeros(rows, cols),
        next_sparse: zeros(rows, cols),
        multiplier: zeros(rows, cols),
        problem: is_standard.then_some(problem),
        known,
        nonnegative,
        mu,
        objective: 0.0,
    };
    let mut report = driver.solve(&mut method)?;
    if method.size > HUGE * typical_norm {
        report.warnings.push(
            "a few huge entries make ‖M‖ so large that the stopping rule says little about the rest: use \
             `method` auto"
                .into(),
        );
    }
    let low_rank = method.factors()?;
    clear_missing(&mut method.sparse, &method.missing);
    Ok(Decomposition { low_rank, sparse: method.sparse, lambda, noise: 0.0, nonnegative, report }
        .with_warnings())
}

fn largest_singular_value<T: Scalar>(matrix: MatRef<T>) -> Result<f64> {
    let mut leading = LowRank::default();
    SubspaceSvd::converged(0).capped(Some(1)).above(&matrix, f64::MIN_POSITIVE, &mut leading)?;
    Ok(leading.nuclear_norm())
}

fn clear_missing<T: Scalar>(matrix: &mut Mat<T>, missing: &[Vec<usize>]) {
    for (j, rows) in missing.iter().enumerate() {
        rows.iter().for_each(|&i| matrix[(i, j)] = T::default());
    }
}

struct Alm<'a, T: Scalar> {
    low_rank_prox: &'a mut dyn Prox<T>,
    sparse_prox: &'a mut dyn Prox<T>,
    schedule: &'a mut dyn PenaltySchedule,
    /// The problem that a gap can be proved for, if the operators are the standard ones.
    problem: Option<Problem<T::Double>>,
    /// `M`, with zeros where it is missing.
    known: Mat<T>,
    /// The missing rows of each column. `S` is free there.
    missing: Vec<Vec<usize>>,
    size: f64,
    nonnegative: bool,
    low_rank: Mat<T>,
    sparse: Mat<T>,
    next_sparse: Mat<T>,
    multiplier: Mat<T>,
    mu: f64,
    objective: f64,
}

/// `out = M − other + step·Y`.
fn write_target<T: Scalar>(out: &mut Mat<T>, [known, other, multiplier]: [&Mat<T>; 3], step: f64) {
    let step = Real::narrow(step);
    update_columns(
        [out],
        #[inline(always)]
        move |j, [out]| {
            let terms =
                known.col_as_slice(j).iter().zip(other.col_as_slice(j)).zip(multiplier.col_as_slice(j));
            for (out, ((&known, &other), &y)) in out.iter_mut().zip(terms) {
                *out = known - other + y.times(step);
            }
            []
        },
    );
}

impl<T: Scalar> Alm<'_, T> {
    fn factors(&self) -> Result<LowRank<T>> {
        if let Some(factors) = self.low_rank_prox.factors() {
            return Ok(factors.clone());
        }
        let mut factors = thin_svd(self.low_rank.as_ref())?;
        let rounding = factors.nuclear_norm() * T::EPSILON * 100.0;
        factors.map_values(|_, value| if value > rounding { value } else { 0.0 });
        Ok(factors)
    }

    /// `Y += μ(M − L − S)`. Returns the norms of that residual, of the change in `S`, and of `Y`.
    fn update_multiplier(&mut self) -> [f64; 3] {
        let (mu, known, low_rank, missing) =
            (Real::narrow(self.mu), &self.known, &self.low_rank, &self.missing);
        let squares = update_columns(
            [&mut self.next_sparse, &mut self.sparse, &mut self.multiplier],
            #[inline(always)]
            move |j, [sparse, spent, y]| {
                let (known, low_rank) = (known.col_as_slice(j), low_rank.col_as_slice(j));
                missing[j].iter().for_each(|&i| sparse[i] = -low_rank[i]);
                // The old `S` is needed no more, so it holds the change and then the residual.
                spent.iter_mut().zip(&*sparse).for_each(|(old, &new)| *old -= new);
                let change = simd::dot(spent, spent);
                let terms = known.iter().zip(low_rank).zip(&*sparse);
                for ((residual, y), ((&m, &l), &s)) in spent.iter_mut().zip(&mut *y).zip(terms) {
                    *residual = m - l - s;
                    *y += residual.times(mu);
                }
                [simd::dot(spent, spent), change, simd::dot(y, y)]
            },
        );
        std::mem::swap(&mut self.sparse, &mut self.next_sparse);
        squares.map(f64::sqrt)
    }
}

impl<T: Scalar> Iteration for Alm<'_, T> {
    fn step(&mut self) -> Result<Step> {
        let (mu, step) = (self.mu, self.mu.recip());
        write_target(&mut self.low_rank, [&self.known, &self.sparse, &self.multiplier], step);
        self.objective = self.low_rank_prox.apply(self.low_rank.as_mut(), step)?;
        if self.nonnegative {
            NonNegative.apply(self.low_rank.as_mut(), step)?;
        }
        write_target(&mut self.next_sparse, [&self.known, &self.low_rank, &self.multiplier], step);
        clear_missing(&mut self.next_sparse, &self.missing);
        self.objective += self.sparse_prox.apply(self.next_sparse.as_mut(), step)?;

        let [residual, change, multiplier] = self.update_multiplier();
        let (primal, dual) = (residual / self.size, rankfold_admm_core::relative(mu * change, multiplier));
        self.mu = self.schedule.next(mu, primal, dual);
        let mut measures =
            vec![("primal", primal), ("dual", dual), ("objective", self.objective), ("mu", mu)];
        measures.extend(self.low_rank_prox.factors().map(|factors| ("rank", factors.rank() as f64)));
        Ok(Step { residual: primal, check: Check::Residual, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        let Some(problem) = &self.problem else {
            return Ok(Certificate { objective: Some(self.objective), gap: None });
        };
        let fit = problem.standardize(&self.factors()?);
        let wide = if problem.transposed { self.multiplier.transpose() } else { self.multiplier.as_ref() };
        let mut y = Dense::<T::Double>::map(wide, T::cast);
        problem.repair(&mut y, &fit, false)?;
        let (lower, upper) = (problem.lower_bound(y, FINEST_GAP)?, problem.objective(&fit, FINEST_GAP)?);
        Ok(Certificate::between(lower * problem.scale, upper * problem.scale))
    }
}
