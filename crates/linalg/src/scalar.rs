//! Real and complex numbers in single and double precision, behind one trait.

use std::iter::Sum;
use std::ops::Neg;

use faer::traits::ComplexField;
use faer::{c32, c64};
use num_traits::{Float, NumAssign};
use pulp::bytemuck::Pod;

use crate::backend::{Decompositions, Eigenpairs, Kernels};

/// `f32` or `f64`: the type of a scalar's parts and size.
pub trait Real: Float + NumAssign + Pod + Default + Send + Sync {
    /// The nearest value to `x`.
    fn narrow(x: f64) -> Self;
    /// The same value in double precision.
    fn widen(self) -> f64;

    /// The smaller of the two, or `self` if either is NaN. Unlike `min`, this is one vector instruction.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        if self > limit { limit } else { self }
    }

    /// The larger of the two, or `self` if either is NaN.
    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        if self < limit { limit } else { self }
    }
}

/// One of `f32`, `f64`, `c32` and `c64`. The trait is sealed.
pub trait Scalar:
    ComplexField<Real: Real>
    + Kernels
    + Eigenpairs<Self::Double>
    + NumAssign
    + Neg<Output = Self>
    + Sum
    + Pod
    + Default
{
    /// The same kind of number in single precision.
    type Single: Scalar<Real = f32, Single = Self::Single, Double = Self::Double>;
    /// The same kind of number in double precision.
    type Double: Scalar<Real = f64, Single = Self::Single, Double = Self::Double> + Decompositions;
    /// The distance from one to the next larger number.
    const EPSILON: f64;
    /// Whether the precision is single.
    const IS_SINGLE: bool = Self::EPSILON > f64::EPSILON;

    /// A number from its parts. A real type drops `im`.
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    /// The real part.
    fn re(self) -> Self::Real;
    /// The imaginary part.
    fn im(self) -> Self::Real;

    /// A real number as this type.
    #[inline(always)]
    fn of(x: f64) -> Self {
        x.cast()
    }

    /// The nearest number of another type. A real type drops the imaginary part.
    #[inline(always)]
    fn cast<U: Scalar>(self) -> U {
        U::from_parts(Real::narrow(self.re().widen()), Real::narrow(self.im().widen()))
    }

    /// The complex conjugate.
    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }

    /// The product with a real number.
    #[inline(always)]
    fn times(self, factor: Self::Real) -> Self {
        Self::from_parts(self.re() * factor, self.im() * factor)
    }

    /// `Re(conj(self)·other)`, the real inner product.
    #[inline(always)]
    fn dot(self, other: Self) -> Self::Real {
        let real = self.re() * other.re();
        if Self::IS_REAL { real } else { real + self.im() * other.im() }
    }

    /// The absolute value. A complex one is squared on the way, so normalise extreme data first.
    #[inline(always)]
    fn size(self) -> Self::Real {
        if Self::IS_REAL { self.re().abs() } else { self.dot(self).sqrt() }
    }

    /// The absolute value in double precision, at any magnitude.
    #[inline(always)]
    fn magnitude(self) -> f64 {
        if Self::IS_REAL { self.re().widen().abs() } else { self.re().widen().hypot(self.im().widen()) }
    }

    /// The nearest number whose size is at most `limit`. NaN stays NaN.
    #[inline(always)]
    fn clip(self, limit: Self::Real) -> Self {
        if Self::IS_REAL {
            Self::from_parts(self.re().at_least(-limit).at_most(limit), self.im())
        } else {
            let size = self.size();
            if size > limit { self.times(limit / size) } else { self }
        }
    }

    /// Whether a part is NaN, which marks a missing entry.
    #[inline(always)]
    fn is_missing(self) -> bool {
        self.re().is_nan() | self.im().is_nan()
    }

    /// Whether a part is infinite.
    #[inline(always)]
    fn is_unbounded(self) -> bool {
        self.re().is_infinite() | self.im().is_infinite()
    }

    /// The number itself, or zero if it is missing.
    #[inline(always)]
    fn or_zero(self) -> Self {
        if self.is_missing() { Self::default() } else { self }
    }
}

/// `f64` or `c64`: a scalar in double precision.
pub trait Double: Scalar<Real = f64, Double = Self> {}

impl<T: Scalar<Real = f64, Double = T>> Double for T {}

macro_rules! precision {
    ($real:ty, $complex:ty) => {
        impl Real for $real {
            #[inline(always)]
            fn narrow(x: f64) -> Self {
                x as $real
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
        }

        impl Scalar for $real {
            type Single = f32;
            type Double = f64;
            const EPSILON: f64 = <$real>::EPSILON as f64;
            #[inline(always)]
            fn from_parts(re: $real, _: $real) -> Self {
                re
            }
            #[inline(always)]
            fn re(self) -> $real {
                self
            }
            #[inline(always)]
            fn im(self) -> $real {
                0.0
            }
        }

        impl Scalar for $complex {
            type Single = c32;
            type Double = c64;
            const EPSILON: f64 = <$real>::EPSILON as f64;
            #[inline(always)]
            fn from_parts(re: $real, im: $real) -> Self {
                Self { re, im }
            }
            #[inline(always)]
            fn re(self) -> $real {
                self.re
            }
            #[inline(always)]
            fn im(self) -> $real {
                self.im
            }
        }
    };
}

precision!(f32, c32);
precision!(f64, c64);
