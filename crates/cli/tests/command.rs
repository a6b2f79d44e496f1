//! The command as a user runs it: robust PCA, experiments, and the exit codes.

use std::fs;
use std::path::Path;

use assert_cmd::cargo::cargo_bin_cmd;
use rankfold_eval::relative_error;
use rankfold_formats::media::{Clip, ClipOptions, Raster, read_clip};
use rankfold_formats::{Labels, Outputs, ReadOptions, read_matrix};
use rankfold_imaging::frames::{Rendering, to_matrix, to_samples};
use rankfold_linalg::Mat;
use rankfold_synth::corrupted::{Corrupted, Parts};
use rankfold_synth::scene::Scene;
use serde_json::Value;
use tempfile::{TempDir, tempdir};

struct Outcome {
    code: i32,
    printed: String,
    errors: String,
}

fn rankfold(folder: &TempDir, arguments: &str) -> Outcome {
    let output = cargo_bin_cmd!("rankfold").current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code().unwrap(), printed: text(output.stdout), errors: text(output.stderr) }
}

fn with_matrix(name: &str, settings: Corrupted) -> (TempDir, Parts) {
    let (folder, truth, mut outputs) =
        (tempdir().unwrap(), settings.generate(1).unwrap(), Outputs::default());
    outputs.matrix(&folder.path().join(name), &truth.data.clone().into(), &Labels::default()).unwrap();
    outputs.commit().unwrap();
    (folder, truth)
}

fn error(path: &Path, truth: &Mat<f64>) -> f64 {
    relative_error(read_matrix(path, &ReadOptions::default()).unwrap().matrix.cast().as_ref(), truth.as_ref())
}

#[test]
fn a_matrix_is_split_reported_and_drawn() {
    let (folder, truth) = with_matrix("m.csv", Corrupted::default());
    let outcome = rankfold(
        &folder,
        "rpca m.csv --low-rank l.npy --sparse s.csv --factors f.npz --history h.csv --plot plots --json",
    );
    let report: Value = serde_json::from_str(&outcome.printed).unwrap();
    assert_eq!((outcome.code, &report["status"], &report["rank"]), (0, &"solved".into(), &5.into()));
    assert!(
        error(&folder.path().join("l.npy"), &truth.low_rank) < 1e-6
            && error(&folder.path().join("s.csv"), &truth.sparse) < 1e-6
    );
    let history = fs::read_to_string(folder.path().join("h.csv")).unwrap();
    assert!(history.starts_with("iteration,") && history.lines().count() - 1 == report["iterations"]);
    assert!(
        folder.path().join("plots/parts.png").exists()
            && folder.path().join("plots/convergence.svg").exists()
    );

    assert_eq!(rankfold(&folder, "rpca m.csv --basis f.npz --low-rank again.mat").code, 0);
    assert!(error(&folder.path().join("again.mat"), &truth.low_rank) < 1e-4);
}

#[test]
fn a_colour_video_is_split_into_frames() {
    let (folder, mut outputs) = (tempdir().unwrap(), Outputs::default());
    let truth = Scene { width: 32, height: 24, frames: 40, ..Scene::default() }.generate(1).unwrap();
    let tinted = |grey: &Mat<f64>| {
        Mat::from_fn(3 * grey.nrows(), 40, |i, j| grey[(i / 3, j)] * [1.0, 0.8, 0.5][i % 3])
    };
    let data = tinted(&truth.data);
    let frame = |j| Raster {
        width: 32,
        height: 24,
        channels: 3,
        white: 255,
        samples: to_samples(data.as_ref(), j, 255, Rendering::Value),
        alpha: None,
    };
    outputs
        .clip(&folder.path().join("in"), &Clip { frames: (0..40).map(frame).collect(), rate: 25.0 })
        .unwrap();
    outputs.commit().unwrap();
    assert_eq!(rankfold(&folder, "rpca in --low-rank back --sparse front.gif").code, 0);
    let frames = read_clip(&folder.path().join("back"), &ClipOptions::default(), 1.0).unwrap().frames;
    let background = to_matrix(&frames.iter().map(|frame| &frame.samples[..]).collect::<Vec<_>>());
    assert!(
        relative_error(rankfold_linalg::cast(background.as_ref()).as_ref(), tinted(&truth.low_rank).as_ref())
            < 0.01
    );
}

