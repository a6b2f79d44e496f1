use rankfold_admm_core::Status;
use rankfold_linalg::{Mat, Observed, c64};
use rankfold_mc::complete;
use rankfold_synth::completion::{Ratings, Weights};

use super::*;

fn learn<T: Scalar>(data: &Observed<T>) -> Completion<T> {
    complete(data, &Options::default()).unwrap()
}

#[test]
fn twice_the_degrees_of_freedom_recover_a_matrix() {
    for (seed, weights) in [Weights::Equal, Weights::Geometric(100.0, 1.0)].into_iter().enumerate() {
        let settings = Sampled { rows: 150, cols: 120, rank: 8, weights, oversampling: Some(2.0), ..small() };
        let sample = settings.generate::<f64>(seed as u64).unwrap();
        let found = learn(&sample.observed);
        assert_eq!((found.report.status, found.low_rank.rank()), (Status::Converged, 8));
        assert!(error(&found, &sample) < 1e-8 && found.report.warnings.is_empty());
    }
    let complex = small().generate::<c64>(1).unwrap();
    let found = learn(&complex.observed);
    assert!(found.low_rank.rank() == 3 && error(&found, &complex) < 1e-8);
}

#[test]
fn too_few_entries_always_bring_a_warning() {
    for (seed, oversampling) in (0..).zip([0.3, 0.5, 0.7, 0.9, 1.0, 1.1, 1.2, 1.3]) {
        for weights in [Weights::Equal, Weights::Geometric(30.0, 1.0)] {
            let sample = Sampled { rank: 8, weights, oversampling: Some(oversampling), ..small() }
                .generate::<f64>(seed)
                .unwrap();
            let found = learn(&sample.observed);
            assert!(error(&found, &sample) < 1e-6 || !found.report.warnings.is_empty(), "{oversampling}");
        }
    }
}

#[test]
fn rank_noise_and_offsets_are_learnt_and_the_error_is_measured() {
    let sample = Sampled { rows: 200, cols: 300, noise: 0.2, ..small() }.generate::<f64>(2).unwrap();
    let offset = |row: usize, col: usize| 50.0 + (row % 7) as f64 - (col % 5) as f64;
    let found = learn(&sample.observed.map(|row, col, value| value + offset(row, col)));
    let learned = found.learned.unwrap();
    assert_eq!(found.low_rank.rank(), 3);
    assert!((learned.noise - 0.2).abs() < 0.01 && (learned.held_back_rmse.unwrap() - 0.207).abs() < 0.015);
    let without_offsets = found.estimate() - Mat::from_fn(200, 300, offset);
    assert!(relative_error(without_offsets.as_ref(), sample.truth().as_ref()) < 0.04);
    let [left, right] = found.factors();
    assert!(
        (rankfold_linalg::product(left.as_ref(), right.transpose()) - found.estimate()).norm_max() < 1e-10
    );
}

#[test]
fn gross_outliers_barely_matter() {
    let clean = Sampled { rows: 150, cols: 150, noise: 0.1, ..small() };
    let error_of = |settings: &Sampled| {
        let sample = settings.generate::<f64>(3).unwrap();
        error(&learn(&sample.observed), &sample)
    };
    for outlier_size in [10.0, 1e3, 1e12, 1e200] {
        assert!(
            error_of(&Sampled { outliers: 0.01, outlier_size, ..clean.clone() }) < 1.15 * error_of(&clean)
        );
    }
}

#[test]
fn a_lone_outlier_among_noisy_ratings_buys_no_component() {
    let settings = Ratings { users: 150, items: 200, ratings: 12_000, rank: 2, noise: 0.3 };
    let sample = settings.generate(2).unwrap();
    let (clean, spoilt) =
        (error(&learn(&sample.observed), &sample), sample.observed.iter().nth(7000).unwrap());
    for wild in [20.0, 50.0, 1e4, 1e12] {
        let found = learn(
            &sample.observed.map(|row, col, value| if (row, col, value) == spoilt { wild } else { value }),
        );
        assert!(found.low_rank.rank() == 2 && error(&found, &sample) < 1.05 * clean, "{wild}");
    }
}

#[test]
fn a_small_matrix_with_no_entry_to_spare_in_some_line_is_recovered() {
    for seed in [0, 59] {
        let settings = Sampled { rows: 30, cols: 30, rank: 2, oversampling: Some(2.0), ..small() };
        let sample = settings.generate::<f64>(seed).unwrap();
        assert!(error(&learn(&sample.observed), &sample) < 1e-6, "{seed}");
    }
}

#[test]
fn columns_of_very_different_scales_are_each_accurate() {
    let sample = Sampled { noise: 0.01, ..small() }.generate::<f64>(4).unwrap();
    let scale = |col: usize| 10f64.powi(col as i32 % 13 - 6);
    let by_col = sample.observed.map(|_, col, value| value * scale(col));
    for estimate in [learn(&by_col).estimate(), learn(&by_col.transposed()).estimate().transpose().to_owned()]
    {
        let unscaled = Mat::from_fn(70, 90, |row, col| estimate[(row, col)] / scale(col));
        assert!(relative_error(unscaled.as_ref(), sample.truth().as_ref()) < 0.02);
    }
}

#[test]
fn an_empty_row_gets_the_offsets_and_is_named() {
    let mut dense = small()
        .generate::<f64>(5)
        .unwrap()
        .observed
        .map(|_, col, value| value + 100.0 + col as f64)
        .to_dense(f64::NAN);
    dense.row_mut(6).fill(f64::NAN);
    let found = learn(&Observed::from_dense(dense.as_ref()).unwrap());
    assert!(warns(&found, "row 7 has no entries"));
    assert!((0..90).all(|col| (found.predict(6, col) - 100.0 - col as f64).abs() < 5.0));
}

#[test]
fn blocks_that_nothing_links_and_a_flat_spectrum_are_warned_of() {
    let truth = small().generate::<f64>(6).unwrap().truth();
    let blocks =
        Mat::from_fn(70, 90, |row, col| if row % 2 == col % 2 { truth[(row, col)] } else { f64::NAN });
    assert!(warns(&learn(&Observed::from_dense(blocks.as_ref()).unwrap()), "2 groups"));
    let noisy = Sampled { rows: 200, cols: 200, noise: 1.5, ..small() }.generate::<f64>(6).unwrap();
    assert!(warns(&learn(&noisy.observed), "of the energy"));
}

#[test]
fn the_rank_can_be_capped() {
    let data = small().generate::<f64>(7).unwrap().observed;
    assert_eq!(complete(&data, &Options { rank: Some(2), ..Options::default() }).unwrap().low_rank.rank(), 2);
}

#[test]
fn a_tiny_table_of_products_is_filled_with_or_without_noise() {
    let truth =
        Mat::from_fn(5, 5, |row, col| [1.0, 2.0, 3.0, 4.0, 1.5][row] * [10.0, 20.0, 50.0, 40.0, 30.0][col]);
    for (seed, noise) in (0..12).zip([0.0, 0.5].into_iter().cycle()) {
        let noisy =
            |row: usize, col: usize| truth[(row, col)] + noise * ((7 * row + 3 * col * col) as f64).sin();
        let holed = Mat::from_fn(
            5,
            5,
            |row, col| if [2, 1, 4, 0, 3][row] == col { f64::NAN } else { noisy(row, col) },
        );
        let found =
            complete(&Observed::from_dense(holed.as_ref()).unwrap(), &Options { seed, ..Options::default() })
                .unwrap();
        assert!((found.estimate() - &truth).norm_max() < 1e-6 + 6.0 * noise, "{seed}");
    }
}
