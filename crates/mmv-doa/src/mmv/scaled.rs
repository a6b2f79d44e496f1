//! The problem in the form that the default method solves: no weights, `‖Y‖ = λmax = 1`, and no more
//! vectors than sensors.
//!
//! Matrices with one row for each atom or sensor are stored transposed, so that such a row is contiguous.

use rankfold_admm_core::Certificate;
use rankfold_linalg::{
    Accum, Double, Mat, MatRef, Result, adjoint, in_parallel, map, multiply, product, scale_columns, thin_qr,
    threads_for,
};

use super::Problem;
use crate::dense::{
    SQUARABLE, column_norms, columns, inner, largest, pseudo_inverse, require_finite, require_squarable,
    row_norms, scaled_columns,
};

/// Coefficients on some atoms, and what they leave of the data.
pub(super) struct Fit<T> {
    /// `Xᵀ`.
    pub x: Mat<T>,
    /// `(Y − A·X)ᵀ`.
    pub residual: Mat<T>,
}

impl<T: Double> Fit<T> {
    pub fn new(x: Mat<T>, atoms: &Mat<T>, data: &Mat<T>) -> Self {
        let mut residual = data.clone();
        multiply(residual.as_mut(), Accum::Add, x.as_ref(), atoms.transpose(), -1.0);
        Self { x, residual }
    }

    /// `(Aᴴ·(Y − A·X))ᵀ`.
    pub fn correlations(&self, atoms: &Mat<T>) -> Mat<T> {
        product(self.residual.as_ref(), atoms.conjugate())
    }

    /// The objective and the gap, given the largest norm of any atom's correlations.
    pub fn certify(&self, data: &Mat<T>, lambda: f64, worst: f64) -> Certificate {
        let penalty = lambda * column_norms(&self.x).iter().sum::<f64>();
        let objective = 0.5 * inner(&self.residual, &self.residual) + penalty;
        Certificate::between(dual_value(&self.residual, data, lambda, worst), objective)
    }
}

/// `Re⟨Θ, Y⟩ − ½‖Θ‖²` at the feasible `Θ = R·min(1, λ/worst)`.
fn dual_value<T: Double>(residual: &Mat<T>, data: &Mat<T>, lambda: f64, worst: f64) -> f64 {
    let factor = if worst > lambda { lambda / worst } else { 1.0 };
    factor * inner(residual, data) - 0.5 * factor * factor * inner(residual, residual)
}

/// The atoms of weight zero. Least squares gives their rows, so the rest is solved outside their span.
struct Free<T> {
    rows: Vec<usize>,
    atoms: Mat<T>,
    inverse: Mat<T>,
}

impl<T: Double> Free<T> {
    fn new(problem: Problem<T>) -> Result<Self> {
        let weights = problem.weights.unwrap_or_default();
        let rows: Vec<usize> = (0..weights.len()).filter(|&i| weights[i] == 0.0).collect();
        let atoms = columns(problem.dictionary, &rows);
        let inverse = match rows.len() {
            0 => Mat::zeros(0, atoms.nrows()),
            _ => pseudo_inverse(atoms.as_ref())?,
        };
        Ok(Self { rows, atoms, inverse })
    }

    /// The part of each column outside the span. What is only rounding error becomes zero.
    fn remove_from(&self, matrix: MatRef<T>) -> Mat<T> {
        let mut rest = matrix.to_owned();
        if !self.rows.is_empty() {
            let along = product(self.inverse.as_ref(), matrix);
            multiply(rest.as_mut(), Accum::Add, self.atoms.as_ref(), along.as_ref(), -1.0);
            let is_real = |j: usize| f64::from(rest.col(j).norm_l2() > 1e-13 * matrix.col(j).norm_l2());
            let factors: Vec<f64> = (0..rest.ncols()).map(is_real).collect();
            scale_columns(&mut rest, factors);
        }
        rest
    }
}

pub(super) struct Scaled<'a, T> {
    pub problem: Problem<'a, T>,
    /// `Yᵀ`.
    pub data: Mat<T>,
    /// The norm of each atom's correlations with the data.
    pub first_scores: Vec<f64>,
    /// In the problem's own units.
    pub lambda_max: f64,
    /// The factor that took `‖Y‖` to one.
    pub data_factor: f64,
    /// The factor that took λmax to one. It is applied on use, to spare a copy of the dictionary.
    atom_factor: f64,
    /// The atoms over their weights, where there are weights.
    weighted: Option<Mat<T>>,
    free: Free<T>,
    /// A basis of the row space of a wide `Y`, in which the rows of `X` lie too.
    row_basis: Option<Mat<T>>,
}

impl<'a, T: Double> Scaled<'a, T> {
    pub fn new(problem: Problem<'a, T>) -> Result<Self> {
        problem.check()?;
        if problem.weights.is_some() {
            require_finite(problem.dictionary, "dictionary")?;
        }
        let free = Free::new(problem)?;
        let weighted = problem.weights.map(|weights| {
            let mut atoms = free.remove_from(problem.dictionary);
            scale_columns(&mut atoms, weights.iter().map(|&weight| reciprocal_or(weight, 0.0)));
            atoms
        });
        let y = free.remove_from(problem.measurements);
        let data_factor = reciprocal_or(y.norm_l2(), 1.0);
        let y = map(y.as_ref(), |entry| entry.times(data_factor));
        let (data, row_basis) = if y.ncols() > y.nrows() {
            let (basis, triangle) = thin_qr(adjoint(y.as_ref()).as_ref());
            (map(triangle.as_ref(), T::conjugate), Some(basis))
        } else {
            (map(y.transpose(), |entry| entry), None)
        };
        let (first_scores, lambda_max, atom_factor) = (Vec::new(), 0.0, 1.0);
        let mut scaled = Self {
            problem,
            data,
            first_scores,
            lambda_max,
            data_factor,
            atom_factor,
            weighted,
            free,
            row_basis,
        };
        let scores = scaled.scores(&scaled.data);
        let worst = largest(&scores);
        // Only scores that are out of range call for a pass over the dictionary.
        if !(scores.iter().sum::<f64>().is_finite() && SQUARABLE.contains(&worst)) {
            require_squarable(scaled.dictionary(), "dictionary")?;
        }
        scaled.lambda_max = worst / data_factor;
        scaled.atom_factor = reciprocal_or(worst, 1.0);
        scaled.first_scores = scores.iter().map(|score| score * scaled.atom_factor).collect();
        Ok(scaled)
    }

