//! The project's own chores: `cargo xtask --help` lists them.

mod race;
mod reproduce;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Debug, Parser)]
enum Task {
    Reproduce(reproduce::Arguments),
    Race(race::Arguments),
}

fn main() -> ExitCode {
    rankfold_linalg::memory::keep_freed();
    let outcome = match Task::parse() {
        Task::Reproduce(arguments) => arguments.run(),
        Task::Race(arguments) => arguments.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate lies in the workspace")
}

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// A spec, under the name of its file.
struct Named {
    name: String,
    path: PathBuf,
}

/// The specs in these folders whose names are, or start with, one of `wanted`; or all, if none is.
fn specs(folders: &[PathBuf], wanted: &[String]) -> Result<Vec<Named>> {
    let mut all = Vec::new();
    for folder in folders {
        let paths = sorted_entries(folder)?
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "ron"));
        all.extend(
            paths
                .map(|path| Named { name: path.file_stem().unwrap_or_default().display().to_string(), path }),
        );
    }
    let answers_to =
        |spec: &Named, name: &String| spec.name == *name || spec.name.starts_with(&format!("{name}-"));
    if let Some(unknown) = wanted.iter().find(|name| !all.iter().any(|spec| answers_to(spec, name))) {
        let names: Vec<_> = all.iter().map(|spec| spec.name.as_str()).collect();
        return Err(format!("there is no spec {unknown:?}; there are {}", names.join(", ")).into());
    }
    all.retain(|spec| wanted.is_empty() || wanted.iter().any(|name| answers_to(spec, name)));
    Ok(all)
}
