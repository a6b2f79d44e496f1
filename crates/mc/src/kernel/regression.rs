//! The row kernel: one small ridge regression for each row.

use std::ops::Range;

use rankfold_linalg::{Mat, MatMut, MatRef, Observed, Real};
use rayon::prelude::*;

use super::lanes::{Kernel, Lanes, Precision, numbers};
use super::table::Table;
use super::{Values, column, longest, shares, split};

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
    pub entries: &'a Observed<f64>,
    pub weights: Values<'a>,
    pub means: MatRef<'a, f64>,
    pub variances: Option<MatRef<'a, f64>>,
    /// Positive, and one for each component.
    pub ridge: &'a [f64],
    /// A component that must not move.
    pub fixed: Option<usize>,
    /// Steps of diagonally preconditioned conjugate gradients. With none, only the outputs are computed.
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

impl Regression<'_> {
    /// Improves `own` in place. Returns how far the objective would have fallen with no over-relaxation,
    /// which stays accurate long after differences of the objective are lost to rounding.
    pub fn improve(self, own: &mut Mat<f64>, outputs: Outputs) -> f64 {
        self.precision.run(Call(self, own.as_mut(), outputs))
    }
}

struct Call<'a, 'b>(Regression<'a>, MatMut<'a, f64>, Outputs<'b>);

impl Kernel for Call<'_, '_> {
    type Output = f64;

    fn run<L: Lanes>(self, lanes: L) -> f64 {
        let Self(problem, own, Outputs { mut residual, inverse }) = self;
        let means = Table::new(lanes, problem.means);
        let variances = problem.variances.map(|variances| Table::new(lanes, variances));
        let rows = Rows { lanes, problem, means, variances };

        let starts = problem.entries.pattern().starts();
        let shares = shares(problem.entries.pattern(), 4 * own.nrows());
        let mut inverses = inverse.into_iter().flat_map(|inverse| split(inverse, &shares));
        let job = |(own, share): (_, &Range<usize>)| {
            let entries = starts[share.end] - starts[share.start];
            let residual = residual.as_mut().and_then(|rest| rest.split_off_mut(..entries));
            (share.clone(), own, Outputs { residual, inverse: inverses.next() })
        };
        let jobs: Vec<_> = split(own, &shares).into_iter().zip(&shares).map(job).collect();
        let improve = |(share, own, outputs)| {
            lanes.compiled(
                #[inline(always)]
                || rows.improve(share, own, outputs),
            )
        };
        jobs.into_par_iter().map(improve).collect::<Vec<f64>>().iter().sum()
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
    fn improve(&self, rows: Range<usize>, mut own: MatMut<f64>, mut outputs: Outputs) -> f64 {
        let Self { lanes, problem, ref means, .. } = *self;
        let (pattern, rank, zero) = (problem.entries.pattern(), own.nrows(), lanes.zero());
        let (one, relaxation) = (L::Real::narrow(1.0), L::Real::narrow(problem.relaxation));
        let mut by_entry = Table::zeros(lanes, longest(pattern, rows.clone()), 4);
        let [weights, misfit, image, weighted] = by_entry.scratch();
        let mut by_component = Table::zeros(lanes, rank, 10);
        let [ridge, free, negated, penalty, inverse, descent, scaled, direction, curved, moved] =
            by_component.scratch();
        numbers::<L>(ridge).fill(one);
        Values::Double(problem.ridge).load(0..rank, numbers::<L>(ridge));
        (0..rank).filter(|&k| Some(k) != problem.fixed).for_each(|k| numbers::<L>(free)[k] = one);

        let mut decrease = 0.0;
        for (index, row) in rows.enumerate() {
            let (span, partners, own) = (pattern.span(row), pattern.columns(row), column(&mut own, index));
            let used = partners.len().div_ceil(L::COUNT);
            let (weights, misfit) = (&mut weights[..used], &mut misfit[..used]);
            let (image, weighted) = (&mut image[..used], &mut weighted[..used]);
            if let Some(padded) = misfit.last_mut() {
                *padded = zero;
            }
            problem.weights.load(span.clone(), numbers::<L>(weights));
            Values::Double(problem.entries.values()).load(span.clone(), numbers::<L>(misfit));
            numbers::<L>(negated).iter_mut().zip(&*own).for_each(|(y, &x)| *y = Real::narrow(-x));
            means.project(partners, negated, numbers::<L>(misfit));

            let mut size = L::Real::default();
            if problem.steps > 0 {
                penalty.copy_from_slice(ridge);
                if let Some(variances) = &self.variances {
                    variances.combine(partners, numbers::<L>(weights), penalty);
                }
                inverse.copy_from_slice(penalty);
                means.combine_squares(partners, numbers::<L>(weights), inverse);
                for (inverse, &free) in inverse.iter_mut().zip(&*free) {
                    *inverse = lanes.div(free, *inverse);
                }
                lanes.multiply(descent, penalty, negated);
                lanes.multiply(weighted, weights, misfit);
                means.combine(partners, numbers::<L>(weighted), descent);
                lanes.multiply(direction, inverse, descent);
                size = lanes.dot(direction, descent);
            }
            moved.fill(zero);
            let is_thin = problem.persistent && partners.len() < THIN * rank;
            let (steps, enough) =
                (if is_thin { problem.steps * rank } else { problem.steps }, THIN_TOLERANCE * size.widen());
            for taken in 1..=steps {
                image.fill(zero);
                means.project(partners, direction, numbers::<L>(image));
                lanes.multiply(weighted, weights, image);
                lanes.multiply(curved, penalty, direction);
                let step = size / (lanes.dot(weighted, image) + lanes.dot(curved, direction));
                // A row that is already solved gives zero over zero.
                if !step.widen().is_normal() {
                    break;
                }
                decrease += (step * size).widen() / 2.0;
                lanes.add_scaled(moved, relaxation * step, direction);
                lanes.add_scaled(misfit, -relaxation * step, image);
                if taken < steps {
                    means.combine(partners, numbers::<L>(weighted), curved);
                    lanes.add_scaled(descent, -step, curved);
                    lanes.multiply(scaled, inverse, descent);
                    let previous = std::mem::replace(&mut size, lanes.dot(scaled, descent));
                    if is_thin && size.widen() < enough {
                        break;
                    }
                    let kept = lanes.splat(size / previous);
                    for (direction, &scaled) in direction.iter_mut().zip(&*scaled) {
                        *direction = lanes.fma(kept, *direction, scaled);
                    }
                }
            }

            own.iter_mut().zip(numbers::<L>(moved)).for_each(|(y, x)| *y += x.widen());
            if let Some(out) = outputs.residual.as_mut().and_then(|rest| rest.split_off_mut(..span.len())) {
                out.iter_mut().zip(numbers::<L>(misfit)).for_each(|(y, x)| *y = x.widen());
            }
            if let Some(out) = &mut outputs.inverse {
                column(out, index).iter_mut().zip(numbers::<L>(inverse)).for_each(|(y, x)| *y = x.widen());
            }
        }
        decrease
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
                    entries,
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
