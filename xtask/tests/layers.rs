//! The dependencies between crates, against the table in `docs/architecture.md`.

use std::process::Command;

use serde_json::Value;

const SOLVER_PARTS: [&str; 3] = ["linalg", "prox-ops", "admm-core"];
const SOLVERS: [&str; 4] = ["mc", "rpca", "mmv-doa", "hrmc"];
const APPLICATIONS: [&str; 3] = ["recommend", "imaging", "impute"];
const SIDE: [&str; 4] = ["synth", "eval", "viz", "formats"];

/// The workspace's crates that one may use.
fn allowed(name: &str) -> Vec<&'static str> {
    let numerical = [&SOLVER_PARTS[..], &SOLVERS, &["table"]].concat();
    let below_tasks = [&numerical[..], &APPLICATIONS, &SIDE].concat();
    match name {
        "linalg" | "table" => vec![],
        "prox-ops" | "synth" | "eval" | "viz" => vec!["linalg"],
        "admm-core" => vec!["linalg", "prox-ops"],
        "formats" => vec!["linalg", "table"],
        "imaging" => numerical,
        "recommend" | "impute" => [numerical, vec!["eval"]].concat(),
        "tasks" => below_tasks,
        "experiment" => [below_tasks, vec!["tasks"]].concat(),
        "rankfold" | "python" | "xtask" | "benches" => [below_tasks, vec!["tasks", "experiment"]].concat(),
        solver if SOLVERS.contains(&solver) => SOLVER_PARTS.to_vec(),
        other => panic!("the crate {other} has no place in the layers"),
    }
}

fn short_name(package: &Value) -> &str {
    package["name"].as_str().unwrap().trim_start_matches("rankfold-")
}

#[test]
fn every_dependency_is_one_that_the_layers_allow() {
    let output =
        Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    for package in metadata["packages"].as_array().unwrap() {
        let name = short_name(package);
        let is_numerical = [&SOLVER_PARTS[..], &SOLVERS, &APPLICATIONS, &["table"]].concat().contains(&name);
        for dependency in package["dependencies"].as_array().unwrap() {
            let used = short_name(dependency);
            if dependency["path"].is_string() {
                let is_for_tests = dependency["kind"] == "dev" && ["synth", "eval"].contains(&used);
                assert!(is_for_tests || allowed(name).contains(&used), "{name} may not use {used}");
            }
            assert!(
                !(is_numerical && ["plotters", "clap", "ron"].contains(&used)),
                "{name} may not use {used}"
            );
        }
    }
}
