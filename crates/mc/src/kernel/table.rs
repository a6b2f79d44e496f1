//! A factor padded to whole vectors, and the loops that visit the lines that one row's entries name.

use std::ops::Range;

use pulp::bytemuck::{cast_slice, cast_slice_mut};
use rankfold_linalg::MatRef;
use rankfold_linalg::memory::zeroed;

use super::lanes::Lanes;

/// The most vectors of a line that one loop keeps in registers.
const TILE: usize = 8;
const CACHE_LINE: usize = 64;

/// Vectors that start on a cache line.
pub struct Aligned<L: Lanes> {
    storage: Vec<L::Real>,
    used: Range<usize>,
}

impl<L: Lanes> Aligned<L> {
    /// Zeros for `lines` lines of at least `length` numbers.
    pub fn zeros(length: usize, lines: usize) -> Self {
        let size = length.next_multiple_of(L::COUNT) * lines;
        let storage = zeroed::<L::Real>(size + CACHE_LINE);
        let start = storage.as_ptr().align_offset(CACHE_LINE);
        Self { storage, used: start..start + size }
    }

    #[inline(always)]
    fn vectors(&self) -> &[L::Vector] {
        cast_slice(&self.storage[self.used.clone()])
    }

    #[inline(always)]
    fn vectors_mut(&mut self) -> &mut [L::Vector] {
        cast_slice_mut(&mut self.storage[self.used.clone()])
    }

    /// The vectors as `N` lines of equal length.
    #[inline(always)]
    pub fn lines<const N: usize>(&mut self) -> [&mut [L::Vector]; N] {
        let mut rest = self.vectors_mut();
        let width = rest.len() / N;
        std::array::from_fn(|_| rest.split_off_mut(..width).expect("the lines share the vectors"))
    }
}

/// The same few vectors of every line, side by side.
struct Tile<L: Lanes> {
    /// Which vectors of a line they are.
    span: Range<usize>,
    lines: Aligned<L>,
}

/// Lines of equal length, each a whole number of vectors. They are cut into tiles.
pub struct Table<L: Lanes> {
    lanes: L,
    tiles: Vec<Tile<L>>,
}

