//! Regenerates `docs/results/` from the specs in `xtask/experiments/`.

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use rankfold_experiment::{Experiment, Registry, Results, Runner, markdown_text};
use rankfold_formats::Outputs;

use crate::{Result, root, specs};

/// The exit code of a check that found a difference.
const MOVED: u8 = 4;

/// Regenerate every figure and table in docs/results
#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Specs to run, such as rpca-demo, or rpca for all that start so [default: all]
    names: Vec<String>,
    /// Write nothing, and exit with 4 if a stored number has moved
    #[arg(long)]
    check: bool,
    /// Use the specs' larger settings, and write to target/larger
    #[arg(long, conflicts_with = "check")]
    larger: bool,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let (registry, sources) = (Registry::default(), [root().join("xtask/experiments")]);
        let gallery = root().join(if self.larger { "target/larger" } else { "docs/results" });
        let mut has_moved = false;
        for spec in specs(&sources, &self.names)? {
            let (started, folder) = (Instant::now(), gallery.join(&spec.name));
            let experiment = Experiment::load(&spec.path, &registry)?;
            let experiment = if self.larger { experiment.larger()? } else { experiment };
            let results =
                experiment.run(&Runner { journal: self.larger.then_some(&folder), ..Runner::default() })?;
            if let Some(failure) = results.failures().first() {
                return Err(format!("{}: {failure}", spec.name).into());
            }
            if self.check {
                let baseline = Results::read(&folder)?;
                let mut moved = results.moved_from(&baseline);
                moved.extend((results.spec != baseline.spec).then(|| "the spec has changed".to_owned()));
                moved.iter().take(20).for_each(|line| println!("{}: {line}", spec.name));
                has_moved |= !moved.is_empty();
            } else {
                results.write(&folder, Outputs::default())?;
            }
            println!(
                "{:20} {:6} runs {:6.1} s",
                spec.name,
                results.records.len(),
                started.elapsed().as_secs_f64()
            );
        }
        if !self.check {
            write_index(&gallery, specs(&sources, &[])?.iter().map(|spec| spec.name.as_str()))?;
        }
        Ok(if has_moved { MOVED.into() } else { ExitCode::SUCCESS })
    }
}

/// The gallery's front page: each experiment's title, caption and first figure.
fn write_index<'a>(gallery: &Path, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut page = "# Results\n\n`cargo xtask reproduce` regenerates this gallery from the specs in `xtask/experiments/`. \
        Each heading leads to all of an experiment's figures and tables.\n"
        .to_owned();
    for name in names.filter(|name| gallery.join(name).exists()) {
        let spec = Results::read(&gallery.join(name))?.spec;
        let caption = spec.caption.split_whitespace().collect::<Vec<_>>().join(" ");
        page += &format!(
            "\n## [{}]({name}/README.md)\n\n`{name}`. {}\n",
            markdown_text(&spec.title),
            markdown_text(&caption)
        );
        if let Some(figure) = spec.figures.first() {
            page += &format!("\n<img src=\"{name}/{}.png\" alt=\"{name}\" width=\"640\">\n", figure.name);
        }
    }
    let mut outputs = Outputs::default();
    outputs.bytes(&gallery.join("README.md"), page)?;
    Ok(outputs.commit()?)
}
