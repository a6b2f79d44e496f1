#![doc = include_str!("../README.md")]

mod fit;
mod fold_in;
mod ids;
mod model;
mod ranking;
mod ratings;

pub use fit::{Fitted, Options, Validation, fit, fit_observed};
pub use fold_in::FoldedIn;
pub use model::{Model, Predictions, Side};
pub use ranking::{Blend, Recommendation};
pub use ratings::{Ratings, Repeats};
