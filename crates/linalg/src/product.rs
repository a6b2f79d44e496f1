//! Matrix products, split over the threads of the caller's rayon pool when that pays.

use faer::reborrow::ReborrowMut;
use faer::traits::Conjugate;
use faer::{Accum, Conj, Mat, MatMut, MatRef};

use crate::backend::Factor;
use crate::{Scalar, threads_for, zeros};

/// The product `a·b`. Either factor may be a transposed or adjoint view.
pub fn product<T: Scalar>(
    a: MatRef<impl Conjugate<Canonical = T>>,
    b: MatRef<impl Conjugate<Canonical = T>>,
) -> Mat<T> {
    let mut out = zeros(a.nrows(), b.ncols());
    multiply(out.as_mut(), Accum::Replace, a, b, 1.0);
    out
}

/// `out = scale·a·b`, or `out += scale·a·b`.
pub fn multiply<T: Scalar, A: Conjugate<Canonical = T>, B: Conjugate<Canonical = T>>(
    out: MatMut<T>,
    accum: Accum,
    a: MatRef<A>,
    b: MatRef<B>,
    scale: f64,
) {
    let threads = threads_for(a.nrows() * a.ncols() * b.ncols());
    let (a, b) = ((a.canonical(), Conj::get::<A>()), (b.canonical(), Conj::get::<B>()));
    split_product(out, accum, a, b, T::of(scale), threads);
}

/// Cuts the longest of the three dimensions, so that the threads share the least data.
pub(crate) fn split_product<T: Scalar>(
    mut out: MatMut<T>,
    accum: Accum,
    a: Factor<T>,
    b: Factor<T>,
    scale: T,
    threads: usize,
) {
    if threads == 1 {
        return T::product(out, accum, a, b, scale);
    }
    let (rows, cols, depth) = (out.nrows(), out.ncols(), a.0.ncols());
    let (some, rest) = (threads / 2, threads - threads / 2);
    if depth > 4 * rows.max(cols) {
        let (a0, a1) = a.0.split_at_col(depth * some / threads);
        let (b0, b1) = b.0.split_at_row(a0.ncols());
        let mut other = Mat::zeros(rows, cols);
        rayon::join(
            || split_product(out.rb_mut(), accum, (a0, a.1), (b0, b.1), scale, some),
            || split_product(other.as_mut(), Accum::Replace, (a1, a.1), (b1, b.1), scale, rest),
        );
        out += other;
        return;
    }
    let ((out0, out1), (a0, a1), (b0, b1)) = if rows > cols {
        let cut = rows * some / threads;
        (out.split_at_row_mut(cut), a.0.split_at_row(cut), (b.0, b.0))
    } else {
        let cut = cols * some / threads;
        (out.split_at_col_mut(cut), (a.0, a.0), b.0.split_at_col(cut))
    };
    rayon::join(
        || split_product(out0, accum, (a0, a.1), (b0, b.1), scale, some),
        || split_product(out1, accum, (a1, a.1), (b1, b.1), scale, rest),
    );
}

/// The lower triangle of `out += scale·a·aᴴ`. The two half triangles cost as much as the rectangle between them.
pub(crate) fn add_gram<T: Scalar>(out: MatMut<T>, a: MatRef<T>, scale: f64, threads: usize) {
    if threads == 1 {
        return T::add_gram(out, a, T::of(scale));
    }
    let half = a.nrows() / 2;
    let (top, bottom) = a.split_at_row(half);
    let (first, _, between, second) = out.split_at_mut(half, half);
    let (bottom_factor, top_adjoint) = ((bottom, Conj::No), (top.transpose(), Conj::Yes));
    rayon::join(
        || {
            add_gram(first, top, scale, threads / 2);
            add_gram(second, bottom, scale, threads / 2);
        },
        || {
            split_product(
                between,
                Accum::Add,
                bottom_factor,
                top_adjoint,
                T::of(scale),
                threads - threads / 2,
            )
        },
    );
}
