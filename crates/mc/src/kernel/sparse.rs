//! Products of a sparse matrix with a factor.

use std::ops::Range;

use rankfold_linalg::{Mat, MatMut, MatRef, Operand, Pattern, Real, adjoint, in_parallel, zeros};

use super::lanes::{Kernel, Lanes, Precision};
use super::table::{Aligned, Table};
use super::{Values, column, longest, shares, split, split_entries, threads};

/// A sparse matrix `A`. Its products take and give factors, which are blocks of vectors transposed.
#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    pub pattern: &'a Pattern,
    pub values: Values<'a>,
    pub precision: Precision,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Direct,
    Squares,
    Transposed,
    Normal,
}

impl Sparse<'_> {
    /// `A·x`.
    pub fn apply(self, x: MatRef<f64>) -> Mat<f64> {
        self.precision.run(Product(self, Form::Direct, x))
    }

    /// `Aᵀ·x`.
    pub fn apply_transposed(self, x: MatRef<f64>) -> Mat<f64> {
        self.precision.run(Product(self, Form::Transposed, x))
    }

    /// `Aᵀ·A·x`, in one pass.
    pub fn apply_normal(self, x: MatRef<f64>) -> Mat<f64> {
        self.precision.run(Product(self, Form::Normal, x))
    }

    /// Writes each value less its estimate by `leftᵀ·right`.
    pub fn residual<R: Real>(self, [left, right]: [MatRef<f64>; 2], out: &mut [R]) {
        self.precision.run(Residual(self, [left, right], out));
    }

    /// For each component `k`, `Σ Aᵢⱼ·(leftₖᵢ·rightₖⱼ)²`: how much of its energy the entries see.
    pub fn coverage(self, left: MatRef<f64>, right: MatRef<f64>) -> Vec<f64> {
        let seen = self.precision.run(Product(self, Form::Squares, right));
        let mut sums = vec![f64::MIN_POSITIVE; left.nrows()];
        for (seen, left) in seen.col_iter().zip(left.col_iter()) {
            sums.iter_mut()
                .zip(seen.iter().zip(left.iter()))
                .for_each(|(sum, (seen, x))| *sum += seen * x * x);
        }
        sums
    }
}

impl Operand<f64> for Sparse<'_> {
    fn shape(&self) -> (usize, usize) {
        self.pattern.shape()
    }

    fn times(&self, block: MatRef<f64>) -> Mat<f64> {
        adjoint(self.apply(block.transpose()).as_ref())
    }

    fn adjoint_times(&self, block: MatRef<f64>) -> Mat<f64> {
        adjoint(self.apply_transposed(block.transpose()).as_ref())
    }
}

#[derive(Clone, Copy)]
struct Product<'a>(Sparse<'a>, Form, MatRef<'a, f64>);

impl Kernel for Product<'_> {
    type Output = Mat<f64>;

    fn run<L: Lanes>(self, lanes: L) -> Mat<f64> {
        let Self(Sparse { pattern, .. }, form, x) = self;
        let ((rows, cols), rank) = (pattern.shape(), x.nrows());
        let table = Table::new(lanes, if form == Form::Transposed { x.subcols(0, 0) } else { x });
        if matches!(form, Form::Direct | Form::Squares) {
            let (mut out, shares) = (zeros(rank, rows), shares(pattern, rank));
            in_parallel(split(out.as_mut(), &shares).into_iter().zip(shares), |(part, rows)| {
                lanes.compiled(
                    #[inline(always)]
                    || self.gather(lanes, &table, rows, part),
                );
            });
            return out;
        }
        let scatter = |rows| {
            lanes.compiled(
                #[inline(always)]
                || self.scatter(lanes, &table, rows),
            )
        };
        let mut out = zeros(rank, cols);
        for part in in_parallel(pattern.shares(threads(pattern, rank)), scatter) {
            lanes.compiled(
                #[inline(always)]
                || (0..cols).for_each(|col| part.add_line_to(col, out.col_as_slice_mut(col))),
            );
        }
        out
    }
}

