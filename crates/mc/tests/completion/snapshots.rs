use rankfold_mc::{Method, Penalty, complete};

use super::*;

#[test]
fn each_method_on_one_noisy_matrix() {
    let sample = Sampled { noise: 0.1, ..small() }.generate::<f64>(1).unwrap();
    let admm = Options { method: Method::Admm, rho: Some(0.2), ..with_lambda(2.0) };
    let methods = [
        ("default", Options::default()),
        ("lambda", with_lambda(2.0)),
        ("admm", admm.clone()),
        ("weighted", Options { penalty: Some(Penalty::Weighted), ..admm.clone() }),
        ("frobenius", Options { penalty: Some(Penalty::Frobenius), ..admm }),
        ("svt", Options { method: Method::Svt, tol: Some(0.06), ..Options::default() }),
    ];
    let line = |(name, options): (&str, Options)| {
        let found = complete(&sample.observed, &options).unwrap();
        let objective = found.report.objective.map_or("none".into(), |objective| format!("{objective:.1}"));
        let (status, rank, error) = (found.report.status, found.low_rank.rank(), error(&found, &sample));
        format!("{name}: {status}, rank {rank}, objective {objective}, error {error:.3}\n")
    };
    insta::assert_snapshot!(methods.map(line).concat());
}
