//! A proximal step inside the span of the present and the entering components.
//!
//! Alternation moves a weak component only at the pace of a power iteration. This step lets components enter,
//! leave and turn into each other at once. With `X = U·S·Vᵀ` and `S` positive semidefinite, it minimises
//!
//! ```text
//! ½ Σₖₗ √(cₖ·cₗ)·ΔSₖₗ² − ⟨Uᵀ·R·V − λI, ΔS⟩
//! ```
//!
//! where `cₖ` is the share of component `k` that the entries see.

use rankfold_linalg::{Dense, Eigen, Mat, Result, product, simd};

use super::entries::Entries;
use super::survey::Survey;
use crate::alternation::stacked;
use crate::kernel::{Precision, Sparse, Values};
use crate::krylov::Ritz;

/// The most stiffness that a guard is given, over the penalty. It never gets enough to show in the gap.
const GUARD_STIFFNESS: f64 = 1e-3;
/// A step is taken again, shorter, if its true curvature is this many times that of its model.
const OVERSHOOT: f64 = 1.2;

/// The problem in the span of some components.
pub struct Core<'a> {
    seen: Sparse<'a>,
    bases: [Mat<f64>; 2],
    /// `S`, `Uᵀ·R·V − λI`, and each `c` to the power of −¼.
    sizes: Mat<f64>,
    descent: Mat<f64>,
    scales: Vec<f64>,
}

/// The components after a step, from the stiffest down.
pub struct Components {
    /// Each one as a mix of the old ones.
    mixes: Mat<f64>,
    /// Each one's singular value times its `c`. A negative one is how far its slope is below the penalty.
    pub stiffness: Vec<f64>,
}

impl<'a> Core<'a> {
    /// The present components, and the first `entering` directions outside them.
    pub fn new(entries: &'a Entries, survey: &Survey, ritz: &Ritz, entering: usize, penalty: f64) -> Self {
        let bases = [
            stacked(survey.bases[0].as_ref(), ritz.left(survey.residual(entries), entering).as_ref()),
            stacked(survey.bases[1].as_ref(), ritz.right.subrows(0, entering)),
        ];
        let (old, rank) = (survey.values.len(), bases[0].nrows());
        let descent = Mat::from_fn(rank, rank, |k, l| match (k == l, k.max(l) < old) {
            (true, true) => survey.slopes[(k, k)] - penalty,
            (true, false) => ritz.values[k - old] - penalty,
            (false, true) => (survey.slopes[(k, l)] + survey.slopes[(l, k)]) / 2.0,
            (false, false) => 0.0,
        });
        let sizes = Mat::from_fn(rank, rank, |k, l| if k == l && k < old { survey.values[k] } else { 0.0 });
        let seen = Sparse { values: Values::Ones, ..entries.targets(0, Precision::Single) };
        let scales =
            seen.coverage(bases[0].as_ref(), bases[1].as_ref()).iter().map(|c| c.powf(-0.25)).collect();
        Self { seen, bases, sizes, descent, scales }
    }

    /// The step, by an eigendecomposition in the units where the model is round.
    pub fn step(&self) -> Result<Components> {
        let (rank, scales) = (self.scales.len(), &self.scales);
        let target = Mat::from_fn(rank, rank, |k, l| {
            self.sizes[(k, l)] / (scales[k] * scales[l]) + self.descent[(k, l)] * (scales[k] * scales[l])
        });
        let Eigen { values, vectors } = Eigen::new(target.as_ref())?;
        let length = |j: usize| (0..rank).map(|k| (vectors[(k, j)] * scales[k]).powi(2)).sum::<f64>();
        let mut order: Vec<_> = (0..rank).map(|j| (j, length(j))).collect();
        order.sort_by(|a, b| (values[b.0] / b.1).total_cmp(&(values[a.0] / a.1)));
        Ok(Components {
            mixes: Mat::from_fn(rank, rank, |j, k| order[j].1.sqrt() * vectors[(k, order[j].0)] * scales[k]),
            stiffness: order.iter().map(|&(j, length)| values[j] / length).collect(),
        })
    }

    /// The step, shortened if the entries say so. Many weak components together are seen more than each alone.
    pub fn careful_step(&mut self) -> Result<Components> {
        let (step, rank) = (self.step()?, self.scales.len());
        let map = step.map(&step.stiffness[..step.stiffness.partition_point(|&stiffness| stiffness > 0.0)]);
        let change = product(map.transpose(), map.as_ref()) - &self.sizes;
        let mut image = Dense::<f32>::zeros(self.seen.pattern.starts()[self.seen.pattern.shape().0], 1);
        let right = product(change.as_ref(), self.bases[1].as_ref());
        Sparse { values: Values::Zeros, ..self.seen }
            .residual([self.bases[0].as_ref(), right.as_ref()], &mut image);
        let modelled = Mat::from_fn(rank, rank, |k, l| change[(k, l)] / (self.scales[k] * self.scales[l]));
        let ratio = simd::dot(&image, &image) / modelled.squared_norm_l2();
        if !(ratio > OVERSHOOT && ratio.is_finite()) {
            return Ok(step);
        }
        self.scales.iter_mut().for_each(|scale| *scale *= ratio.powf(-0.25));
        self.step()
    }

    /// The factors of the first components, with these stiffnesses.
    pub fn factors(&self, components: &Components, stiffness: &[f64]) -> [Mat<f64>; 2] {
        let map = components.map(stiffness);
        self.bases.each_ref().map(|basis| product(map.as_ref(), basis.as_ref()))
    }
}

impl Components {
    /// The stiffnesses of the components that stay.
    ///
    /// Those whose slope is within `margin` of the penalty stay as guards. Weak components converge only as fast
    /// as they differ from the strongest direction that is left out, and so does the proof.
    pub fn staying(&self, penalty: f64, margin: f64, gap: f64) -> Vec<f64> {
        let least = if margin > 0.0 { GUARD_STIFFNESS.min(0.1 * gap) * penalty } else { 0.0 };
        self.stiffness
            .iter()
            .take_while(|&&stiffness| stiffness > -margin * penalty)
            .map(|x| x.max(least))
            .collect()
    }

    fn map(&self, stiffness: &[f64]) -> Mat<f64> {
        Mat::from_fn(stiffness.len(), self.mixes.ncols(), |j, k| stiffness[j].sqrt() * self.mixes[(j, k)])
    }
}
