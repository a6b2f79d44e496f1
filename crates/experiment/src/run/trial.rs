//! One run: draw the data, solve, and score.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use rankfold_tasks::{Report, suggestion};
use rankfold_viz::{Series, Style};

use super::plan::{Run, wanted};
use super::program::run_program;
use super::{Exchange, Experiment, Runner};
use crate::problem::HISTORY;
use crate::registry::Opaque;
use crate::{Error, Record, Result, Scores};

/// A run that has taken this long in all is not repeated for a better time.
const REPEAT_SECONDS: f64 = 3.0;

impl Experiment<'_> {
    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// `drawn` keeps the worker's last instance with its seed, since the next run is likely to share it.
    pub(super) fn run_one(&self, run: Run, drawn: &mut Option<(u64, Opaque)>, runner: &Runner) -> Record {
        let mut record = run.blank_record(&self.spec);
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let instance = match drawn.take().filter(|(seed, _)| *seed == record.seed) {
                Some((_, instance)) => instance,
                None => self.problem.instance(&run.data.data, record.seed, self.folder())?,
            };
            self.solve_and_score(run, &drawn.insert((record.seed, instance)).1, &mut record, runner)
        }));
        let panicked = |payload: Box<dyn std::any::Any + Send>| {
            let message = payload
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(payload.downcast_ref::<&str>().copied());
            Err(Error::Other(format!("it panicked: {}", message.unwrap_or("no message"))))
        };
        match attempt.unwrap_or_else(panicked) {
            Ok(()) => record,
            Err(error) => Record { error: Some(error.to_string()), ..run.blank_record(&self.spec) },
        }
    }

    fn solve_and_score(
        &self,
        run: Run,
        instance: &Opaque,
        record: &mut Record,
        runner: &Runner,
    ) -> Result<()> {
        let repeats = self.spec.race.as_ref().map_or(1, |race| race.repeats);
        let method = &self.spec.methods[run.variant.method];
        let function = method.registered.as_ref().and_then(|name| self.registry.program(name));
        let (answer, report, seconds) = if method.program.is_empty() && function.is_none() {
            let started = Instant::now();
            let mut best = self.solve(run, instance)?;
            for _ in (1..repeats).take_while(|_| started.elapsed().as_secs_f64() < REPEAT_SECONDS) {
                best.2 = best.2.min(self.solve(run, instance)?.2);
            }
            best
        } else {
            let mut exchange = Exchange::new(&run.variant.settings, repeats)?;
            self.problem.export(instance, &mut exchange)?;
            let seconds = exchange.run(|folder| match function {
                Some(function) => function(folder),
                None => run_program(method, self.folder(), folder, &runner.environment),
            })?;
            (self.problem.import(instance, &exchange)?, None, seconds)
        };
        let mut scores = Scores { wanted: wanted(&self.spec, record), ..Scores::default() };
        self.problem.score(instance, &answer, &mut scores)?;
        if let Some(report) = &report {
            score_report(report, &mut scores)?;
        }
        (record.metrics, record.exhibits) = (scores.metrics, scores.exhibits);
        (record.status, record.seconds) = (report.map(|report| report.status), Some(seconds));
        Ok(())
    }

    /// A built-in or registered method's answer, report and time.
    fn solve(&self, run: Run, instance: &Opaque) -> Result<(Opaque, Option<Report>, f64)> {
        let started = Instant::now();
        let (answer, report) = match &self.spec.methods[run.variant.method].registered {
            Some(name) => {
                let solver =
                    self.registry.method(&self.spec.problem, name).expect("it was checked on loading");
                solver(instance, &run.variant.settings)?
            }
            None => self
                .problem
                .solve(instance, &run.variant.options)
                .map(|(answer, report)| (answer, Some(report)))?,
        };
        Ok((answer, report, started.elapsed().as_secs_f64()))
    }
}

fn score_report(report: &Report, scores: &mut Scores) -> Result<()> {
    scores.set("iterations", report.iterations as f64);
    scores.set("gap", report.gap);
    scores.set("success", f64::from(report.status.is_success()));
    for name in scores.wanted.clone() {
        let Some(measure) = name.strip_prefix(HISTORY).filter(|_| report.iterations > 0) else { continue };
        let advice = || suggestion(measure, report.history.columns().map(|(known, _)| known));
        let unknown = || Error::Other(format!("this method's history has no {measure:?}: {}", advice()));
        let values = report.history.column(measure).ok_or_else(unknown)?;
        scores.exhibit(&name, || Series::indexed("", Style::Line, values));
    }
    Ok(())
}
