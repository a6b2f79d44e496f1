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
    registry
        .with_problem::<complete::Complete>()
        .with_problem::<recommend::Recommend>()
        .with_problem::<mmv::Mmv>()
        .with_method::<mmv::Mmv>("half_known", mmv::half_known)
        .with_method::<mmv::Mmv>("power_limited", mmv::power_limited)
        .with_problem::<doa::Doa>()
        .with_problem::<impute::Impute>()
        .with_method::<impute::Impute>("low_rank", impute::low_rank)
        .with_method::<impute::Impute>("hrmc_alone", impute::hrmc_alone)
        .with_problem::<basis_pursuit::BasisPursuit>()
        .with_problem::<rpca::Rpca>()
}
