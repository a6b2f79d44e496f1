//! The SVD from the eigenvectors of the smaller Gram matrix.

use faer::{Accum, Mat, MatRef};

use super::{FullSvd, Operand, SvdEngine, count_above, with_entries};
use crate::gram::deflated_gram;
use crate::{Eigen, LowRank, Result, Scalar, cast, gram, multiply, scale_columns};

/// A Gram matrix squares the condition number. Past this ratio of the largest singular value to the cutoff,
/// it blurs the cutoff in double precision.
pub(super) const DOUBLE_RANGE: f64 = 1e5;
/// Past this ratio, a single-precision Gram matrix rounds worse than the operand itself.
const SINGLE_RANGE: f64 = 20.0;

/// An engine that costs one Gram matrix and its eigendecomposition. It is the fastest at high rank.
///
/// Where the cutoff is too small for a Gram matrix to resolve, it falls back on [`FullSvd`].
#[derive(Debug, Clone)]
pub struct GramSvd<T> {
    max_rank: Option<usize>,
    /// The last operand's few dominant vectors. Without them, single precision is not accurate enough.
    dominant: Option<Mat<T>>,
}

impl<T> Default for GramSvd<T> {
    fn default() -> Self {
        Self { max_rank: None, dominant: None }
    }
}

impl<T: Scalar> GramSvd<T> {
    /// An engine for operands whose shorter side is `side`, and which are expected to have no singular value
    /// far above the cutoff. It tries single precision from the first call.
    pub fn flat(side: usize) -> Self {
        Self { max_rank: None, dominant: T::IS_SINGLE.then(|| Mat::zeros(side, 0)) }
    }

    /// Limits the number of triplets returned.
    pub fn capped(self, max_rank: Option<usize>) -> Self {
        Self { max_rank, ..self }
    }

    /// The eigenpairs of the Gram matrix that lie above the cutoff's square.
    fn eigen(&mut self, wide: MatRef<T>, cutoff: f64) -> Result<Eigen<T>> {
        let (rows, most) = (wide.nrows(), self.max_rank.unwrap_or(usize::MAX));
        let leading = |gram: &Mat<T::Double>| Eigen::<T>::above(gram.as_ref(), cutoff * cutoff, most);
        let count_past =
            |eigen: &Eigen<T>, range: f64| count_above(&eigen.values, (range * cutoff).powi(2), None);
        let mut quick = None;
        if let Some(dominant) = self.dominant.take().filter(|dominant| dominant.nrows() == rows) {
            let gram = deflated_gram(wide, dominant.as_ref());
            // The operand may have changed since those vectors were found.
            let along = crate::product(gram.as_ref(), cast::<T, T::Double>(dominant.as_ref()).as_ref());
            let eigen = leading(&gram)?;
            let captured = |j: usize| crate::norm(along.subcols(j, 1)) > 0.999 * eigen.values[j];
            let needed = count_past(&eigen, 2.0 * SINGLE_RANGE);
            quick = (needed <= dominant.ncols() && (0..needed.min(1)).all(captured)).then_some(eigen);
        }
        let eigen = quick.map_or_else(|| leading(&gram(wide)), Ok)?;
        let dominant = count_past(&eigen, SINGLE_RANGE);
        let squares_fit = cutoff > 1e-12 && eigen.values.first().is_none_or(|&square| square < 1e30);
        if T::IS_SINGLE && 8 * dominant <= rows && squares_fit {
            self.dominant = Some(eigen.vectors.subcols(0, dominant).to_owned());
        }
        Ok(eigen)
    }

    fn of_wide(&mut self, wide: MatRef<T>, cutoff: f64, out: &mut LowRank<T>) -> Result<()> {
        let eigen = self.eigen(wide, cutoff)?;
        out.s = eigen.values.iter().map(|square| square.sqrt()).collect();
        let largest = out.s.first().copied().unwrap_or(0.0);
        let smallest_needed = if Some(out.s.len()) == self.max_rank { out.s.last() } else { None };
        if largest > DOUBLE_RANGE * smallest_needed.unwrap_or(&cutoff) {
            return FullSvd { max_rank: self.max_rank }.above(&wide, cutoff, out);
        }
        out.u = eigen.vectors;
        let mut to_right = out.u.clone();
        scale_columns(&mut to_right, out.s.iter().map(|value| value.recip()));
        out.v.resize_with(wide.ncols(), out.s.len(), |_, _| T::default());
        multiply(out.v.as_mut(), Accum::Replace, wide.adjoint(), to_right.as_ref(), 1.0);
        Ok(())
    }
}

impl<T: Scalar> SvdEngine<T> for GramSvd<T> {
    fn above(&mut self, operand: &dyn Operand<T>, cutoff: f64, out: &mut LowRank<T>) -> Result<()> {
        with_entries(operand, |matrix| {
            if matrix.nrows() <= matrix.ncols() {
                return self.of_wide(matrix, cutoff, out);
            }
            let mut transpose = std::mem::take(out).into_adjoint();
            self.of_wide(matrix.transpose(), cutoff, &mut transpose)?;
            *out = transpose.into_transpose();
            Ok(())
        })
    }
}
