//! Tables with fewer records than features.
//!
//! There a covariance of the features is large, and holds each record so closely that EM hardly moves its holes.
//! The covariance of the records has neither fault, and every feature is a sample of it. Its regressions are
//! the duals of ridge regressions among the features, so what it fills in then gives an ordinary component.

use rankfold_linalg::{Mat, Result, gram, map};

use super::component::Component;
use super::{Fit, Prior, Records};

/// Steps at each ridge.
const STEPS: usize = 3;

/// One component over the transposed records.
#[derive(Debug, Clone)]
pub struct Transposed {
    features: Records,
    fit: Fit,
}

impl Transposed {
    /// Starts from records that say nothing of each other.
    pub fn new(records: &Records) -> Result<Self> {
        let features = Records::new(map(records.values().transpose(), |x| x));
        Ok(Self { fit: Fit::single(Prior::spherical(features.width(), 1.0, 1.0))?, features })
    }

    /// Takes a few steps, with `ridge` imaginary features of pure noise for each real one.
    pub fn improve(&mut self, ridge: f64) -> Result<()> {
        self.fit.restart(Prior::spherical(self.features.width(), 1.0, ridge * self.features.count() as f64));
        self.fit.improve(&self.features, STEPS, None)
    }

    /// The records with their holes filled, as features × records.
    pub fn filled(&self) -> Mat<f64> {
        map(self.fit.mixture.fill(&self.features).transpose(), |x| x)
    }

    /// A fit over the features, which fills these records in nearly the same way, and new ones too.
    pub fn to_fit(&self) -> Result<Fit> {
        let filled = self.filled();
        let (width, count) = filled.shape();
        let mean: Vec<f64> = filled.row_iter().map(|feature| feature.sum() / count as f64).collect();
        let prior = Prior::spherical(width, 1.0, self.fit.prior.records);
        let mut scatter = gram(Mat::from_fn(width, count, |i, j| filled[(i, j)] - mean[i]).as_ref());
        (0..width).for_each(|i| scatter[(i, i)] += prior.records);
        let per_record = (count as f64 + prior.records).recip();
        Ok(Fit::of(Component::new(1.0, mean, map(scatter.as_ref(), |x| x * per_record))?, prior))
    }
}
