//! Large working arrays.

use std::ops::{Deref, DerefMut};

use faer::{Mat, MatMut, MatRef};

use crate::Scalar;
use crate::matrix::map_into;

/// A column-major matrix with no padding, so that a fused kernel can run over it as one slice.
#[derive(Debug, Clone)]
pub struct Dense<T> {
    entries: Vec<T>,
    rows: usize,
    cols: usize,
}

impl<T: Scalar> Dense<T> {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, cols: usize) -> Self {
        // Real zeros come from the system untouched, so the advice is still in time.
        let entries = vec![T::default(); rows * cols];
        prefer_huge_pages(entries.as_ptr(), rows * cols);
        Self { entries, rows, cols }
    }

    /// A new matrix of `f` of each entry.
    pub fn map<U: Copy + Sync>(matrix: MatRef<U>, f: impl Fn(U) -> T + Sync) -> Self {
        let mut out = Self::zeros(matrix.nrows(), matrix.ncols());
        map_into(out.view_mut(), matrix, f);
        out
    }

    /// The entries, column by column.
    pub fn into_vec(self) -> Vec<T> {
        self.entries
    }

    /// The entries as a matrix.
    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice(&self.entries, self.rows, self.cols)
    }

    /// The entries as a mutable matrix.
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::from_column_major_slice_mut(&mut self.entries, self.rows, self.cols)
    }
}

impl<T> Deref for Dense<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.entries
    }
}

impl<T> DerefMut for Dense<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.entries
    }
}

/// A matrix of zeros. A large one is ready several times sooner than by `Mat::zeros`.
pub fn zeros<T: Scalar>(rows: usize, cols: usize) -> Mat<T> {
    let mut matrix = Mat::with_capacity(rows, cols);
    prefer_huge_pages(matrix.as_ptr(), rows * cols);
    matrix.resize_with(rows, cols, |_, _| T::default());
    matrix
}

/// Asks Linux to back a fresh allocation with huge pages. Faulting in small ones, one by one, costs more
/// than a pass of arithmetic over them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages<T>(start: *const T, length: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let bytes = (length * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        // SAFETY: the range lies within one allocation, and this advice changes neither its contents nor
        // its validity. A refusal costs only speed.
        unsafe {
            libc::madvise(start.wrapping_byte_add(skipped).cast_mut().cast(), bytes, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: *const T, _: usize) {}