    fn dictionary(&self) -> MatRef<'_, T> {
        self.weighted.as_ref().map_or(self.problem.dictionary, Mat::as_ref)
    }

    /// The dimensions in which the penalised atoms and the data lie.
    pub fn dimensions(&self) -> usize {
        self.data.ncols().saturating_sub(self.free.rows.len())
    }

    /// A λ of the problem, in these units.
    pub fn lambda(&self, lambda: f64) -> f64 {
        lambda * self.data_factor * self.atom_factor
    }

    /// An objective of these units, in the problem's own.
    pub fn objective(&self, objective: f64) -> f64 {
        objective / self.data_factor / self.data_factor
    }

    pub fn atoms(&self, chosen: &[usize]) -> Mat<T> {
        scaled_columns(self.dictionary(), chosen, self.atom_factor)
    }

    /// The norm of each atom's correlations with a transposed residual.
    pub fn scores(&self, residual: &Mat<T>) -> Vec<f64> {
        /// Atoms at a time: few enough that their correlations are still in cache when they are summed.
        const BLOCK: usize = 256;
        let (dictionary, factor) = (self.dictionary(), self.atom_factor);
        let score = |start: usize| {
            let atoms = dictionary.subcols(start, BLOCK.min(dictionary.ncols() - start));
            // A product is fastest when it reads the atoms in the order in which they are stored. But with a
            // middling number of vectors, adding up the shallow bands below costs more than that saves.
            if atoms.row_stride() == 1 || (12..32).contains(&residual.nrows()) {
                let mut correlations = Mat::zeros(residual.nrows(), atoms.ncols());
                multiply(correlations.as_mut(), Accum::Replace, residual.as_ref(), atoms.conjugate(), factor);
                return column_norms(&correlations);
            }
            let mut correlations = Mat::zeros(atoms.ncols(), residual.nrows());
            // With few vectors memory is the bound, and the processor fetches ahead along only a few rows.
            let band = (residual.nrows() / 16 * 16).clamp(16, 64);
            for top in (0..atoms.nrows()).step_by(band) {
                let size = band.min(atoms.nrows() - top);
                let (atoms, residual) = (atoms.subrows(top, size), residual.subcols(top, size));
                multiply(correlations.as_mut(), Accum::Add, atoms.adjoint(), residual.transpose(), factor);
            }
            row_norms(correlations.as_ref())
        };
        let starts = (0..dictionary.ncols()).step_by(BLOCK);
        match threads_for(dictionary.nrows() * dictionary.ncols() * residual.nrows().max(8)) {
            1 => starts.flat_map(score).collect(),
            _ => in_parallel(starts, score).concat(),
        }
    }

    /// A lower bound on the minimum from any residual `Y − A·X`, all in the problem's own units.
    pub fn lower_bound(&self, residual: MatRef<T>, lambda: f64) -> f64 {
        let mut residual = self.free.remove_from(residual);
        if let Some(basis) = &self.row_basis {
            residual = product(residual.as_ref(), basis.as_ref());
        }
        let residual = map(residual.transpose(), |entry| entry.times(self.data_factor));
        self.objective(dual_value(
            &residual,
            &self.data,
            self.lambda(lambda),
            largest(&self.scores(&residual)),
        ))
    }

    /// The problem's own `X`, and its support, from transposed coefficients on the chosen atoms.
    pub fn restore(&self, chosen: &[usize], x: &Mat<T>) -> (Mat<T>, Vec<usize>) {
        let Problem { dictionary, measurements, weights } = self.problem;
        let mut rows = match &self.row_basis {
            Some(basis) => product(basis.conjugate(), x.as_ref()),
            None => x.clone(),
        };
        let unit = self.atom_factor / self.data_factor;
        scale_columns(&mut rows, chosen.iter().map(|&i| unit / weights.map_or(1.0, |weights| weights[i])));
        let mut full = Mat::zeros(dictionary.ncols(), measurements.ncols());
        chosen.iter().zip(rows.col_iter()).for_each(|(&i, row)| full.row_mut(i).copy_from(row.transpose()));
        if !self.free.rows.is_empty() {
            let rest = measurements - product(columns(dictionary, chosen).as_ref(), rows.transpose());
            let fitted = product(self.free.inverse.as_ref(), rest.as_ref());
            self.free.rows.iter().zip(fitted.row_iter()).for_each(|(&i, row)| full.row_mut(i).copy_from(row));
        }
        let mut support = [chosen, &self.free.rows].concat();
        support.sort_unstable();
        (full, support)
    }
}

fn reciprocal_or(value: f64, otherwise: f64) -> f64 {
    if value.recip().is_finite() { value.recip() } else { otherwise }
}
