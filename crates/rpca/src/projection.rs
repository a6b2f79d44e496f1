//! Splitting new columns against a subspace that is already known.

use rankfold_admm_core::{Admm, Balancing, Driver, Limits, Observer, Report};
use rankfold_linalg::statistics::median;
use rankfold_linalg::{
    Accum, Double, Error, Mat, MatMut, MatRef, Real, Result, Scalar, cast, map, multiply, product,
    scale_columns, thin_svd,
};
use rankfold_prox_ops::Prox;

use crate::problem::check_entries;
use crate::{Method, Options};

/// New columns, split into a part within a subspace and a sparse rest.
#[derive(Debug, Clone)]
pub struct Projection<T> {
    /// The part within the subspace. It fills the missing entries.
    pub low_rank: Mat<T>,
    /// The rest, which is zero at the missing entries.
    pub sparse: Mat<T>,
    /// How the solve went.
    pub report: Report,
}

/// Finds for each column the point in the span of `basis` with the least absolute error on its observed
/// entries, which outliers do not drag as they would a least-squares projection.
///
/// `basis` is usually the factor `u` of an earlier [`decompose`](crate::decompose). Of the options only the
/// limits apply: `tol`, by default 1e-6, is on the relative residuals of an ADMM.
pub fn project<T: Scalar>(
    basis: MatRef<T>,
    columns: MatRef<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Projection<T>> {
    let Options { tol, max_iter, time_limit, seed, .. } = *options;
    if *options != (Options { method: Method::Auto, tol, max_iter, time_limit, seed, ..Options::default() }) {
        return Err(Error::input("a projection takes only the options `tol`, `max_iter` and `time_limit`"));
    }
    let limits = Limits::new(1e-6, 5000).overridden(tol, max_iter, time_limit)?;
    if basis.nrows() != columns.nrows() {
        let (expected, found) = (basis.nrows(), columns.nrows());
        return Err(Error::input(format!(
            "the columns have {found} entries, but those of the basis have {expected}"
        )));
    }
    // Transposed, a row that is missing throughout would be refused, and here the basis fills it.
    let filled = |i: usize, j: usize| if j < columns.ncols() { columns[(i, j)] } else { T::default() };
    check_entries(Mat::from_fn(columns.nrows(), columns.ncols() + 1, filled).as_ref(), f64::INFINITY)?;

    let mut span = thin_svd(cast::<T, T::Double>(basis).as_ref())?;
    let null = span.nuclear_norm() * T::EPSILON;
    span.map_values(|_, value| if value > null { value } else { 0.0 });

    // Columns are separate problems, so each is brought to its own typical size of one.
    let typical = |column: rankfold_linalg::faer::ColRef<T>| {
        median(&mut column.iter().map(|x| x.magnitude()).filter(|&size| size > 0.0).collect::<Vec<_>>())
    };
    let scales: Vec<f64> = columns.col_iter().map(|column| typical(column).unwrap_or(1.0)).collect();
    let mut data = cast::<T, T::Double>(columns);
    scale_columns(&mut data, scales.iter().map(|scale| scale.recip()));

    let start = Mat::zeros(data.nrows(), data.ncols());
    let mut admm = Admm::new(AbsoluteError(data), Span(span.u), start, 1.0, Balancing::default());
    let report = Report { objective: None, ..Driver::new(limits, observer).solve(&mut admm)? };
    scale_columns(&mut admm.z, scales);
    let low_rank: Mat<T> = cast(admm.z.as_ref());
    Ok(Projection { sparse: map((columns - &low_rank).as_ref(), T::or_zero), low_rank, report })
}

/// The prox of `Σ |data − X|` over the observed entries.
struct AbsoluteError<D>(Mat<D>);

impl<D: Double> Prox<D> for AbsoluteError<D> {
    fn apply(&mut self, x: MatMut<D>, step: f64) -> Result<f64> {
        let mut total = 0.0;
        for (column, data) in x.col_iter_mut().zip(self.0.col_iter()) {
            for (x, &data) in column.iter_mut().zip(data.iter()) {
                *x += (data - *x).or_zero().clip(step);
                total += (data - *x).or_zero().size().widen();
            }
        }
        Ok(total)
    }
}

/// The projection on the span of orthonormal columns.
struct Span<D>(Mat<D>);

impl<D: Double> Prox<D> for Span<D> {
    fn apply(&mut self, x: MatMut<D>, _step: f64) -> Result<f64> {
        let coordinates = product(self.0.adjoint(), x.as_ref());
        multiply(x, Accum::Replace, self.0.as_ref(), coordinates.as_ref(), 1.0);
        Ok(0.0)
    }
}
