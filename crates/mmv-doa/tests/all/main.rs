//! Every test of the crate, as one program, which links once.

mod arrays;
mod direction;
mod joint_sparse;
mod properties;
mod recordings;
mod textbook;

/// The text of a refusal.
#[track_caller]
fn refusal<T>(result: rankfold_linalg::Result<T>) -> String {
    result.err().expect("it should be refused").to_string()
}

#[track_caller]
fn assert_near(found: &[f64], truth: &[f64], tolerance: f64) {
    let is_near =
        found.len() == truth.len() && found.iter().zip(truth).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "{found:?} is not within {tolerance} of {truth:?}");
}
