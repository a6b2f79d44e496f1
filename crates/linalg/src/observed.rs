//! A matrix of which only some entries are known.

use std::sync::Arc;

use faer::{Mat, MatRef};
use rand::seq::index;

use crate::memory::{reserved, zeroed};
use crate::random::Generator;
use crate::{Error, Pattern, Result, Scalar, cast, in_parallel, threads_for};

/// The most rows, and the most columns. A mistyped shape is refused before it exhausts memory.
pub const MAX_LINES: usize = 1 << 25;

/// A row, a column and the value there. Rows and columns count from zero.
pub type Triplet<T> = (u32, u32, T);

/// The known entries of a matrix. They are finite, and a known zero is an entry like any other.
#[derive(Debug, Clone, PartialEq)]
pub struct Observed<T> {
    pattern: Arc<Pattern>,
    values: Vec<T>,
}

fn check_shape((rows, cols): (usize, usize)) -> Result<()> {
    if rows.max(cols) > MAX_LINES {
        let limit = format!("the limit is {MAX_LINES} rows and as many columns");
        return Err(Error::input(format!("the matrix is {rows}×{cols}, but {limit}")));
    }
    Ok(())
}

fn refuse<T>(row: usize, col: u32, fault: &str) -> Result<T> {
    Err(Error::input(format!("the entry at row {}, column {} {fault}", row + 1, u64::from(col) + 1)))
}

impl<T: Scalar> Observed<T> {
    /// From entries in any order. A repeated position is refused. Messages count from one.
    pub fn new(shape: (usize, usize), triplets: &[Triplet<T>]) -> Result<Self> {
        Self::listed(shape, triplets.iter().copied())
    }

    /// [`Observed::new`] for entries that need not be stored. It goes over them twice.
    pub fn listed(shape: (usize, usize), triplets: impl Iterator<Item = Triplet<T>> + Clone) -> Result<Self> {
        let (rows, cols) = shape;
        check_shape(shape)?;
        let mut counts = vec![0; rows];
        // An adapted iterator is faster when it drives the loop itself.
        triplets.clone().try_for_each(|(row, col, value)| {
            if row as usize >= rows || col as usize >= cols {
                return refuse(row as usize, col, &format!("is outside a {rows}×{cols} matrix"));
            } else if value.is_missing() || value.is_unbounded() {
                return refuse(row as usize, col, "is not a finite number");
            }
            counts[row as usize] += 1;
            Ok(())
        })?;
        let starts = starts_of(&counts);
        let mut pattern = Pattern { cols, columns: zeroed(starts[rows]), starts };
        let (mut next, mut values) = (pattern.starts.clone(), zeroed(pattern.columns.len()));
        triplets.for_each(|(row, col, value)| {
            let at = &mut next[row as usize];
            (pattern.columns[*at], values[*at]) = (col, value);
            *at += 1;
        });
        let mut pairs = Vec::new();
        for row in 0..rows {
            let span = pattern.span(row);
            let (columns, values) = (&mut pattern.columns[span.clone()], &mut values[span]);
            if !columns.is_sorted() {
                pairs.extend(columns.iter().copied().zip(values.iter().copied()));
                pairs.sort_unstable_by_key(|pair| pair.0);
                pairs.drain(..).enumerate().for_each(|(at, pair)| (columns[at], values[at]) = pair);
            }
            if let Some(pair) = columns.windows(2).find(|pair| pair[0] == pair[1]) {
                return refuse(row, pair[0], "is given twice");
            }
        }
        Ok(Self { pattern: Arc::new(pattern), values })
    }

    /// The entries of a dense matrix that are not NaN.
    pub fn from_dense(matrix: MatRef<T>) -> Result<Self> {
        Self::gathered(matrix)
    }

    /// [`Observed::from_dense`] for a matrix of any scalar type.
    pub fn gathered<U: Scalar>(matrix: MatRef<U>) -> Result<Self> {
        /// Rows that are turned over at a time, so that each can be read as a slice.
        const BAND: usize = 16;
        let (rows, cols) = matrix.shape();
        check_shape((rows, cols))?;
        let (mut starts, mut columns, mut values, mut count) = (vec![0], Vec::new(), Vec::new(), 0);
        for top in (0..rows).step_by(BAND) {
            let band: Mat<T> = cast(matrix.subrows(top, BAND.min(rows - top)).transpose());
            for line in 0..band.ncols() {
                columns.resize(count + cols, 0);
                values.resize(count + cols, T::default());
                // Holes fall at random, so every entry is written, and a branch on them would be mispredicted.
                for (&value, col) in band.col_as_slice(line).iter().zip(0..) {
                    (columns[count], values[count]) = (col, value);
                    count += usize::from(!value.is_missing());
                }
                if let Some(at) = (starts[top + line]..count).find(|&at| values[at].is_unbounded()) {
                    return refuse(top + line, columns[at], "is not a finite number");
                }
                starts.push(count);
            }
        }
        columns.truncate(count);
        values.truncate(count);
        Ok(Self { pattern: Arc::new(Pattern { cols, starts, columns }), values })
    }

