//! Vector arithmetic in either precision, so that each kernel is written once.

use pulp::bytemuck::{self, Pod};
use pulp::{Simd, WithSimd};
use rankfold_linalg::{MatRef, Real, Scalar};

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
    type Real: Real + Pod + Scalar;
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

    /// Adds the sum of each vector to its place in `totals`. That takes half the work of four sums apart.
    #[inline(always)]
    fn add_sums(self, [a, b, c, d]: [Self::Vector; 4], totals: &mut [Self::Real; 4]) {
        if Self::COUNT < 4 {
            totals.iter_mut().zip([a, b, c, d]).for_each(|(total, vector)| *total += self.sum(vector));
            return;
        }
        let mut quarters = [self.pair_sums(self.pair_sums(a, b), self.pair_sums(c, d))];
        let mut sums = *totals;
        for quarter in numbers::<Self>(&mut quarters).as_chunks::<4>().0 {
            sums = [sums[0] + quarter[0], sums[1] + quarter[1], sums[2] + quarter[2], sums[3] + quarter[3]];
        }
        *totals = sums;
    }

    /// `[a₀ + a₁, a₂ + a₃, b₀ + b₁, b₂ + b₃]`, in every run of four lanes. It compiles to two shuffles and a sum.
    #[inline(always)]
    fn pair_sums(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        let (mut given, mut picked) = ([a, b], [self.zero(); 2]);
        let (from, to) = (numbers::<Self>(&mut given), numbers::<Self>(&mut picked));
        for lane in 0..Self::COUNT {
            let first = lane / 2 % 2 * Self::COUNT + lane / 4 * 4 + lane % 2 * 2;
            (to[lane], to[Self::COUNT + lane]) = (from[first], from[first + 1]);
        }
        self.add(picked[0], picked[1])
    }

    /// Rounds `from` into the first numbers of `to`. Short lines are quickest in runs of four.
    #[inline(always)]
    fn narrow(self, from: &[f64], to: &mut [Self::Vector]) {
        let ((fours, rest), to) = (from.as_chunks::<4>(), &mut numbers::<Self>(to)[..from.len()]);
        let (to_fours, to_rest) = to.as_chunks_mut::<4>();
        for (to, from) in to_fours.iter_mut().zip(fours) {
            *to =
                [Real::narrow(from[0]), Real::narrow(from[1]), Real::narrow(from[2]), Real::narrow(from[3])];
        }
        to_rest.iter_mut().zip(rest).for_each(|(y, &x)| *y = Real::narrow(x));
    }

    /// Rounds a column of `factor` into the first numbers of `to`.
    #[inline(always)]
    fn read_column(self, factor: MatRef<f64>, index: usize, to: &mut [Self::Vector]) {
        let column = factor.col(index);
        match column.try_as_col_major() {
            Some(column) => self.narrow(column.as_slice(), to),
            None => {
                numbers::<Self>(to).iter_mut().zip(column.iter()).for_each(|(y, &x)| *y = Real::narrow(x))
            }
        }
    }

    /// `to += from`, as far as both reach.
    #[inline(always)]
    fn add_widened(self, from: &[Self::Vector], to: &mut [f64]) {
        let from: &[Self::Real] = bytemuck::cast_slice(from);
        let length = from.len().min(to.len());
        let ((fours, rest), (to_fours, to_rest)) =
            (from[..length].as_chunks::<4>(), to[..length].as_chunks_mut::<4>());
        for (to, from) in to_fours.iter_mut().zip(fours) {
            *to = [
                to[0] + from[0].widen(),
                to[1] + from[1].widen(),
                to[2] + from[2].widen(),
                to[3] + from[3].widen(),
            ];
        }
        to_rest.iter_mut().zip(rest).for_each(|(y, x)| *y += x.widen());
    }

    #[inline(always)]
    fn negate(self, line: &mut [Self::Vector]) {
        line.iter_mut().for_each(|x| *x = self.mul(*x, self.splat(Real::narrow(-1.0))));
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
