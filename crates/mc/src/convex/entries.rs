//! The data from both sides, and what the factors are fitted to.

use rankfold_linalg::memory::zeroed;
use rankfold_linalg::{Mat, MatRef, Observed};

use crate::alternation::{energy, tall_sides};
use crate::kernel::{Precision, Sparse, Values};

pub struct Entries {
    sides: [Observed<f64>; 2],
    /// In the method of multipliers, the data plus the dual point times the excess of the penalty over λ.
    shifted: Option<[Vec<f64>; 2]>,
}

impl Entries {
    pub fn new(entries: Observed<f64>) -> Self {
        Self { sides: tall_sides(entries), shifted: None }
    }

    /// The data, as a tall matrix.
    pub fn data(&self) -> &Observed<f64> {
        &self.sides[0]
    }

    /// How many entries there are for each row and column. An answer of that rank could fit them all.
    pub fn per_line(&self) -> usize {
        let (rows, cols) = self.data().shape();
        self.data().count() / (rows + cols)
    }

    /// What the factors are fitted to, by row (0) or by column (1).
    pub fn targets(&self, side: usize, precision: Precision) -> Sparse<'_> {
        let values = self.shifted.as_ref().map_or(self.sides[side].values(), |shifted| &shifted[side]);
        Sparse { pattern: self.sides[side].pattern(), values: Values::Double(values), precision }
    }

    /// The squared distance of two factors' product from the data, in double precision.
    pub fn misfit(&self, factors: [MatRef<f64>; 2]) -> f64 {
        let (values, mut residual) = (Values::Double(self.data().values()), zeroed(self.data().count()));
        Sparse { values, ..self.targets(0, Precision::Double) }.residual(factors, &mut residual);
        energy(&residual)
    }

    pub fn is_shifted(&self) -> bool {
        self.shifted.is_some()
    }

    /// Each target less its entry, row by row.
    pub fn shifts(&self) -> impl Iterator<Item = f64> {
        let data = self.data().values();
        self.shifted
            .as_ref()
            .map_or(data, |shifted| &shifted[0])
            .iter()
            .zip(data)
            .map(|(target, value)| target - value)
    }

    /// A step of the method of multipliers: the targets become the data plus this share of the residual.
    pub fn shift(&mut self, factors: &[Mat<f64>; 2], share: f64) {
        let shifted = |side: usize| {
            let (data, pair) = (self.sides[side].values(), [&factors[side], &factors[1 - side]]);
            let mut shifted = zeroed(data.len());
            self.targets(side, Precision::Double).residual::<f64>(pair.map(Mat::as_ref), &mut shifted);
            shifted.iter_mut().zip(data).for_each(|(residual, value)| *residual = value + share * *residual);
            shifted
        };
        self.shifted = (share > 0.0).then(|| [0, 1].map(shifted));
    }

    /// About the spectral norm of the data with random signs. Weaker directions may be mere sampling noise.
    pub fn chance_level(&self) -> f64 {
        let (data, (rows, cols)) = (self.data(), self.data().shape());
        let unseen = (energy(data.values()) * (1.0 - data.share())).sqrt();
        unseen / (rows as f64).sqrt() + unseen / (cols as f64).sqrt()
    }
}
