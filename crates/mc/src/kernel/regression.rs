//! The row kernel: one small ridge regression for each row.

use std::ops::Range;

use rankfold_linalg::{Mat, MatMut, MatRef, Pattern, Real, in_parallel};

use super::lanes::{Kernel, Lanes, Precision, numbers};
use super::table::{Aligned, Table};
use super::{Values, column, longest, shares, split, split_entries};

/// A row is thin with fewer entries than this for each component.
const THIN: usize = 2;
/// The share of its squared gradient that persistent steps leave a thin row with.
const THIN_TOLERANCE: f64 = 1e-4;

/// For each row, the problem of minimising over its own factor `u`
///
/// ```text
/// ½ Σⱼ wⱼ·((yⱼ − u·vⱼ)² + u²·tⱼ) + ½ ridge·u²
/// ```
///
/// where `j` runs over the row's entries, and `v` and `t` are the other side's means and variances.
#[derive(Clone, Copy)]
pub struct Regression<'a> {
    pub pattern: &'a Pattern,
    pub targets: Values<'a>,
    pub weights: Values<'a>,
    pub means: MatRef<'a, f64>,
    pub variances: Option<MatRef<'a, f64>>,
    /// The mean square of each component of the means. It stands in for each row's own in the preconditioner,
    /// which saves a pass.
    pub typical: Option<&'a [f64]>,
    /// Positive, and one for each component.
    pub ridge: &'a [f64],
    /// A component that must not move.
    pub fixed: Option<usize>,
    /// Steps of diagonally preconditioned conjugate gradients.
    pub steps: usize,
    /// Whether rows with few entries for the rank take more steps. Under a small ridge they are ill-conditioned.
    pub persistent: bool,
    /// How far to go: one is to the steps' end, and up to two over-relaxes.
    pub relaxation: f64,
    pub precision: Precision,
}

/// What a regression may write beside the factor.
#[derive(Default)]
pub struct Outputs<'a> {
    /// Each entry's value less its new estimate.
    pub residual: Option<&'a mut [f64]>,
    /// The inverse diagonal of each row's normal equations, shaped like the factor.
    pub inverse: Option<MatMut<'a, f64>>,
}

/// What a regression achieved.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    /// How far the objective would have fallen with no over-relaxation. That stays accurate long after
    /// differences of the objective are lost to rounding.
    pub gain: f64,
    /// The sum of the squared residuals, with no weights.
    pub misfit: f64,
}

impl Regression<'_> {
    /// Improves `own` in place.
    pub fn improve(self, own: &mut Mat<f64>, outputs: Outputs) -> Progress {
        self.precision.run(Call(self, own.as_mut(), outputs))
    }
}

struct Call<'a, 'b>(Regression<'a>, MatMut<'a, f64>, Outputs<'b>);

impl Kernel for Call<'_, '_> {
    type Output = Progress;

    fn run<L: Lanes>(self, lanes: L) -> Progress {
        let Self(problem, own, Outputs { residual, inverse }) = self;
        let means = Table::new(lanes, problem.means);
        let variances = problem.variances.map(|variances| Table::new(lanes, variances));
        let rows = Rows { lanes, problem, means, variances };

        let shares = shares(problem.pattern, 4 * own.nrows());
        let mut inverses = inverse.into_iter().flat_map(|inverse| split(inverse, &shares));
        let mut residuals = residual.into_iter().flat_map(|all| split_entries(all, problem.pattern, &shares));
        let job = |(own, share): (_, &Range<usize>)| {
            (share.clone(), own, Outputs { residual: residuals.next(), inverse: inverses.next() })
        };
        let jobs = split(own, &shares).into_iter().zip(&shares).map(job);
        let improve = |(share, own, outputs)| {
            lanes.compiled(
                #[inline(always)]
                || rows.improve(share, own, outputs),
            )
        };
        let parts = in_parallel(jobs, improve);
        Progress {
            gain: parts.iter().map(|part| part.gain).sum(),
            misfit: parts.iter().map(|part| part.misfit).sum(),
        }
    }
}

struct Rows<'a, L: Lanes> {
    lanes: L,
    problem: Regression<'a>,
    means: Table<L>,
    variances: Option<Table<L>>,
}

