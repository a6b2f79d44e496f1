//! The methods as papers print them.

mod admm;
mod svt;

pub(crate) use admm::admm;
pub use admm::{MAX_DENSE_ENTRIES, admm_with};
pub(crate) use svt::svt;