    /// A dense matrix with `filler` where nothing is known.
    pub fn to_dense(&self, filler: T) -> Mat<T> {
        let mut dense = Mat::full(self.shape().0, self.shape().1, filler);
        self.iter().for_each(|(row, col, value)| dense[(row, col)] = value);
        dense
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.pattern.shape()
    }

    /// How many entries are known.
    pub fn count(&self) -> usize {
        self.values.len()
    }

    /// The share of all entries that are known.
    pub fn share(&self) -> f64 {
        self.count() as f64 / (self.shape().0 as f64 * self.shape().1 as f64)
    }

    /// Where the entries are.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// The values, in the pattern's order.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Each entry's row, column and value, row by row.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize, T)> + Clone {
        (0..self.shape().0).flat_map(move |row| {
            let pairs = self.pattern.columns(row).iter().zip(&self.values[self.pattern.span(row)]);
            pairs.map(move |(&col, &value)| (row, col as usize, value))
        })
    }

    /// The same pattern, shared, with `f(row, column, value)` for values. `f` must keep them finite.
    pub fn map<U>(&self, mut f: impl FnMut(usize, usize, T) -> U) -> Observed<U> {
        let mut values = reserved(self.count());
        self.iter().for_each(|(row, col, value)| values.push(f(row, col, value)));
        Observed { pattern: Arc::clone(&self.pattern), values }
    }

    /// Replaces each value by `f(row, column, value)`, which must be finite.
    pub fn update(&mut self, f: impl Fn(usize, usize, T) -> T) {
        for row in 0..self.shape().0 {
            let pairs = self.pattern.columns(row).iter().zip(&mut self.values[self.pattern.span(row)]);
            pairs.for_each(|(&col, value)| *value = f(row, col as usize, *value));
        }
    }

    /// A copy with rows and columns exchanged, and no conjugation.
    pub fn transposed(&self) -> Self {
        /// Moving one entry takes as long as about this many multiply-adds.
        const COST: usize = 64;
        let ((rows, cols), starts) = (self.shape(), starts_of(&self.pattern.col_counts()));
        let (mut columns, mut values) = (zeroed(self.count()), zeroed(self.count()));
        let threads = threads_for(COST * self.count());
        let (mut other_columns, mut other_values) = (&mut columns[..], &mut values[..]);
        let share = |share: usize| {
            let own = share * cols / threads..(share + 1) * cols / threads;
            let count = starts[own.end] - starts[own.start];
            Some((own, other_columns.split_off_mut(..count)?, other_values.split_off_mut(..count)?))
        };
        in_parallel((0..threads).filter_map(share), |(own, columns, values)| {
            let mut next: Vec<usize> =
                starts[own.clone()].iter().map(|start| start - starts[own.start]).collect();
            for row in 0..rows {
                let entries = self.pattern.columns(row).iter().zip(&self.values[self.pattern.span(row)]);
                for (&col, &value) in entries.filter(|entry| own.contains(&(*entry.0 as usize))) {
                    let at = &mut next[col as usize - own.start];
                    (columns[*at], values[*at]) = (row as u32, value);
                    *at += 1;
                }
            }
        });
        Self { pattern: Arc::new(Pattern { cols: rows, starts, columns }), values }
    }

    /// Splits off `count` entries at random, or all if there are fewer. Returns the rest, then those.
    pub fn hold_out(&self, count: usize, generator: &mut Generator) -> (Self, Self) {
        let mut held = index::sample(generator, self.count(), count.min(self.count())).into_vec();
        held.sort_unstable();
        let held_before = |start: &usize| held.partition_point(|at| at < start);
        let part = |starts: Vec<usize>, columns: Vec<u32>, values: Vec<T>| Self {
            pattern: Arc::new(Pattern { cols: self.pattern.cols, starts, columns }),
            values,
        };
        let (starts, columns) = (&self.pattern.starts, &self.pattern.columns);
        let rest = starts.iter().map(|start| start - held_before(start)).collect();
        (
            part(rest, without(columns, &held), without(&self.values, &held)),
            part(
                starts.iter().map(held_before).collect(),
                picked(columns, &held),
                picked(&self.values, &held),
            ),
        )
    }
}

/// Where each row starts, and the last ends, given how many entries each has.
fn starts_of(counts: &[usize]) -> Vec<usize> {
    let mut starts = vec![0; counts.len() + 1];
    counts.iter().enumerate().for_each(|(row, count)| starts[row + 1] = starts[row] + count);
    starts
}

fn picked<T: Copy>(items: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&at| items[at]).collect()
}

fn without<T: Copy>(items: &[T], ascending: &[usize]) -> Vec<T> {
    let mut rest = reserved(items.len() - ascending.len());
    let mut start = 0;
    for &end in ascending.iter().chain([&items.len()]) {
        rest.extend_from_slice(&items[start..end]);
        start = end + 1;
    }
    rest
}