#[test]
fn stopping_early_writes_the_best_answer_and_exits_with_3() {
    let (folder, _) = with_matrix("m.npy", Corrupted { noise: 0.5, ..Corrupted::default() });
    let outcome = rankfold(&folder, "rpca m.npy --max-iter 2 --low-rank l.npy");
    assert!(
        outcome.code == 3 && outcome.errors.contains("--max-iter") && folder.path().join("l.npy").exists()
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_writes_the_best_answer_and_exits_with_3() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};
    let (folder, _) =
        with_matrix("m.npy", Corrupted { rows: 300, cols: 300, noise: 0.5, ..Corrupted::default() });
    let mut command = Command::new(env!("CARGO_BIN_EXE_rankfold"));
    command.current_dir(&folder).args("rpca m.npy --tol 1e-15 --verbose --low-rank l.npy --json".split(' '));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The pipe is closed after the first line, which the command must survive too.
    BufReader::new(child.stderr.take().unwrap()).read_line(&mut String::new()).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["status"], "interrupted");
    assert!(output.status.code() == Some(3) && folder.path().join("l.npy").exists());
}

/// A limit on file sizes makes a write fail part of the way, as a full disk does. Unless it is trapped, it kills.
#[cfg(unix)]
#[test]
fn a_failure_or_a_kill_in_mid_write_leaves_earlier_files_whole() {
    let (folder, _) = with_matrix("m.npy", Corrupted::default());
    fs::write(folder.path().join("l.csv"), "kept").unwrap();
    for (trap, code) in [("trap '' XFSZ;", Some(1)), ("", None)] {
        let script = format!("{trap} ulimit -c 0; ulimit -f 8; exec \"$0\" rpca m.npy --low-rank l.csv");
        let mut shell = std::process::Command::new("sh");
        let output = shell
            .current_dir(&folder)
            .args(["-c", &script, env!("CARGO_BIN_EXE_rankfold")])
            .output()
            .unwrap();
        assert_eq!(output.status.code(), code);
        assert_eq!(fs::read_to_string(folder.path().join("l.csv")).unwrap(), "kept");
    }
}

#[test]
fn bad_input_and_wrong_usage_touch_no_output() {
    let folder = tempdir().unwrap();
    for (name, text) in [
        ("inf.csv", "1.5,2\n3,inf\n"),
        ("empty.csv", ""),
        ("good.csv", "1.5,2\n3,7\n"),
        ("l.csv", "kept"),
        ("v.mp4", "x"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (arguments, code, message) in [
        ("inf.csv", 1, "inf.csv: row 2, column 2 is infinite"),
        ("empty.csv", 1, "empty.csv: it is empty"),
        ("absent.npy", 1, "absent.npy"),
        ("v.mp4", 1, "v.mp4"),
        ("l.csv", 1, "never overwritten"),
        ("good.csv --sparse s.gif", 1, "s.gif"),
        ("good.csv --lambda -1", 2, "--lambda must be positive"),
        ("good.csv --lambda nan", 2, "--lambda"),
        ("good.csv --tol inf", 2, "--tol"),
        ("good.csv --method admm", 2, "--method"),
        ("good.csv --growth 2", 2, "--growth needs --method alm"),
        ("good.csv --frames 2", 2, "need a video"),
    ] {
        let outcome = rankfold(&folder, &format!("rpca {arguments} --low-rank l.csv"));
        assert!(
            outcome.code == code && outcome.errors.contains(message),
            "{arguments}: {} {}",
            outcome.code,
            outcome.errors
        );
    }
    assert_eq!(
        (
            fs::read_to_string(folder.path().join("l.csv")).unwrap().as_str(),
            folder.path().read_dir().unwrap().count()
        ),
        ("kept", 5)
    );
}

#[test]
fn every_starter_spec_runs_and_checks_against_itself() {
    let folder = tempdir().unwrap();
    let names = rankfold(&folder, "example").printed;
    assert_eq!(names, "rpca\ncomplete\nmmv\ndoa\nimpute\n");
    for name in names.lines() {
        fs::write(folder.path().join("spec.ron"), rankfold(&folder, &format!("example {name}")).printed)
            .unwrap();
        let outcome = rankfold(&folder, &format!("run spec.ron -o {name} --threads 2 --set trials=2"));
        assert!(outcome.code == 0 && !outcome.errors.contains("failed"), "{name}: {}", outcome.errors);
        assert!(folder.path().join(name).join("index.html").exists());
        assert_eq!(
            rankfold(&folder, &format!("run spec.ron --check {name} --threads 1 --set trials=2")).code,
            0
        );
        let moved = rankfold(&folder, &format!("run spec.ron --check {name} --seed 77 --set trials=2"));
        assert!(moved.code == 4 && moved.printed.contains("moved: "), "{name}");
        assert_eq!(rankfold(&folder, &format!("run spec.ron --check {name} -o {name}")).code, 1);
        assert_eq!(rankfold(&folder, &format!("draw {name} -o redrawn-{name} --check {name}")).code, 0);
    }
}
