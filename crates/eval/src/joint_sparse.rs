//! Scores of a joint-sparse answer.

use rankfold_linalg::{MatRef, Real, Scalar, norm, product};

use crate::entries;

/// The objective `½‖Y − A·X‖² + λ‖X‖₂,₁` at an answer, and how far above the minimum it can be.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Optimality {
    /// The objective.
    pub objective: f64,
    /// The relative duality gap, with the residual scaled into the dual's feasible set.
    pub gap: f64,
}

/// Recomputes the objective and the gap from `x` alone.
pub fn optimality<T: Scalar>(a: MatRef<T>, y: MatRef<T>, x: MatRef<T>, lambda: f64) -> Optimality {
    let residual = y - product(a, x);
    let square = norm(residual.as_ref()).powi(2);
    let objective = 0.5 * square + lambda * row_norms(x).iter().sum::<f64>();
    let factor = (lambda / lambda_max(a, residual.as_ref())).min(1.0);
    let overlap: f64 = entries(residual.as_ref()).zip(entries(y)).map(|(r, y)| r.dot(y).widen()).sum();
    let dual = factor * overlap - 0.5 * factor * factor * square;
    Optimality { objective, gap: if objective > 0.0 { (objective - dual) / objective } else { 0.0 } }
}

/// The least λ at which `X = 0` is the answer.
pub fn lambda_max<T: Scalar>(a: MatRef<T>, y: MatRef<T>) -> f64 {
    row_norms(product(a.adjoint(), y).as_ref()).into_iter().fold(0.0, f64::max)
}

/// The share of the true support that is among as many of the longest rows of `x`. A zero row never counts.
pub fn support_recovery<T: Scalar>(x: MatRef<T>, support: &[usize]) -> f64 {
    let sizes = row_norms(x);
    let is_found = |&&i: &&usize| {
        sizes[i] > 0.0 && sizes.iter().filter(|&&size| size >= sizes[i]).count() <= support.len()
    };
    if support.is_empty() {
        1.0
    } else {
        support.iter().filter(is_found).count() as f64 / support.len() as f64
    }
}

fn row_norms<T: Scalar>(x: MatRef<T>) -> Vec<f64> {
    (0..x.nrows()).map(|i| norm(x.subrows(i, 1))).collect()
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::Mat;
    use rankfold_linalg::faer::mat;

    use super::*;

    #[test]
    fn scores_match_a_case_worked_by_hand() {
        let (a, y) = (Mat::identity(2, 2), mat![[3.0, 4.0], [0.0, 1.0]]);
        let best = mat![[1.8, 2.4], [0.0, 0.0]];
        let score = optimality(a.as_ref(), y.as_ref(), best.as_ref(), 2.0);
        assert!((score.objective - 8.5).abs() < 1e-12 && score.gap.abs() < 1e-12);
        // At zero the objective is 13, and the dual point 0.4·Y has the value 8.32.
        let zero = optimality(a.as_ref(), y.as_ref(), Mat::zeros(2, 2).as_ref(), 2.0);
        assert!((zero.gap - 0.36).abs() < 1e-12);
        assert_eq!(support_recovery(best.as_ref(), &[0, 1]), 0.5);
        assert_eq!(support_recovery(y.as_ref(), &[1]), 0.0);
    }
}
