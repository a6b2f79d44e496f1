//! What the two default solvers share: entries seen from both sides, balancing, and over-relaxation.

use rankfold_linalg::{
    Cholesky, Eigen, Mat, MatRef, Observed, Result, gram, product, scale_columns, simd, thin_svd, zeros,
};

/// Rows are warm-started and their partners keep moving, so more exact solves are wasted.
pub const CG_STEPS: usize = 2;
/// Directions sought at once. The block doubles while all of them are wanted, …
pub const BLOCK: usize = 8;
/// … but only so far, because surplus components slow every sweep.
pub const MAX_BLOCK: usize = 32;

/// The entries by row and by column, of the matrix or its transpose, whichever is tall. Krylov spaces then
/// live on the short side.
pub fn tall_sides(entries: Observed<f64>) -> [Observed<f64>; 2] {
    let (is_wide, transposed) = (is_wide(&entries), entries.transposed());
    if is_wide { [transposed, entries] } else { [entries, transposed] }
}

/// Whether [`tall_sides`] transposes these entries.
pub fn is_wide(entries: &Observed<f64>) -> bool {
    entries.shape().0 < entries.shape().1
}

/// A factor with the components of `first`, then those of `second`.
pub fn stacked(first: MatRef<f64>, second: MatRef<f64>) -> Mat<f64> {
    let mut both = zeros(first.nrows() + second.nrows(), first.ncols());
    let (mut top, mut bottom) = both.split_at_row_mut(first.nrows());
    top.copy_from(first);
    bottom.copy_from(second);
    both
}

/// The components of `factor` that `chosen` names, each times its own number.
pub fn selected(factor: MatRef<f64>, chosen: &[(usize, f64)]) -> Mat<f64> {
    let mut out = zeros(chosen.len(), factor.ncols());
    for (line, from) in factor.col_iter().enumerate() {
        out.col_as_slice_mut(line).iter_mut().zip(chosen).for_each(|(y, &(k, scale))| *y = scale * from[k]);
    }
    out
}

/// The sum of the squares.
pub fn energy(values: &[f64]) -> f64 {
    simd::dot(values, values)
}

/// The change of basis that keeps the product of two factors, and makes each its singular vectors times the
/// roots of its singular values.
pub struct Balance {
    /// The singular values, without those lost to rounding.
    pub values: Vec<f64>,
    /// What to multiply each factor by, from the left.
    pub maps: [Mat<f64>; 2],
}

impl Balance {
    /// With Gram matrices `C·Cᵀ` and `D·Dᵀ`, and `Cᵀ·D = P·Σ·Qᵀ`, the maps are `(D·Q/√Σ)ᵀ` and `(C·P/√Σ)ᵀ`.
    pub fn new(left: MatRef<f64>, right: MatRef<f64>) -> Result<Self> {
        let (c, d) = (square_root(gram(left))?, square_root(gram(right))?);
        let mut core = thin_svd(product(c.transpose(), d.as_ref()).as_ref())?;
        core.truncate(core.s.partition_point(|&value| value > 1e-13 * core.s[0]));
        let maps = [(d, core.v), (c, core.u)].map(|(root, mut vectors)| {
            scale_columns(&mut vectors, core.s.iter().map(|value| value.sqrt().recip()));
            product(vectors.transpose(), root.transpose())
        });
        Ok(Self { values: core.s, maps })
    }

    /// The factors as their singular vectors, times the singular values to this power.
    pub fn turned(&self, factors: &[Mat<f64>; 2], power: f64) -> [Mat<f64>; 2] {
        let scales: Vec<_> = self.values.iter().map(|value| value.powf(power - 0.5)).enumerate().collect();
        [0, 1]
            .map(|side| product(selected(self.maps[side].as_ref(), &scales).as_ref(), factors[side].as_ref()))
    }
}

fn square_root(gram: Mat<f64>) -> Result<Mat<f64>> {
    if let Some(factor) = Cholesky::new(gram.clone()) {
        return Ok(factor.lower().to_owned());
    }
    let Eigen { values, mut vectors } = Eigen::new(gram.as_ref())?;
    scale_columns(&mut vectors, values.iter().map(|square| square.max(0.0).sqrt()));
    Ok(vectors)
}

/// The optimal over-relaxation, from the decay under `relaxation` of something quadratic in the error.
pub fn next_relaxation(relaxation: f64, progress: &[f64]) -> f64 {
    let &[.., before, _, after] = progress else { return relaxation };
    let rate = (after / before).powf(0.25);
    if !(relaxation - 1.0 < rate && rate < 1.0) {
        return relaxation;
    }
    optimal_relaxation((rate + relaxation - 1.0).powi(2) / (rate * relaxation * relaxation))
}

/// Young's optimal over-relaxation, for an error that falls at this rate in a plain sweep.
pub fn optimal_relaxation(rate: f64) -> f64 {
    /// Over-relaxation diverges at two, and the estimated optimum is rough.
    const MOST: f64 = 1.7;
    (2.0 / (1.0 + (1.0 - rate.min(1.0)).sqrt())).min(MOST)
}
