//! Races against other tools, from the specs in `benches/peers/`.
//!
//! Each folder there holds one problem's specs and adapters. Its `requirements.txt` and `r-packages.txt` name
//! the peers, and its `prepare.py` fetches real data into the folder that it is given.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use rankfold_experiment::spec::Spec;
use rankfold_experiment::{Experiment, Registry, Runner};
use rankfold_formats::Outputs;
use serde_json::{Value, json};

use crate::{Result, root, sorted_entries, specs};

/// Install other tools under target/peers, and time them beside ours
///
/// It needs python3, and micromamba for the peers that are written in R.
#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Races to run, such as rpca-video, or rpca for all that start so [default: all]
    names: Vec<String>,
    /// Also build the Python package, and enter it in each race
    #[arg(long)]
    python: bool,
}

impl Arguments {
    pub fn run(self) -> Result<ExitCode> {
        let (peers, home) = (root().join("benches/peers"), root().join("target/peers"));
        let problems: Vec<PathBuf> =
            sorted_entries(&peers)?.into_iter().filter(|path| path.is_dir()).collect();
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let programs = [home.join("python/bin"), home.join("r/bin")]
            .into_iter()
            .chain(std::env::split_paths(&inherited));
        let environment =
            vec![("PATH".into(), std::env::join_paths(programs)?), ("PYTHONPATH".into(), peers.into())];

        let registry = Registry::default();
        let python = home.join("python");
        if !python.exists() {
            run(Command::new("python3").args(["-m", "venv"]).arg(&python))?;
        }
        if self.python {
            let install = ["-m", "pip", "install", "--quiet", "./crates/python[all]"];
            run(Command::new(python.join("bin/python")).args(install).current_dir(root()))?;
        }
        for spec in specs(&problems, &self.names)? {
            set_up(spec.path.parent().expect("a spec lies in a folder"), &home, &environment)?;
            let runner =
                Runner { allow_programs: true, environment: environment.clone(), ..Runner::default() };
            let experiment = Experiment::load(&spec.path, &registry)?;
            // Python has only the built-in methods, and no call for pictures.
            let Spec { methods, data, .. } = experiment.spec();
            let has_call = methods[0].registered.is_none() && data.get("picture").is_none();
            let results =
                if self.python && has_call { with_python(&experiment)? } else { experiment }.run(&runner)?;
            results.write(&root().join("target/races").join(&spec.name), Outputs::default())?;
            println!("{}: {}", spec.name, results.spec.title);
            results.present().tables.iter().for_each(|table| println!("{table}"));
            results.failures().iter().for_each(|failure| eprintln!("warning: {failure}"));
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The race with one more entrant: its first method, called from Python.
fn with_python<'a>(experiment: &Experiment<'a>) -> Result<Experiment<'a>> {
    let spec = experiment.spec();
    let mut methods: Vec<Value> = spec.methods.iter().map(|method| json!(method)).collect();
    let (program, options) = (["python", "../run_rankfold.py", &spec.problem], &spec.methods[0].options);
    methods.insert(
        1,
        json!({"name": "from Python", "program": program, "options": {}, "settings": {"options": options}}),
    );
    Ok(experiment.with_fields([("methods".to_owned(), methods.into())])?)
}

/// Does each step of a problem's set-up whose file has changed since it was last done.
fn set_up(problem: &Path, home: &Path, environment: &[(OsString, OsString)]) -> Result<()> {
    let (python, r, data) = (home.join("python"), home.join("r"), home.join("data"));
    std::fs::create_dir_all(&data)?;
    for step in ["requirements.txt", "r-packages.txt", "prepare.py"] {
        let Ok(contents) = std::fs::read_to_string(problem.join(step)) else { continue };
        let stamp = home.join(format!("{}-{step}.done", problem.file_name().unwrap_or_default().display()));
        if std::fs::read_to_string(&stamp).is_ok_and(|done| done == contents) {
            continue;
        }
        let mut command = Command::new(if step == "r-packages.txt" {
            "micromamba".into()
        } else {
            python.join("bin/python")
        });
        match step {
            "requirements.txt" => command.args(["-m", "pip", "install", "--quiet", "-r", step]),
            "prepare.py" => command.arg(step).arg(&data),
            _ => {
                let action = if r.exists() { "install" } else { "create" };
                command
                    .args([
                        action,
                        "--yes",
                        "--quiet",
                        "--channel",
                        "conda-forge",
                        "--file",
                        step,
                        "--prefix",
                    ])
                    .arg(&r)
            }
        };
        run(command.current_dir(problem).envs(environment.iter().cloned()))?;
        std::fs::write(stamp, contents)?;
    }
    Ok(())
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().map_err(|cause| format!("cannot run {program}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{program} failed: {status}").into()) }
}
