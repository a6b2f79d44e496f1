//! Several small positive definite systems solved at once, one in each lane of a vector.
//!
//! A record's system has a handful of unknowns: too few to fill a vector, and bound by the wait for each
//! division. Across records, every instruction is full.

use std::array::from_fn;

use rankfold_linalg::Mat;

/// Systems solved together.
pub const LANES: usize = 8;
/// Pivots multiplied before a logarithm is taken, which is too few to overflow.
const PIVOTS_PER_LOGARITHM: usize = 16;
/// Rounding can take a pivot below zero. No true one is this small, since features are standardised.
const MIN_PIVOT: f64 = 1e-14;

type Lanes = [f64; LANES];

#[inline(always)]
fn times(a: Lanes, b: Lanes) -> Lanes {
    from_fn(|lane| a[lane] * b[lane])
}

/// `start − Σ aᵢ·bᵢ`.
#[inline(always)]
fn less_products(mut start: Lanes, a: &[Lanes], b: &[Lanes]) -> Lanes {
    for (a, b) in a.iter().zip(b) {
        start = from_fn(|lane| start[lane] - a[lane] * b[lane]);
    }
    start
}

/// Where a row starts in a packed lower triangle.
#[inline(always)]
fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// Systems `M·x = b`, each with a principal submatrix of one matrix. Smaller ones are padded with identity.
#[derive(Default)]
pub struct Systems {
    size: usize,
    /// The rows of `M` and then `b`. Factoring leaves `L` of `M = L·D·Lᵀ`, with `D⁻¹` on its diagonal.
    triangle: Vec<Lanes>,
    scratch: Vec<Lanes>,
    inverse: Vec<Lanes>,
}

impl Systems {
    /// Takes each lane's indices into `matrix`, and the vector from which they pick `b`.
    #[inline(always)]
    pub fn load(&mut self, matrix: &Mat<f64>, lanes: &[(&[u32], &[f64])]) {
        let size = lanes.iter().map(|lane| lane.0.len()).max().unwrap_or(0);
        self.size = size;
        self.scratch.resize(size, [0.0; LANES]);
        self.triangle.resize(start(size + 1), [0.0; LANES]);
        if lanes.len() < LANES || lanes.iter().any(|lane| lane.0.len() < size) {
            self.triangle.fill([0.0; LANES]);
            (0..size).for_each(|a| self.triangle[start(a) + a] = [1.0; LANES]);
        }
        let (rows, rhs) = self.triangle.split_at_mut(start(size));
        for (lane, &(indices, vector)) in (0..LANES).zip(lanes) {
            for (a, &i) in indices.iter().enumerate() {
                let column = matrix.col_as_slice(i as usize);
                for (entry, &j) in rows[start(a)..=start(a) + a].iter_mut().zip(indices) {
                    entry[lane] = column[j as usize];
                }
                rhs[a][lane] = vector[i as usize];
            }
        }
    }

    /// Factors the systems, and returns each `bᵀM⁻¹b`.
    #[inline(always)]
    pub fn factor(&mut self) -> Lanes {
        self.triangle[start(self.size) + self.size] = [0.0; LANES];
        let mut pivot = [0.0; LANES];
        // `b` is eliminated as one more row, whose pivot is then −bᵀM⁻¹b.
        for a in 0..=self.size {
            let (done, row) = self.triangle.split_at_mut(start(a));
            for b in 0..a {
                let earlier = &done[start(b)..=start(b) + b];
                self.scratch[b] = less_products(row[b], &self.scratch[..b], earlier);
                row[b] = times(self.scratch[b], earlier[b]);
            }
            pivot = less_products(row[a], &self.scratch[..a], row);
            row[a] = from_fn(|lane| 1.0 / if pivot[lane] > MIN_PIVOT { pivot[lane] } else { MIN_PIVOT });
        }
        from_fn(|lane| -pivot[lane])
    }

    /// Each `log det M`.
    #[inline(always)]
    pub fn log_determinants(&self) -> Lanes {
        let mut sums = [0.0; LANES];
        for first in (0..self.size).step_by(PIVOTS_PER_LOGARITHM) {
            let rows = first..self.size.min(first + PIVOTS_PER_LOGARITHM);
            let product = rows.fold([1.0; LANES], |product, a| times(product, self.triangle[start(a) + a]));
            sums = from_fn(|lane| sums[lane] - product[lane].ln());
        }
        sums
    }

    /// Each `x`, by back substitution. Call it once after factoring.
    #[inline(always)]
    pub fn solve(&mut self) -> &[Lanes] {
        let (rows, x) = self.triangle.split_at_mut(start(self.size));
        for a in (1..self.size).rev() {
            let known = x[a];
            for (x, l) in x[..a].iter_mut().zip(&rows[start(a)..]) {
                *x = from_fn(|lane| x[lane] - l[lane] * known[lane]);
            }
        }
        &x[..self.size]
    }

    /// The rows of each `M⁻¹`, by Takahashi's recurrence from the last row up.
    #[inline(always)]
    pub fn invert(&mut self) -> impl Iterator<Item = &[Lanes]> {
        let size = self.size;
        self.inverse.resize(size * size, [0.0; LANES]);
        for j in (0..size).rev() {
            (j + 1..size).for_each(|i| self.scratch[i] = self.triangle[start(i) + j]);
            let column = &self.scratch[j + 1..];
            for i in j + 1..size {
                let entry = less_products([0.0; LANES], column, &self.inverse[i * size + j + 1..]);
                self.inverse[i * size + j] = entry;
                self.inverse[j * size + i] = entry;
            }
            self.inverse[j * size + j] =
                less_products(self.triangle[start(j) + j], column, &self.inverse[j * size + j + 1..]);
        }
        self.inverse.chunks_exact(size.max(1))
    }
}
