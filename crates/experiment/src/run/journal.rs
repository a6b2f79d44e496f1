//! Finished runs kept on disk, from which an experiment resumes and its shards merge.
//!
//! A journal's first line is results with no records, and each later line is a record.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Mutex;

use rankfold_formats::Outputs;
use serde_json::json;

use crate::spec::Spec;
use crate::{Error, Record, Result, Results};

const EXTENSION: &str = "journal";

/// One of several equal shares of an experiment's runs, written `i/n` with `i` from one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub(super) fn holds(self, run: usize) -> bool {
        run % self.count + 1 == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("give i/n, with i from 1 to n")
    }
}

/// Where this process appends its runs, if anywhere.
pub(super) struct Journal(Option<(PathBuf, Mutex<File>)>);

pub(super) fn journals_in(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut journals: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)).collect();
    journals.sort();
    journals
}

pub(super) fn read(path: &Path) -> Result<Results> {
    let bytes = fs::read(path).map_err(|cause| Error::in_file(path, cause))?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.lines();
    let head = Results::parse(path, lines.next().unwrap_or_default())?;
    // A kill can cut a line short. That run is simply done again.
    Ok(Results { records: lines.filter_map(|line| serde_json::from_str(line).ok()).collect(), ..head })
}

/// The records of these journals, which must all be of this experiment.
pub(super) fn records_of(journals: &[PathBuf], head: &Results) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for path in journals {
        let mut kept = read(path)?;
        if (&kept.spec, &kept.version) != (&head.spec, &head.version) {
            return Err(Error::in_file(
                path,
                "it holds runs of another spec or release: delete it, or use another folder",
            ));
        }
        records.append(&mut kept.records);
    }
    Ok(records)
}

impl Journal {
    /// Opens this process's journal in `folder`, and returns the runs that any journal there already holds.
    pub fn open(folder: Option<&Path>, spec: &Spec, shard: Option<Shard>) -> Result<(Self, Vec<Record>)> {
        let Some(folder) = folder else { return Ok((Self(None), Vec::new())) };
        let head = Results::new(spec.clone(), Vec::new());
        let kept = records_of(&journals_in(folder), &head)?;
        let name = shard
            .map_or("unfinished".to_owned(), |Shard { index, count }| format!("shard-{index}-of-{count}"));
        let path = folder.join(name).with_extension(EXTENSION);
        if !path.exists() {
            let mut outputs = Outputs::default();
            outputs.bytes(&path, json!(head).to_string())?;
            outputs.commit()?;
        }
        let file = File::options().append(true).open(&path).map_err(|cause| Error::in_file(&path, cause))?;
        Ok((Self(Some((path, Mutex::new(file)))), kept))
    }

    pub fn append(&self, record: &Record) -> Result<()> {
        let Some((path, file)) = &self.0 else { return Ok(()) };
        // The line end comes first, so that a line which was cut short never spoils the next.
        let line = format!("\n{}", json!(record));
        let mut file = file.lock().expect("no worker panics with the lock");
        file.write_all(line.as_bytes()).map_err(|cause| Error::in_file(path, cause))
    }

    /// Removes a journal that is not worth resuming, and its folder if that leaves it empty.
    pub fn discard(self) {
        if let Some((path, _)) = self.0 {
            _ = fs::remove_file(&path).and_then(|()| path.parent().map_or(Ok(()), fs::remove_dir));
        }
    }
}

impl Results {
    /// Removes the journals in `folder` that these results, once safely written there, make needless.
    pub(crate) fn remove_journals(&self, folder: &Path) -> Result<()> {
        let is_ours = |path: &PathBuf| read(path).is_ok_and(|kept| kept.spec == self.spec);
        let mut ours = journals_in(folder).into_iter().filter(is_ours);
        ours.try_for_each(|path| fs::remove_file(&path).map_err(|cause| Error::in_file(&path, cause)))
    }
}
