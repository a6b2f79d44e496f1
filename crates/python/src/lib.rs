//! The compiled half of the `rankfold` Python package. Options and reports cross as JSON, and arrays as views.

mod arrays;
mod experiments;
mod imputer;
mod models;
mod prox;
mod recommender;
mod running;
mod solvers;

#[pyo3::pymodule]
mod _rankfold {
    #[pymodule_export]
    use crate::experiments::{finish_experiment, run_shard};
    #[pymodule_export]
    use crate::imputer::{ImputerModel, impute};
    #[pymodule_export]
    use crate::models::{fill_rows, fit_columns, project_rows, read_model, write_model};
    #[pymodule_export]
    use crate::prox::{project_on, shrink};
    #[pymodule_export]
    use crate::recommender::RecommenderModel;
    #[pymodule_export]
    use crate::solvers::{Completed, Located, Outcome, complete, doa, mmv, rpca};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        rankfold_linalg::memory::keep_freed();
        Ok(())
    }
}
