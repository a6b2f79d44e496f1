//! The leading singular directions of a sparse residual, by block Lanczos on `AᵀA`.

use rankfold_linalg::{
    Accum, Eigen, Mat, MatRef, Result, adjoint, gram, multiply, norm, product, scale_columns,
};

use crate::alternation::selected;
use crate::kernel::Sparse;

/// A growing Krylov space of `WᵀW`, where `W = A·(I − VVᵀ)`.
pub struct Krylov<'a> {
    matrix: Sparse<'a>,
    /// The orthonormal factor `V`, whose span is left out.
    known: Option<MatRef<'a, f64>>,
    /// Orthonormal columns, and `WᵀW` in that basis.
    basis: Mat<f64>,
    projected: Mat<f64>,
    /// The part of the last block's image that is outside the basis.
    outside: Mat<f64>,
    /// The size below which a direction of `outside` is rounding.
    floor: f64,
    width: usize,
    depth: usize,
}

/// Estimates of the leading singular triplets. Each value errs low.
pub struct Ritz {
    pub values: Vec<f64>,
    /// The right vectors, as a factor.
    pub right: Mat<f64>,
    /// Some eigenvalue of `WᵀW` is within this distance of the first value's square.
    pub residual: f64,
}

impl Ritz {
    /// No estimates, of vectors this long.
    pub fn none(length: usize) -> Self {
        Self { values: Vec::new(), right: Mat::zeros(0, length), residual: 0.0 }
    }

    /// The largest value after the first `count`, or zero.
    pub fn after(&self, count: usize) -> f64 {
        self.values.get(count).copied().unwrap_or(0.0)
    }

    /// How many values exceed `level`.
    pub fn count_above(&self, level: f64) -> usize {
        self.values.partition_point(|&value| value > level)
    }

    /// The left vectors of the first `count` estimates, as a factor.
    pub fn left(&self, matrix: Sparse, count: usize) -> Mat<f64> {
        let scales: Vec<_> = self.values[..count].iter().map(|value| value.recip()).enumerate().collect();
        matrix.apply(selected(self.right.as_ref(), &scales).as_ref())
    }
}

impl<'a> Krylov<'a> {
    /// Starts from the columns of a block.
    pub fn new(matrix: Sparse<'a>, known: Option<MatRef<'a, f64>>, start: Mat<f64>) -> Self {
        let (basis, projected, width) = (Mat::zeros(start.nrows(), 0), Mat::new(), start.ncols());
        let floor = 1e-7 * norm(start.as_ref());
        let mut krylov = Self { matrix, known, basis, projected, outside: start, floor, width, depth: 0 };
        remove_known(&mut krylov.outside, known);
        krylov
    }

    /// Whether the space holds all that the random block can reach, so that the estimates are exact.
    pub fn is_complete(&self) -> bool {
        self.outside.ncols() == 0
    }

    /// Grows the space to `depth` blocks.
    pub fn deepen(&mut self, depth: usize) -> Result<()> {
        let lines = self.basis.nrows();
        self.basis.reserve(lines, lines.min(depth * self.width));
        while self.depth < depth && !self.is_complete() {
            // The recurrence leaves rounding error along all earlier directions.
            let mut block = orthonormal_part(self.outside.as_ref(), self.floor)?;
            remove_known(&mut block, self.known);
            remove_span(&mut block, self.basis.as_ref());
            let block = orthonormal_part(block.as_ref(), 0.5)?;

            let mut image = adjoint(self.matrix.apply_normal(block.transpose()).as_ref());
            self.floor = 1e-7 * norm(image.as_ref());
            remove_known(&mut image, self.known);
            let (old, size) = (self.basis.ncols(), self.basis.ncols() + block.ncols());
            self.basis.resize_with(block.nrows(), size, |i, j| block[(i, j - old)]);
            // The image has no part along any but the last two blocks.
            let recent = old.saturating_sub(self.width);
            let along = remove_span(&mut image, self.basis.get(.., recent..));
            self.projected.resize_with(size, size, |i, j| {
                i.min(j).checked_sub(recent).map_or(0.0, |row| along[(row, i.max(j) - old)])
            });
            (self.outside, self.depth) = (image, self.depth + 1);
        }
        Ok(())
    }

    /// The best estimates so far: those above `level`, and `spare` more.
    pub fn ritz(&self, level: f64, spare: usize) -> Result<Ritz> {
        let Eigen { values, vectors } = Eigen::new(self.projected.as_ref())?;
        let count = values.partition_point(|&square| square > level * level) + spare;
        let leading = values.iter().take(count).take_while(|&&square| square > 1e-12 * values[0]);
        let values: Vec<f64> = leading.map(|square| square.sqrt()).collect();
        let vectors = vectors.subcols(0, values.len());
        let in_last_block = vectors.get(vectors.nrows() - self.outside.ncols().., ..values.len().min(1));
        let residual = norm(product(self.outside.as_ref(), in_last_block).as_ref());
        Ok(Ritz { values, right: product(vectors.transpose(), self.basis.transpose()), residual })
    }

    /// How many times the first estimate `‖W‖₂` can be after a Gaussian start, but for a chance of 1e-8.
    ///
    /// After `k` Lanczos steps from one random vector of `n` numbers, the square errs by a share `ε` with
    /// chance at most `1.648·√n·exp(−√ε·(2k − 1))` (Kuczyński and Woźniakowski). A block errs only if all its
    /// vectors would.
    pub fn uncertainty(&self) -> f64 {
        if self.is_complete() {
            return 1.0;
        }
        let chance = 1e-8f64.powf(1.0 / self.width as f64);
        let root =
            (1.648 * (self.basis.nrows() as f64).sqrt() / chance).ln() / (2.0 * self.depth as f64 - 1.0);
        (1.0 - root * root).max(0.0).sqrt().recip()
    }
}

fn remove_known(block: &mut Mat<f64>, known: Option<MatRef<f64>>) {
    if let Some(known) = known {
        remove_span(block, known.transpose());
    }
}

/// Projects orthonormal columns out of `block`, and returns its coordinates along them.
fn remove_span(block: &mut Mat<f64>, basis: MatRef<f64>) -> Mat<f64> {
    let along = product(basis.transpose(), block.as_ref());
    multiply(block.as_mut(), Accum::Add, basis, along.as_ref(), -1.0);
    along
}

/// An orthonormal basis for the directions of a tall block whose singular values exceed `floor`.
fn orthonormal_part(block: MatRef<f64>, floor: f64) -> Result<Mat<f64>> {
    let Eigen { values, mut vectors } = Eigen::new(gram(block.transpose()).as_ref())?;
    vectors.truncate(vectors.nrows(), values.partition_point(|&square| square > floor * floor));
    scale_columns(&mut vectors, values.iter().map(|square| square.sqrt().recip()));
    Ok(product(block, vectors.as_ref()))
}
