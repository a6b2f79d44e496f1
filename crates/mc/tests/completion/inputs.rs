use std::ops::ControlFlow;

use rankfold_admm_core::{Status, Step};
use rankfold_linalg::Observed;
use rankfold_mc::{Method, complete, complete_observed};

use super::*;

#[test]
fn an_observer_can_interrupt_every_method() {
    let data = small().generate::<f32>(4).unwrap().observed;
    for options in every_method(1.0) {
        let mut impatient = |iteration: usize, _: &Step| {
            if iteration < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let found = complete_observed(&data, &options, &mut impatient).unwrap();
        assert!(found.report.status == Status::Interrupted && found.report.iterations <= 4);
    }
}

#[test]
fn options_that_would_be_ignored_and_empty_data_are_refused() {
    let data = small().generate::<f64>(5).unwrap().observed;
    for (options, name) in [
        (with_lambda(-1.0), "`lambda`"),
        (Options { exact: true, ..with_lambda(1.0) }, "`exact`"),
        (Options { rank: Some(2), ..exact() }, "`rank`"),
        (Options { pinned: true, ..Options::default() }, "`pinned`"),
    ] {
        assert!(complete(&data, &options).unwrap_err().to_string().starts_with(&format!("option {name}")));
    }
    assert!(complete(&Observed::<f64>::new((2, 2), &[]).unwrap(), &Options::default()).is_err());
    let huge = Observed::new((100_000, 100_000), &[(0, 0, 1.0)]).unwrap();
    assert!(complete(&huge, &Options { method: Method::Admm, ..Options::default() }).is_err());
}

#[test]
fn a_huge_entry_is_faded_out_or_named() {
    let sample = small().generate::<f64>(6).unwrap();
    let first = sample.observed.iter().next().unwrap();
    let data = sample.observed.map(|row, col, value| if (row, col, value) == first { 1e12 } else { value });
    let [default, others @ ..] = every_method(1.0);
    assert!(error(&complete(&data, &default).unwrap(), &sample) < 1e-6);
    for options in others {
        let found = complete(&data, &Options { max_iter: Some(100), ..options }).unwrap();
        assert!(warns(&found, &format!("row 1, column {} has size 1.0e12", first.1 + 1)));
    }
}

#[test]
fn every_method_names_an_empty_row_and_column() {
    let mut dense = small().generate::<f64>(7).unwrap().observed.to_dense(f64::NAN);
    dense.row_mut(2).fill(f64::NAN);
    dense.col_mut(4).fill(f64::NAN);
    for options in every_method(1.0) {
        let found = complete(&Observed::from_dense(dense.as_ref()).unwrap(), &options).unwrap();
        assert!(warns(&found, "row 3 has no") && warns(&found, "column 5 has no"));
        assert!(found.estimate().is_all_finite());
    }
}

#[test]
fn a_very_tall_or_wide_matrix_is_never_squared() {
    let tall = Sampled { rows: 100_000, cols: 4, rank: 1, observed: 0.6, ..small() }
        .generate::<f64>(8)
        .unwrap()
        .observed;
    for (data, options) in [&tall, &tall.transposed()].into_iter().cycle().zip(every_method(1.0)) {
        // A square of the long side would take 80 GB.
        let found = complete(data, &Options { max_iter: Some(3), ..options }).unwrap();
        assert_eq!(found.low_rank.shape(), data.shape());
    }
}

#[test]
fn rounding_to_single_precision_or_six_digits_adds_no_components() {
    let sample = Sampled { rows: 400, cols: 350, rank: 4, observed: 0.2, ..Sampled::default() }
        .generate::<f64>(9)
        .unwrap();
    let roundings: [fn(f64) -> f64; 2] = [|x| f64::from(x as f32), |x| format!("{x:.5e}").parse().unwrap()];
    for (rounded, options) in roundings.into_iter().flat_map(|f| [(f, exact()), (f, Options::default())]) {
        let found = complete(&sample.observed.map(|_, _, value| rounded(value)), &options).unwrap();
        assert!(found.report.status.is_success() && error(&found, &sample) < 1e-5);
        assert_eq!(found.low_rank.rank(), 4, "{options:?}");
    }
}
