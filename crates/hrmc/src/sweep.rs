//! One sweep of ADMM for self-representation.
//!
//! The splits are `A = C` and `Y = X`. With scaled multipliers `U` (fit), `V` (coefficients) and `W` (copy):
//!
//! ```text
//! A  = (XᵀX + I)⁻¹(Xᵀ(X − E + U) + C − V)
//! C  = prox of A + V, with a zero diagonal
//! X  = argmin ‖X − XA − E + U‖² + ‖X − Y + W‖², over the missing cells
//! Yb = (X + W)b, with its singular values lowered by α·wb/μ
//! E  = prox of X − XA + U
//! ```

use rankfold_admm_core::{Certificate, Check, Iteration, Step, relative};
use rankfold_linalg::faer::{unzip, zip};
use rankfold_linalg::{Accum, Cholesky, Error, Mat, Result, cast, gram, map, multiply, norm, product};
use rankfold_prox_ops::{Prox, Soft, Spectral};

use crate::{Operators, Settings};

/// The step in `X` starts warm and is well conditioned: thirty steps give the same error.
const CONJUGATE_GRADIENT_STEPS: usize = 3;

/// Variables that share one nuclear norm.
struct Block {
    variables: Vec<usize>,
    norm: Spectral<f32, Soft>,
}

pub(crate) struct Sweep<'a> {
    pub x: Mat<f32>,
    pub c: Mat<f32>,
    a: Mat<f32>,
    y: Mat<f32>,
    e: Mat<f32>,
    u: Mat<f32>,
    v: Mat<f32>,
    w: Mat<f32>,
    /// One where a cell is missing, and zero elsewhere.
    free: Mat<f32>,
    /// The norm of the observed cells, to which residuals are relative.
    size: f64,
    mu: f64,
    by_records: bool,
    blocks: Vec<Block>,
    operators: Operators<'a>,
    objective: Option<f64>,
}

impl<'a> Sweep<'a> {
    /// Starts from zeros in the cells of `items` that are NaN.
    pub fn new(
        items: Mat<f32>,
        settings: Settings,
        blocks: Vec<(Vec<usize>, f64)>,
        operators: Operators<'a>,
    ) -> Self {
        let (dimension, count) = items.shape();
        let alpha = settings.rank_weight * (count as f64 / dimension.min(count) as f64).sqrt();
        let block = |(variables, weight): (_, f64)| Block {
            variables,
            norm: Spectral::new(Soft { lambda: alpha * weight }),
        };
        let x = map(items.as_ref(), |x| if x.is_nan() { 0.0 } else { x });
        let [e, u, w] = [(); 3].map(|()| Mat::zeros(dimension, count));
        let [a, c, v] = [(); 3].map(|()| Mat::zeros(count, count));
        Self {
            free: map(items.as_ref(), |x| f32::from(x.is_nan())),
            size: norm(x.as_ref()),
            y: x.clone(),
            mu: settings.mu,
            by_records: settings.by_records,
            blocks: blocks.into_iter().map(block).collect(),
            objective: None,
            operators,
            x,
            c,
            a,
            e,
            u,
            v,
            w,
        }
    }

    /// Solves for `A` through the smaller Gram matrix, and returns `X − XA`.
    fn update_a(&mut self) -> Result<Mat<f32>> {
        let x = self.x.as_ref();
        let wide = x.nrows() < x.ncols();
        let mut system = gram(if wide { x } else { x.transpose() });
        (0..system.nrows()).for_each(|i| system[(i, i)] += 1.0);
        let system: Cholesky<f32> = Cholesky::new(cast(system.as_ref()))
            .ok_or(Error::Numerical("the self-representation diverged"))?;
        zip!(&mut self.a, &self.c, &self.v).for_each(|unzip!(a, c, v)| *a = *c - *v);
        let mut target = x - &self.e + &self.u;
        if wide {
            // With Z = (XXᵀ + I)⁻¹(target − X(C − V)), A = C − V + XᵀZ and XA = target − Z.
            multiply(target.as_mut(), Accum::Add, x, self.a.as_ref(), -1.0);
            system.solve(target.as_mut());
            multiply(self.a.as_mut(), Accum::Add, x.transpose(), target.as_ref(), 1.0);
            return Ok(target + &self.e - &self.u);
        }
        multiply(self.a.as_mut(), Accum::Add, x.transpose(), target.as_ref(), 1.0);
        system.solve(self.a.as_mut());
        Ok(x - product(x, self.a.as_ref()))
    }