/// Runs `$body` with the constant `$name` set to a tile's width, so that the compiler can keep a line in registers.
macro_rules! with_width {
    ($lanes:expr, $tile:ident, $name:ident => $body:expr) => {
        with_width!($lanes, $tile, $name => $body, 1 2 3 4 5 6 7 8)
    };
    ($lanes:expr, $tile:ident, $name:ident => $body:expr, $($width:literal)*) => {
        match $tile.span.len() {
            $($width => $lanes.compiled(#[inline(always)] || { const $name: usize = $width; $body }),)*
            _ => unreachable!("a tile has 1 to {TILE} vectors"),
        }
    };
}

impl<L: Lanes> Table<L> {
    /// `lines` lines of at least `length` zeros.
    pub fn zeros(lanes: L, length: usize, lines: usize) -> Self {
        let width = length.div_ceil(L::COUNT);
        let tile = |start: usize| {
            let span = start..width.min(start + TILE);
            Tile { lines: Aligned::zeros(span.len() * L::COUNT, lines), span }
        };
        Self { lanes, tiles: (0..width).step_by(TILE).map(tile).collect() }
    }

    /// A line for each column of `factor`.
    pub fn new(lanes: L, factor: MatRef<f64>) -> Self {
        let mut table = Self::zeros(lanes, factor.nrows(), factor.ncols());
        for Tile { span, lines } in &mut table.tiles {
            let part = factor.get(span.start * L::COUNT..factor.nrows().min(span.end * L::COUNT), ..);
            lanes.compiled(
                #[inline(always)]
                || {
                    for (index, line) in lines.vectors_mut().chunks_exact_mut(span.len()).enumerate() {
                        lanes.read_column(part, index, line);
                    }
                },
            );
        }
        table
    }

    /// `out += line(index)`.
    #[inline(always)]
    pub fn add_line_to(&self, index: usize, out: &mut [f64]) {
        for Tile { span, lines } in &self.tiles {
            let line = &lines.vectors()[index * span.len()..][..span.len()];
            self.lanes.add_widened(line, &mut out[span.start * L::COUNT..]);
        }
    }

    /// `out[e] += line(partners[e])·x`.
    #[inline(always)]
    pub fn project(&self, partners: &[u32], x: &[L::Vector], out: &mut [L::Real]) {
        for tile in &self.tiles {
            with_width!(self.lanes, tile, W => tile.project::<W>(self.lanes, partners, x, out));
        }
    }

    /// `sum += Σ weights[e]·line(partners[e])`.
    #[inline(always)]
    pub fn combine(&self, partners: &[u32], weights: &[L::Real], sum: &mut [L::Vector]) {
        for tile in &self.tiles {
            with_width!(self.lanes, tile, W => tile.combine::<W, false>(self.lanes, partners, weights, sum));
        }
    }

    /// `sum += Σ weights[e]·line(partners[e])²`, entrywise.
    #[inline(always)]
    pub fn combine_squares(&self, partners: &[u32], weights: &[L::Real], sum: &mut [L::Vector]) {
        for tile in &self.tiles {
            with_width!(self.lanes, tile, W => tile.combine::<W, true>(self.lanes, partners, weights, sum));
        }
    }

    /// `line(partners[e]) += weights[e]·x`.
    #[inline(always)]
    pub fn spread(&mut self, partners: &[u32], weights: &[L::Real], x: &[L::Vector]) {
        let lanes = self.lanes;
        for tile in &mut self.tiles {
            with_width!(lanes, tile, W => tile.spread::<W>(lanes, partners, weights, x));
        }
    }
}

impl<L: Lanes> Tile<L> {
    /// This tile's part of a line.
    #[inline(always)]
    fn part<const W: usize>(&self, line: &[L::Vector]) -> [L::Vector; W] {
        *line[self.span.start..].first_chunk().expect("a line covers its tiles")
    }

    #[inline(always)]
    fn project<const W: usize>(&self, lanes: L, partners: &[u32], x: &[L::Vector], out: &mut [L::Real]) {
        let (lines, x) = (self.lines.vectors().as_chunks::<W>().0, self.part::<W>(x));
        let ((fours, rest), (out_fours, out_rest)) =
            (partners.as_chunks::<4>(), out[..partners.len()].as_chunks_mut::<4>());
        for (four, out) in fours.iter().zip(out_fours) {
            let mut sums = [lanes.zero(); 4];
            for at in 0..4 {
                sums[at] = products(lanes, &lines[four[at] as usize], &x);
            }
            lanes.add_sums(sums, out);
        }
        for (&partner, out) in rest.iter().zip(out_rest) {
            *out += lanes.sum(products(lanes, &lines[partner as usize], &x));
        }
    }

    #[inline(always)]
    fn combine<const W: usize, const SQUARED: bool>(
        &self,
        lanes: L,
        partners: &[u32],
        weights: &[L::Real],
        sum: &mut [L::Vector],
    ) {
        let lines = self.lines.vectors().as_chunks::<W>().0;
        // Narrow lines take turns at several sums, so that one addition need not wait for the last.
        let turns = if W <= 2 { 4 } else { TILE / W };
        let mut sums = [self.part::<W>(sum), [lanes.zero(); W], [lanes.zero(); W], [lanes.zero(); W]];
        let ((fours, rest), (weight_fours, weight_rest)) =
            (partners.as_chunks::<4>(), weights[..partners.len()].as_chunks::<4>());
        for (four, weights) in fours.iter().zip(weight_fours) {
            for at in 0..4 {
                add_line::<L, W, SQUARED>(
                    lanes,
                    &mut sums[at % turns],
                    weights[at],
                    &lines[four[at] as usize],
                );
            }
        }
        for (&partner, &weight) in rest.iter().zip(weight_rest) {
            add_line::<L, W, SQUARED>(lanes, &mut sums[0], weight, &lines[partner as usize]);
        }
        for turn in 1..turns {
            let other = sums[turn];
            for (sum, other) in sums[0].iter_mut().zip(other) {
                *sum = lanes.add(*sum, other);
            }
        }
        sum[self.span.start..][..W].copy_from_slice(&sums[0]);
    }

    #[inline(always)]
    fn spread<const W: usize>(&mut self, lanes: L, partners: &[u32], weights: &[L::Real], x: &[L::Vector]) {
        let x = self.part::<W>(x);
        let lines = self.lines.vectors_mut().as_chunks_mut::<W>().0;
        for (&partner, &weight) in partners.iter().zip(weights) {
            add_line::<L, W, false>(lanes, &mut lines[partner as usize], weight, &x);
        }
    }
}

/// A vector whose sum is `line·x`.
#[inline(always)]
fn products<L: Lanes, const W: usize>(lanes: L, line: &[L::Vector; W], x: &[L::Vector; W]) -> L::Vector {
    let mut sums = lanes.mul(line[0], x[0]);
    for k in 1..W {
        sums = lanes.fma(line[k], x[k], sums);
    }
    sums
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