impl Product<'_> {
    #[inline(always)]
    fn gather<L: Lanes>(self, lanes: L, table: &Table<L>, rows: Range<usize>, mut out: MatMut<f64>) {
        let Self(Sparse { pattern, values, .. }, form, x) = self;
        let mut buffer = vec![L::Real::default(); longest(pattern, rows.clone())];
        let mut scratch = Aligned::<L>::zeros(x.nrows(), 1);
        let [sum] = scratch.lines();
        for (index, row) in rows.enumerate() {
            let values = values.view(pattern.span(row), &mut buffer);
            sum.fill(lanes.zero());
            match form {
                Form::Squares => table.combine_squares(pattern.columns(row), values, sum),
                _ => table.combine(pattern.columns(row), values, sum),
            }
            lanes.add_widened(sum, column(&mut out, index));
        }
    }

    /// These rows' part of a product that ends with `Aᵀ`.
    #[inline(always)]
    fn scatter<L: Lanes>(self, lanes: L, table: &Table<L>, rows: Range<usize>) -> Table<L> {
        let Self(Sparse { pattern, values, .. }, form, x) = self;
        let mut buffer = vec![L::Real::default(); longest(pattern, rows.clone())];
        let mut out = Table::zeros(lanes, x.nrows(), pattern.shape().1);
        let mut scratch = Aligned::<L>::zeros(x.nrows(), 1);
        let [image] = scratch.lines();
        for row in rows {
            let values = values.view(pattern.span(row), &mut buffer);
            if form == Form::Normal {
                image.fill(lanes.zero());
                table.combine(pattern.columns(row), values, image);
            } else {
                lanes.read_column(x, row, image);
            }
            out.spread(pattern.columns(row), values, image);
        }
        out
    }
}

struct Residual<'a, 'b, R>(Sparse<'a>, [MatRef<'a, f64>; 2], &'b mut [R]);

impl<R: Real> Kernel for Residual<'_, '_, R> {
    type Output = ();

    fn run<L: Lanes>(self, lanes: L) {
        let Self(Sparse { pattern, values, .. }, [left, right], out) = self;
        let (table, shares) = (Table::new(lanes, right), shares(pattern, left.nrows()));
        in_parallel(split_entries(out, pattern, &shares).into_iter().zip(shares), |(mut out, rows)| {
            let mut buffer = vec![L::Real::default(); longest(pattern, rows.clone())];
            let mut scratch = Aligned::<L>::zeros(left.nrows(), 1);
            let [own] = scratch.lines();
            lanes.compiled(
                #[inline(always)]
                || {
                    for row in rows {
                        values.load(pattern.span(row), &mut buffer);
                        lanes.read_column(left, row, own);
                        lanes.negate(own);
                        table.project(pattern.columns(row), own, &mut buffer);
                        let out =
                            out.split_off_mut(..pattern.span(row).len()).expect("a share holds its rows");
                        out.iter_mut().zip(&buffer).for_each(|(y, x)| *y = R::narrow(x.widen()));
                    }
                },
            );
        });
    }
}

#[cfg(test)]
mod tests {
    use rankfold_eval::relative_error;
    use rankfold_linalg::random::{gaussian, seeded};
    use rankfold_linalg::{map, product};
    use rankfold_synth::completion::Sampled;

    use super::*;

    #[test]
    fn products_match_dense_ones_at_every_width() {
        let data = Sampled { rows: 37, cols: 23, ..Sampled::default() }.generate::<f64>(1).unwrap().observed;
        let (dense, values) = (data.to_dense(0.0), Values::Double(data.values()));
        for (precision, allowed) in [(Precision::Single, 1e-5), (Precision::Double, 1e-13)] {
            for rank in (1..140).step_by(3) {
                let sparse = Sparse { pattern: data.pattern(), values, precision };
                let [left, right] = [37, 23].map(|lines| gaussian::<f64>(rank, lines, &mut seeded(2)));
                let close = |found: Mat<f64>, plain: &Mat<f64>| {
                    relative_error(found.as_ref(), plain.as_ref()) < allowed
                };
                let image = product(right.as_ref(), dense.transpose());
                assert!(close(sparse.apply(right.as_ref()), &image));
                assert!(close(sparse.apply_normal(right.as_ref()), &product(image.as_ref(), dense.as_ref())));
                assert!(close(
                    sparse.apply_transposed(left.as_ref()),
                    &product(left.as_ref(), dense.as_ref())
                ));

                let (mut residual, fit) =
                    (vec![0.0; data.count()], product(left.transpose(), right.as_ref()));
                sparse.residual([left.as_ref(), right.as_ref()], &mut residual);
                for ((row, col, value), found) in data.iter().zip(residual) {
                    assert!((value - fit[(row, col)] - found).abs() < allowed * fit.norm_max());
                }

                let [left2, right2] = [&left, &right].map(|factor| map(factor.as_ref(), |x| x * x));
                let plain: f64 = data.iter().map(|(row, col, _)| left2[(0, row)] * right2[(0, col)]).sum();
                let found = Sparse { values: Values::Ones, ..sparse }.coverage(left.as_ref(), right.as_ref());
                assert!((found[0] / plain - 1.0).abs() < allowed);
            }
        }
    }
}
