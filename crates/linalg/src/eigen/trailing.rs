//! Householder's reduction to tridiagonal form, with one pass over the matrix for each column.
//!
//! The reflection `I − v·vᴴ` turns `A` into `A − v·wᴴ − w·vᴴ`, where `w = A·v − ½(vᴴ·A·v)·v`. That change waits for the
//! pass that multiplies by the next reflection.

use faer::{Mat, MatMut, MatRef};
use pulp::bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use crate::gram::mirror;
use crate::matrix::map_into;
use crate::simd::{dot, vectorized};
use crate::{Real, Scalar, in_parallel, threads_for_pass, zeros};

/// The side of the squares on the diagonal, which are stored whole so that no loop starts within a vector.
const SQUARE: usize = 16;

/// The rows and columns that have not been reduced yet.
pub(super) struct Trailing<W> {
    /// The lower triangle, padded with zeros to whole squares.
    matrix: Mat<W>,
    /// `v` and `w` of the last reflection.
    pending: [Vec<W>; 2],
    done: usize,
}

impl<W: Scalar> Trailing<W> {
    /// All of a Hermitian matrix, times `factor`.
    pub fn new(lower: MatRef<W>, factor: W::Real) -> Self {
        let (order, padded) = (lower.nrows(), lower.nrows().next_multiple_of(SQUARE));
        let mut matrix = zeros(padded, padded);
        for first in (0..order).step_by(SQUARE) {
            let last = order.min(first + SQUARE);
            let strip = (first..order, first..last);
            map_into(matrix.get_mut(strip.0.clone(), strip.1.clone()), lower.get(strip.0, strip.1), |x| {
                x.times(factor)
            });
            mirror(matrix.get_mut(first..last, first..last));
        }
        Self { matrix, pending: [(); 2].map(|()| vec![W::default(); padded]), done: 0 }
    }

    /// The same in another precision.
    pub fn cast<U: Scalar>(self) -> Trailing<U> {
        let pending = self.pending.map(|vector| vector.into_iter().map(W::cast).collect());
        Trailing { matrix: crate::cast(self.matrix.as_ref()), pending, done: self.done }
    }

    /// How many columns have been reduced.
    pub fn done(&self) -> usize {
        self.done
    }

    /// The squared Frobenius norm, before any reflection.
    pub fn squares(&self) -> f64 {
        let columns = (0..self.matrix.ncols()).map(|j| &self.matrix.col_as_slice(j)[j..]);
        columns.map(|column| 2.0 * dot(column, column) - column[0].magnitude().powi(2)).sum()
    }

    /// The last reflection's `v`.
    pub fn reflection(&self) -> &[W] {
        &self.pending[0]
    }

    /// Reduces the next column. Returns its diagonal entry, and the one that is left below that.
    pub fn reflect(&mut self) -> (f64, W) {
        let (index, [u, w]) = (self.done, &self.pending);
        self.done += 1;
        let mut v = vec![W::default(); u.len()];
        let (along_u, along_w) = (w[index].conjugate(), u[index].conjugate());
        let column = self.matrix.col_as_slice(index)[index..].iter().zip(u[index..].iter().zip(&w[index..]));
        vectorized(
            #[inline(always)]
            || {
                v[index..]
                    .iter_mut()
                    .zip(column)
                    .for_each(|(v, (&a, (&u, &w)))| *v = a - u * along_u - w * along_w)
            },
        );
        let entry = std::mem::take(&mut v[index]).re().widen();
        let coupling = to_reflection(&mut v[self.done..]);

        let mut image = self.multiply(&v);
        image[..self.done].fill(W::default());
        let half = W::Real::narrow(dot(&v[index..], &image[index..]) / 2.0);
        image[index..].iter_mut().zip(&v[index..]).for_each(|(w, v)| *w -= v.times(half));
        self.pending = [v, image];
        (entry, coupling)
    }

