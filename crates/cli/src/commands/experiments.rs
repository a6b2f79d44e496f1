//! `rankfold run`, `merge` and `draw`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rankfold_experiment::{Experiment, Registry, Results, Runner, Shard, merge};
use rankfold_formats::{Format, Outputs, Target};
use serde_json::{Value, json};

use crate::flags::json_or_text;
use crate::{Exit, Result, terminal};

/// The most failures or moved numbers that are printed.
const MAX_LINES: usize = 40;

/// Where results go, and what they are compared with.
#[derive(Debug, Args)]
struct Delivery {
    /// The folder for results.json, the tables, the figures and index.html
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Compare with the results in this folder, and exit with 4 if a number moved
    #[arg(long, value_name = "BASELINE_DIR")]
    check: Option<PathBuf>,
    /// Print a summary as one JSON object, and nothing else, on standard output
    #[arg(long)]
    json: bool,
}

impl Delivery {
    /// Checks the folder and reads the baseline, before any work is done.
    fn prepare(&self, inputs: &[&Path]) -> Result<(Outputs, Option<Results>)> {
        let baseline_file = self.check.as_deref().map(Results::file_at);
        let inputs: Vec<&Path> =
            inputs.iter().copied().chain(self.check.as_deref()).chain(baseline_file.as_deref()).collect();
        let outputs = Outputs::checked(&inputs, &[Target::new(&self.output, &[Format::Folder])])?;
        Ok((outputs, self.check.as_deref().map(Results::read).transpose()?))
    }

    fn deliver(&self, results: &Results, (outputs, baseline): (Outputs, Option<Results>)) -> Result<Exit> {
        if let Some(folder) = &self.output {
            results.write(folder, outputs)?;
        }
        let failures = results.failures();
        abridged(&failures).for_each(|failure| terminal::log(format_args!("warning: {failure}")));
        let moved = baseline.map(|baseline| results.moved_from(&baseline));
        if self.json {
            let summary = json!({"problem": results.spec.problem, "runs": results.records.len(), "failures": failures, "moved": moved});
            terminal::print(format_args!("{summary}\n"));
        } else {
            results.present().tables.iter().for_each(|table| terminal::print(format_args!("{table}\n")));
            match &moved {
                Some(moved) if moved.is_empty() => terminal::print("Nothing moved from the baseline.\n"),
                Some(moved) => {
                    abridged(moved).for_each(|line| terminal::print(format_args!("moved: {line}\n")))
                }
                None => {}
            }
        }
        Ok(if moved.is_some_and(|moved| !moved.is_empty()) { Exit::Moved } else { Exit::Success })
    }
}

fn abridged(lines: &[String]) -> impl Iterator<Item = String> {
    let rest = (lines.len() > MAX_LINES).then(|| format!("and {} more", lines.len() - MAX_LINES));
    lines.iter().take(MAX_LINES).cloned().chain(rest)
}

/// Run the experiment in a RON spec
///
/// An interrupted run resumes when it is started again with the same output folder.
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  rankfold run rpca.ron -o results --set trials=20 --set data.rows=100")]
pub struct Run {
    /// The spec; `rankfold example` prints one to start from
    spec: PathBuf,
    #[command(flatten)]
    delivery: Delivery,
    /// Override a field, such as trials=20, data.rows=100 or options.tol=1e-6
    #[arg(long, value_name = "FIELD=VALUE", value_parser = assignment)]
    set: Vec<(String, Value)>,
    /// Override the spec's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Use the spec's larger settings
    #[arg(long)]
    larger: bool,
    /// Run only the i-th of n shares, for `rankfold merge` to join
    #[arg(long, value_name = "i/n", requires = "output", conflicts_with = "check")]
    shard: Option<Shard>,
    /// Let the spec run outside programs
    #[arg(long)]
    allow_programs: bool,
}

fn assignment(text: &str) -> Result<(String, Value), &'static str> {
    let (field, value) = text.split_once('=').ok_or("give FIELD=VALUE")?;
    let Ok(value) = json_or_text(value);
    Ok((field.to_owned(), value))
}

impl Run {
    pub fn run(self) -> Result<Exit> {
        let registry = Registry::default();
        let experiment = Experiment::load(&self.spec, &registry)?;
        let experiment = if self.larger { experiment.larger()? } else { experiment };
        let experiment = experiment
            .with_fields(self.set.into_iter().chain(self.seed.map(|seed| ("seed".into(), seed.into()))))?;
        let prepared = self.delivery.prepare(&[&self.spec])?;

        // Each finished run is already in the journal, so there is nothing to wait for.
        let advice = if self.delivery.output.is_some() { ": run the same command to resume" } else { "" };
        _ = ctrlc::set_handler(move || {
            terminal::log(format_args!("\ninterrupted{advice}"));
            std::process::exit(Exit::StoppedEarly as i32);
        });
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:40}] {pos}/{len} runs, {eta} left")
            .expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
        let progress = |done: usize, total: usize| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            ControlFlow::Continue(())
        };
        let (journal, shard, allow_programs) =
            (self.delivery.output.as_deref(), self.shard, self.allow_programs);
        let results = experiment.run(&Runner {
            journal,
            shard,
            allow_programs,
            progress: Some(&progress),
            ..Runner::default()
        });
        bar.finish_and_clear();
        let results = results?;

        results
            .seconds_by_method()
            .iter()
            .for_each(|(method, seconds)| terminal::log(format_args!("{method}: {seconds:.3} s in all")));
        if shard.is_some() {
            terminal::log(format_args!(
                "this shard's {} runs are done: join the shards with rankfold merge",
                results.records.len()
            ));
            return Ok(Exit::Success);
        }
        self.delivery.deliver(&results, prepared)
    }
}

/// Join the shards of an experiment into the results that one run would give
#[derive(Debug, Args)]
#[command(
    after_help = "Example:\n  parallel rankfold run rpca.ron -o shards --shard {}/4 ::: 1 2 3 4\n  rankfold merge shards -o results"
)]
pub struct Merge {
    /// The folders that the shards wrote to
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    delivery: Delivery,
}

impl Merge {
    pub fn run(self) -> Result<Exit> {
        let prepared = self.delivery.prepare(&[])?;
        self.delivery.deliver(&merge(&self.shards, &Registry::default())?, prepared)
    }
}

/// Draw the tables and figures of stored results, with no new solve
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  rankfold draw results --spec rpca.ron -o redrawn")]
pub struct Draw {
    /// A results.json, or its folder
    results: PathBuf,
    /// Take the title, caption, labels, tables and figures from this spec
    #[arg(long, value_name = "SPEC")]
    spec: Option<PathBuf>,
    #[command(flatten)]
    delivery: Delivery,
}

impl Draw {
    pub fn run(self) -> Result<Exit> {
        let mut results = Results::read(&self.results)?;
        if let Some(path) = &self.spec {
            results.restyle(Experiment::load(path, &Registry::default())?.spec())?;
        }
        self.delivery.deliver(&results, self.delivery.prepare(self.spec.as_deref().as_slice())?)
    }
}
