//! Each solver against the truth, or against optimality conditions recomputed from the data.

mod convex;
mod inputs;
mod learned;
mod properties;
mod snapshots;
mod textbook;

use rankfold_eval::relative_error;
use rankfold_linalg::Scalar;
use rankfold_mc::{Completion, Method, Options};
use rankfold_synth::completion::{Sample, Sampled};

fn small() -> Sampled {
    Sampled { rows: 70, cols: 90, rank: 3, observed: 0.5, ..Sampled::default() }
}

fn with_lambda(lambda: f64) -> Options {
    Options { lambda: Some(lambda), ..Options::default() }
}

fn exact() -> Options {
    Options { exact: true, ..Options::default() }
}

fn every_method(unit: f64) -> [Options; 5] {
    let [admm, svt] = [Method::Admm, Method::Svt].map(|method| Options {
        method,
        max_iter: Some(20),
        ..Options::default()
    });
    [Options::default(), with_lambda(2.0 * unit), exact(), admm, svt]
}

fn error<T: Scalar>(completion: &Completion<T>, sample: &Sample<T>) -> f64 {
    relative_error(completion.estimate().as_ref(), sample.truth().as_ref())
}

fn warns<T>(completion: &Completion<T>, words: &str) -> bool {
    completion.report.warnings.iter().any(|warning| warning.contains(words))
}
