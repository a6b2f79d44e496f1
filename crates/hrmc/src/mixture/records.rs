//! Records with holes, indexed for conditioning.

use rankfold_linalg::{Mat, MatRef};

/// Records over the same features, in which NaN marks a hole.
#[derive(Debug, Clone)]
pub struct Records {
    values: Mat<f64>,
    /// For each record, its missing features and then its observed ones, both ascending.
    features: Vec<u32>,
    hole_counts: Vec<usize>,
    /// The records from fewest holes to most, so that neighbours pose systems of one size.
    order: Vec<usize>,
}

impl Records {
    /// From a matrix with one record a **column**.
    pub fn new(values: Mat<f64>) -> Self {
        let mut features = Vec::with_capacity(values.nrows() * values.ncols());
        let mut hole_counts = Vec::with_capacity(values.ncols());
        for record in 0..values.ncols() {
            let cells = || values.col_as_slice(record).iter().zip(0..);
            features.extend(cells().filter(|cell| cell.0.is_nan()).map(|cell| cell.1));
            hole_counts.push(features.len() - record * values.nrows());
            features.extend(cells().filter(|cell| !cell.0.is_nan()).map(|cell| cell.1));
        }
        let mut order: Vec<usize> = (0..values.ncols()).collect();
        order.sort_by_key(|&record| hole_counts[record]);
        Self { values, features, hole_counts, order }
    }

    /// Features × records.
    pub fn values(&self) -> MatRef<'_, f64> {
        self.values.as_ref()
    }

    /// The number of records.
    pub fn count(&self) -> usize {
        self.values.ncols()
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.values.nrows()
    }

    /// Whether there are many features, and fewer records.
    pub fn is_wide(&self) -> bool {
        const MIN_FEATURES: usize = 30;
        self.width() >= MIN_FEATURES && self.count() < self.width()
    }

    pub(super) fn order(&self) -> &[usize] {
        &self.order
    }

    pub(super) fn record(&self, record: usize) -> &[f64] {
        self.values.col_as_slice(record)
    }

    #[inline]
    pub(super) fn holes(&self, record: usize) -> &[u32] {
        &self.features[record * self.width()..][..self.hole_counts[record]]
    }

    #[inline]
    pub(super) fn observed(&self, record: usize) -> &[u32] {
        &self.features[record * self.width() + self.hole_counts[record]..(record + 1) * self.width()]
    }
}
