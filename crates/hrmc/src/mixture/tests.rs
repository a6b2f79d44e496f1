//! The vectorised kernels, against the textbook formulas for one record at a time.

use rankfold_linalg::random::seeded;

use super::*;

/// Enough for systems that are worked in panels, and for smaller ones.
const WIDTH: usize = 35;

fn component() -> Component {
    let root = gaussian::<f64>(WIDTH, WIDTH + 3, &mut seeded(1));
    Component::new(1.0, (0..WIDTH).map(|i| i as f64).collect(), product(root.as_ref(), root.transpose()))
        .unwrap()
}

/// A record's conditional deviations and covariance, its distance, and the log determinant of `Soo`.
fn by_the_book(component: &Component, record: &[f64]) -> (Mat<f64>, Mat<f64>, f64, f64) {
    let seen: Vec<usize> = (0..WIDTH).filter(|&i| !record[i].is_nan()).collect();
    let mut across = Mat::from_fn(seen.len(), WIDTH, |a, j| component.covariance[(seen[a], j)]);
    let mut deviation = Mat::from_fn(seen.len(), 1, |a, _| record[seen[a]] - component.mean[seen[a]]);
    let factor = Cholesky::new(Mat::from_fn(seen.len(), seen.len(), |a, b| across[(a, seen[b])])).unwrap();
    factor.whiten(across.as_mut());
    factor.whiten(deviation.as_mut());
    (
        product(across.transpose(), deviation.as_ref()),
        &component.covariance - product(across.transpose(), across.as_ref()),
        deviation.squared_norm_l2(),
        (0..seen.len()).map(|a| 2.0 * factor.lower()[(a, a)].ln()).sum(),
    )
}

#[test]
fn both_routes_match_the_formulas_for_every_number_of_holes() {
    let (component, generator) = (component(), &mut seeded(2));
    let cell = |_, record: usize| match generator.random_bool(record as f64 / 149.0) {
        true => f64::NAN,
        false => generator.random_range(-5.0..15.0),
    };
    let records = Records::new(Mat::from_fn(WIDTH, 150, cell));
    let expected: Vec<_> = (0..150).map(|record| by_the_book(&component, records.record(record))).collect();
    let is_close = |a: f64, b: f64| (a - b).abs() < 1e-8 * (1.0 + b.abs());

    let mut checked = 0;
    component.condition(&records, records.order(), Want::Likelihood, |batch| {
        for (column, &record) in batch.records.iter().enumerate() {
            assert!(is_close(batch.distances[column], expected[record].2));
            assert!(is_close(batch.log_determinants[column], expected[record].3));
            checked += 1;
        }
    });
    component.condition(&records, records.order(), Want::Variances, |batch| {
        for (column, &record) in batch.records.iter().enumerate() {
            let mut holes = records.holes(record).iter().map(|&hole| hole as usize);
            assert!(holes.all(|i| is_close(batch.variances[(i, column)], expected[record].1[(i, i)])));
            checked += 1;
        }
    });
    let (weights, mut sum) = ((0..150).map(f64::from).collect::<Vec<_>>(), Mat::zeros(WIDTH, WIDTH));
    component.condition(
        &records,
        records.order(),
        Want::Scatter { weights: &weights, sum: &mut sum },
        |batch| {
            for (column, &record) in batch.records.iter().enumerate() {
                assert!(
                    (0..WIDTH).all(|i| is_close(batch.deviations[(i, column)], expected[record].0[(i, 0)]))
                );
                checked += 1;
            }
        },
    );
    for (i, j) in (0..WIDTH).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        assert!(is_close(
            sum[(i, j)],
            expected.iter().zip(&weights).map(|(each, w)| w * each.1[(i, j)]).sum()
        ));
    }
    assert_eq!(checked, 450);
}

#[test]
fn draws_have_the_predicted_mean_and_spread() {
    let mut other = component();
    other.mean.iter_mut().for_each(|mean| *mean += 0.5);
    let mixture = Mixture { components: vec![component(), other] };
    let records =
        Records::new(Mat::from_fn(WIDTH, 20_000, |i, _| if i % 3 == 0 { f64::NAN } else { i as f64 + 1.0 }));
    let mut moments = Moments::zeros(&records, true);
    mixture.predict(&records, 1.0, &mut moments);
    let drawn = mixture.sample(&records, 1.0, &mut seeded(3)).unwrap();
    let scores: Vec<f64> =
        drawn.row(3).iter().map(|x| (x - moments.means[(3, 0)]) / moments.deviation((3, 0))).collect();
    assert!((scores.iter().sum::<f64>() / 2e4).abs() < 0.03);
    assert!((scores.iter().map(|score| score * score).sum::<f64>() / 2e4 - 1.0).abs() < 0.04);
}
