//! Specs from their text to their files.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rankfold_admm_core::Silent;
use rankfold_experiment::problems::rpca::{Instance, Rpca, Split};
use rankfold_experiment::*;
use rankfold_formats::Outputs;
use rankfold_linalg::map;
use rankfold_tasks::rpca;
use serde_json::{Value, json};
use tempfile::tempdir;

const SPEC: &str = r#"(
    problem: "rpca",
    title: "Noise",
    seed: 1,
    trials: 3,
    data: corrupted(rows: 30, cols: 20, rank: 2, noise: 0.1),
    methods: [(name: "auto"), (name: "alm", options: (method: alm))],
    sweep: [{"data.outliers": [0.02, 0.1]}],
    tables: [(name: "errors", columns: [(of: "error")])],
    figures: [(name: "errors", panels: [(draw: lines, x: "data.outliers", of: ["error"]), (draw: exhibit, of: ["low_rank"])])],
)"#;

fn run(spec: &str, registry: &Registry, runner: &Runner) -> Result<Results> {
    let mut results = Experiment::parse(spec, "spec.ron".as_ref(), registry)?.run(runner)?;
    results.records.iter_mut().for_each(|record| record.seconds = None);
    Ok(results)
}

fn plain(spec: &str) -> Results {
    run(spec, &Registry::default(), &Runner::default()).unwrap()
}

/// The default method, with `L` multiplied by the setting `gain`. It counts its calls.
fn with_own_method(calls: &Arc<AtomicUsize>) -> Registry {
    let calls = Arc::clone(calls);
    Registry::default().with_method::<Rpca>("own", move |instance: &Instance, settings: &Value| {
        calls.fetch_add(1, Ordering::Relaxed);
        let gain = settings["gain"].as_f64().expect("the gain is a number");
        let output = rpca::run(&instance.input, &rpca::Options::default(), &mut Silent)?;
        let low_rank = map(output.low_rank.cast::<f64>().as_ref(), |x| gain * x).into();
        Ok((Split { low_rank, sparse: output.sparse, noise: None }, Some(output.report)))
    })
}

fn own_spec(gain: &str) -> String {
    SPEC.replace(
        r#"(name: "auto")"#,
        &format!(r#"(name: "auto", registered: "own", settings: {{"gain": {gain}}})"#),
    )
}

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    for (right, wrong, expected) in [
        ("rows: 30", "rwos: 30", ["line 6", "did you mean \"rows\"?"]),
        ("method: alm", "method: aml", ["line 7", "did you mean \"alm\"?"]),
        ("\"rpca\"", "\"rcpa\"", ["line 2", "did you mean \"rpca\"?"]),
        ("{\"data.outliers\"", "{\"data.outlier\"", ["line 10", "did you mean \"data.outlier\"?"]),
        ("[0.02, 0.1]", "[0.02, \"many\"]", ["line 8", "invalid type"]),
        ("(of: \"error\")", "(of: \"eror\")", ["line 9", "did you mean \"error\"?"]),
        ("(name: \"errors\", columns", "(name: \"../errors\", columns", ["line 9", "cannot name a file"]),
        ("trials: 3", "trials: 3000000", ["line 8", "the limit is"]),
        ("trials: 3,", "trials: 3", ["line 6", "comma"]),
        ("seed: 1", "seed: 1, format: 9", ["line 4", "its format is 9"]),
        ("(name: \"auto\")", "(name: \"auto\", program: [\"true\"])", ["line 7", "`allow_programs`"]),
    ] {
        let message = run(&SPEC.replace(right, wrong), &Registry::default(), &Runner::default())
            .unwrap_err()
            .to_string();
        assert!(
            message.starts_with("spec.ron, ") && expected.iter().all(|part| message.contains(part)),
            "{message}"
        );
    }
    let nested = SPEC.replace("[0.02, 0.1]", &"[".repeat(100_000));
    assert!(run(&nested, &Registry::default(), &Runner::default()).is_err());
}

