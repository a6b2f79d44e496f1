//! Anderson's acceleration of a fixed-point iteration.

use std::collections::VecDeque;

use rankfold_linalg::simd::{accumulate, vectorized};
use rankfold_linalg::{Cholesky, Mat, Real, Scalar};

/// Keeps the weights bounded when the steps are nearly dependent.
const RIDGE: f64 = 1e-5;

/// One application of the map.
struct Move<T> {
    step: Vec<T>,
    end: Vec<T>,
    /// The inner products of `step` with each earlier step, oldest first, and with itself.
    overlaps: Vec<f64>,
}

/// The last few moves. It mixes their ends with the weights that make the same mix of their steps shortest.
pub(super) struct Anderson<T> {
    moves: VecDeque<Move<T>>,
    depth: usize,
}

impl<T: Scalar> Anderson<T> {
    pub fn new(depth: usize) -> Self {
        Self { moves: VecDeque::new(), depth }
    }

    /// Records that the map took `step` to reach `point`, and moves `point` on.
    pub fn extrapolate(&mut self, point: &mut [T], step: &[T]) {
        let mut new = Move { step: Vec::new(), end: Vec::new(), overlaps: Vec::new() };
        if self.moves.len() == self.depth {
            new = self.moves.pop_front().unwrap_or(new);
        }
        step.clone_into(&mut new.step);
        point.clone_into(&mut new.end);
        let steps = self.moves.iter().map(|earlier| &earlier.step[..]).chain([step]);
        new.overlaps = steps.map(|other| accumulate(other, step, T::dot)).collect();
        self.moves.push_back(new);

        let Some(weights) = self.weights() else { return };
        let last = &self.moves[weights.len() - 1].end;
        for (earlier, &weight) in self.moves.iter().zip(&weights[..weights.len() - 1]) {
            let terms = point.iter_mut().zip(earlier.end.iter().zip(last));
            let weight = Real::narrow(weight);
            vectorized(
                #[inline(always)]
                || terms.for_each(|(x, (&end, &last))| *x += (end - last).times(weight)),
            );
        }
    }

    /// Takes `point` back to where the map last left it, and forgets the moves. Says whether it had been moved on.
    pub fn undo(&mut self, point: &mut [T]) -> bool {
        let moved = self.moves.back().filter(|_| self.moves.len() > 1);
        let was_moved = moved.map(|last| point.copy_from_slice(&last.end)).is_some();
        self.moves.clear();
        was_moved
    }

    fn weights(&self) -> Option<Vec<f64>> {
        let count = self.moves.len();
        let overlap = |i: usize, j: usize| self.moves[i].overlaps.iter().nth_back(i - j).copied();
        let entry = |i, j| if i >= j { overlap(i, j).unwrap_or(0.0) } else { 0.0 };
        let system = Mat::from_fn(count, count, |i, j| entry(i, j) * if i == j { 1.0 + RIDGE } else { 1.0 });
        let mut weights = Mat::full(count, 1, 1.0);
        Cholesky::new(system)?.solve(weights.as_mut());
        let total = weights.sum();
        Some(weights.col(0).iter().map(|weight| weight / total).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_linear_iteration_reaches_its_fixed_point_in_a_few_steps() {
        let (rates, fixed) = ([0.95, 0.8], [3.0, -2.0]);
        let (mut anderson, mut point) = (Anderson::new(4), [0.0f64; 2]);
        for _ in 0..12 {
            let step = [0, 1].map(|i| (1.0 - rates[i]) * (fixed[i] - point[i]));
            point = [0, 1].map(|i| point[i] + step[i]);
            anderson.extrapolate(&mut point, &step);
        }
        assert!((point[0] - 3.0).abs() + (point[1] + 2.0).abs() < 1e-4, "{point:?}");
    }
}
