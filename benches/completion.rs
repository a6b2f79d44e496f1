//! Matrix completion and recommendation.

use criterion::Criterion;
use rankfold_mc::{Method, Options, complete};
use rankfold_recommend::{Ratings, fit};
use rankfold_synth::completion::{self as synth, Sampled, Weights};

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let small = Sampled { weights: Weights::Geometric(10.0, 1.023), ..Sampled::default() };
    let square =
        Sampled { rows: 2000, cols: 2000, rank: 20, observed: 0.1, noise: 1.0, ..Sampled::default() };
    let sparse = Sampled { rows: 20_000, cols: 10_000, rank: 10, observed: 0.01, ..square.clone() };
    let with_lambda = |lambda| Options { lambda: Some(lambda), ..Options::default() };
    let cases = [
        ("small", small.clone(), with_lambda(5.0)),
        ("square", square.clone(), with_lambda(50.0)),
        ("sparse", sparse, with_lambda(40.0)),
        ("exact", small.clone(), Options { exact: true, ..Options::default() }),
        ("default", square.clone(), Options::default()),
        ("outliers", Sampled { outliers: 0.01, ..square }, Options::default()),
        ("textbook", small, Options { method: Method::Admm, pinned: true, ..with_lambda(5.0) }),
    ];
    for (name, settings, options) in cases {
        let data = settings.generate::<f64>(1).unwrap().observed;
        criterion
            .bench_function(&format!("complete/{name}"), |timer| timer.iter(|| complete(&data, &options)));
    }

    let ratings = Ratings::from_matrix(&synth::Ratings::default().generate(1).unwrap().observed);
    criterion.bench_function("recommend/fit", |timer| timer.iter(|| fit(&ratings, &Default::default())));
    criterion.final_summary();
}
