//! The convex combination of experts with the least held-back error.

use rankfold_linalg::simd::dot;

/// Pulls the weights towards equality as this many cells would, which matters when few are held back.
const PRIOR_CELLS: f64 = 10.0;
/// Rounds of exact moves between each pair of experts. There are at most a handful.
const ROUNDS: usize = 200;

/// The weights, and the root mean square of the combined misses.
pub(super) fn weigh(misses: &[&[f64]]) -> (Vec<f64>, f64) {
    let (count, cells) = (misses.len(), misses[0].len().max(1) as f64);
    let products: Vec<Vec<f64>> =
        misses.iter().map(|a| misses.iter().map(|b| dot(a, b) / cells).collect()).collect();
    let least = (0..count).map(|k| products[k][k]).fold(f64::INFINITY, f64::min);
    let ridge = (least * PRIOR_CELLS / cells).max(1e-300);
    let mut weights = vec![1.0 / count as f64; count];
    for _ in 0..ROUNDS {
        for (a, b) in (0..count).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let slope = |k: usize| {
                products[k].iter().zip(&weights).map(|(p, w)| p * w).sum::<f64>() + ridge * weights[k]
            };
            let curvature = (products[a][a] + products[b][b] - 2.0 * products[a][b]).max(0.0) + 2.0 * ridge;
            let moved = ((slope(b) - slope(a)) / curvature).clamp(-weights[a], weights[b]);
            weights[a] += moved;
            weights[b] -= moved;
        }
    }
    let square: f64 = products.iter().zip(&weights).map(|(row, weight)| weight * dot(row, &weights)).sum();
    (weights, square.max(0.0).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opposite_misses_cancel_and_a_worse_copy_gets_nothing() {
        let pattern = |values: [f64; 2]| values.repeat(50_000);
        let (weights, error) = weigh(&[&pattern([1.0, 1.0]), &pattern([-3.0, 1.0]), &pattern([1.0, 2.0])]);
        assert!((weights[0] - 0.75).abs() < 1e-3 && weights[2] == 0.0, "{weights:?}");
        assert!((error - 0.5f64.sqrt()).abs() < 1e-3);
    }
}