    /// Conjugate gradients on the missing cells, for each row of `X` by itself. Solving for every cell and
    /// restoring the observed ones is not the same, and is less accurate. `misfit` follows `X − XA`.
    fn update_x(&mut self, misfit: &mut Mat<f32>) {
        let (a, free) = (self.a.as_ref(), &self.free);
        let pull_back = |mut sum: Mat<f32>, misfit: &Mat<f32>| {
            multiply(sum.as_mut(), Accum::Add, misfit.as_ref(), a.transpose(), -1.0);
            zip!(&mut sum, misfit, free)
                .for_each(|unzip!(sum, misfit, free)| *sum = (*sum + *misfit) * *free);
            sum
        };
        let mut residual = pull_back(&self.y - &self.w - &self.x, &(&self.e - &self.u - &*misfit));
        let mut direction = residual.clone();
        let mut energy = row_products(&residual, &residual);
        for remaining in (0..CONJUGATE_GRADIENT_STEPS).rev() {
            let moved = &direction - product(direction.as_ref(), a);
            let curvature =
                row_products(&direction, &direction).into_iter().zip(row_products(&moved, &moved));
            let lengths = ratios(&energy, curvature.map(|(own, through_a)| own + through_a));
            add_rows(&mut self.x, &direction, &lengths, 1.0);
            add_rows(misfit, &moved, &lengths, 1.0);
            if remaining > 0 {
                add_rows(&mut residual, &pull_back(direction.clone(), &moved), &lengths, -1.0);
                let previous = std::mem::replace(&mut energy, row_products(&residual, &residual));
                let last = std::mem::replace(&mut direction, residual.clone());
                add_rows(&mut direction, &last, &ratios(&energy, previous), 1.0);
            }
        }
    }

    /// Thresholds each block's singular values, and returns the weighted nuclear norms.
    fn update_y(&mut self) -> Result<f64> {
        self.y = &self.x + &self.w;
        let mut table = if self.by_records { self.y.as_mut().transpose_mut() } else { self.y.as_mut() };
        let mut total = 0.0;
        for Block { variables, norm } in &mut self.blocks {
            let mut block = Mat::from_fn(table.nrows(), variables.len(), |i, j| table[(i, variables[j])]);
            total += norm.apply(block.as_mut(), self.mu.recip())?;
            for (column, &variable) in block.col_iter().zip(&*variables) {
                table.as_mut().col_mut(variable).copy_from(column);
            }
        }
        Ok(total)
    }
}

fn row_products(a: &Mat<f32>, b: &Mat<f32>) -> Vec<f32> {
    let mut sums = vec![0.0; a.nrows()];
    for j in 0..a.ncols() {
        let pairs = a.col_as_slice(j).iter().zip(b.col_as_slice(j));
        sums.iter_mut().zip(pairs).for_each(|(sum, (a, b))| *sum += a * b);
    }
    sums
}

/// Each row of `out` gains `sign` times its own factor times that row of `change`.
fn add_rows(out: &mut Mat<f32>, change: &Mat<f32>, factors: &[f32], sign: f32) {
    for j in 0..out.ncols() {
        let pairs = change.col_as_slice(j).iter().zip(factors);
        out.col_as_slice_mut(j)
            .iter_mut()
            .zip(pairs)
            .for_each(|(out, (x, factor))| *out += sign * factor * x);
    }
}

/// Quotients, which are zero for rows that are already solved.
fn ratios(parts: &[f32], wholes: impl IntoIterator<Item = f32>) -> Vec<f32> {
    parts.iter().zip(wholes).map(|(part, whole)| if whole > 1e-30 { part / whole } else { 0.0 }).collect()
}

/// `multiplier += left − right`, returning the norm of that difference.
fn ascend(multiplier: &mut Mat<f32>, left: &Mat<f32>, right: &Mat<f32>) -> f64 {
    let difference = left - right;
    *multiplier += &difference;
    norm(difference.as_ref())
}

impl Iteration for Sweep<'_> {
    fn step(&mut self) -> Result<Step> {
        let (mu, count) = (self.mu, self.c.ncols());
        let mut misfit = self.update_a()?;
        zip!(&mut self.c, &self.a, &self.v).for_each(|unzip!(c, a, v)| *c = *a + *v);
        (0..count).for_each(|i| self.c[(i, i)] = 0.0);
        let mut objective = self.operators.coefficients.apply(self.c.as_mut(), mu.recip())?;
        (0..count).for_each(|i| self.c[(i, i)] = 0.0);

        let previous = self.x.clone();
        self.update_x(&mut misfit);
        objective += self.update_y()?;
        self.e = &misfit + &self.u;
        objective += self.operators.errors.apply(self.e.as_mut(), mu.recip())?;
        self.objective = Some(objective);

        let fit = relative(ascend(&mut self.u, &misfit, &self.e), self.size);
        let copy = relative(ascend(&mut self.w, &self.x, &self.y), self.size);
        let coefficients = ascend(&mut self.v, &self.a, &self.c) / (count as f64).sqrt();
        let change = relative(norm((previous - &self.x).as_ref()), self.size);
        let primal = fit.max(copy).max(coefficients);
        self.mu = self.operators.schedule.next(mu, primal, change);
        let shrink = (mu / self.mu) as f32;
        for multiplier in [&mut self.u, &mut self.v, &mut self.w] {
            zip!(multiplier).for_each(|unzip!(x)| *x *= shrink);
        }
        let measures = vec![("primal", primal), ("change", change), ("objective", objective), ("mu", mu)];
        Ok(Step { residual: primal.max(change), check: Check::Residual, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate { objective: self.objective, gap: None })
    }
}
