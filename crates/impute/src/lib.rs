#![doc = include_str!("../README.md")]

mod assess;
mod blend;
mod chained;
mod coding;
mod columns;
mod fills;
mod methods;
mod model;
mod options;
mod outcome;

pub use assess::HeldBack;
pub use columns::Kind;
pub use fills::{FilledColumn, Fills, Uncertainty};
pub use methods::{MAX_FEATURES, impute, impute_observed};
pub use model::Model;
pub use options::{MAX_DRAWS, Method, Options};
pub use outcome::{ColumnReport, Expert, Imputation, Representation};
pub use rankfold_hrmc::Preset;
