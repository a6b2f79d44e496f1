//! Roots of polynomials, and eigenvalues of small matrices that are not Hermitian.

use rankfold_linalg::{Mat, c64, product};

/// Every root of the polynomial with these coefficients, highest power first, by Aberth's iteration.
pub(super) fn roots(coefficients: &[c64]) -> Vec<c64> {
    /// Double roots converge only linearly, and only to the root of the rounding error.
    const MAX_SWEEPS: usize = 200;
    const TOLERANCE: f64 = 1e-10;
    let scale = coefficients.iter().map(|c| c.norm()).fold(0.0, f64::max);
    let leading = coefficients.iter().position(|c| c.norm() > f64::EPSILON * scale).unwrap_or(0);
    let coefficients = &coefficients[leading..];
    let degree = coefficients.len().saturating_sub(1);
    // The starts avoid the unit circle and the real axis, both of which can trap a symmetric iteration.
    let start = |k: usize| c64::from_polar(0.9, (std::f64::consts::TAU * k as f64 + 1.0) / degree as f64);
    let mut roots: Vec<c64> = (0..degree).map(start).collect();
    for _ in 0..MAX_SWEEPS {
        let mut largest_move = 0.0f64;
        for k in 0..degree {
            let z = roots[k];
            let repulsion: c64 = (0..degree).filter(|&j| j != k).map(|j| (z - roots[j]).inv()).sum();
            let step = (log_derivative(coefficients, z) - repulsion).inv();
            if step.is_finite() {
                roots[k] -= step;
                largest_move = largest_move.max(step.norm_sqr() / z.norm_sqr().max(1.0));
            }
        }
        if largest_move < TOLERANCE * TOLERANCE {
            break;
        }
    }
    roots
}

/// `p′(z)/p(z)`. Outside the unit circle it reverses the polynomial, whose powers would overflow there.
fn log_derivative(coefficients: &[c64], z: c64) -> c64 {
    let horner = |at: c64| move |(value, slope): (c64, c64), c: &c64| (value * at + c, slope * at + value);
    if z.norm_sqr() <= 1.0 {
        let (value, slope) = coefficients.iter().fold(Default::default(), horner(z));
        return slope / value;
    }
    let (value, slope) = coefficients.iter().rev().fold(Default::default(), horner(z.inv()));
    ((coefficients.len() - 1) as f64 - slope / (value * z)) / z
}

/// The roots of the characteristic polynomial, by Faddeev and LeVerrier. That is accurate for a small matrix
/// whose eigenvalues lie around the unit circle.
pub(super) fn eigenvalues(matrix: &Mat<c64>) -> Vec<c64> {
    let order = matrix.nrows();
    let (mut coefficients, mut adjugate) = (vec![c64::from(1.0)], Mat::<c64>::identity(order, order));
    for k in 1..=order {
        adjugate = product(matrix.as_ref(), adjugate.as_ref());
        let next = -(0..order).map(|i| adjugate[(i, i)]).sum::<c64>() / k as f64;
        (0..order).for_each(|i| adjugate[(i, i)] += next);
        coefficients.push(next);
    }
    roots(&coefficients)
}
