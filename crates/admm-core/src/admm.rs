//! The alternating direction method of multipliers, over two proximal operators.

use rankfold_linalg::simd::{parts, parts_mut};
use rankfold_linalg::{Mat, Real, Result, Scalar, combine, require_positive, scale_columns, update_columns};
use rankfold_prox_ops::Prox;

use crate::{Certificate, Check, Iteration, PenaltySchedule, Step, relative};

/// Minimises `f(X) + g(Z)` subject to `X = Z`, in the scaled form
///
/// ```text
/// X = prox_f(Z − U, 1/ρ);   Z = prox_g(X + U, 1/ρ);   U += X − Z
/// ```
///
/// As an [`Iteration`] it stops on [`Norms::primal`] and [`Norms::dual`]. A method with its own rule or a
/// duality gap wraps it, and calls [`Admm::advance`].
pub struct Admm<T, F, G, S> {
    /// The first operator.
    pub f: F,
    /// The second operator.
    pub g: G,
    /// The first operator's last result.
    pub x: Mat<T>,
    /// The second operator's last result.
    pub z: Mat<T>,
    /// The multiplier over the penalty.
    pub u: Mat<T>,
    /// The penalty ρ of the next iteration.
    pub rho: f64,
    schedule: S,
    next_z: Mat<T>,
    objective: Option<f64>,
}

/// The Frobenius norms of one iteration, from which stopping rules are made.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Norms {
    /// `‖X‖`.
    pub x: f64,
    /// `‖Z‖`.
    pub z: f64,
    /// `‖U‖`.
    pub u: f64,
    /// `‖X − Z‖`.
    pub disagreement: f64,
    /// `‖Z − previous Z‖`.
    pub change: f64,
    /// The penalty that this iteration used.
    pub rho: f64,
    /// `f(X) + g(Z)`.
    pub objective: f64,
}

impl Norms {
    /// The relative primal residual, `‖X − Z‖/max(‖X‖, ‖Z‖)`.
    pub fn primal(&self) -> f64 {
        relative(self.disagreement, self.x.max(self.z))
    }

    /// The relative dual residual, `‖Z − previous Z‖/‖U‖`. Where `g` is inactive at the optimum `U` vanishes,
    /// so a thousandth of `‖Z‖` stands in for it.
    pub fn dual(&self) -> f64 {
        relative(self.change, self.u.max(1e-3 * self.z))
    }
}

impl<T: Scalar, F: Prox<T>, G: Prox<T>, S: PenaltySchedule> Admm<T, F, G, S> {
    /// Starts from `X = Z = start` and `U = 0`, with penalty `rho`.
    pub fn new(f: F, g: G, start: Mat<T>, rho: f64, schedule: S) -> Self {
        let u = Mat::zeros(start.nrows(), start.ncols());
        Self { f, g, x: start.clone(), next_z: start.clone(), z: start, u, rho, schedule, objective: None }
    }

    /// One iteration, after which the schedule sets the next penalty.
    pub fn advance(&mut self) -> Result<Norms> {
        require_positive("rho", self.rho)?;
        combine(&mut self.x, [&self.z, &self.u], |_, [z, u]| z - u);
        let mut objective = self.f.apply(self.x.as_mut(), self.rho.recip())?;
        combine(&mut self.next_z, [&self.x, &self.u], |_, [x, u]| x + u);
        objective += self.g.apply(self.next_z.as_mut(), self.rho.recip())?;
        std::mem::swap(&mut self.z, &mut self.next_z);
        self.objective = Some(objective);

        let [x, z, u, disagreement, change] = self.update_multiplier().map(f64::sqrt);
        let norms = Norms { x, z, u, disagreement, change, rho: self.rho, objective };
        self.rho = self.schedule.next(self.rho, norms.primal(), norms.dual());
        if self.rho != norms.rho {
            scale_columns(&mut self.u, std::iter::repeat(norms.rho / self.rho));
        }
        Ok(norms)
    }

    /// `U += X − Z`, in one pass with the squared norms of `X`, `Z`, `U`, `X − Z` and the change in `Z`.
    fn update_multiplier(&mut self) -> [f64; 5] {
        const LANES: usize = 4;
        let Self { x, z, next_z: previous, u, .. } = self;
        update_columns(
            [u],
            #[inline(always)]
            |j, [u]| {
                let [x, z, previous] =
                    [&*x, z, previous].map(|matrix| parts(matrix.col_as_slice(j)).as_chunks::<LANES>());
                let (u, mut sums) = (parts_mut(u).as_chunks_mut::<LANES>(), [[0.0; LANES]; 5]);
                for ((u, x), (z, previous)) in u.0.iter_mut().zip(x.0).zip(z.0.iter().zip(previous.0)) {
                    ascend(u, [x, z, previous], &mut sums);
                }
                ascend(u.1, [x.1, z.1, previous.1], &mut sums);
                sums.map(|lanes| lanes.iter().sum())
            },
        )
    }
}

/// [`Admm::update_multiplier`] for at most one number in each lane.
#[inline(always)]
fn ascend<R: Real, const LANES: usize>(
    u: &mut [R],
    [x, z, previous]: [&[R]; 3],
    sums: &mut [[f64; LANES]; 5],
) {
    for (lane, u) in u.iter_mut().enumerate() {
        *u += x[lane] - z[lane];
        let terms = [x[lane], z[lane], *u, x[lane] - z[lane], z[lane] - previous[lane]];
        sums.iter_mut().zip(terms).for_each(|(sums, term)| sums[lane] += term.widen() * term.widen());
    }
}

impl<T: Scalar, F: Prox<T>, G: Prox<T>, S: PenaltySchedule> Iteration for Admm<T, F, G, S> {
    fn step(&mut self) -> Result<Step> {
        let norms = self.advance()?;
        let (primal, dual) = (norms.primal(), norms.dual());
        let measures =
            vec![("primal", primal), ("dual", dual), ("objective", norms.objective), ("rho", norms.rho)];
        Ok(Step { residual: primal.max(dual), check: Check::Residual, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate { objective: self.objective, gap: None })
    }
}
