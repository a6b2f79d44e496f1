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
    pivots: Vec<Lanes>,
    scratch: Vec<Lanes>,
    indices: Vec<[usize; LANES]>,
    inverse: Vec<Lanes>,
}

impl Systems {
    /// Takes each lane's indices into `matrix`, and the vector from which they pick `b`.
    #[inline(always)]
    pub fn load(&mut self, matrix: &Mat<f64>, indices: [&[u32]; LANES], vectors: [&[f64]; LANES]) {
        let size = indices.iter().map(|lane| lane.len()).max().unwrap_or(0);
        self.size = size;
        self.pivots.resize(size, [0.0; LANES]);
        self.scratch.resize(size, [0.0; LANES]);
        self.triangle.resize(start(size + 1), [0.0; LANES]);
        self.indices.resize(size, [0; LANES]);
        let (rows, rhs) = self.triangle.split_at_mut(start(size));
        for a in 0..size {
            let own: [usize; LANES] = from_fn(|lane| indices[lane].get(a).map_or(0, |&i| i as usize));
            self.indices[a] = own;
            let columns: [&[f64]; LANES] = from_fn(|lane| matrix.col_as_slice(own[lane]));
            for (entry, others) in rows[start(a)..=start(a) + a].iter_mut().zip(&self.indices) {
                for lane in 0..LANES {
                    entry[lane] = columns[lane][others[lane]];
                }
            }
            rhs[a] = from_fn(|lane| vectors[lane][own[lane]]);
        }
        for lane in 0..LANES {
            for a in indices[lane].len()..size {
                rows[start(a)..start(a) + a].iter_mut().for_each(|entry| entry[lane] = 0.0);
                (rows[start(a) + a][lane], rhs[a][lane]) = (1.0, 0.0);
            }
        }
    }

    /// Factors the systems, and returns each `bᵀM⁻¹b`. `b` is eliminated as one more row.
    #[inline(always)]
    pub fn factor(&mut self) -> Lanes {
        let mut form = [0.0; LANES];
        // Column by column, since the entries of one column need not wait for each other.
        for j in 0..self.size {
            let (own, scaled) = (&mut self.triangle[start(j)..=start(j) + j], &mut self.scratch[..j]);
            for (scaled, (&entry, &pivot)) in scaled.iter_mut().zip(own.iter().zip(&self.pivots)) {
                *scaled = times(entry, pivot);
            }
            let pivot = less_products(own[j], scaled, own);
            let pivot: Lanes = from_fn(|lane| if pivot[lane] > MIN_PIVOT { pivot[lane] } else { MIN_PIVOT });
            let inverse = from_fn(|lane| pivot[lane].recip());
            (self.pivots[j], own[j]) = (pivot, inverse);
            for i in j + 1..=self.size {
                let row = &mut self.triangle[start(i)..=start(i) + j];
                row[j] = times(less_products(row[j], scaled, row), inverse);
            }
            let last = self.triangle[start(self.size) + j];
            form = from_fn(|lane| form[lane] + last[lane] * last[lane] * pivot[lane]);
        }
        form
    }

    /// Each `log det M`.
    #[inline(always)]
    pub fn log_determinants(&self) -> Lanes {
        let mut sums = [0.0; LANES];
        for pivots in self.pivots.chunks(PIVOTS_PER_LOGARITHM) {
            let product = pivots.iter().fold([1.0; LANES], |product, &pivot| times(product, pivot));
            sums = from_fn(|lane| sums[lane] + product[lane].ln());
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
