//! Running an outside program as a method.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rankfold_formats::{Labels, Outputs, ReadOptions, read_matrix};
use rankfold_linalg::AnyMatrix;
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::spec::Method;
use crate::{Error, Result};

/// The variables by which numerical libraries choose their threads. A program gets one, as our methods do.
const THREAD_VARIABLES: [&str; 5] =
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"];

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

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Other(cause.to_string())
}

impl Exchange {
    pub(super) fn new(settings: &Value, repeats: u32) -> Result<Self> {
        let mut exchange =
            Self { folder: TempDir::new().map_err(failed)?, settings: settings.clone(), report: Value::Null };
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
            file.map_err(|error| failed(format!("the program's {name}.npy: {}", error.cause)))?.matrix;
        match shape.filter(|&shape| shape != matrix.shape()) {
            Some(shape) => {
                Err(failed(format!("the program's {name}.npy has shape {:?}, not {shape:?}", matrix.shape())))
            }
            None => Ok(matrix),
        }
    }

    /// The program's `report.json`, or null.
    pub fn report(&self) -> &Value {
        &self.report
    }

    /// Lets `solve` work on the folder, and returns the time that it reports, or else the time that it took.
    pub(super) fn run(&mut self, solve: impl FnOnce(&Path) -> Result<()>) -> Result<f64> {
        fs::write(self.path("settings.json"), self.settings.to_string()).map_err(failed)?;
        let started = Instant::now();
        solve(self.folder.path())?;
        let elapsed = started.elapsed().as_secs_f64();
        if let Ok(report) = fs::read(self.path("report.json")) {
            self.report = serde_json::from_slice(&report)
                .map_err(|cause| failed(format!("the program's report.json: {cause}")))?;
        }
        Ok(self.report["seconds"].as_f64().unwrap_or(elapsed))
    }
}

/// Runs a method's program in `folder`, with the `exchange` folder as its last argument.
pub(super) fn run_program(
    method: &Method,
    folder: &Path,
    exchange: &Path,
    environment: &[(OsString, OsString)],
) -> Result<()> {
    let (program, log_path) = (&method.program[0], exchange.join("log.txt"));
    let is_path = Path::new(program).components().count() > 1;
    let mut command = Command::new(if is_path {
        std::path::absolute(folder.join(program)).map_err(failed)?
    } else {
        program.into()
    });
    command.args(&method.program[1..]).arg(exchange).current_dir(folder);
    command.envs(THREAD_VARIABLES.map(|name| (name, "1"))).envs(environment.iter().cloned());
    // These pin OpenBLAS to narrow kernels, which would slow a peer.
    command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
    let log = File::create(&log_path).map_err(failed)?;
    command.stdin(Stdio::null()).stdout(log.try_clone().map_err(failed)?).stderr(log);

    let mut child = command.spawn().map_err(|cause| failed(format!("cannot run {program:?}: {cause}")))?;
    match child.wait_timeout(Duration::from_secs_f64(method.timeout)).map_err(failed)? {
        Some(status) if status.success() => Ok(()),
        Some(status) => {
            let printed = fs::read(log_path).map_err(failed)?;
            let printed = String::from_utf8_lossy(&printed[printed.len().saturating_sub(400)..]);
            Err(failed(format!("{program:?} failed ({status}): {}", printed.trim())))
        }
        None => {
            child.kill().and_then(|()| child.wait()).map_err(failed)?;
            Err(failed(format!("{program:?} was stopped at its time limit of {} s", method.timeout)))
        }
    }
}
