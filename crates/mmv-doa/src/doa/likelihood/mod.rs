//! Stochastic maximum likelihood. For the sample covariance `R` of `L` snapshots on `m` sensors,
//!
//! ```text
//! minimise  L·(log det C + tr C⁻¹R) + penalty − credit,      C = A·P·Aᴴ + σ²I,
//! ```
//!
//! over the count `k`, the directions, and the structure of `P`: diagonal (uncorrelated sources) or of rank
//! `r = 1…k` (`r < k` is multipath). The penalty is `k·log(m/α)`, plus `½·log L` for each parameter of `P` beyond
//! `k`. The credit is the part of the misfit that calibration errors explain.

mod calibration;
mod channels;
mod model;
mod scan;
mod scoring;
mod search;

pub(super) use calibration::Candidate;
pub(super) use channels::locate;
pub(super) use model::{Model, Span, are_distinct};
pub(super) use scan::{Scan, power_behind};
pub(super) use scoring::{Likelihood, System, descend, moved};
