//! Running a solve without the GIL, on this process's threads, until it ends or is interrupted.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use rankfold_admm_core::{Observer, Step};
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::de::DeserializeOwned;

/// With fewer entries than this, waking other threads would cost more than they save.
const SMALL: usize = 20_000;
/// How often Python is asked whether Ctrl-C was pressed.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// The command's message, with its one option that is a Python keyword renamed.
pub fn refusal(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string().replace("`lambda`", "`lam`"))
}

/// How to run a solve: its options as JSON, its threads, and its callback.
#[derive(FromPyObject)]
pub struct Call(String, Option<usize>, Option<Py<PyAny>>);

impl Call {
    pub fn options<O: DeserializeOwned>(&self) -> PyResult<O> {
        rankfold_tasks::overlay(serde_json::from_str(&self.0).map_err(refusal)?).map_err(|error| match error
            .to_string()
        {
            message if message.contains("unknown field") || message.contains("invalid type") => {
                PyTypeError::new_err(message)
            }
            message => refusal(message),
        })
    }

    /// Runs `solve`, whose input has this many entries. An exception from the callback or a signal is raised.
    pub fn run<R: Send, E: Display + Send>(
        &self,
        py: Python,
        entries: usize,
        solve: impl FnOnce(&mut dyn Observer) -> Result<R, E> + Send,
    ) -> PyResult<R> {
        let raised = Raised::default();
        let mut watch = Watch { callback: self.2.as_ref(), raised: &raised, checked: Instant::now() };
        let threads = if entries < SMALL { Some(1) } else { self.1 };
        let result = detached(py, threads, &raised, || solve(&mut watch))?;
        result.map_err(refusal)
    }
}

/// The first exception raised during a solve.
#[derive(Default)]
pub struct Raised(Mutex<Option<PyErr>>);

impl Raised {
    pub fn keep(&self, error: PyErr) {
        self.0.lock().expect("nothing panics with the lock").get_or_insert(error);
    }

    pub fn is_set(&self) -> bool {
        self.0.lock().expect("nothing panics with the lock").is_some()
    }

    /// Only Python's main thread sees signals. On any other this does nothing.
    fn check_signals(&self) {
        Python::attach(|py| py.check_signals()).unwrap_or_else(|error| self.keep(error));
    }
}

struct Watch<'a> {
    callback: Option<&'a Py<PyAny>>,
    raised: &'a Raised,
    checked: Instant,
}

impl Observer for Watch<'_> {
    fn observe(&mut self, iteration: usize, step: &Step) -> ControlFlow<()> {
        if self.checked.elapsed() > SIGNAL_PERIOD {
            self.checked = Instant::now();
            self.raised.check_signals();
        }
        let call = |callback: &Py<PyAny>| {
            Python::attach(|py| {
                callback.bind(py).call1((iteration, step.measures.clone().into_py_dict(py)?))?.is_truthy()
            })
        };
        let is_asked = self.callback.map_or(Ok(false), call).unwrap_or_else(|error| {
            self.raised.keep(error);
            true
        });
        if is_asked || self.raised.is_set() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// This process's pool of this size. A forked child has none of its parent's threads, so it makes its own.
/// The lock is taken only with the GIL, so that no fork can copy it while it is held.
fn pool(_gil: Python, threads: usize) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());
    let (mut pools, key) =
        (POOLS.lock().expect("nothing panics with the lock"), (std::process::id(), threads));
    if let Some(pool) = pools.get(&key) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
    let pool = Arc::new(pool.map_err(|cause| PyOSError::new_err(cause.to_string()))?);
    Ok(Arc::clone(pools.entry(key).or_insert(pool)))
}

/// Makes the calling thread a pool of one, for good, so that rayon never starts its global pool.
pub fn adopt_this_thread() {
    thread_local! {
        // This fails only if the thread is in a pool already, which serves as well.
        static OWN_POOL: Option<ThreadPool> = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().ok();
    }
    OWN_POOL.with(|_| ());
}

/// Runs `work` with the GIL released: on the calling thread if `threads` is one, or else on a pool while the
/// calling thread watches for signals. It is for `work` to stop once `raised` is set.
pub fn detached<R: Send>(
    py: Python,
    threads: Option<usize>,
    raised: &Raised,
    work: impl FnOnce() -> R + Send,
) -> PyResult<R> {
    adopt_this_thread();
    let result = match threads {
        Some(0) => return Err(PyValueError::new_err("option `threads` must be at least 1")),
        Some(1) => Some(py.detach(work)),
        _ => {
            let pool = pool(py, threads.unwrap_or(0))?;
            py.detach(|| {
                pool.in_place_scope(|scope| {
                    let (sender, receiver) = mpsc::channel();
                    scope.spawn(move |_| _ = sender.send(work()));
                    loop {
                        match receiver.recv_timeout(SIGNAL_PERIOD) {
                            Err(RecvTimeoutError::Timeout) => raised.check_signals(),
                            received => break received.ok(),
                        }
                    }
                })
            })
        }
    };
    match raised.0.lock().expect("nothing panics with the lock").take() {
        Some(error) => Err(error),
        None => Ok(result.expect("the scope has passed on any panic")),
    }
}
