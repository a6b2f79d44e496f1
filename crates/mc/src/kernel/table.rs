//! A factor padded to whole vectors, and the three loops that visit the lines that one row's entries name.

use pulp::bytemuck::{cast_slice, cast_slice_mut};
use rankfold_linalg::{MatRef, Real};

use super::lanes::{Lanes, numbers};

/// The most vectors of a line that one loop keeps in registers.
const TILE: usize = 8;
const CACHE_LINE: usize = 64;

/// Lines of equal length, each a whole number of vectors, starting on a cache line.
pub struct Table<L: Lanes> {
    lanes: L,
    /// Vectors in a line.
    width: usize,
    storage: Vec<L::Real>,
    used: std::ops::Range<usize>,
}

/// Calls `$pass::<W>(offset, …)` on tiles of `W` vectors that cover a line. A constant `W` lets the
/// compiler keep a tile in registers.
macro_rules! by_tiles {
    ($table:ident.$pass:ident $arguments:tt) => {
        by_tiles!($table.$pass $arguments for 1 2 3 4 5 6 7 8)
    };
    ($table:ident.$pass:ident $arguments:tt for $($width:literal)*) => {{
        let mut offset = 0;
        while offset < $table.width {
            let left = $table.width - offset;
            let tile = if left <= TILE { left } else { left.div_ceil(left.div_ceil(TILE)) };
            match tile {
                $($width => $table.lanes.compiled(#[inline(always)] || $table.$pass::<$width>(offset, $arguments)),)*
                _ => unreachable!("a tile has 1 to {TILE} vectors"),
            }
            offset += tile;
        }
    }};
}

impl<L: Lanes> Table<L> {
    /// `lines` lines of at least `length` zeros.
    pub fn zeros(lanes: L, length: usize, lines: usize) -> Self {
        let width = length.div_ceil(L::COUNT);
        let size = width * L::COUNT * lines;
        let storage = vec![L::Real::default(); size + CACHE_LINE];
        let start = storage.as_ptr().align_offset(CACHE_LINE);
        Self { lanes, width, storage, used: start..start + size }
    }

    /// A line for each column of `factor`.
    pub fn new(lanes: L, factor: MatRef<f64>) -> Self {
        let mut table = Self::zeros(lanes, factor.nrows(), factor.ncols());
        let width = table.width.max(1);
        lanes.compiled(
            #[inline(always)]
            || {
                for (line, column) in table.vectors_mut().chunks_exact_mut(width).zip(factor.col_iter()) {
                    let line = numbers::<L>(line).iter_mut();
                    match column.try_as_col_major() {
                        Some(column) => line.zip(column.as_slice()).for_each(|(y, &x)| *y = Real::narrow(x)),
                        None => line.zip(column.iter()).for_each(|(y, &x)| *y = Real::narrow(x)),
                    }
                }
            },
        );
        table
    }

    #[inline(always)]
    fn vectors(&self) -> &[L::Vector] {
        cast_slice(&self.storage[self.used.clone()])
    }

    #[inline(always)]
    fn vectors_mut(&mut self) -> &mut [L::Vector] {
        cast_slice_mut(&mut self.storage[self.used.clone()])
    }

    /// One line's numbers, with their padding.
    pub fn line(&self, index: usize) -> &[L::Real] {
        cast_slice(&self.vectors()[index * self.width..][..self.width])
    }

    /// The first lines, as scratch space.
    #[inline(always)]
    pub fn scratch<const N: usize>(&mut self) -> [&mut [L::Vector]; N] {
        let (width, mut rest) = (self.width, self.vectors_mut());
        std::array::from_fn(|_| rest.split_off_mut(..width).expect("there are enough lines"))
    }

    /// `out[e] += line(partners[e])·x`.
    #[inline(always)]
    pub fn project(&self, partners: &[u32], x: &[L::Vector], out: &mut [L::Real]) {
        by_tiles!(self.project_tile(partners, x, &mut *out));
    }

    /// `sum += Σ weights[e]·line(partners[e])`.
    #[inline(always)]
    pub fn combine(&self, partners: &[u32], weights: &[L::Real], sum: &mut [L::Vector]) {
        by_tiles!(self.combine_tile(partners, weights, &mut *sum));
    }

    /// `sum += Σ weights[e]·line(partners[e])²`, entrywise.
    #[inline(always)]
    pub fn combine_squares(&self, partners: &[u32], weights: &[L::Real], sum: &mut [L::Vector]) {
        by_tiles!(self.squares_tile(partners, weights, &mut *sum));
    }

    /// `line(partners[e]) += weights[e]·x`.
    #[inline(always)]
    pub fn spread(&mut self, partners: &[u32], weights: &[L::Real], x: &[L::Vector]) {
        by_tiles!(self.spread_tile(partners, weights, x));
    }

    #[inline(always)]
    fn project_tile<const W: usize>(
        &self,
        offset: usize,
        (partners, x, out): (&[u32], &[L::Vector], &mut [L::Real]),
    ) {
        let (lanes, width, vectors) = (self.lanes, self.width, &self.vectors()[offset..]);
        let x = *tile::<_, W>(x, offset);
        for (&partner, out) in partners.iter().zip(out) {
            let line = tile::<_, W>(vectors, partner as usize * width);
            let mut sums = lanes.mul(line[0], x[0]);
            for k in 1..W {
                sums = lanes.fma(line[k], x[k], sums);
            }
            *out += lanes.sum(sums);
        }
    }

    #[inline(always)]
    fn combine_tile<const W: usize>(&self, offset: usize, terms: Terms<L>) {
        self.sum_tile::<W, false>(offset, terms);
    }

    #[inline(always)]
    fn squares_tile<const W: usize>(&self, offset: usize, terms: Terms<L>) {
        self.sum_tile::<W, true>(offset, terms);
    }

    #[inline(always)]
    fn sum_tile<const W: usize, const SQUARED: bool>(
        &self,
        offset: usize,
        (partners, weights, sum): Terms<L>,
    ) {
        let (lanes, width, vectors) = (self.lanes, self.width, &self.vectors()[offset..]);
        // Even and odd entries have their own sums, so that one addition need not wait for the last.
        let (mut even, mut odd) = (*tile::<_, W>(sum, offset), [lanes.zero(); W]);
        let ((pairs, last), (weight_pairs, last_weight)) =
            (partners.as_chunks::<2>(), weights[..partners.len()].as_chunks::<2>());
        for (pair, weights) in pairs.iter().zip(weight_pairs) {
            add_line::<L, W, SQUARED>(lanes, &mut even, weights[0], tile(vectors, pair[0] as usize * width));
            let other = if W <= TILE / 2 { &mut odd } else { &mut even };
            add_line::<L, W, SQUARED>(lanes, other, weights[1], tile(vectors, pair[1] as usize * width));
        }
        if let ([partner], [weight]) = (last, last_weight) {
            add_line::<L, W, SQUARED>(lanes, &mut even, *weight, tile(vectors, *partner as usize * width));
        }
        for k in 0..W {
            sum[offset + k] = lanes.add(even[k], odd[k]);
        }
    }

    #[inline(always)]
    fn spread_tile<const W: usize>(
        &mut self,
        offset: usize,
        (partners, weights, x): (&[u32], &[L::Real], &[L::Vector]),
    ) {
        let (lanes, width, x) = (self.lanes, self.width, *tile::<_, W>(x, offset));
        let vectors = &mut self.vectors_mut()[offset..];
        for (&partner, &weight) in partners.iter().zip(weights) {
            let start = partner as usize * width;
            lanes.add_scaled(&mut vectors[start..start + W], weight, &x);
        }
    }
}

/// Partners, their weights, and the sum to add to.
type Terms<'a, L> = (&'a [u32], &'a [<L as Lanes>::Real], &'a mut [<L as Lanes>::Vector]);

#[inline(always)]
fn tile<V, const W: usize>(vectors: &[V], start: usize) -> &[V; W] {
    vectors[start..start + W].try_into().expect("the range has that length")
}

#[inline(always)]
fn add_line<L: Lanes, const W: usize, const SQUARED: bool>(
    lanes: L,
    sums: &mut [L::Vector; W],
    weight: L::Real,
    line: &[L::Vector; W],
) {
    let weight = lanes.splat(weight);
    for k in 0..W {
        sums[k] = lanes.fma(if SQUARED { lanes.mul(weight, line[k]) } else { weight }, line[k], sums[k]);
    }
}
