//! Loops that run with the widest vector instructions that the processor has.

use crate::{Real, Scalar, in_parallel, threads_for_pass};

/// Independent partial sums in [`accumulate`]. Rounding forbids the compiler to invent them.
pub const LANES: usize = 16;

/// Runs `kernel` compiled for this processor. Mark the closure, and all that it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(kernel)
}

/// `Σ term(aᵢ, bᵢ)`. Runs of entries are summed in the terms' precision, and the runs in double.
#[inline(always)]
pub fn accumulate<A: Copy, B: Copy, R: Real>(a: &[A], b: &[B], term: impl Fn(A, B) -> R) -> f64 {
    const RUN: usize = 64 * LANES;
    assert_eq!(a.len(), b.len());
    vectorized(
        #[inline(always)]
        || {
            let mut sum = 0.0;
            for (a, b) in a.chunks(RUN).zip(b.chunks(RUN)) {
                let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
                let mut sums = [R::zero(); LANES];
                for (a, b) in a.iter().zip(b) {
                    for lane in 0..LANES {
                        sums[lane] += term(a[lane], b[lane]);
                    }
                }
                sum += a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b).widen()).sum::<f64>();
                sum += total(&sums).widen();
            }
            sum
        },
    )
}

/// [`accumulate`] on all threads, for long slices. The parts are added in order.
pub fn accumulate_shared<A: Copy + Sync, B: Copy + Sync, R: Real>(
    a: &[A],
    b: &[B],
    term: impl Fn(A, B) -> R + Copy + Sync,
) -> f64 {
    let length = a.len().div_ceil(threads_for_pass(a.len())).max(1);
    assert_eq!(a.len(), b.len());
    in_parallel(a.chunks(length).zip(b.chunks(length)), |(a, b)| accumulate(a, b, term)).iter().sum()
}

/// The sum of a loop's lanes, which must be a multiple of four. It is out of line, since the compiler otherwise lays
/// out that loop to suit this sum, and not its loads.
#[inline(never)]
pub fn total<R: Real, const N: usize>(lanes: &[R; N]) -> R {
    let add = |sums: [R; 4], more: &[R; 4]| std::array::from_fn(|k| sums[k] + more[k]);
    let [a, b, c, d] = lanes.as_chunks().0.iter().fold([R::zero(); 4], add);
    (a + c) + (b + d)
}

/// The real inner product `Re Σ conj(aᵢ)·bᵢ`, in double precision.
pub fn dot<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    accumulate(parts(a), parts(b), |a, b| a.widen() * b.widen())
}

/// [`dot`] with few partial sums and no call, which is quicker on under a hundred numbers.
#[inline(always)]
pub fn short_dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The real and imaginary parts of some numbers, in turn. Loops over these need no shuffles.
#[inline(always)]
pub fn parts<T: Scalar>(numbers: &[T]) -> &[T::Real] {
    pulp::bytemuck::cast_slice(numbers)
}

/// [`parts`], to be changed.
#[inline(always)]
pub fn parts_mut<T: Scalar>(numbers: &mut [T]) -> &mut [T::Real] {
    pulp::bytemuck::cast_slice_mut(numbers)
}
