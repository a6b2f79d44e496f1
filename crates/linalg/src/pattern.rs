//! The places of a matrix's known entries.

use std::ops::Range;

/// Which entries are known, row by row, with each row's columns in ascending order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    pub(crate) cols: usize,
    pub(crate) starts: Vec<usize>,
    pub(crate) columns: Vec<u32>,
}

impl Pattern {
    /// Rows and columns.
    #[inline]
    pub fn shape(&self) -> (usize, usize) {
        (self.starts.len() - 1, self.cols)
    }

    /// Where each row's entries start, and then how many there are in all.
    #[inline]
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    /// Where one row's entries lie among all.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The columns that are known in one row.
    #[inline]
    pub fn columns(&self, row: usize) -> &[u32] {
        &self.columns[self.span(row)]
    }

    /// Each entry's row and column, in order.
    pub fn positions(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.shape().0).flat_map(move |row| self.columns(row).iter().map(move |&col| (row, col as usize)))
    }

    /// The rows in this many runs, with about equal numbers of entries.
    pub fn shares(&self, count: usize) -> Vec<Range<usize>> {
        let rows = self.shape().0;
        let cut = |share: usize| match share == count {
            true => rows,
            false => self.starts.partition_point(|&start| start < self.starts[rows] * share / count),
        };
        (0..count).map(|share| cut(share)..cut(share + 1)).collect()
    }

    /// How many entries each row has.
    pub fn row_counts(&self) -> Vec<usize> {
        self.starts.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// How many entries each column has.
    pub fn col_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.cols];
        self.columns.iter().for_each(|&col| counts[col as usize] += 1);
        counts
    }
}
