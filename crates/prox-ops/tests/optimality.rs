//! Each operator against the conditions that define a proximal point.

use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::{Mat, Scalar, c64, map, norm, product, spectral_norm, thin_svd};
use rankfold_prox_ops::*;

const STEP: f64 = 0.7;

fn applied<T: Scalar>(prox: &mut dyn Prox<T>, v: &Mat<T>) -> (Mat<T>, f64) {
    let mut x = v.clone();
    let value = prox.apply(x.as_mut(), STEP).unwrap();
    (x, value)
}

fn inner(a: &Mat<c64>, b: &Mat<c64>) -> f64 {
    (0..a.ncols()).map(|j| rankfold_linalg::simd::dot(a.col_as_slice(j), b.col_as_slice(j))).sum()
}

#[test]
fn no_point_on_a_fine_grid_beats_a_scalar_rule() {
    type Formula = fn(f64) -> f64;
    let rules: [(Penalty, Formula); 4] = [
        (Penalty::Soft, |x| x),
        (Penalty::Hard, |x| f64::from(x > 0.0)),
        (Penalty::Half, f64::sqrt),
        (Penalty::Ridge, |x| x * x / 2.0),
    ];
    for (name, formula) in rules {
        let rule = name.rule(1.3);
        for size in (0..80).map(|k| f64::from(k) * 0.05) {
            let cost = |x: f64| 1.3 * formula(x) + (x - size).powi(2) / (2.0 * STEP);
            let best = (0..=4000).map(|k| cost(f64::from(k) * 1e-3)).fold(f64::INFINITY, f64::min);
            let shrunk = rule.shrink(size, STEP);
            assert!(cost(shrunk) <= best + 1e-12, "{name:?} at {size}");
            assert!((rule.penalty(shrunk) - 1.3 * formula(shrunk)).abs() < 1e-12);
            assert_eq!(shrunk == 0.0, size <= rule.cutoff(STEP), "{name:?} at {size}");
        }
    }
}

/// `(v − x)/step` must be a subgradient of `weight·‖·‖` at `x`.
fn assert_group_subgradient(v: Mat<c64>, x: Mat<c64>, weight: f64) {
    let gradient = map((v - &x).as_ref(), |g| g / STEP);
    match norm(x.as_ref()) {
        0.0 => assert!(norm(gradient.as_ref()) <= weight),
        size => assert!(norm((gradient - map(x.as_ref(), |x| x * weight / size)).as_ref()) < 1e-12),
    }
}

#[test]
fn weighted_entries_rows_and_columns_meet_their_subgradient_conditions() {
    let v = gaussian::<c64>(5, 5, &mut seeded(1));
    let weights = [0.0, 0.5, 1.0, 9.0, f64::INFINITY];
    let rule = Soft { lambda: 1.0 };
    let entry_weights = Mat::from_fn(5, 5, |i, j| weights[(i + j) % 5]);
    let (entries, _) = applied(&mut Entrywise::weighted(rule, entry_weights.clone()).unwrap(), &v);
    let (rows, value) = applied(&mut Rowwise::weighted(rule, weights.to_vec()).unwrap(), &v);
    let (columns, _) = applied(&mut Columnwise::weighted(rule, weights.to_vec()).unwrap(), &v);
    for (i, &weight) in weights.iter().enumerate() {
        assert_group_subgradient(v.subrows(i, 1).to_owned(), rows.subrows(i, 1).to_owned(), weight);
        assert_group_subgradient(v.subcols(i, 1).to_owned(), columns.subcols(i, 1).to_owned(), weight);
        for j in 0..5 {
            let entry = |of: &Mat<c64>| of.submatrix(i, j, 1, 1).to_owned();
            assert_group_subgradient(entry(&v), entry(&entries), entry_weights[(i, j)]);
        }
    }
    let expected: f64 = (0..4).map(|i| weights[i] * norm(rows.subrows(i, 1))).sum();
    assert!((value - expected).abs() < 1e-12);
}

#[test]
fn real_entries_keep_their_signs() {
    let v = Mat::from_fn(3, 1, |i, _| [-2.0f32, 0.5, 1.0][i]);
    let (x, _) = applied(&mut Entrywise::new(Soft { lambda: 1.0 }), &v);
    assert_eq!(x.col_as_slice(0), [-1.3, 0.0, 0.3]);
}