impl<L: Lanes> Rows<'_, L> {
    #[inline(always)]
    fn improve(&self, rows: Range<usize>, mut own: MatMut<f64>, mut outputs: Outputs) -> Progress {
        let Self { lanes, problem, ref means, .. } = *self;
        let (pattern, rank, zero, one) = (problem.pattern, own.nrows(), lanes.zero(), L::Real::narrow(1.0));
        let mut by_entry = Aligned::<L>::zeros(longest(pattern, rows.clone()), 4);
        let [weights, misfit, image, weighted] = by_entry.lines();
        let is_weighted = !matches!(problem.weights, Values::Ones);
        numbers::<L>(weights).fill(one);
        let mut constants = Aligned::<L>::zeros(rank, 3);
        let [ridge, free, typical] = constants.lines();
        numbers::<L>(ridge).fill(one);
        lanes.narrow(problem.ridge, ridge);
        lanes.narrow(problem.typical.unwrap_or_default(), typical);
        (0..rank).filter(|&k| Some(k) != problem.fixed).for_each(|k| numbers::<L>(free)[k] = one);
        let mut by_component = Aligned::<L>::zeros(rank, 8);
        let [negated, penalty, inverse, descent, scaled, direction, curved, moved] = by_component.lines();
        penalty.copy_from_slice(ridge);
        let (width, relaxation) = (ridge.len(), L::Real::narrow(problem.relaxation));

        let mut progress = Progress::default();
        for (index, row) in rows.enumerate() {
            let (span, partners, own) = (pattern.span(row), pattern.columns(row), column(&mut own, index));
            let used = partners.len().div_ceil(L::COUNT);
            let (weights, misfit) = (&mut weights[..used], &mut misfit[..used]);
            let (image, weighted) = (&mut image[..used], &mut weighted[..used]);
            if let Some(padded) = misfit.last_mut() {
                *padded = zero;
            }
            problem.targets.load(span.clone(), numbers::<L>(misfit));
            lanes.narrow(own, negated);
            lanes.negate(negated);
            means.project(partners, negated, numbers::<L>(misfit));

            if is_weighted {
                problem.weights.load(span.clone(), numbers::<L>(weights));
                lanes.multiply(weighted, weights, misfit);
            }
            if let Some(variances) = &self.variances {
                penalty.copy_from_slice(ridge);
                variances.combine(partners, numbers::<L>(weights), penalty);
            }
            let count = lanes.splat(Real::narrow(partners.len() as f64));
            for k in 0..width {
                inverse[k] = lanes.fma(count, typical[k], penalty[k]);
                descent[k] = lanes.mul(penalty[k], negated[k]);
            }
            if problem.typical.is_none() {
                means.combine_squares(partners, numbers::<L>(weights), inverse);
            }
            means.combine(partners, numbers::<L>(if is_weighted { weighted } else { misfit }), descent);
            let mut sizes = zero;
            for k in 0..width {
                inverse[k] = lanes.div(free[k], inverse[k]);
                (direction[k], moved[k]) = (lanes.mul(inverse[k], descent[k]), zero);
                sizes = lanes.fma(direction[k], descent[k], sizes);
            }
            let mut size = lanes.sum(sizes);

            let is_thin = problem.persistent && partners.len() < THIN * rank;
            let (steps, enough) =
                (if is_thin { problem.steps * rank } else { problem.steps }, THIN_TOLERANCE * size.widen());
            for taken in 1..=steps {
                image.fill(zero);
                means.project(partners, direction, numbers::<L>(image));
                let mut curvature = zero;
                for at in 0..used {
                    weighted[at] = lanes.mul(weights[at], image[at]);
                    curvature = lanes.fma(weighted[at], image[at], curvature);
                }
                for k in 0..width {
                    curved[k] = lanes.mul(penalty[k], direction[k]);
                    curvature = lanes.fma(curved[k], direction[k], curvature);
                }
                let step = size / lanes.sum(curvature);
                // A row that is already solved gives zero over zero.
                if !step.widen().is_normal() {
                    break;
                }
                progress.gain += (step * size).widen() / 2.0;
                lanes.add_scaled(moved, relaxation * step, direction);
                lanes.add_scaled(misfit, -relaxation * step, image);
                if taken < steps {
                    means.combine(partners, numbers::<L>(weighted), curved);
                    let (back, mut remaining) = (lanes.splat(-step), zero);
                    for k in 0..width {
                        descent[k] = lanes.fma(back, curved[k], descent[k]);
                        scaled[k] = lanes.mul(inverse[k], descent[k]);
                        remaining = lanes.fma(scaled[k], descent[k], remaining);
                    }
                    let previous = std::mem::replace(&mut size, lanes.sum(remaining));
                    if is_thin && size.widen() < enough {
                        break;
                    }
                    let kept = lanes.splat(size / previous);
                    for k in 0..width {
                        direction[k] = lanes.fma(kept, direction[k], scaled[k]);
                    }
                }
            }

            lanes.add_widened(moved, own);
            progress.misfit += lanes.dot(misfit, misfit).widen();
            if let Some(out) = outputs.residual.as_mut().and_then(|rest| rest.split_off_mut(..span.len())) {
                out.iter_mut().zip(numbers::<L>(misfit)).for_each(|(y, x)| *y = x.widen());
            }
            if let Some(out) = &mut outputs.inverse {
                column(out, index).iter_mut().zip(numbers::<L>(inverse)).for_each(|(y, x)| *y = x.widen());
            }
        }
        progress
    }
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::map;
    use rankfold_linalg::random::{gaussian, seeded};
    use rankfold_synth::completion::Sampled;

    use super::*;

    #[test]
    fn enough_steps_zero_the_plain_gradient_of_every_free_component() {
        let entries =
            &Sampled { rows: 9, cols: 60, rank: 2, ..Sampled::default() }.generate(1).unwrap().observed;
        let weights: Vec<f64> = (0..entries.count()).map(|entry| 0.5 + (entry % 3) as f64).collect();
        for (precision, allowed) in [(Precision::Single, 1e-2), (Precision::Double, 1e-9)] {
            for rank in [1, 5, 8, 19, 70] {
                let generator = &mut seeded(2);
                let (start, means) =
                    (gaussian::<f64>(rank, 9, generator), gaussian::<f64>(rank, 60, generator));
                let variances = map(gaussian::<f64>(rank, 60, generator).as_ref(), |x| x * x);
                let (mut own, mut residual) = (start.clone(), vec![0.0; entries.count()]);
                let problem = Regression {
                    pattern: entries.pattern(),
                    targets: Values::Double(entries.values()),
                    typical: None,
                    weights: Values::Double(&weights),
                    means: means.as_ref(),
                    variances: Some(variances.as_ref()),
                    ridge: &vec![0.3; rank],
                    fixed: Some(0),
                    steps: 50,
                    persistent: false,
                    relaxation: 1.0,
                    precision,
                };
                problem.improve(&mut own, Outputs { residual: Some(&mut residual), inverse: None });

                let mut gradient = map(own.as_ref(), |x| 0.3 * x);
                for (entry, (row, col, value)) in entries.iter().enumerate() {
                    let misfit = value - (0..rank).map(|k| own[(k, row)] * means[(k, col)]).sum::<f64>();
                    assert!((misfit - residual[entry]).abs() < allowed);
                    for k in 0..rank {
                        gradient[(k, row)] +=
                            weights[entry] * (variances[(k, col)] * own[(k, row)] - misfit * means[(k, col)]);
                    }
                }
                assert!(gradient.get(1.., ..).norm_max() < allowed, "rank {rank}");
                assert_eq!(own.row(0), start.row(0));
            }
        }
    }
}
