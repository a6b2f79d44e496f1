//! Projections: the proximal operators of constraints. They ignore the step, and their value is zero.

use rankfold_linalg::{
    Accum, Error, Mat, MatMut, MatRef, Real, Result, Scalar, multiply, norm, product, require_non_negative,
    scale_columns, thin_svd,
};

use crate::Prox;

fn map_in_place<T: Scalar>(x: MatMut<T>, f: impl Fn(T) -> T) {
    x.col_iter_mut().flat_map(|column| column.iter_mut()).for_each(|entry| *entry = f(*entry));
}

/// The projection on real matrices with `X ≥ 0`.
#[derive(Debug, Clone, Copy)]
pub struct NonNegative;

impl<T: Scalar> Prox<T> for NonNegative {
    fn apply(&mut self, x: MatMut<T>, step: f64) -> Result<f64> {
        Bounds { lower: 0.0, upper: f64::INFINITY }.apply(x, step)
    }
}

/// The projection on the box of real matrices with `lower ≤ X ≤ upper`.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// The least value allowed.
    pub lower: f64,
    /// The greatest value allowed.
    pub upper: f64,
}

impl<T: Scalar> Prox<T> for Bounds {
    fn apply(&mut self, x: MatMut<T>, _step: f64) -> Result<f64> {
        let Self { lower, upper } = *self;
        if lower.partial_cmp(&upper).is_none_or(|order| order.is_gt()) {
            return Err(Error::input(format!("no number lies between {lower} and {upper}")));
        }
        map_in_place(x, |entry| T::of(entry.re().widen().clamp(lower, upper)));
        Ok(0.0)
    }
}

/// The projection on `‖X‖ ≤ radius`, in the Frobenius norm.
#[derive(Debug, Clone, Copy)]
pub struct Ball {
    /// The largest norm allowed.
    pub radius: f64,
}

impl<T: Scalar> Prox<T> for Ball {
    fn apply(&mut self, x: MatMut<T>, _step: f64) -> Result<f64> {
        require_non_negative("radius", self.radius)?;
        let size = norm(x.as_ref());
        if size > self.radius {
            let factor = Real::narrow(self.radius / size);
            map_in_place(x, |entry| entry.times(factor));
        }
        Ok(0.0)
    }
}

/// The projection on `A·X = B`, which is `X − A⁺(A·X − B)`. Rows of `A` may depend on each other.
#[derive(Debug, Clone)]
pub struct Affine<T> {
    /// An orthonormal basis of the row space of `A`.
    basis: Mat<T>,
    /// The coordinates in that basis which every solution shares.
    coordinates: Mat<T>,
}

impl<T: Scalar> Affine<T> {
    /// Factors `a` once. It is an error if the equations have no solution.
    pub fn new(a: MatRef<T>, b: MatRef<T>) -> Result<Self> {
        if a.nrows() != b.nrows() {
            return Err(Error::input(format!("A has {} rows, but B has {}", a.nrows(), b.nrows())));
        }
        let mut svd = thin_svd(a)?;
        let null = svd.s.first().unwrap_or(&0.0) * T::EPSILON * a.nrows().max(a.ncols()) as f64;
        svd.map_values(|_, value| if value > null { value } else { 0.0 });
        let reached = product(svd.u.as_ref(), product(svd.u.adjoint(), b).as_ref());
        if norm((b - reached).as_ref()) > T::EPSILON.sqrt() * norm(b) {
            return Err(Error::input("the equations A·X = B have no solution"));
        }
        scale_columns(&mut svd.u, svd.s.iter().map(|value| value.recip()));
        Ok(Self { coordinates: product(svd.u.adjoint(), b), basis: svd.v })
    }
}

impl<T: Scalar> Prox<T> for Affine<T> {
    fn apply(&mut self, x: MatMut<T>, _step: f64) -> Result<f64> {
        let (rows, cols) = (self.basis.nrows(), self.coordinates.ncols());
        if x.shape() != (rows, cols) {
            return Err(Error::input(format!(
                "X is {}×{}, but A·X = B needs {rows}×{cols}",
                x.nrows(),
                x.ncols()
            )));
        }
        let excess = product(self.basis.adjoint(), x.as_ref()) - &self.coordinates;
        multiply(x, Accum::Add, self.basis.as_ref(), excess.as_ref(), -1.0);
        Ok(0.0)
    }
}