#[test]
fn a_run_depends_on_its_cell_and_trial_alone() {
    let on = |workers| {
        run(SPEC, &Registry::default(), &Runner { workers: Some(workers), ..Runner::default() }).unwrap()
    };
    let whole = on(1);
    assert_eq!(whole, on(3));
    let part = plain(
        &SPEC
            .replace("[0.02, 0.1]", "[0.1]")
            .replace(r#"(name: "auto"), "#, "")
            .replace("trials: 3", "trials: 2"),
    );
    assert!(part.records.len() == 2 && part.records.iter().all(|record| whole.records.contains(record)));
    let seeds: std::collections::HashSet<u64> = whole.records.iter().map(|record| record.seed).collect();
    assert_eq!(seeds.len(), 2 * 3);
}

#[test]
fn fields_can_be_overridden() {
    let registry = Registry::default();
    let experiment = Experiment::parse(SPEC, "spec.ron".as_ref(), &registry).unwrap();
    let set = |fields: Value| experiment.with_fields(fields.as_object().unwrap().clone());
    let changed = set(
        json!({"trials": 1, "data.rows": 25, "data.outliers": 0.0, "options.max_iter": 2, "methods.alm.options.max_iter": 3}),
    );
    let results = changed.unwrap().run(&Runner::default()).unwrap();
    assert_eq!(
        results.records.iter().map(|record| record.metrics["iterations"]).collect::<Vec<_>>(),
        [2.0, 3.0]
    );
    assert_eq!(results.spec.data["corrupted"]["rows"], 25);
    assert!(set(json!({"data.rwos": 1})).err().unwrap().to_string().contains("did you mean \"rows\"?"));
}

#[test]
fn the_check_catches_another_seed_and_a_subtly_broken_solver() {
    let registry = with_own_method(&Arc::default());
    let baseline = plain(SPEC);
    let moved = |spec: &str| run(spec, &registry, &Runner::default()).unwrap().moved_from(&baseline);
    assert_eq!(moved(&own_spec("1.0")), [""; 0]);
    assert!(moved(&SPEC.replace("seed: 1", "seed: 2")).iter().any(|line| line.contains("error was")));
    assert!(
        moved(&own_spec("1.001")).iter().any(|line| line.starts_with("auto") && line.contains("moved by"))
    );
    assert_eq!(
        moved(&own_spec("1.001").replace("seed: 1", r#"seed: 1, tolerances: {"error": (relative: 0.1)}"#)),
        [""; 0]
    );
    assert!(
        moved(&SPEC.replace("trials: 3", "trials: 2"))
            .iter()
            .any(|line| line.contains("only in the baseline"))
    );
}

#[test]
fn a_failing_trial_is_recorded_and_the_sweep_goes_on() {
    let results = run(&own_spec("\"panic\""), &with_own_method(&Arc::default()), &Runner::default()).unwrap();
    assert_eq!(results.failures().len(), 6);
    assert!(results.records.iter().all(|record| record.error.is_some() == (record.method == "auto")));
    let all_fail = SPEC.replace("rank: 2", "rank: 99");
    assert!(
        run(&all_fail, &Registry::default(), &Runner::default()).unwrap_err().to_string().contains("`rank`")
    );
}

#[test]
fn shards_merge_and_an_interrupted_run_resumes_to_the_same_results() {
    let (calls, folder, spec) = (Arc::default(), tempdir().unwrap(), own_spec("1.0"));
    let registry = with_own_method(&calls);
    let journalled = |shard: Option<&str>| Runner {
        journal: Some(folder.path()),
        shard: shard.map(|shard| shard.parse().unwrap()),
        ..Runner::default()
    };
    let whole = run(&spec, &registry, &Runner::default()).unwrap();
    let merged = || merge(&[folder.path().to_owned()], &Registry::default());

    run(&spec, &registry, &journalled(Some("1/3"))).unwrap();
    run(&spec, &registry, &journalled(Some("3/3"))).unwrap();
    assert!(merged().unwrap_err().to_string().starts_with("4 runs are in no journal"));
    assert!(run(SPEC, &registry, &journalled(None)).unwrap_err().to_string().contains("another spec"));

    // A kill in mid-write leaves half a line.
    let journal = folder.path().join("shard-1-of-3.journal");
    fs::write(&journal, fs::read_to_string(&journal).unwrap() + "\n{\"method\":\"au").unwrap();
    calls.store(0, Ordering::Relaxed);
    assert_eq!(run(&spec, &registry, &journalled(None)).unwrap(), whole);
    assert_eq!(calls.load(Ordering::Relaxed), 2);

    merged().unwrap().write(folder.path(), Outputs::default()).unwrap();
    assert_eq!(Results::read(folder.path()).unwrap(), whole);
    assert!(!journal.exists());
}

#[test]
fn a_specs_text_stays_text_in_every_file() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("README.md"), "mine").unwrap();
    let hostile = r"=cmd|<script>\\input{x}&";
    plain(
        &SPEC.replace("\"Noise\"", &format!("\"{hostile}\"")).replace("\"auto\"", &format!("\"{hostile}\"")),
    )
    .write(folder.path(), Outputs::default())
    .unwrap();
    let file = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(
        ["index.html", "errors.svg", "errors.md"]
            .iter()
            .all(|name| file(name).contains("script") && !file(name).contains("<script"))
    );
    assert!(
        file("errors.tex").contains(r"$\backslash$input\{x\}\&") && file("errors.csv").contains(",'=cmd")
    );
    assert_eq!(file("README.md"), "mine");
}

#[cfg(unix)]
#[test]
fn an_outside_program_is_scored_timed_and_stopped_at_its_limit() {
    let folder = tempdir().unwrap();
    let script = r#"cp "$1/data.npy" "$1/low_rank.npy"; cp "$1/data.npy" "$1/sparse.npy"; echo '{"seconds": 7}' > "$1/report.json""#;
    fs::write(folder.path().join("echo.sh"), script).unwrap();
    let spec = r#"(problem: "rpca", seed: 1, data: corrupted(outliers: 0.0), race: (of: "error", at_most: 1e-6), methods: [
        (name: "ours"), (name: "echo", program: ["sh", "echo.sh"]), (name: "slow", program: ["sh", "-c", "exec sleep 60"], timeout: 0.2),
    ])"#;
    let registry = Registry::default();
    let experiment = Experiment::parse(spec, &folder.path().join("race.ron"), &registry).unwrap();
    let results = experiment.run(&Runner { allow_programs: true, ..Runner::default() }).unwrap();
    assert_eq!((results.records[1].metrics["error"], results.records[1].seconds), (0.0, Some(7.0)));
    let table = results.present().tables[0].markdown();
    assert!(table.contains("| echo | 0 | yes | 7 |") && table.contains("time limit"), "{table}");
}

/// `format-1/` was written by the first release, and must open and check in every later one.
#[test]
fn a_spec_and_results_of_format_one_still_open_and_agree() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    let stored = Results::read(&folder).unwrap();
    let registry = Registry::default();
    let fresh =
        Experiment::load(&folder.join("spec.ron"), &registry).unwrap().run(&Runner::default()).unwrap();
    assert_eq!(fresh.moved_from(&stored), [""; 0]);
    assert_eq!(stored.present().figures[0].1.panels.len(), 3);
}
