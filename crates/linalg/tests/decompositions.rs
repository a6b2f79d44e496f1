//! Products and decompositions against plain loops and their defining identities.

use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::*;

fn plain_product(a: &Mat<c64>, b: &Mat<c64>) -> Mat<c64> {
    Mat::from_fn(a.nrows(), b.ncols(), |i, j| (0..a.ncols()).map(|k| a[(i, k)] * b[(k, j)]).sum())
}

fn distance<T: Scalar>(a: &Mat<T>, b: &Mat<T>) -> f64 {
    norm((a - b).as_ref()) / norm(b.as_ref())
}

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn threaded_products_match_a_plain_loop_whichever_dimension_is_cut() {
    let generator = &mut seeded(1);
    for (rows, depth, cols) in [(5018, 60, 50), (50, 60, 5018), (50, 5018, 60)] {
        let (a, b) = (gaussian::<c64>(depth, rows, generator), gaussian(depth, cols, generator));
        let expected = plain_product(&adjoint(a.as_ref()), &b);
        for threads in [1, 3] {
            assert!(distance(&on_threads(threads, || product(a.adjoint(), b.as_ref())), &expected) < 1e-13);
        }
    }
}

#[test]
fn threaded_gram_matrices_match_a_plain_loop() {
    for (rows, cols) in [(301, 400), (70, 6000)] {
        let a = gaussian::<c64>(rows, cols, &mut seeded(2));
        let expected = plain_product(&a, &adjoint(a.as_ref()));
        for threads in [1, 3] {
            assert!(distance(&on_threads(threads, || gram(a.as_ref())), &expected) < 1e-13);
        }
    }
}

#[test]
fn cholesky_solves_and_refuses_an_indefinite_matrix() {
    let generator = &mut seeded(3);
    let matrix = gram(gaussian::<c64>(20, 40, generator).as_ref());
    let truth = gaussian(20, 3, generator);
    let mut solution = plain_product(&matrix, &truth);
    Cholesky::new(matrix.clone()).unwrap().solve(solution.as_mut());
    assert!(distance(&solution, &truth) < 1e-12);
    assert!(Cholesky::new(-matrix).is_none());
}

#[test]
fn orthonormalize_keeps_the_span_even_of_dependent_columns() {
    let mut block = gaussian::<c64>(50, 6, &mut seeded(4));
    for dependent in [false, true] {
        if dependent {
            let first = block.col(0).to_owned();
            block.col_mut(3).copy_from(first);
        }
        let basis = orthonormalize(block.as_ref());
        let inverse = adjoint(basis.as_ref());
        assert!(distance(&plain_product(&inverse, &basis), &Mat::identity(6, 6)) < 1e-13);
        assert!(distance(&plain_product(&basis, &plain_product(&inverse, &block)), &block) < 1e-13);
    }
}

#[test]
fn a_single_precision_svd_of_a_tall_bright_matrix_is_accurate() {
    let video = map(gaussian::<f32>(25_344, 20, &mut seeded(5)).as_ref(), |x| 120.0 + x);
    assert!(distance(&thin_svd(video.as_ref()).unwrap().expand(), &video) < 1e-6);
}

#[test]
fn the_spectral_bound_is_never_below_the_norm() {
    for rows in [80, 800] {
        let matrix = gaussian::<f32>(rows, 50, &mut seeded(6));
        let largest = thin_svd(matrix.as_ref()).unwrap().s[0];
        assert!((spectral_norm(matrix.as_ref()).unwrap() / largest - 1.0).abs() < 1e-12);
        for hope in [0.5, 0.999_999, 1.0001] {
            let bound = spectral_bound(matrix.as_ref(), hope * largest).unwrap();
            assert!((1.0 - 1e-12..1.000_11).contains(&(bound / largest)), "{rows} rows, hoping for {hope}");
        }
    }
}

#[test]
fn values_that_are_not_finite_are_an_error() {
    assert!(thin_svd(Mat::full(3, 3, f64::NAN).as_ref()).is_err());
    assert!(Eigen::new(Mat::full(3, 3, f64::INFINITY).as_ref()).is_err());
}
