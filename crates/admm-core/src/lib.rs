#![doc = include_str!("../README.md")]

mod admm;
mod driver;
mod iteration;
mod lagrangian;
mod observer;
mod report;
mod schedule;

pub use admm::{Admm, Norms};
pub use driver::{Driver, Limits, Stall};
pub use iteration::{Certificate, Check, Iteration, Step, relative};
pub use lagrangian::{AugmentedLagrangian, Constraint};
pub use observer::{Observer, Silent};
pub use report::{History, Report, Status};
pub use schedule::{Balancing, Fixed, Geometric, PenaltySchedule};
