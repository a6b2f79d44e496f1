//! One experiment's results from those of its shards.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Experiment;
use super::journal::{journals_in, read, records_of};
use crate::{Error, Registry, Result, Results};

/// The results of an experiment whose shards left their journals in these folders. They are the results that
/// one run would have given. It is an error if any run is missing.
pub fn merge(folders: &[PathBuf], registry: &Registry) -> Result<Results> {
    let mut journals = Vec::new();
    for folder in folders {
        let found = if folder.is_file() { vec![folder.clone()] } else { journals_in(folder) };
        if found.is_empty() {
            return Err(Error::in_file(folder, "no shard has left its journal here"));
        }
        journals.extend(found);
    }
    let mut head = read(journals.first().ok_or_else(nothing_to_merge)?)?;
    head.records = records_of(&journals, &head)?;
    merge_results(vec![head], registry)
}

fn nothing_to_merge() -> Error {
    Error::Other("there is nothing to merge".into())
}

/// [`merge`], for shards of one spec that are in memory.
pub fn merge_results(shards: Vec<Results>, registry: &Registry) -> Result<Results> {
    let spec = shards.first().ok_or_else(nothing_to_merge)?.spec.clone();
    if shards.iter().any(|shard| shard.spec != spec) {
        return Err(Error::Other("the shards are of different specs".into()));
    }
    let mut kept: HashMap<_, _> =
        shards.into_iter().flat_map(|shard| shard.records).map(|record| (record.key(), record)).collect();

    // Nothing runs, so the spec's own methods need not be registered here.
    let mut planned = spec.clone();
    planned.methods.iter_mut().for_each(|method| method.registered = None);
    let experiment = Experiment::new(planned, "the shards' spec".as_ref(), "", registry)?;
    let (mut records, mut missing) = (Vec::new(), Vec::new());
    for blank in experiment.runs().map(|run| run.blank_record(&spec)) {
        match kept.remove(&blank.key()) {
            Some(record) => records.push(record),
            None => missing.push(blank.describe()),
        }
    }
    if let Some(example) = missing.first() {
        return Err(Error::Other(format!(
            "{} runs are in no journal, such as {example}: finish every shard first",
            missing.len()
        )));
    }
    Ok(Results::new(spec, records))
}
