//! Jacobi's method, which on a tiny matrix is several times faster than a reduction.

use faer::{Mat, MatRef};

use super::Eigen;
use crate::{Double, Scalar};

pub(super) const MAX_ORDER: usize = 4;
/// It converges quadratically, so only values that are not finite take this many.
const MAX_SWEEPS: usize = 30;
/// A squared coupling that is below the rounding of a matrix of unit size.
const NEGLIGIBLE: f64 = 1e-34;

/// A matrix, column by column.
type Small<D> = [[D; MAX_ORDER]; MAX_ORDER];

/// Decomposes a Hermitian matrix from its lower triangle, unless that holds values which are not finite.
pub(super) fn decompose<T: Scalar>(matrix: MatRef<T>) -> Option<Eigen<T>> {
    let order = matrix.nrows();
    let lower =
        || (0..order).flat_map(|j| (j..order).map(move |i| (i, j, matrix[(i, j)].cast::<T::Double>())));
    let scale = lower().fold(f64::MIN_POSITIVE, |scale, (.., x)| scale.max(x.re().abs()).max(x.im().abs()));
    let [mut entries, mut vectors] = [Small::<T::Double>::default(); 2];
    for (i, j, entry) in lower() {
        entries[j][i] = entry.times(scale.recip());
        entries[i][j] = entries[j][i].conjugate();
        vectors[j][j] = Scalar::of(1.0);
    }
    (0..MAX_SWEEPS).find(|_| !sweep(&mut entries, &mut vectors, order))?;
    let mut ranking: [usize; MAX_ORDER] = std::array::from_fn(|j| j);
    ranking[..order].sort_by(|&i, &j| entries[j][j].re().total_cmp(&entries[i][i].re()));
    let values: Vec<f64> = ranking[..order].iter().map(|&j| scale * entries[j][j].re()).collect();
    let vectors = Mat::from_fn(order, order, |i, j| vectors[ranking[j]][i].cast());
    values.iter().all(|value| !value.is_nan()).then_some(Eigen { values, vectors })
}

/// Rotates away each coupling in turn, and says whether there were any.
fn sweep<D: Double>(entries: &mut Small<D>, vectors: &mut Small<D>, order: usize) -> bool {
    let mut has_moved = false;
    for (p, q) in (0..order).flat_map(|q| (0..q).map(move |p| (p, q))) {
        let (coupling, first, second) = (entries[q][p], entries[p][p].re(), entries[q][q].re());
        let (square, half_gap) = (coupling.dot(coupling), (second - first) / 2.0);
        if square <= NEGLIGIBLE {
            continue;
        }
        // The tangent of the smaller of the two angles that would do, over the size of the coupling.
        let slope = (half_gap + (half_gap * half_gap + square).sqrt().copysign(half_gap)).recip();
        let cosine = (1.0 + slope * slope * square).sqrt().recip();
        let sine = coupling.times(cosine * slope);
        for matrix in [&mut *entries, &mut *vectors] {
            let (a, b) = (matrix[p], matrix[q]);
            matrix[p] = std::array::from_fn(|i| a[i].times(cosine) - b[i] * sine.conjugate());
            matrix[q] = std::array::from_fn(|i| b[i].times(cosine) + a[i] * sine);
        }
        (entries[p][p], entries[q][q]) = (D::of(first - slope * square), D::of(second + slope * square));
        (entries[p][q], entries[q][p]) = Default::default();
        let (a, b) = (entries[p], entries[q]);
        for (i, column) in entries.iter_mut().enumerate() {
            (column[p], column[q]) = (a[i].conjugate(), b[i].conjugate());
        }
        has_moved = true;
    }
    has_moved
}
