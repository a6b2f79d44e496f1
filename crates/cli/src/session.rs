//! What every solving command does round its task: check the outputs, show progress, write and report.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rankfold_admm_core::{Observer, Step};
use rankfold_formats::{Format, Outputs, Target};
use rankfold_tasks::{NamedFigure, Report, stage_figures};
use serde_json::Value;

use crate::flags::Reporting;
use crate::{Exit, Result, terminal};

/// The most items of a list that the summary prints.
const MAX_LISTED: usize = 24;

/// One solve, from its checked outputs to its exit code. It is the solver's observer.
pub struct Session<'a> {
    /// Where the command stages its own outputs.
    pub outputs: Outputs,
    reporting: &'a Reporting,
    progress: ProgressBar,
    /// Set by the first Ctrl-C once the solve is under way.
    interrupted: Arc<AtomicBool>,
    is_listening: bool,
}

impl<'a> Session<'a> {
    /// Checks the command's outputs and the common ones, before anything is read.
    pub fn new(reporting: &'a Reporting, inputs: &[&Path], targets: &[Target]) -> Result<Self> {
        let common = [
            Target::new(&reporting.history, Format::MATRICES),
            Target::new(&reporting.plot, &[Format::Folder]),
        ];
        let outputs = Outputs::checked(inputs, &[targets, &common].concat())?;
        let target =
            if reporting.verbose { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:24}] {wide_msg}")
            .expect("the template is valid");
        let progress =
            ProgressBar::with_draw_target(Some(100), target).with_style(style.progress_chars("=> "));
        let progress = progress.with_finish(indicatif::ProgressFinish::AndClear);
        Ok(Self { outputs, reporting, progress, interrupted: Arc::default(), is_listening: false })
    }

    /// From the first iteration there is an answer to save, so Ctrl-C stops the solve. A second one quits.
    fn listen_for_interruption(&mut self) {
        let interrupted = Arc::clone(&self.interrupted);
        self.is_listening = true;
        _ = ctrlc::set_handler(move || {
            if interrupted.swap(true, Ordering::Relaxed) {
                std::process::exit(130);
            }
        });
    }

    /// Writes everything that was staged, with the history and the figures, and prints the report.
    pub fn finish(mut self, report: &Report, figures: impl FnOnce() -> Vec<NamedFigure>) -> Result<Exit> {
        self.progress.finish_and_clear();
        if let Some(path) = &self.reporting.history {
            let (matrix, labels) = report.history_table();
            self.outputs.matrix(path, &matrix, &labels)?;
        }
        if let Some(folder) = &self.reporting.plot {
            stage_figures(&mut self.outputs, folder, &figures())?;
        }
        self.outputs.commit()?;

        report.warnings.iter().for_each(|warning| terminal::tell("warning", warning));
        let mut fields = report.to_json();
        if self.reporting.json {
            fields["warnings"] =
                report.warnings.iter().map(|warning| terminal::with_flags(warning)).collect();
            terminal::print(format_args!("{}\n", Value::Object(fields)));
        } else {
            fields.retain(|name, value| name != "warnings" && !value.is_null());
            let width = fields.keys().map(String::len).max().unwrap_or(0);
            fields.iter().for_each(|(name, value)| {
                terminal::print(format_args!("{name:width$}  {}\n", readable(value)))
            });
        }
        Ok(if report.status.is_success() { Exit::Success } else { Exit::StoppedEarly })
    }
}

/// A value of the report as the summary prints it. Each object in a list gets its own line.
fn readable(value: &Value) -> String {
    match value {
        Value::String(text) => text
            .chars()
            .flat_map(
                |letter| if letter.is_control() { letter.escape_default().collect() } else { vec![letter] },
            )
            .collect(),
        Value::Number(number) if number.is_f64() => significant(number.as_f64().unwrap_or_default()),
        Value::Array(items) if items.is_empty() => "none".to_owned(),
        Value::Array(items) if items[0].is_object() => {
            items.iter().map(|item| format!("\n  {}", readable(item))).collect()
        }
        Value::Array(items) => {
            let rest = (items.len() > MAX_LISTED).then(|| format!("and {} more", items.len() - MAX_LISTED));
            items.iter().take(MAX_LISTED).map(readable).chain(rest).collect::<Vec<_>>().join(", ")
        }
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| format!("{name} {}", readable(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// A number to six significant digits.
fn significant(number: f64) -> String {
    let rounded: f64 = format!("{number:.5e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-3..1e7).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

impl Observer for Session<'_> {
    fn observe(&mut self, iteration: usize, step: &Step) -> ControlFlow<()> {
        if !self.is_listening {
            self.listen_for_interruption();
        }
        if self.reporting.verbose || !self.progress.is_hidden() {
            let measures = step
                .measures
                .iter()
                .map(|(name, value)| format!("  {name} {}", rankfold_viz::short_number(*value)));
            let line = format!("iteration {iteration}{}", measures.collect::<String>());
            if self.reporting.verbose {
                terminal::log(&line);
            }
            // Convergence is about linear in the residual's logarithm, and a few decades are usually needed.
            let decades = -step.residual.log10();
            self.progress
                .set_position(self.progress.position().max((100.0 * (1.0 - (-decades / 2.0).exp())) as u64));
            self.progress.set_message(line);
        }
        if self.interrupted.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
