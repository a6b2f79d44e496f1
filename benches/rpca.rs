//! Robust PCA, and the SVD engines under it.

use std::hint::black_box;

use criterion::Criterion;
use rankfold_linalg::{LowRank, SvdMethod};
use rankfold_rpca::{Method, Noise, Options, decompose};
use rankfold_synth::corrupted::Corrupted;
use rankfold_synth::scene::Scene;

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let matrix = |rows, cols, rank, noise| {
        Corrupted { rows, cols, rank, noise, ..Corrupted::default() }.generate(1).unwrap()
    };
    let scene = Scene { width: 192, height: 144, frames: 200, noise: 2.0, ..Scene::default() };
    let cases = [
        ("small", matrix(60, 50, 5, 0.0), Options::default()),
        ("square", matrix(1000, 1000, 50, 0.0), Options::default()),
        ("tall", matrix(20_000, 100, 3, 0.0), Options::default()),
        ("noise", matrix(300, 300, 15, 0.1), Options { noise: Some(Noise::Auto), ..Options::default() }),
        ("video", scene.generate(1).unwrap(), Options { tol: Some(1e-3), ..Options::default() }),
        ("textbook", matrix(500, 500, 25, 0.0), Options { method: Method::Alm, ..Options::default() }),
    ];
    for (name, problem, options) in cases {
        criterion.bench_function(&format!("rpca/{name}"), |timer| {
            timer.iter(|| decompose(problem.data.as_ref(), &options))
        });
    }

    let operand = matrix(600, 500, 20, 0.0).low_rank;
    for method in [SvdMethod::Full, SvdMethod::Gram, SvdMethod::Partial, SvdMethod::Randomized] {
        let (mut engine, mut out) = (method.engine(None, 0), LowRank::default());
        criterion.bench_function(&format!("svd/{method:?}"), |timer| {
            timer.iter(|| engine.above(black_box(&operand.as_ref()), 1.0, &mut out));
        });
    }
    criterion.final_summary();
}
