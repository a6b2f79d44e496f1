//! Loading an experiment, and running it.

mod exchange;
mod journal;
mod merge;
mod plan;
mod program;
mod trial;

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub use exchange::Exchange;
pub use journal::Shard;
pub use merge::{merge, merge_results};
use serde_json::{Value, json};

use self::journal::Journal;
use self::plan::{DataCell, Run, plan};
use crate::registry::AnyProblem;
use crate::spec::{Fault, Spec, problem_name, set_field};
use crate::{Error, Record, Registry, Result, Results};

/// The most bytes in a spec.
const MAX_SPEC_BYTES: u64 = 4 << 20;

/// How to run an experiment. None of it changes the results.
#[derive(Default)]
pub struct Runner<'a> {
    /// How many trials run at once, each on one thread. By default, as many as the rayon pool has threads.
    /// A race always runs one at a time.
    pub workers: Option<usize>,
    /// Whether methods that are outside programs may run.
    pub allow_programs: bool,
    /// Environment variables for those programs.
    pub environment: Vec<(OsString, OsString)>,
    /// A folder in which each finished run is kept, so that an interrupted experiment resumes.
    pub journal: Option<&'a Path>,
    /// Runs only this share of the experiment.
    pub shard: Option<Shard>,
    /// Called with the runs that are done, and their total. `Break` ends the experiment with an error.
    pub progress: Option<&'a (dyn Fn(usize, usize) -> ControlFlow<()> + Sync)>,
}

/// A spec that has been checked against its problem.
pub struct Experiment<'a> {
    spec: Spec,
    cells: Vec<DataCell>,
    path: PathBuf,
    source: String,
    problem: &'a dyn AnyProblem,
    registry: &'a Registry,
}

impl<'a> Experiment<'a> {
    /// Reads and checks the spec at `path`.
    pub fn load(path: &Path, registry: &'a Registry) -> Result<Self> {
        if path.metadata().is_ok_and(|file| file.len() > MAX_SPEC_BYTES) {
            return Err(Error::in_file(path, format!("a spec may have at most {MAX_SPEC_BYTES} bytes")));
        }
        Self::parse(&rankfold_formats::text::read_text(path)?, path, registry)
    }

    /// Checks a spec's text. `path` names it in errors, and its files are relative to that.
    pub fn parse(source: &str, path: &Path, registry: &'a Registry) -> Result<Self> {
        let spec = problem_name(source).and_then(|name| registry.problem(&name)?.parse(source));
        Self::new(spec.map_err(|fault| fault.located(path, source))?, path, source, registry)
    }

    fn new(spec: Spec, path: &Path, source: &str, registry: &'a Registry) -> Result<Self> {
        let checked = || -> Result<_, Fault> {
            let problem = registry.problem(&spec.problem)?;
            spec.validate(&problem.metrics(), problem.exhibits())?;
            let mut registered = spec
                .methods
                .iter()
                .filter_map(|method| method.registered.as_ref())
                .filter(|name| registry.program(name).is_none());
            registered.try_for_each(|name| registry.method(&spec.problem, name).map(drop))?;
            Ok((problem, plan(&spec, problem)?))
        };
        let (problem, cells) = checked().map_err(|fault| fault.located(path, source))?;
        Ok(Self { spec, cells, path: path.to_owned(), source: source.to_owned(), problem, registry })
    }

