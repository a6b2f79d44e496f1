//! Vector arithmetic in either precision, so that each kernel is written once.

use pulp::bytemuck::{self, Pod};
use pulp::{Simd, WithSimd};
use rankfold_linalg::Real;

/// The precision of a kernel's arithmetic. What goes in and comes out is always double.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// The faster precision that leaves room below this relative accuracy.
    pub fn resolving(accuracy: f64) -> Self {
        if accuracy > 1e-6 { Self::Single } else { Self::Double }
    }

    /// Runs `kernel` with the widest vectors that the processor has.
    pub(super) fn run<K: Kernel>(self, kernel: K) -> K::Output {
        struct Call<K>(Precision, K);
        impl<K: Kernel> WithSimd for Call<K> {
            type Output = K::Output;
            fn with_simd<S: Simd>(self, simd: S) -> K::Output {
                match self.0 {
                    Precision::Single => self.1.run(Singles(simd)),
                    Precision::Double => self.1.run(Doubles(simd)),
                }
            }
        }
        pulp::Arch::new().dispatch(Call(self, kernel))
    }
}

/// Work that can be done with any kind of vector.
pub trait Kernel {
    type Output;
    fn run<L: Lanes>(self, lanes: L) -> Self::Output;
}

/// An instruction set and a precision.
pub trait Lanes: Copy + Send + Sync {
    type Real: Real + Pod;
    type Vector: Pod + Send + Sync;
    const COUNT: usize = size_of::<Self::Vector>() / size_of::<Self::Real>();

    /// Compiles `work`, which must be `#[inline(always)]`, for the instruction set.
    fn compiled<R>(self, work: impl FnOnce() -> R) -> R;
    fn splat(self, x: Self::Real) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a·b + c`.
    fn fma(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    fn sum(self, a: Self::Vector) -> Self::Real;

    #[inline(always)]
    fn zero(self) -> Self::Vector {
        bytemuck::Zeroable::zeroed()
    }

    /// `out ← a·b`, entrywise.
    #[inline(always)]
    fn multiply(self, out: &mut [Self::Vector], a: &[Self::Vector], b: &[Self::Vector]) {
        for (out, (&a, &b)) in out.iter_mut().zip(a.iter().zip(b)) {
            *out = self.mul(a, b);
        }
    }

    /// `out += factor·a`.
    #[inline(always)]
    fn add_scaled(self, out: &mut [Self::Vector], factor: Self::Real, a: &[Self::Vector]) {
        let factor = self.splat(factor);
        for (out, &a) in out.iter_mut().zip(a) {
            *out = self.fma(factor, a, *out);
        }
    }

    #[inline(always)]
    fn dot(self, a: &[Self::Vector], b: &[Self::Vector]) -> Self::Real {
        let mut sums = self.zero();
        for (&a, &b) in a.iter().zip(b) {
            sums = self.fma(a, b, sums);
        }
        self.sum(sums)
    }
}

macro_rules! lanes {
    ($name:ident, $real:ty, $vector:ident, $splat:ident, $add:ident, $mul:ident, $div:ident, $fma:ident, $sum:ident) => {
        #[derive(Clone, Copy)]
        struct $name<S>(S);

        impl<S: Simd> Lanes for $name<S> {
            type Real = $real;
            type Vector = S::$vector;
            #[inline(always)]
            fn compiled<R>(self, work: impl FnOnce() -> R) -> R {
                self.0.vectorize(work)
            }
            #[inline(always)]
            fn splat(self, x: $real) -> S::$vector {
                self.0.$splat(x)
            }
            #[inline(always)]
            fn add(self, a: S::$vector, b: S::$vector) -> S::$vector {
                self.0.$add(a, b)
            }
            #[inline(always)]
            fn mul(self, a: S::$vector, b: S::$vector) -> S::$vector {
                self.0.$mul(a, b)
            }
            #[inline(always)]
            fn div(self, a: S::$vector, b: S::$vector) -> S::$vector {
                self.0.$div(a, b)
            }
            #[inline(always)]
            fn fma(self, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                self.0.$fma(a, b, c)
            }
            #[inline(always)]
            fn sum(self, a: S::$vector) -> $real {
                self.0.$sum(a)
            }
        }
    };
}

lanes!(Singles, f32, f32s, splat_f32s, add_f32s, mul_f32s, div_f32s, mul_add_e_f32s, reduce_sum_f32s);
lanes!(Doubles, f64, f64s, splat_f64s, add_f64s, mul_f64s, div_f64s, mul_add_e_f64s, reduce_sum_f64s);

/// The numbers in some vectors.
#[inline(always)]
pub fn numbers<L: Lanes>(vectors: &mut [L::Vector]) -> &mut [L::Real] {
    bytemuck::cast_slice_mut(vectors)
}
