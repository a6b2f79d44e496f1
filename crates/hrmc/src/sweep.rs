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
use rankfold_linalg::simd::{accumulate, dot};
use rankfold_linalg::{
    Accum, Cholesky, Error, Mat, Result, combine, lower_gram, map, multiply, norm, update_columns, zeros,
};
use rankfold_prox_ops::{Prox, Soft, Spectral};

use crate::holes::Holes;
use crate::{Operators, Settings};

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
    holes: Holes,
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
            holes: Holes::of(items.as_ref()),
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
        let mut system = lower_gram(if wide { x } else { x.transpose() });
        (0..system.nrows()).for_each(|i| system[(i, i)] += 1.0);
        let system = Cholesky::new(system).ok_or(Error::Numerical("the self-representation diverged"))?;
        combine(&mut self.a, [&self.c, &self.v], |_, [c, v]| c - v);
        let mut target = zeros(x.nrows(), x.ncols());
        combine(&mut target, [&self.x, &self.e, &self.u], |_, [x, e, u]| x - e + u);
        if wide {
            // With Z = (XXᵀ + I)⁻¹(target − X(C − V)), A = C − V + XᵀZ and XA = target − Z.
            multiply(target.as_mut(), Accum::Add, x, self.a.as_ref(), -1.0);
            system.solve(target.as_mut());
            multiply(self.a.as_mut(), Accum::Add, x.transpose(), target.as_ref(), 1.0);
            combine(&mut target, [&self.e, &self.u], |z, [e, u]| z + e - u);
            return Ok(target);
        }
        multiply(self.a.as_mut(), Accum::Add, x.transpose(), target.as_ref(), 1.0);
        system.solve(self.a.as_mut());
        combine(&mut target, [&self.x], |_, [x]| x);
        multiply(target.as_mut(), Accum::Add, x, self.a.as_ref(), -1.0);
        Ok(target)
    }

    /// Moves the missing cells, and returns how far. `misfit` follows `X − XA`.
    fn update_x(&mut self, misfit: &mut Mat<f32>) -> f64 {
        combine(misfit, [&self.e, &self.u], |misfit, [e, u]| e - u - misfit);
        let anchor = |cell| self.y[cell] - self.w[cell] - self.x[cell];
        let moves = self.holes.settle(self.a.as_ref(), misfit, anchor);
        self.holes.cells().zip(&moves).for_each(|(cell, change)| self.x[cell] += change);
        combine(misfit, [&self.e, &self.u], |gap, [e, u]| e - u - gap);
        dot(&moves, &moves).sqrt()
    }

    /// Thresholds each block's singular values, and returns the weighted nuclear norms.
    fn update_y(&mut self) -> Result<f64> {
        combine(&mut self.y, [&self.x, &self.w], |_, [x, w]| x + w);
        let mut total = 0.0;
        for Block { variables, norm } in &mut self.blocks {
            let mut table = if self.by_records { self.y.as_mut().transpose_mut() } else { self.y.as_mut() };
            if variables.len() == table.ncols() {
                total += norm.apply(self.y.as_mut(), self.mu.recip())?;
                continue;
            }
            let mut block = Mat::from_fn(table.nrows(), variables.len(), |i, j| table[(i, variables[j])]);
            total += norm.apply(block.as_mut(), self.mu.recip())?;
            for (column, &variable) in block.col_iter().zip(&*variables) {
                table.as_mut().col_mut(variable).copy_from(column);
            }
        }
        Ok(total)
    }
}

/// `multiplier += left − right`, returning the norm of that difference.
fn ascend(multiplier: &mut Mat<f32>, left: &Mat<f32>, right: &Mat<f32>) -> f64 {
    let [squares] = update_columns(
        [multiplier],
        #[inline(always)]
        |j, [multiplier]| {
            let (left, right) = (left.col_as_slice(j), right.col_as_slice(j));
            multiplier
                .iter_mut()
                .zip(left.iter().zip(right))
                .for_each(|(u, (left, right))| *u += left - right);
            [accumulate(left, right, |left, right| (left - right) * (left - right))]
        },
    );
    squares.sqrt()
}

impl Iteration for Sweep<'_> {
    fn step(&mut self) -> Result<Step> {
        let (mu, count) = (self.mu, self.c.ncols());
        let mut misfit = self.update_a()?;
        combine(&mut self.c, [&self.a, &self.v], |_, [a, v]| a + v);
        (0..count).for_each(|i| self.c[(i, i)] = 0.0);
        let mut objective = self.operators.coefficients.apply(self.c.as_mut(), mu.recip())?;
        (0..count).for_each(|i| self.c[(i, i)] = 0.0);

        let change = relative(self.update_x(&mut misfit), self.size);
        objective += self.update_y()?;
        combine(&mut self.e, [&misfit, &self.u], |_, [misfit, u]| misfit + u);
        objective += self.operators.errors.apply(self.e.as_mut(), mu.recip())?;
        self.objective = Some(objective);

        let fit = relative(ascend(&mut self.u, &misfit, &self.e), self.size);
        let copy = relative(ascend(&mut self.w, &self.x, &self.y), self.size);
        let coefficients = ascend(&mut self.v, &self.a, &self.c) / (count as f64).sqrt();
        let primal = fit.max(copy).max(coefficients);
        self.mu = self.operators.schedule.next(mu, primal, change);
        let shrink = (mu / self.mu) as f32;
        for multiplier in [&mut self.u, &mut self.v, &mut self.w] {
            combine(multiplier, [], move |x, []| x * shrink);
        }
        let measures = vec![("primal", primal), ("change", change), ("objective", objective), ("mu", mu)];
        Ok(Step { residual: primal.max(change), check: Check::Residual, measures })
    }

    fn certificate(&mut self) -> Result<Certificate> {
        Ok(Certificate { objective: self.objective, gap: None })
    }
}
