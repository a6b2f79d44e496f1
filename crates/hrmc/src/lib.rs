#![doc = include_str!("../README.md")]

mod complete;
mod holes;
pub mod mixture;
mod options;
mod scaling;
mod sweep;

pub use complete::{Completion, MAX_ITEMS, Operators, complete, complete_observed, complete_with};
pub use options::{DEFAULT_KEY_WEIGHT, Options, Preset, Settings};
