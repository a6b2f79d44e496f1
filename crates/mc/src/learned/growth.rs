//! Changing the rank: new components from the residual, and the last pruning.

use rand::RngExt;
use rankfold_linalg::random::{Generator, gaussian};
use rankfold_linalg::{Mat, MatRef, Result};

use super::posterior::{Beliefs, Posterior, moments, values_of};
use crate::alternation::{selected, stacked};
use crate::kernel::{Precision, Sparse, Values};
use crate::krylov::Krylov;

/// How many times the least stable strength a component needs to be more than barely stable.
const FIRM: f64 = 1.6;
/// With a depth of 2, weak components stay hidden in the noise and the rank comes out too low.
const KRYLOV_DEPTH: usize = 5;
/// How far a direction must exceed those of the residual with random signs.
const CLEAR_SIGNAL: f64 = 1.1;
/// Zero attracts: at their least-squares size, weak real components get pruned.
const TRIAL_BOOST: f64 = 2.0;

impl Posterior<'_> {
    /// Prunes barely stable components that lie far below all the others. They are the noise's own strongest
    /// directions, which hardly change an estimate but would misstate the rank.
    ///
    /// In a fully observed `m×n` matrix, a component is stable only if the shares of its two sides' second moments
    /// that the means carry multiply to `√(mn)/(√m + √n)²` or more. Here each line counts by its entries.
    pub fn prune_stragglers(&mut self) {
        let Beliefs { means, variances, offsets, .. } = &self.beliefs;
        let mut strength = vec![1.0; means[0].nrows()];
        for side in 0..2 {
            let counts = self.sides[side].pattern().row_counts().into_iter().map(|count| count as f64);
            let (squares, spreads) = moments(&means[side], &variances[side], counts);
            (0..strength.len()).for_each(|k| strength[k] *= squares[k] / (squares[k] + spreads[k]));
        }
        let [m, n] = means.each_ref().map(|means| (means.ncols() as f64).sqrt());
        let firm =
            (*offsets..strength.len()).take_while(|&k| strength[k] > FIRM * m * n / (m + n).powi(2)).last();
        let size = |k: usize| means[0].row(k).squared_norm_l2();
        if let Some(last) =
            firm.filter(|&last| last + 1 < strength.len() && size(last + 1) < 0.25 * size(last))
        {
            self.beliefs.retain(|k| k <= last);
        }
    }

    /// Adds the residual's clear directions, up to `block`, and counts them. If it has none, it adds some
    /// on trial.
    pub fn grow(&mut self, block: usize, generator: &mut Generator) -> Result<usize> {
        // Without this, the leading directions merely point at the busiest rows and columns.
        let damping = self.sides.each_ref().map(|side| {
            let typical = side.count() as f64 / side.shape().0 as f64;
            side.pattern()
                .row_counts()
                .iter()
                .map(|&count| (count as f64 + typical).sqrt().recip())
                .collect::<Vec<_>>()
        });
        let (pattern, deviation) = (self.sides[0].pattern(), self.beliefs.noise.sqrt());
        let mut damped = Vec::with_capacity(self.residual.len());
        for (row, scale) in damping[0].iter().map(|damping| damping / deviation).enumerate() {
            let entries = pattern.span(row).zip(pattern.columns(row));
            let weighted =
                |at: usize| self.weights[0].get(at).map_or(1.0, |&w| f64::from(w)) * self.residual[at];
            damped.extend(entries.map(|(at, &col)| (weighted(at) * scale * damping[1][col as usize]) as f32));
        }
        let leading = |values: &[f32], width: usize, generator: &mut Generator, with_left: bool| {
            let matrix = Sparse { pattern, values: Values::Single(values), precision: Precision::Single };
            let mut krylov = Krylov::new(matrix, None, gaussian(pattern.shape().1, width, generator));
            krylov.deepen(KRYLOV_DEPTH)?;
            let ritz = krylov.ritz(f64::INFINITY, width)?;
            let left = ritz.left(matrix, if with_left { ritz.values.len() } else { 0 });
            Result::<_>::Ok((ritz.values, [left, ritz.right]))
        };
        let (values, vectors) = leading(&damped, block, generator, true)?;
        for run in damped.chunks_mut(32) {
            let signs: u32 = generator.random();
            run.iter_mut()
                .zip(0..)
                .for_each(|(x, bit)| *x = f32::from_bits(x.to_bits() ^ (signs >> bit << 31)));
        }
        let chance = leading(&damped, 2, generator, false)?.0.first().copied().unwrap_or(0.0);

        let clear = values.partition_point(|&value| value > CLEAR_SIGNAL * chance);
        // More components than the entries could ever support would only drown each other.
        let affordable = (self.residual.len() / (damping[0].len() + damping[1].len())).max(1);
        let (count, boost) =
            if clear > 0 { (clear, 1.0) } else { (values.len().min(affordable), TRIAL_BOOST) };
        let undamped = |side: usize, vectors: MatRef<f64>| {
            Mat::from_fn(count, vectors.ncols(), |k, line| vectors[(k, line)] * damping[side][line])
        };
        let directions = [0, 1].map(|side| undamped(side, vectors[side].as_ref()));
        let seen = Sparse { pattern, values: values_of(&self.weights[0]), precision: Precision::Double };
        let curvatures = seen.coverage(directions[0].as_ref(), directions[1].as_ref());
        let sizes: Vec<_> =
            (0..count).map(|k| (k, boost * (deviation * values[k] / curvatures[k]).sqrt())).collect();
        for (side, direction) in directions.iter().enumerate() {
            let Beliefs { means, variances, .. } = &mut self.beliefs;
            means[side] = stacked(means[side].as_ref(), selected(direction.as_ref(), &sizes).as_ref());
            variances[side].resize_with(means[side].nrows(), direction.ncols(), |_, _| 0.0);
        }
        self.update_priors()?;
        Ok(clear)
    }
}
