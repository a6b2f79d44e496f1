#![doc = include_str!("../README.md")]

pub mod arrays;
pub mod completion;
pub mod corrupted;
pub mod joint_sparse;
pub mod scene;
pub mod sparse_system;
pub mod tables;

use rand::seq::index;
use rankfold_linalg::random::Generator;
use rankfold_linalg::{Error, Result};

/// The most entries in a generated dense matrix. A mistyped size is refused before it exhausts memory.
pub const MAX_ENTRIES: usize = 1 << 28;

fn require_shape(rows: usize, cols: usize) -> Result<()> {
    match rows.checked_mul(cols) {
        Some(1..=MAX_ENTRIES) => Ok(()),
        _ => Err(Error::input(format!(
            "cannot generate {rows}×{cols} entries: the range is 1 to {MAX_ENTRIES}"
        ))),
    }
}

fn require_share(name: &'static str, share: f64) -> Result<()> {
    if (0.0..=1.0).contains(&share) {
        return Ok(());
    }
    Err(Error::option(name, format!("is a share, from 0 to 1, not {share}")))
}

/// The nearest whole number to `share` of the positions in a matrix, drawn without repeats.
fn positions(rows: usize, cols: usize, share: f64, generator: &mut Generator) -> Vec<(usize, usize)> {
    let count = (share * (rows * cols) as f64).round() as usize;
    index::sample(generator, rows * cols, count).iter().map(|index| (index % rows, index / rows)).collect()
}
