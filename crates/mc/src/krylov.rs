//! The leading singular directions of a sparse residual, by block Lanczos on `AᵀA`.

use rankfold_linalg::random::{Generator, gaussian};
use rankfold_linalg::{
    Accum, Eigen, Mat, MatRef, Result, adjoint, gram, multiply, norm, product, scale_columns,
};

use crate::alternation::selected;
use crate::kernel::Sparse;

/// Orthonormal factors `U` and `V` whose spans are left out, and the factor of `Aᵀ·U`.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub left: MatRef<'a, f64>,
    pub right: MatRef<'a, f64>,
    pub pulled: MatRef<'a, f64>,
}

/// A growing Krylov space of `WᵀW`, where `W = (I − UUᵀ)·A·(I − VVᵀ)`, from a random block.
pub struct Krylov<'a> {
    matrix: Sparse<'a>,
    known: Option<Known<'a>>,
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

impl<'a> Krylov<'a> {
    pub fn new(
        matrix: Sparse<'a>,
        known: Option<Known<'a>>,
        width: usize,
        generator: &mut Generator,
    ) -> Self {
        let cols = matrix.pattern.shape().1;
        let (basis, projected, outside) = (Mat::zeros(cols, 0), Mat::new(), gaussian(cols, width, generator));
        let mut krylov = Self { matrix, known, basis, projected, outside, floor: 0.0, width, depth: 0 };
        krylov.split_outside();
        krylov
    }

    /// Whether the space holds all that the random block can reach, so that the estimates are exact.
    pub fn is_complete(&self) -> bool {
        self.outside.ncols() == 0
    }

    /// Takes out of `outside` what is known or in the basis, and returns the coordinates of the latter.
    fn split_outside(&mut self) -> Mat<f64> {
        self.floor = 1e-7 * norm(self.outside.as_ref());
        remove_span(&mut self.outside, self.known, self.basis.as_ref())
    }

    /// Grows the space to `depth` blocks.
    pub fn deepen(&mut self, depth: usize) -> Result<()> {
        while self.depth < depth && !self.is_complete() {
            // One projection leaves too much rounding error.
            let mut block = orthonormal_part(self.outside.as_ref(), self.floor)?;
            remove_span(&mut block, self.known, self.basis.as_ref());
            let block = orthonormal_part(block.as_ref(), 0.5)?;

            self.outside = adjoint(self.matrix.apply_normal(block.transpose()).as_ref());
            if let Some(Known { pulled, .. }) = self.known {
                let along = product(pulled, block.as_ref());
                multiply(self.outside.as_mut(), Accum::Add, pulled.transpose(), along.as_ref(), -1.0);
            }
            let (old, size) = (self.basis.ncols(), self.basis.ncols() + block.ncols());
            self.basis.resize_with(block.nrows(), size, |i, j| block[(i, j - old)]);
            let coordinates = self.split_outside();
            self.projected.resize_with(size, size, |i, j| coordinates[(i.min(j), i.max(j) - old)]);
            self.depth += 1;
        }
        Ok(())
    }

    /// The best estimates so far, at most one for each vector of the random block.
    pub fn ritz(&self) -> Result<Ritz> {
        let Eigen { values, vectors } = Eigen::new(self.projected.as_ref())?;
        let leading = values.iter().take(self.width).take_while(|&&square| square > 1e-12 * values[0]);
        let values: Vec<f64> = leading.map(|square| square.sqrt()).collect();
        let vectors = vectors.subcols(0, values.len());
        let in_last_block = vectors.get(vectors.nrows() - self.outside.ncols().., ..values.len().min(1));
        let residual = norm(product(self.outside.as_ref(), in_last_block).as_ref());
        Ok(Ritz { values, right: product(vectors.transpose(), self.basis.transpose()), residual })
    }

    /// The left vectors of the first `count` estimates, as a factor.
    pub fn left(&self, ritz: &Ritz, count: usize) -> Mat<f64> {
        let scales: Vec<_> = ritz.values[..count].iter().map(|value| value.recip()).enumerate().collect();
        let mut image = self.matrix.apply(selected(ritz.right.as_ref(), &scales).as_ref());
        if let Some(Known { left, .. }) = self.known {
            let along = product(image.as_ref(), left.transpose());
            multiply(image.as_mut(), Accum::Add, along.as_ref(), left, -1.0);
        }
        image
    }

    /// How many times the first estimate `‖W‖₂` can be, unless an event of chance 1e-8 has happened.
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

/// Projects the known right vectors and `basis` out of `block`. Returns the coordinates along `basis`.
fn remove_span(block: &mut Mat<f64>, known: Option<Known>, basis: MatRef<f64>) -> Mat<f64> {
    let mut remove = |basis: MatRef<f64>| {
        let along = product(basis.transpose(), block.as_ref());
        multiply(block.as_mut(), Accum::Add, basis, along.as_ref(), -1.0);
        along
    };
    known.map(|known| remove(known.right.transpose()));
    remove(basis)
}

/// An orthonormal basis for the directions of a tall block whose singular values exceed `floor`.
fn orthonormal_part(block: MatRef<f64>, floor: f64) -> Result<Mat<f64>> {
    let Eigen { values, mut vectors } = Eigen::new(gram(block.transpose()).as_ref())?;
    vectors.truncate(vectors.nrows(), values.partition_point(|&square| square > floor * floor));
    scale_columns(&mut vectors, values.iter().map(|square| square.sqrt().recip()));
    Ok(product(block, vectors.as_ref()))
}
