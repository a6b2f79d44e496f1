#![doc = include_str!("../README.md")]

mod alternation;
mod column_model;
mod completion;
mod convex;
mod diagnostics;
mod goal;
mod kernel;
mod krylov;
mod learned;
mod options;
mod real_form;
mod solve;
mod textbook;

pub use column_model::ColumnModel;
pub use completion::{Completion, Learned, Offsets};
pub use diagnostics::{Coverage, Diagnostics};
pub use options::{Method, Options, Penalty};
pub use solve::{Path, complete, complete_observed};
pub use textbook::{MAX_DENSE_ENTRIES, admm_with};
