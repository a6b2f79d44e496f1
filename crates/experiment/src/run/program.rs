//! Running an outside program as a method.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::spec::Method;
use crate::{Error, Result};

/// The variables by which numerical libraries choose their threads. A program gets one, as our methods do.
const THREAD_VARIABLES: [&str; 5] =
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"];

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
        std::path::absolute(folder.join(program)).map_err(Error::other)?
    } else {
        program.into()
    });
    command.args(&method.program[1..]).arg(exchange).current_dir(folder);
    command.envs(THREAD_VARIABLES.map(|name| (name, "1"))).envs(environment.iter().cloned());
    // These pin OpenBLAS to narrow kernels, which would slow a peer.
    command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
    let log = File::create(&log_path).map_err(Error::other)?;
    command.stdin(Stdio::null()).stdout(log.try_clone().map_err(Error::other)?).stderr(log);

    let mut child =
        command.spawn().map_err(|cause| Error::other(format!("cannot run {program:?}: {cause}")))?;
    match child.wait_timeout(Duration::from_secs_f64(method.timeout)).map_err(Error::other)? {
        Some(status) if status.success() => Ok(()),
        Some(status) => {
            let printed = fs::read(log_path).map_err(Error::other)?;
            let printed = String::from_utf8_lossy(&printed[printed.len().saturating_sub(400)..]);
            Err(Error::other(format!("{program:?} failed ({status}): {}", printed.trim())))
        }
        None => {
            child.kill().and_then(|()| child.wait()).map_err(Error::other)?;
            Err(Error::other(format!("{program:?} was stopped at its time limit of {} s", method.timeout)))
        }
    }
}
