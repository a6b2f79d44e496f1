//! The built-in problems.

pub mod basis_pursuit;
pub mod rpca;

use crate::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    registry.with_problem::<basis_pursuit::BasisPursuit>().with_problem::<rpca::Rpca>()
}
