//! Experiments, a shard at a time, so that any executor can spread them.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use rankfold_experiment::{Error, Experiment, Registry, Results, Runner, merge_results};
use rankfold_formats::{Format, Outputs, Target};

use crate::running::{Raised, detached, refusal};

/// A spec's text and path, whether to make it larger, and overrides as JSON.
type Source = (String, PathBuf, bool, String);

/// Runs one shard, and returns its results as JSON. Each of `methods` is called with an exchange folder.
#[pyfunction]
pub fn run_shard(
    py: Python,
    source: Source,
    methods: HashMap<String, Py<PyAny>>,
    shard: Option<&str>,
    running: (Option<usize>, bool),
) -> PyResult<String> {
    let (workers, allow_programs) = running;
    let (text, path, is_larger, overrides) = source;
    let overrides: serde_json::Map<_, _> = serde_json::from_str(&overrides).map_err(refusal)?;
    let shard = shard.map(str::parse).transpose().map_err(refusal)?;
    let raised = std::sync::Arc::new(Raised::default());
    let registry = methods.into_iter().fold(Registry::default(), |registry, (name, method)| {
        let raised = raised.clone();
        registry.with_program(&name, move |folder: &Path| {
            Python::attach(|py| {
                method.call1(py, (folder,)).map(drop).map_err(|error| {
                    let failure = Error::Other(error.to_string());
                    // An ordinary exception fails one trial. One such as KeyboardInterrupt ends the run.
                    if !error.is_instance_of::<PyException>(py) {
                        raised.keep(error);
                    }
                    failure
                })
            })
        })
    });
    let run = || {
        let progress =
            |_, _| if raised.is_set() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let experiment = Experiment::parse(&text, &path, &registry)?;
        let experiment = if is_larger { experiment.larger()? } else { experiment }.with_fields(overrides)?;
        experiment.run(&Runner {
            workers,
            allow_programs,
            shard,
            progress: Some(&progress),
            ..Runner::default()
        })
    };
    Ok(detached(py, None, &raised, run)?.map_err(refusal)?.to_json())
}

/// Joins the shards' results, writes them if there is a folder, and returns them as JSON.
#[pyfunction]
pub fn finish_experiment(py: Python, shards: Vec<String>, folder: Option<PathBuf>) -> PyResult<String> {
    let finish = || {
        let shards =
            shards.iter().map(|shard| Results::parse("a shard".as_ref(), shard)).collect::<Result<_, _>>()?;
        let results = merge_results(shards, &Registry::default())?;
        if let Some(path) = &folder {
            results.write(path, Outputs::checked(&[], &[Target::new(&folder, &[Format::Folder])])?)?;
        }
        Ok::<_, Error>(results.to_json())
    };
    detached(py, Some(1), &Raised::default(), finish)?.map_err(refusal)
}
