//! The residual `R` along the present components, and the gap that follows.

use rankfold_admm_core::Certificate;
use rankfold_linalg::memory::zeroed;
use rankfold_linalg::{Accum, Eigen, LowRank, Mat, Result, adjoint, gram, multiply, product, simd};

use super::entries::Entries;
use crate::alternation::{Balance, energy, selected};
use crate::goal::Goal;
use crate::kernel::{Precision, Sparse, Values};

enum Residual {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

pub struct Survey {
    residual: Residual,
    /// The singular vectors `U` and `V`, as factors.
    pub bases: [Mat<f64>; 2],
    /// The singular values.
    pub values: Vec<f64>,
    /// `Uᵀ·R·V`.
    pub slopes: Mat<f64>,
    /// How many components belong to the answer. The rest are guards.
    rank: usize,
    /// `⟨R, A⟩` and `‖R‖²`.
    overlap: f64,
    energy: f64,
    /// `RᵀR·V` in a basis that starts with `V`, as the first columns of a square matrix.
    normal: Mat<f64>,
    /// The norm of the part of `RᵀR·V` that is outside `V`.
    pub leak: f64,
}

impl Survey {
    /// The residual is computed in the first precision, and kept and multiplied in the second.
    pub fn new(
        entries: &Entries,
        factors: &[Mat<f64>; 2],
        penalty: f64,
        precisions: [Precision; 2],
    ) -> Result<Self> {
        let balance = Balance::new(factors[0].as_ref(), factors[1].as_ref())?;
        let ([left, right], values) = (balance.turned(factors, 0.0), balance.values);
        let (targets, data, pair) =
            (entries.targets(0, precisions[0]), entries.data(), factors.each_ref().map(Mat::as_ref));
        let (overlap, energy, residual) = if precisions[1] == Precision::Single {
            let mut residual = zeroed::<f32>(data.count());
            targets.residual(pair, &mut residual);
            let overlap = simd::accumulate(&residual, data.values(), |r, a| f64::from(r) * a);
            (overlap, simd::dot(&residual, &residual), Residual::Single(residual))
        } else {
            let mut residual = zeroed::<f64>(data.count());
            targets.residual(pair, &mut residual);
            (simd::dot(&residual, data.values()), energy(&residual), Residual::Double(residual))
        };

        let pushed = residual.matrix(entries).apply(right.as_ref());
        let slopes = product(left.as_ref(), pushed.transpose());
        let mut image = residual.matrix(entries).apply_transposed(pushed.as_ref());
        let inside = product(image.as_ref(), right.transpose());
        multiply(image.as_mut(), Accum::Add, inside.as_ref(), right.as_ref(), -1.0);
        let (leaks, count) = (Eigen::new(gram(image.as_ref()).as_ref())?, values.len());
        let leak = |k: usize| leaks.values.get(k).map_or(0.0, |square| square.max(0.0).sqrt());
        let normal = Mat::from_fn(2 * count + 1, 2 * count + 1, |k, l| match k.checked_sub(count) {
            _ if l >= count || k == 2 * count => 0.0,
            None => inside[(k, l)],
            Some(k) => leak(k) * leaks.vectors[(l, k)],
        });

        let is_guard = |k: &usize| penalty - slopes[(*k, *k)] > 2.0 * data.share() * values[*k];
        let rank = count - (0..count).rev().take_while(is_guard).count();
        Ok(Self {
            residual,
            bases: [left, right],
            values,
            slopes,
            rank,
            overlap,
            energy,
            normal,
            leak: leak(0),
        })
    }

    pub fn residual<'a>(&'a self, entries: &'a Entries) -> Sparse<'a> {
        self.residual.matrix(entries)
    }

    /// The answer, as a tall matrix.
    pub fn answer(&self) -> LowRank<f64> {
        let [u, v] = self.bases.each_ref().map(|basis| adjoint(basis.subrows(0, self.rank)));
        LowRank { u, s: self.values[..self.rank].to_vec(), v }
    }

    /// The answer's squared distance from the data.
    pub fn misfit(&self, entries: &Entries) -> f64 {
        let scales: Vec<_> = self.values[..self.rank].iter().copied().enumerate().collect();
        entries
            .misfit([self.bases[0].subrows(0, self.rank), selected(self.bases[1].as_ref(), &scales).as_ref()])
    }

    /// The squared change of the targets that [`Entries::shift`] would make with this share.
    pub fn multiplier_step(&self, entries: &Entries, share: f64) -> f64 {
        let squared = |(shift, residual): (f64, f64)| (share * residual - shift).powi(2);
        match &self.residual {
            Residual::Single(residual) => {
                entries.shifts().zip(residual.iter().map(|&x| x.into())).map(squared).sum()
            }
            Residual::Double(residual) => entries.shifts().zip(residual.iter().copied()).map(squared).sum(),
        }
    }

    /// A bound on `‖R‖₂`, from one on the norm of its part outside `V`. That stands for the rest of `RᵀR`.
    pub fn norm(&self, outside: f64) -> Result<f64> {
        let (count, mut bound) = (self.values.len(), self.normal.clone());
        (count..=2 * count).for_each(|k| bound[(k, k)] = (outside * outside).min(self.energy));
        let rounding = if matches!(self.residual, Residual::Single(_)) { 1e-6 } else { 1e-14 };
        Ok((Eigen::values(bound.as_ref())?[0].max(0.0).sqrt() * (1.0 + rounding)).min(self.energy.sqrt()))
    }

    /// The objective and the gap, given the answer's misfit and a bound on `‖R‖₂`.
    pub fn certificate(&self, goal: Goal, misfit: f64, norm: f64) -> Certificate {
        let shape = (self.bases[0].ncols(), self.bases[1].ncols());
        let objective = goal.objective(misfit, self.values[..self.rank].iter().sum(), shape);
        Certificate::between(goal.lower_bound(self.overlap, self.energy, norm), objective)
    }

    /// That gap, with a misfit that is cheap to find.
    pub fn rough_gap(&self, entries: &Entries, goal: Goal, norm: f64) -> f64 {
        let misfit = if entries.is_shifted() { self.misfit(entries) } else { self.energy };
        self.certificate(goal, misfit, norm).gap.unwrap_or(1.0)
    }
}

impl Residual {
    fn matrix<'a>(&'a self, entries: &'a Entries) -> Sparse<'a> {
        let (values, precision) = match self {
            Self::Single(values) => (Values::Single(values), Precision::Single),
            Self::Double(values) => (Values::Double(values), Precision::Double),
        };
        Sparse { pattern: entries.data().pattern(), values, precision }
    }
}
