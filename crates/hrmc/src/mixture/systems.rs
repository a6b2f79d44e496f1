//! Several small positive definite systems solved at once, one in each lane of a vector.
//!
//! A record's system has a handful of unknowns: too few to fill a vector, and bound by the wait for each
//! division. Across records, every instruction is full.

use std::array::from_fn;
use std::ops::Deref;

use rankfold_linalg::Mat;

/// Systems solved together.
pub const LANES: usize = 8;
/// Pivots multiplied before a logarithm is taken, which is too few to overflow.
const PIVOTS_PER_LOGARITHM: usize = 16;
/// Rounding can take a pivot below zero. No true one is this small, since features are standardised.
const MIN_PIVOT: f64 = 1e-14;
/// Columns worked on together.
const PANEL: usize = 4;

/// One number of each system. A load that straddles two cache lines costs double, hence the alignment.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lanes([f64; LANES]);

const ZERO: Lanes = Lanes([0.0; LANES]);

impl Deref for Lanes {
    type Target = [f64; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

#[inline(always)]
fn lanes(each: impl FnMut(usize) -> f64) -> Lanes {
    Lanes(from_fn(each))
}

#[inline(always)]
fn times(a: Lanes, b: Lanes) -> Lanes {
    lanes(|lane| a[lane] * b[lane])
}

#[inline(always)]
fn less_product(start: Lanes, a: Lanes, b: Lanes) -> Lanes {
    lanes(|lane| start[lane] - a[lane] * b[lane])
}

/// `sums[c] − Σ panel[k][c]·row[k]`, which is nearly all of the work. A wide panel uses each entry of the row
/// several times, and has sums that need not wait for each other.
#[inline(always)]
fn less_products<const W: usize>(mut sums: [Lanes; W], panel: &[[Lanes; W]], row: &[Lanes]) -> [Lanes; W] {
    for (entries, &factor) in panel.iter().zip(row) {
        for c in 0..W {
            sums[c] = less_product(sums[c], entries[c], factor);
        }
    }
    sums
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
    panel: Vec<Lanes>,
    indices: Vec<[usize; LANES]>,
    /// The columns of `L⁻¹` from their diagonals down, last column first.
    inverse_factor: Vec<Lanes>,
    inverse_rows: Vec<Lanes>,
}

impl Systems {
    /// Takes each lane's indices into `matrix`, and the vector from which they pick `b`.
    #[inline(always)]
    pub fn load(&mut self, matrix: &Mat<f64>, indices: [&[u32]; LANES], vectors: [&[f64]; LANES]) {
        let size = indices.iter().map(|lane| lane.len()).max().unwrap_or(0);
        self.size = size;
        self.pivots.resize(size, ZERO);
        self.panel.resize(PANEL * size, ZERO);
        self.triangle.resize(start(size + 1), ZERO);
        self.indices.resize(size, [0; LANES]);
        let (rows, rhs) = self.triangle.split_at_mut(start(size));
        for a in 0..size {
            let own: [usize; LANES] = from_fn(|lane| indices[lane].get(a).map_or(0, |&i| i as usize));
            self.indices[a] = own;
            let columns: [&[f64]; LANES] = from_fn(|lane| matrix.col_as_slice(own[lane]));
            for (entry, others) in rows[start(a)..=start(a) + a].iter_mut().zip(&self.indices) {
                for lane in 0..LANES {
                    entry.0[lane] = columns[lane][others[lane]];
                }
            }
            rhs[a] = lanes(|lane| vectors[lane][own[lane]]);
        }
        for (lane, indices) in indices.iter().enumerate() {
            for a in indices.len()..size {
                rows[start(a)..start(a) + a].iter_mut().for_each(|entry| entry.0[lane] = 0.0);
                (rows[start(a) + a].0[lane], rhs[a].0[lane]) = (1.0, 0.0);
            }
        }
    }

    /// The first columns, which are taken one by one so that the rest make whole panels.
    fn odd_columns(&self) -> usize {
        self.size % PANEL
    }

    /// Factors the systems, and returns each `bᵀM⁻¹b`. `b` is eliminated as one more row.
    #[inline(always)]
    pub fn factor(&mut self) -> Lanes {
        for j in 0..self.odd_columns() {
            self.factor_columns::<1>(j);
        }
        for j in (self.odd_columns()..self.size).step_by(PANEL) {
            self.factor_columns::<PANEL>(j);
        }
        let mut form = ZERO;
        for (last, pivot) in self.triangle[start(self.size)..].iter().zip(&self.pivots) {
            form = lanes(|lane| form[lane] + last[lane] * last[lane] * pivot[lane]);
        }
        form
    }

    /// Columns `j..j + W` of the factor, from those before them.
    #[inline(always)]
    fn factor_columns<const W: usize>(&mut self, j: usize) {
        // The panel holds these rows of L·D.
        let (panel, corner) = self.panel.as_chunks_mut::<W>().0[..j + W].split_at_mut(j);
        for c in 0..W {
            let row = self.triangle[start(j + c)..].iter().zip(&self.pivots);
            for (scaled, (&entry, &pivot)) in panel.iter_mut().zip(row) {
                scaled[c] = times(entry, pivot);
            }
        }
        let mut inverses = [ZERO; W];
        for r in 0..W {
            let row = &mut self.triangle[start(j + r)..=start(j + r) + j + r];
            let mut sums = less_products(from_fn(|c| row[j + c.min(r)]), panel, row);
            for c in 0..r {
                (row[j + c], corner[c][r]) = (times(sums[c], inverses[c]), sums[c]);
                for later in c + 1..=r {
                    sums[later] = less_product(sums[later], corner[c][later], row[j + c]);
                }
            }
            let pivot: Lanes =
                lanes(|lane| if sums[r][lane] > MIN_PIVOT { sums[r][lane] } else { MIN_PIVOT });
            inverses[r] = lanes(|lane| pivot[lane].recip());
            (self.pivots[j + r], row[j + r]) = (pivot, inverses[r]);
        }
        for i in j + W..=self.size {
            let (known, own) = self.triangle[start(i)..start(i) + j + W].split_at_mut(j);
            let mut sums = less_products(from_fn(|c| own[c]), panel, known);
            for c in 0..W {
                own[c] = times(sums[c], inverses[c]);
                for later in c + 1..W {
                    sums[later] = less_product(sums[later], corner[c][later], own[c]);
                }
            }
        }
    }

    /// Each `log det M`.
    #[inline(always)]
    pub fn log_determinants(&self) -> Lanes {
        let mut sums = ZERO;
        for pivots in self.pivots.chunks(PIVOTS_PER_LOGARITHM) {
            let product = pivots.iter().fold(lanes(|_| 1.0), |product, &pivot| times(product, pivot));
            sums = lanes(|lane| sums[lane] + product[lane].ln());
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
                *x = lanes(|lane| x[lane] - l[lane] * known[lane]);
            }
        }
        &x[..self.size]
    }

    /// Shows each row of `M⁻¹ = L⁻ᵀ·D⁻¹·L⁻¹` with its index, from the diagonal on, or only its diagonal entry.
    #[inline(always)]
    pub fn invert(&mut self, is_whole: bool, mut visit: impl FnMut(usize, &[Lanes])) {
        self.inverse_factor.resize(start(self.size), ZERO);
        self.inverse_rows.resize(PANEL * self.size, ZERO);
        let mut j = self.size;
        while j > 0 {
            let width = if j > self.odd_columns() { PANEL } else { 1 };
            j -= width;
            match width {
                1 => self.invert_rows::<1>(j, is_whole),
                _ => self.invert_rows::<PANEL>(j, is_whole),
            }
            for a in j..j + width {
                let row = &self.inverse_rows[(a - j) * self.size..];
                visit(a, &row[a..if is_whole { self.size } else { a + 1 }]);
            }
        }
    }

    /// Rows `j..j + W` of the inverse, once those after them are done.
    #[inline(always)]
    fn invert_rows<const W: usize>(&mut self, j: usize, is_whole: bool) {
        let size = self.size;
        // The panel holds these columns of L⁻¹, and then of −D⁻¹·L⁻¹.
        let panel = &mut self.panel.as_chunks_mut::<W>().0[..size];
        for i in j..size {
            let identity = from_fn(|c| lanes(|_| f64::from(i == j + c)));
            panel[i] = less_products(identity, &panel[j..i], &self.triangle[start(i) + j..]);
        }
        for c in 0..W {
            let column = self.inverse_factor[start(size - 1 - j - c)..].iter_mut();
            for (entry, entries) in column.zip(&panel[j + c..]) {
                *entry = entries[c];
            }
        }
        for (i, entries) in panel.iter_mut().enumerate().skip(j) {
            let inverse = self.triangle[start(i) + i];
            for entry in entries {
                *entry = less_product(ZERO, *entry, inverse);
            }
        }
        for b in j..if is_whole { size } else { j + W } {
            let sums = less_products([ZERO; W], &panel[b..], &self.inverse_factor[start(size - 1 - b)..]);
            for (c, sum) in sums.into_iter().enumerate() {
                self.inverse_rows[c * size + b] = sum;
            }
        }
    }
}
