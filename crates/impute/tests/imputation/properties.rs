//! What must hold for any table, by every method.

use rankfold_linalg::map;

use super::*;

fn tables() -> (Mat<f64>, Mat<f64>) {
    let truth = correlated(200, 6, 0.8);
    (hide(&truth, 0.2), truth)
}

#[test]
fn the_order_of_rows_and_columns_and_their_precision_change_no_error_much() {
    let (observed, truth) = tables();
    for options in METHODS.map(by) {
        let filled = fill(&map(observed.as_ref().reverse_rows_and_cols(), |x| f64::from(x as f32)), &options);
        let reordered = error(&truth, &observed, &filled.as_ref().reverse_rows_and_cols().to_owned());
        let plain = error(&truth, &observed, &fill(&observed, &options));
        assert!((reordered / plain - 1.0).abs() < 0.08, "{:?}", options.method);
    }
}

#[test]
fn values_near_overflow_and_underflow_give_the_same_fills() {
    let (observed, _) = tables();
    for (options, scale) in
        METHODS.into_iter().flat_map(|method| [1e-290, 1e300].map(|scale| (by(method), scale)))
    {
        let filled = fill(&map(observed.as_ref(), |x| x * scale), &options);
        let moved = (map(filled.as_ref(), |x| x / scale) - fill(&observed, &options)).norm_max();
        assert!(moved < 1e-3, "{:?} at {scale:e}: {moved}", options.method);
    }
}

#[test]
fn one_huge_cell_spoils_no_fill_and_an_infinite_one_is_refused() {
    let (observed, truth) = tables();
    let row = observed.col(2).iter().position(|x| !x.is_nan()).unwrap();
    for options in METHODS.map(by) {
        let mut spiked = observed.clone();
        spiked[(row, 2)] = 1e12;
        let [plain, found] =
            [&observed, &spiked].map(|table| error(&truth, &observed, &fill(table, &options)));
        assert!(found < 1.2 * plain, "{:?}: {found} against {plain}", options.method);
        spiked[(row, 2)] = f64::INFINITY;
        let message = impute(&table_of(&spiked), &options).unwrap_err().to_string();
        assert!(message.starts_with(&format!("row {}, column \"x2\"", row + 1)), "{message}");
    }
}

#[test]
fn a_repeated_column_fills_its_twin_and_a_zero_column_stays_zero() {
    let truth = correlated(200, 4, 0.3);
    let truth = Mat::from_fn(200, 6, |i, j| if j < 5 { truth[(i, j % 4)] } else { 0.0 });
    let observed = Mat::from_fn(200, 6, |i, j| if i % 10 == j { f64::NAN } else { truth[(i, j)] });
    for (method, allowed) in [(Method::Auto, 0.01), (Method::Chained, 0.15), (Method::Hrmc, 0.6)] {
        let misses = fill(&observed, &by(method)) - &truth;
        let twin = misses.col(4).norm_l2() / 20f64.sqrt();
        assert!(twin < allowed && misses.col(5).norm_max() == 0.0, "{method:?}: {twin}");
    }
}

#[test]
fn threads_that_share_a_large_table_change_only_rounding() {
    let observed = hide(&correlated(500, 100, 0.5), 0.2);
    let [one, two] = [1, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fill(&observed, &Options::default()))
    });
    assert!((one - two).norm_max() < 1e-6);
}
