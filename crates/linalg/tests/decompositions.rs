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
fn a_threaded_factor_solves_and_finds_indefiniteness_in_any_panel() {
    let generator = &mut seeded(3);
    let matrix = gram(gaussian::<c64>(601, 700, generator).as_ref());
    let truth = gaussian(601, 50, generator);
    let mut solution = plain_product(&matrix, &truth);
    on_threads(3, || Cholesky::new(matrix.clone()).unwrap().solve(solution.as_mut()));
    assert!(distance(&solution, &truth) < 1e-11);
    for place in [100, 300, 600] {
        let mut spoiled = matrix.clone();
        spoiled[(place, place)] = c64::from(1.0);
        assert!(on_threads(3, || Cholesky::new(spoiled)).is_none());
    }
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
            let bound = spectral_bound(matrix.as_ref(), &[hope * largest]).unwrap();
            assert!((1.0 - 1e-12..1.000_11).contains(&(bound / largest)), "{rows} rows, hoping for {hope}");
        }
        let hopes = [0.5, 0.9, 0.999, 1.001, 1.01, 2.0].map(|hope| hope * largest);
        assert!((largest..=hopes[3]).contains(&spectral_bound(matrix.as_ref(), &hopes).unwrap()));
    }
}

#[test]
fn values_that_are_not_finite_are_an_error() {
    assert!(thin_svd(Mat::full(3, 3, f64::NAN).as_ref()).is_err());
    assert!(Eigen::new(Mat::full(3, 3, f64::INFINITY).as_ref()).is_err());
}

/// Builds a matrix with these eigenvalues, and checks the pairs above one against them and their definition.
fn assert_finds_leading_pairs<T: Scalar>(values: &[f64], threads: usize) {
    let (order, generator) = (values.len(), &mut seeded(7));
    let rotated = orthonormalize(gaussian::<T::Double>(order, order, generator).as_ref());
    for basis in [rotated, Mat::identity(order, order)] {
        let matrix = LowRank { u: basis.clone(), s: values.to_vec(), v: basis }.expand();
        let eigen = on_threads(threads, || Eigen::<T>::above(matrix.as_ref(), 1.0, usize::MAX)).unwrap();
        let (count, largest) = (values.partition_point(|&value| value > 1.0), values[0].max(1.0));
        assert_eq!(eigen.values.len(), count);
        // In single precision, the end of the reduction rounds to single.
        let allowed = 1e-13 * largest + if T::IS_SINGLE { 400.0 * T::EPSILON } else { 0.0 };
        assert!(eigen.values.iter().zip(values).all(|(found, value)| (found - value).abs() < allowed));
        let vectors: Mat<T::Double> = cast(eigen.vectors.as_ref());
        let mut stretched = vectors.clone();
        scale_columns(&mut stretched, eigen.values);
        let overlap = product(vectors.adjoint(), vectors.as_ref()) - Mat::<T::Double>::identity(count, count);
        assert!(overlap.norm_max() < 200.0 * T::EPSILON);
        assert!(
            (product(matrix.as_ref(), vectors.as_ref()) - stretched).norm_max()
                < 200.0 * T::EPSILON * largest
        );
    }
}

#[test]
fn leading_eigenpairs_are_found_in_spread_clustered_and_repeated_spectra() {
    let spectra: [fn(f64) -> f64; 5] = [
        |k| 1.7 - k / 101.0,
        |k| 1e9 * 0.7f64.powf(k),
        |k| if k < 30.0 { 2.0 - 1e-13 * k } else { 0.5 },
        |k| (4.5 - (k / 9.0).floor()).max(-1.0),
        |_| 0.0,
    ];
    for (spectrum, order) in
        spectra.into_iter().flat_map(|spectrum| [1, 2, 3, 17, 200].map(|n| (spectrum, n)))
    {
        let values: Vec<f64> = (0..order).map(|k| spectrum(k.into())).collect();
        assert_finds_leading_pairs::<f64>(&values, 1);
        assert_finds_leading_pairs::<f32>(&values, 3);
        assert_finds_leading_pairs::<c64>(&values, 2);
        assert_finds_leading_pairs::<c32>(&values, 1);
    }
}

#[test]
fn a_few_huge_eigenvalues_do_not_blur_those_near_the_floor_in_single_precision() {
    let values: Vec<f64> =
        [1e8, 3e5].into_iter().chain((0..518).map(|k| 1.9 - f64::from(k) / 301.0)).collect();
    assert_finds_leading_pairs::<f32>(&values, 1);
    assert_finds_leading_pairs::<f32>(&values, 3);
}

#[test]
fn small_eigendecompositions_rebuild_their_matrix_with_orthonormal_vectors() {
    for (order, rank) in (1..9).flat_map(|order| [(order, 1), (order, 20)]) {
        let matrix = gram(gaussian::<c64>(order, rank, &mut seeded(9)).as_ref());
        let Eigen { values, vectors } = Eigen::new(matrix.as_ref()).unwrap();
        assert!(values.is_sorted_by(|a, b| a >= b));
        let overlap = plain_product(&adjoint(vectors.as_ref()), &vectors);
        assert!(distance(&overlap, &Mat::identity(order, order)) < 1e-14);
        assert!(distance(&LowRank { u: vectors.clone(), s: values, v: vectors }.expand(), &matrix) < 1e-14);
    }
}

#[test]
fn threaded_passes_visit_each_entry_once() {
    let matrix = gaussian::<f64>(700, 601, &mut seeded(8));
    let mut doubled = on_threads(3, || map(matrix.transpose(), |x| 2.0 * x));
    assert_eq!(doubled, Mat::from_fn(601, 700, |i, j| 2.0 * matrix[(j, i)]));
    let visit = |j: usize, [column]: [&mut [f64]; 1]| {
        column.fill(j as f64);
        [column.len() as f64]
    };
    assert_eq!(on_threads(3, || update_columns([&mut doubled], visit)), [700.0 * 601.0]);
    assert_eq!(doubled, Mat::from_fn(601, 700, |_, j| j as f64));
}