    /// Applies the pending change, and multiplies by `vector`.
    fn multiply(&mut self, vector: &[W]) -> Vec<W> {
        let (order, start) = (vector.len(), self.done / 2 * 2);
        let threads = threads_for_pass((order - start).pow(2) / 2);
        let pass = |(first, columns)| {
            let mut image = vec![W::default(); order];
            pulp::Arch::new().dispatch(Pass {
                columns,
                first,
                pending: &self.pending,
                vector,
                image: &mut image,
            });
            image
        };
        let mut rest = self.matrix.get_mut(.., start..);
        if threads == 1 {
            return pass((start, rest));
        }
        let mut shares = Vec::new();
        for later in (0..threads).rev() {
            // The later threads' columns form a triangle with their share of the area.
            let left = ((order - start) as f64 * (later as f64 / threads as f64).sqrt()) as usize / 2 * 2;
            let (first, width) = (order - rest.ncols(), rest.ncols() - left);
            let share;
            (share, rest) = rest.split_at_col_mut(width);
            shares.push((first, share));
        }
        let mut images = in_parallel(shares, pass).into_iter();
        let mut sum = images.next().expect("there is a share");
        images.for_each(|image| sum[start..].iter_mut().zip(&image[start..]).for_each(|(sum, &x)| *sum += x));
        sum
    }
}

/// Turns `x` into the `v` that reflects it onto the first axis, and returns where it lands.
fn to_reflection<W: Scalar>(x: &mut [W]) -> W {
    /// A column this short is far below the rounding of a matrix of unit size, and would overflow the factor.
    const NEGLIGIBLE: f64 = 1e-30;
    let length = dot(x, x).sqrt();
    if length < NEGLIGIBLE {
        x.fill(W::default());
        return W::default();
    }
    let (head, size) = (x[0].cast::<W::Double>(), x[0].magnitude());
    let landing = if size > NEGLIGIBLE * length { head.times(-length / size) } else { Scalar::of(-length) };
    x[0] = (head - landing).cast();
    let factor = W::Real::narrow((length * (length + size)).sqrt().recip());
    x.iter_mut().for_each(|x| *x = x.times(factor));
    landing.cast()
}

/// Applies a change to an even number of columns, and adds their part of the product with `vector` to `image`.
struct Pass<'a, W> {
    columns: MatMut<'a, W>,
    first: usize,
    pending: &'a [Vec<W>; 2],
    vector: &'a [W],
    image: &'a mut [W],
}

impl<W: Scalar> WithSimd for Pass<'_, W> {
    type Output = ();

    /// Two columns at a time, which is as many as the registers hold.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { columns, first, pending: [u, w], vector, image } = self;
        let (simd, lanes) = (&W::simd_ctx(simd), size_of::<W::SimdVec<S>>() / size_of::<W>());
        let mut columns = columns
            .col_iter_mut()
            .map(|column| column.try_as_col_major_mut().expect("the matrix is column-major").as_slice_mut());
        let mut j = first;
        while let (Some(left), Some(right)) = (columns.next(), columns.next()) {
            let top = j / SQUARE * SQUARE;
            let [mut along_u, mut along_w, mut weights, mut sums] =
                [[W::simd_splat(simd, &W::default()); 2]; 4];
            for k in 0..2 {
                along_u[k] = W::simd_splat(simd, &-w[j + k].conjugate());
                along_w[k] = W::simd_splat(simd, &-u[j + k].conjugate());
                weights[k] = W::simd_splat(simd, &vector[j + k]);
            }
            let count = (vector.len() - top) / lanes;
            let (u, w) = (&cast_slice(&u[top..])[..count], &cast_slice(&w[top..])[..count]);
            let vector = &cast_slice(&vector[top..])[..count];
            let pair = [
                &mut cast_slice_mut(&mut left[top..])[..count],
                &mut cast_slice_mut(&mut right[top..])[..count],
            ];
            let below = &mut cast_slice_mut(&mut image[top..])[..count];
            for i in 0..count {
                let (u, w) = (W::simd_load(simd, &u[i]), W::simd_load(simd, &w[i]));
                let (vector, mut sum) = (W::simd_load(simd, &vector[i]), W::simd_load(simd, &below[i]));
                for k in 0..2 {
                    let entry = W::simd_mul_add(simd, along_u[k], u, W::simd_load(simd, &pair[k][i]));
                    let entry = W::simd_mul_add(simd, along_w[k], w, entry);
                    W::simd_store(simd, &mut pair[k][i], entry);
                    sums[k] = W::simd_conj_mul_add(simd, entry, vector, sums[k]);
                    sum = W::simd_mul_add(simd, weights[k], entry, sum);
                }
                // An entry of the square does not stand for its mirror image too, since that is stored.
                if i >= SQUARE / lanes {
                    W::simd_store(simd, &mut below[i], sum);
                }
            }
            for k in 0..2 {
                image[j + k] += W::simd_reduce_sum(simd, sums[k]);
            }
            j += 2;
        }
    }
}
