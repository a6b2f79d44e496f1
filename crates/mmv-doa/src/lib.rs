#![doc = include_str!("../README.md")]

mod dense;
pub mod doa;
pub mod mmv;
mod stft;

pub use stft::Stft;

use rankfold_linalg::{Error, Result};

/// Refuses the first of these options that is set, since none of them applies.
fn refuse_any(options: &[(&'static str, bool)], problem: &str) -> Result<()> {
    options.iter().find(|option| option.1).map_or(Ok(()), |option| Err(Error::option(option.0, problem)))
}
