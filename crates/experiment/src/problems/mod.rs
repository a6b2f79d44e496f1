//! The built-in problems.

pub mod basis_pursuit;
pub mod complete;
pub mod doa;
pub mod impute;
pub mod mmv;
pub mod recommend;
pub mod rpca;

use crate::Registry;

pub(crate) fn register(registry: Registry) -> Registry {
    let registry = [complete::register, recommend::register, mmv::register, doa::register, impute::register]
        .into_iter()
        .fold(registry, |registry, add| add(registry));
    registry.with_problem::<basis_pursuit::BasisPursuit>().with_problem::<rpca::Rpca>()
}
