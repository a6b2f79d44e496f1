//! What an experiment stores. Its tables and figures follow from this alone.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rankfold_admm_core::Status;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::spec::{FORMAT, Fields, Spec, same, shown};
use crate::{Error, Exhibit, Result};

/// One method's run on one draw of one cell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The method's name.
    pub method: String,
    /// The swept fields' values.
    pub cell: Fields,
    /// The draw's number, from zero.
    pub trial: u32,
    /// The seed of the data.
    pub seed: u64,
    /// How the solver ended, if it said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// Why the run failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The solve's time. Only a race stores it, since other results are the same on every run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// The scores.
    pub metrics: IndexMap<String, f64>,
    /// What the figures show of this run.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub exhibits: IndexMap<String, Exhibit>,
}

impl Record {
    /// Whether the run passes a filter. A field that its method does not sweep rules nothing out.
    pub(crate) fn matches(&self, only: &Fields) -> bool {
        only.iter().all(|(field, wanted)| {
            let method = self.method.as_str().into();
            let value = if field == "method" { Some(&method) } else { self.cell.get(field) };
            let choices = wanted.as_array().into_iter().flatten().chain([wanted]);
            value.is_none_or(|value| { choices }.any(|choice| same(choice, value)))
        })
    }

    /// What tells this run from the others of its experiment.
    pub(crate) fn key(&self) -> String {
        serde_json::json!([self.method, self.cell, self.trial]).to_string()
    }

    /// The run, in words.
    pub fn describe(&self) -> String {
        let cell = self.cell.iter().map(|(field, value)| format!(", {field} = {}", shown(value)));
        format!("{}{}, trial {}", self.method, cell.collect::<String>(), self.trial)
    }

    /// The status, `failed`, or `finished` for a method that reports none.
    pub fn outcome(&self) -> String {
        let otherwise = if self.error.is_some() { "failed" } else { "finished" };
        self.status.map_or_else(|| otherwise.to_owned(), |status| status.to_string())
    }
}

/// An experiment's spec and runs: the contents of `results.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The version of this format.
    pub format: u32,
    /// The version of rankfold that ran the experiment.
    pub version: String,
    /// The spec, with its defaults and overrides filled in.
    pub spec: Spec,
    /// The runs, by cell, then trial, then method.
    pub records: Vec<Record>,
}

impl Results {
    /// The name of the file in an output folder.
    pub const FILE: &str = "results.json";

    pub(crate) fn new(spec: Spec, records: Vec<Record>) -> Self {
        Self { format: FORMAT, version: env!("CARGO_PKG_VERSION").to_owned(), spec, records }
    }

    /// The file that `path` names: itself, or the results in it if it is a folder.
    pub fn file_at(path: &Path) -> PathBuf {
        if path.is_dir() { path.join(Self::FILE) } else { path.to_owned() }
    }

    /// Reads a results file, or the one in a folder.
    pub fn read(path: &Path) -> Result<Self> {
        let path = Self::file_at(path);
        Self::parse(&path, &std::fs::read_to_string(&path).map_err(|cause| Error::in_file(&path, cause))?)
    }

    /// Reads results from their text. `path` only names them in errors.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        fn from_json<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
            serde_json::from_str(text)
                .map_err(|cause| Error::in_file(path, format!("these are not whole results: {cause}")))
        }
        rankfold_formats::require_format(path, from_json::<Head>(path, text)?.format, FORMAT)?;
        from_json(path, text)
    }

    /// The file's text. Each record has one line, so that a change to stored results reads well as a diff.
    pub fn to_json(&self) -> String {
        let line = |record: &Record| serde_json::json!(record).to_string();
        let records: Vec<String> = self.records.iter().map(line).collect();
        let (format, version, spec) =
            (self.format, serde_json::json!(self.version), serde_json::json!(self.spec));
        format!(
            "{{\"format\":{format},\"version\":{version},\n\"spec\":{spec},\n\"records\":[\n{}\n]}}\n",
            records.join(",\n")
        )
    }

    /// Each method's total solve time, where the records hold it.
    pub fn seconds_by_method(&self) -> IndexMap<&str, f64> {
        let mut totals = IndexMap::new();
        for record in &self.records {
            *totals.entry(record.method.as_str()).or_default() += record.seconds.unwrap_or(0.0);
        }
        totals
    }
}