    /// The spec.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The experiment with other values at these dotted paths.
    ///
    /// A swept field takes a list, or one value. `options.tol` or `settings.gamma` is set for every method,
    /// and `methods.alm.options.tol` for the one of that name.
    pub fn with_fields(&self, fields: impl IntoIterator<Item = (String, Value)>) -> Result<Self> {
        let mut spec = self.spec.clone();
        for (path, value) in fields {
            let refused = |cause: String| {
                Error::from(rankfold_tasks::Error::Usage(format!("cannot set {path} to {value}: {cause}")))
            };
            let axes =
                spec.sweep.iter_mut().chain(spec.methods.iter_mut().flat_map(|method| &mut method.sweep));
            let swept: Vec<_> = axes.filter_map(|axis| axis.get_mut(&path)).collect();
            if !swept.is_empty() {
                swept
                    .into_iter()
                    .for_each(|values| *values = value.as_array().cloned().unwrap_or(vec![value.clone()]));
                continue;
            }
            let is_for_all = path.starts_with("options.") || path.starts_with("settings.");
            let paths = if is_for_all {
                (0..spec.methods.len()).map(|index| format!("methods.{index}.{path}")).collect()
            } else {
                vec![path.clone()]
            };
            let mut json = json!(spec);
            paths.iter().try_for_each(|path| set_field(&mut json, path, value.clone())).map_err(refused)?;
            spec = serde_json::from_value(json).map_err(|error| refused(error.to_string()))?;
        }
        Self::new(spec, &self.path, &self.source, self.registry)
    }

    /// The experiment at its spec's `larger` settings.
    pub fn larger(&self) -> Result<Self> {
        self.with_fields(self.spec.larger.clone())
    }

    fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let trials = self.spec.trials;
        self.cells.iter().flat_map(move |data| {
            (0..trials)
                .flat_map(move |trial| data.variants.iter().map(move |variant| Run { data, variant, trial }))
        })
    }

    /// Runs every trial, or a shard's. A trial that fails is recorded, and it is an error only if all do.
    pub fn run(&self, runner: &Runner) -> Result<Results> {
        if let Some(method) =
            self.spec.methods.iter().find(|method| !method.program.is_empty() && !runner.allow_programs)
        {
            let cause = format!(
                "the method {:?} runs the program {:?}: if you trust it, set `allow_programs`",
                method.name, method.program
            );
            return Err(Fault::in_field("program", cause).located(&self.path, &self.source));
        }
        let (journal, kept) = Journal::open(runner.journal, &self.spec, runner.shard)?;
        let mut kept: HashMap<String, Record> =
            kept.into_iter().map(|record| (record.key(), record)).collect();
        let ours =
            self.runs().enumerate().filter(|(index, _)| runner.shard.is_none_or(|shard| shard.holds(*index)));
        let mut slots: Vec<(Run, Option<Record>)> =
            ours.map(|(_, run)| (run, kept.remove(&run.blank_record(&self.spec).key()))).collect();
        self.fill(&mut slots, runner, &journal)?;

        let records: Vec<Record> = slots.into_iter().filter_map(|(_, record)| record).collect();
        if let Some(error) = records.first().and_then(|first| first.error.as_ref())
            && runner.shard.is_none()
            && records.iter().all(|record| record.error.is_some())
        {
            journal.discard();
            return Err(Error::in_file(&self.path, format!("every run failed, the first with: {error}")));
        }
        Ok(Results::new(self.spec.clone(), records))
    }

    /// Runs whatever has no record yet, in order, on workers that each have a pool of one thread.
    fn fill(&self, slots: &mut [(Run, Option<Record>)], runner: &Runner, journal: &Journal) -> Result<()> {
        let total = slots.len();
        let done = Mutex::new(slots.iter().filter(|(_, record)| record.is_some()).count());
        let waiting = Mutex::new(slots.iter_mut().filter(|(_, record)| record.is_none()));
        let next = || waiting.lock().expect("no worker panics with the lock").next();
        let work = || -> Result<()> {
            let mut drawn = None;
            while let Some((run, slot)) = next() {
                journal.append(slot.insert(self.run_one(*run, &mut drawn, runner)))?;
                let mut done = done.lock().expect("no worker panics with the lock");
                *done += 1;
                if runner.progress.is_some_and(|progress| progress(*done, total).is_break()) {
                    return Err(Error::Other("the experiment was interrupted".into()));
                }
            }
            Ok(())
        };
        let alone = || {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(8 << 20).build();
            pool.map_err(|cause| Error::Other(format!("cannot start a thread: {cause}")))?.install(work)
        };
        let workers = if self.spec.race.is_some() {
            1
        } else {
            runner.workers.unwrap_or_else(rayon::current_num_threads)
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..workers.max(1)).map(|_| scope.spawn(alone)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a trial's panic is caught"))
        })
    }
}
