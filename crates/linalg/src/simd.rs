//! Loops that run with the widest vector instructions that the processor has.

use rayon::prelude::*;

use crate::{Real, Scalar, threads_for_pass};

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
            let mut total = 0.0;
            for (a, b) in a.chunks(RUN).zip(b.chunks(RUN)) {
                let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
                let mut sums = [R::zero(); LANES];
                for (a, b) in a.iter().zip(b) {
                    for lane in 0..LANES {
                        sums[lane] += term(a[lane], b[lane]);
                    }
                }
                total += a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b).widen()).sum::<f64>();
                total += sum_lanes(&sums);
            }
            total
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
    let parts = a.par_chunks(length).zip_eq(b.par_chunks(length)).map(|(a, b)| accumulate(a, b, term));
    parts.collect::<Vec<_>>().iter().sum()
}

/// Out of line, since the compiler otherwise lays out the loop before it to suit this sum, not the loads.
#[inline(never)]
fn sum_lanes<R: Real>(sums: &[R; LANES]) -> f64 {
    sums.iter().map(|sum| sum.widen()).sum()
}

/// The real inner product `Re Σ conj(aᵢ)·bᵢ`, in double precision.
pub fn dot<T: Scalar>(a: &[T], b: &[T]) -> f64 {
    accumulate(a, b, |a, b| a.cast::<T::Double>().dot(b.cast()))
}