#[test]
fn thresholded_singular_values_leave_a_subgradient_of_the_nuclear_norm() {
    let v = gaussian::<c64>(12, 8, &mut seeded(2));
    let (x, value) = applied(&mut Spectral::new(Soft { lambda: 4.0 }), &v);
    let nuclear = thin_svd(x.as_ref()).unwrap().nuclear_norm();
    let gradient = map((&v - &x).as_ref(), |g| g / (4.0 * STEP));
    assert!(nuclear > 0.0 && (value - 4.0 * nuclear).abs() < 1e-10);
    assert!(spectral_norm(gradient.as_ref()).unwrap() <= 1.0 + 1e-12);
    assert!((inner(&gradient, &x) - nuclear).abs() < 1e-10);
}

#[test]
fn no_nearby_matrix_beats_a_weighted_spectral_prox() {
    let generator = &mut seeded(3);
    let v = gaussian::<c64>(7, 5, generator);
    let weights = vec![0.1, 0.5, 1.0, 2.0, 2.0];
    for penalty in [Penalty::Soft, Penalty::Half] {
        let cost = |x: &Mat<c64>| {
            let values = thin_svd(x.as_ref()).unwrap().s;
            let terms = values.iter().zip(&weights).filter(|(value, _)| **value > 1e-12);
            terms.map(|(&value, weight)| weight * penalty.rule(1.5).penalty(value)).sum::<f64>()
                + norm((x - &v).as_ref()).powi(2) / (2.0 * STEP)
        };
        let (x, _) = applied(&mut Spectral::weighted(penalty.rule(1.5), weights[..4].to_vec()).unwrap(), &v);
        for _ in 0..100 {
            // Multiplying keeps the rank, so the penalty cannot jump and hide a wrong singular value.
            let nudge = map(gaussian::<c64>(5, 5, generator).as_ref(), |g| g * 1e-3);
            assert!(cost(&x) <= cost(&(&x + product(x.as_ref(), nudge.as_ref()))));
        }
    }
}

#[test]
fn projections_make_an_obtuse_angle_with_every_feasible_point() {
    let generator = &mut seeded(4);
    let mut a = gaussian::<c64>(3, 6, generator);
    let first = a.row(0).to_owned();
    a.row_mut(2).copy_from(first);
    let b = product(a.as_ref(), gaussian::<c64>(6, 2, generator).as_ref());
    let within = |x: &Mat<c64>, lower: f64, upper: f64| {
        x.col_iter().flat_map(|column| column.iter()).all(|x| x.im == 0.0 && (lower..=upper).contains(&x.re))
    };
    let mut check = |prox: &mut dyn Prox<c64>, feasible: &dyn Fn(&Mat<c64>) -> bool| {
        let v = gaussian(6, 2, generator);
        let (x, _) = applied(prox, &v);
        assert!(feasible(&x) && !feasible(&v));
        for _ in 0..50 {
            let (other, _) = applied(prox, &gaussian(6, 2, generator));
            assert!(inner(&(&v - &x), &(other - &x)) <= 1e-12);
        }
    };
    check(&mut NonNegative, &|x| within(x, 0.0, f64::INFINITY));
    check(&mut Bounds { lower: -0.2, upper: 0.4 }, &|x| within(x, -0.2, 0.4));
    check(&mut Ball { radius: 1.5 }, &|x| norm(x.as_ref()) <= 1.5 + 1e-12);
    let solves = |x: &Mat<c64>| norm((product(a.as_ref(), x.as_ref()) - &b).as_ref()) < 1e-12;
    check(&mut Affine::new(a.as_ref(), b.as_ref()).unwrap(), &solves);
}

#[test]
fn bad_weights_and_empty_sets_are_refused() {
    let rule = Soft { lambda: 1.0 };
    let mut x = Mat::<f64>::ones(2, 2);
    assert!(Rowwise::weighted(rule, vec![-1.0]).is_err());
    assert!(Rowwise::weighted(rule, vec![1.0]).unwrap().apply(x.as_mut(), 1.0).is_err());
    assert!(Spectral::<f64, _>::weighted(rule, vec![2.0, 1.0]).is_err());
    assert!(Bounds { lower: 1.0, upper: 0.0 }.apply(x.as_mut(), 1.0).is_err());
    assert!(Affine::new(x.as_ref(), Mat::from_fn(2, 1, |i, _| i as f64).as_ref()).is_err());
}
