//! The folder through which an outside program gets its input and returns its answer.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rankfold_formats::{Labels, Outputs, ReadOptions, read_matrix};
use rankfold_linalg::AnyMatrix;
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Error, Result};

/// The folder through which a program gets its input and returns its answer. It is the last argument.
///
/// It holds `settings.json` and the problem's arrays as `NAME.npy`. The program adds its own arrays, and may
/// add `report.json`, whose `seconds` is the time of the solve alone.
#[derive(Debug)]
pub struct Exchange {
    folder: TempDir,
    settings: Value,
    report: Value,
}

impl Exchange {
    pub(super) fn new(settings: &Value, repeats: u32) -> Result<Self> {
        let mut exchange = Self {
            folder: TempDir::new().map_err(Error::other)?,
            settings: settings.clone(),
            report: Value::Null,
        };
        exchange.tell("repeats", repeats);
        Ok(exchange)
    }

    /// The path of a file in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Adds to `settings.json`, unless the spec has a setting of this name.
    pub fn tell(&mut self, name: &str, value: impl Serialize) {
        if self.settings[name].is_null() {
            self.settings[name] = json!(value);
        }
    }

    /// Writes `NAME.npy`.
    pub fn write(&mut self, name: &str, matrix: &AnyMatrix) -> Result<()> {
        let mut outputs = Outputs::default();
        outputs.matrix(&self.path(&format!("{name}.npy")), matrix, &Labels::default())?;
        Ok(outputs.commit()?)
    }

    /// Reads the program's `NAME.npy`, which must have this shape if one is given.
    pub fn read(&self, name: &str, shape: Option<(usize, usize)>) -> Result<AnyMatrix> {
        let file = read_matrix(&self.path(&format!("{name}.npy")), &ReadOptions::default());
        let matrix =
            file.map_err(|error| Error::other(format!("the program's {name}.npy: {}", error.cause)))?.matrix;
        match shape.filter(|&shape| shape != matrix.shape()) {
            Some(shape) => Err(Error::other(format!(
                "the program's {name}.npy has shape {:?}, not {shape:?}",
                matrix.shape()
            ))),
            None => Ok(matrix),
        }
    }

    /// The program's `report.json`, or null.
    pub fn report(&self) -> &Value {
        &self.report
    }

    /// Lets `solve` work on the folder, and returns the time that it reports, or else the time that it took.
    pub(super) fn run(&mut self, solve: impl FnOnce(&Path) -> Result<()>) -> Result<f64> {
        fs::write(self.path("settings.json"), self.settings.to_string()).map_err(Error::other)?;
        let started = Instant::now();
        solve(self.folder.path())?;
        let elapsed = started.elapsed().as_secs_f64();
        if let Ok(report) = fs::read(self.path("report.json")) {
            self.report = serde_json::from_slice(&report)
                .map_err(|cause| Error::other(format!("the program's report.json: {cause}")))?;
        }
        Ok(self.report["seconds"].as_f64().unwrap_or(elapsed))
    }
}
