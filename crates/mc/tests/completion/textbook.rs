use rankfold_admm_core::{Balancing, Silent, Status};
use rankfold_linalg::{SvdMethod, c64};
use rankfold_mc::{Method, Penalty, admm_with, complete};
use rankfold_prox_ops::{Half, Spectral};

use super::*;

fn admm(lambda: f64, rho: f64) -> Options {
    Options { method: Method::Admm, rho: Some(rho), max_iter: Some(2000), ..with_lambda(lambda) }
}

#[test]
fn the_penalised_form_agrees_with_the_certified_solver() {
    fn check<T: Scalar>(svd: SvdMethod) {
        let data = Sampled { noise: 0.2, ..small() }.generate::<T>(1).unwrap().observed;
        let textbook = complete(&data, &Options { svd: Some(svd), ..admm(5.0, 0.3) }).unwrap();
        let certified = complete(&data, &with_lambda(5.0)).unwrap();
        assert_eq!(textbook.report.status, Status::Converged);
        assert!(textbook.report.gap.unwrap() < 1e-4);
        assert!(
            (textbook.report.objective.unwrap() / certified.report.objective.unwrap() - 1.0).abs() < 1e-6
        );
        assert!(relative_error(textbook.estimate().as_ref(), certified.estimate().as_ref()) < 1e-3);
    }
    check::<f64>(SvdMethod::Partial);
    check::<c64>(SvdMethod::Gram);
}

#[test]
fn pinned_only_the_ratio_matters_and_too_large_a_ratio_is_said_to_give_zeros() {
    let sample = small().generate::<f64>(2).unwrap();
    let pinned = |lambda, rho, max_iter| {
        complete(&sample.observed, &Options { pinned: true, max_iter: Some(max_iter), ..admm(lambda, rho) })
            .unwrap()
    };
    assert!(
        relative_error(pinned(1.0, 0.1, 10).estimate().as_ref(), pinned(0.1, 0.01, 10).estimate().as_ref())
            < 1e-10
    );
    assert!(error(&pinned(1.0, 0.1, 500), &sample) < 1e-4);
    assert!(warns(&pinned(1e3, 1e-3, 20), "all zeros"));
}

#[test]
fn weights_undo_shrinkage_and_the_frobenius_norm_fills_nothing() {
    let sample = Sampled { noise: 0.1, ..small() }.generate::<f64>(3).unwrap();
    let with =
        |penalty| complete(&sample.observed, &Options { penalty: Some(penalty), ..admm(3.0, 0.2) }).unwrap();
    assert!(error(&with(Penalty::Weighted), &sample) < 0.5 * error(&with(Penalty::Nuclear), &sample));
    let ridge = sample.observed.map(|_, _, value| value / 4.0).to_dense(0.0);
    assert!((with(Penalty::Frobenius).estimate() - ridge).norm_max() < 1e-3);
}

#[test]
fn any_operator_and_schedule_can_be_swapped_in() {
    let sample = small().generate::<f64>(4).unwrap();
    let options = Options { rho: Some(1.0), ..Options::default() };
    let found = admm_with(
        &sample.observed,
        Spectral::new(Half { lambda: 10.0 }),
        Balancing::default(),
        &options,
        &mut Silent,
    )
    .unwrap();
    assert!(found.low_rank.rank() == 3 && error(&found, &sample) < 0.05);
}

#[test]
fn singular_value_thresholding_recovers_and_says_when_it_diverges() {
    let sample = Sampled { rows: 150, cols: 150, ..small() }.generate::<f64>(5).unwrap();
    let svt = Options { method: Method::Svt, ..Options::default() };
    assert!(error(&complete(&sample.observed, &svt).unwrap(), &sample) < 1e-3);
    let wild = complete(&sample.observed, &Options { delta: Some(50.0), ..svt }).unwrap();
    assert!(wild.report.status == Status::Stalled && warns(&wild, "diverged"));
}
