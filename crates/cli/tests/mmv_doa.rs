//! `rankfold mmv` and `rankfold doa`, from files to files.

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use rankfold_eval::joint_sparse::optimality;
use rankfold_formats::{Labels, Outputs, ReadOptions, read_matrix, wav};
use rankfold_linalg::faer::mat;
use rankfold_linalg::{AnyMatrix, Mat, c64, cast, map, product};
use rankfold_synth::arrays::{LineScene, Observation, Sound, recording, steering};
use rankfold_synth::joint_sparse::{Dictionary, JointSparse};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn save(&self, name: &str, matrix: impl Into<AnyMatrix>) {
        let (mut outputs, path, matrix) = (Outputs::default(), self.0.path().join(name), matrix.into());
        match name.ends_with(".wav") {
            true => outputs.wav(&path, matrix.cast().as_ref(), 16_000).unwrap(),
            false => outputs.matrix(&path, &matrix, &Labels::default()).unwrap(),
        }
        outputs.commit().unwrap();
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn load(&self, name: &str) -> Mat<c64> {
        read_matrix(&self.0.path().join(name), &ReadOptions::default()).unwrap().matrix.cast()
    }

    #[track_caller]
    fn run(&self, line: &str, code: i32) -> std::process::Output {
        let mut command = cargo_bin_cmd!("rankfold");
        command
            .current_dir(self.0.path())
            .args(line.split(' '))
            .arg("--json")
            .assert()
            .code(code)
            .get_output()
            .clone()
    }

    #[track_caller]
    fn report(&self, line: &str) -> Value {
        serde_json::from_slice(&self.run(line, 0).stdout).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let message = String::from_utf8(self.run(line, 1).stderr).unwrap();
        assert!(message.contains(cause), "{message}");
    }
}

fn rounded(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().unwrap().round()).collect()
}

#[test]
fn one_complex_file_makes_the_problem_complex() {
    let settings = JointSparse {
        sensors: 10,
        atoms: 15,
        vectors: 5,
        active: 2,
        noise: 0.1,
        dictionary: Dictionary::Gaussian,
    };
    let (folder, problem) = (Folder::new(), settings.generate::<c64>(1).unwrap());
    for (name, matrix) in [("A", problem.dictionary), ("Y", problem.measurements)] {
        folder.save(&format!("real{name}.csv"), cast::<c64, f64>(matrix.as_ref()));
        folder.save(&format!("{name}.npy"), matrix);
    }
    for (a, y) in [("A.npy", "realY.csv"), ("realA.csv", "Y.npy")] {
        assert_eq!(folder.report(&format!("mmv {a} {y} --lambda 0.1 -o X.npy"))["status"], "solved");
        let [a, y, x] = [a, y, "X.npy"].map(|name| folder.load(name));
        assert!(optimality(a.as_ref(), y.as_ref(), x.as_ref(), 0.1).gap <= 1e-6);
    }
    let report = folder.report("mmv A.npy Y.npy --lambda-share 0.2 --path path.csv --plot figures");
    assert!(report["corner_lambda"].as_f64() < report["lambda_max"].as_f64());
    assert_eq!(folder.load("path.csv").shape(), (19, 6));
    assert!(folder.0.path().join("figures/l-curve.svg").exists());
    folder.run("mmv A.npy Y.npy --method admm --lambda 0.1 --max-iter 3 --history history.csv", 3);
    folder.refuses("mmv A.npy Y.npy --transpose", "--transpose");
}

#[test]
fn names_weights_and_a_refit_reach_the_output() {
    let folder = Folder::new();
    folder.write("A.csv", "a,b\n1,0\n0,1\n");
    folder.write("Y.csv", "early,late\n3,4\n6,8\n");
    folder.write("w.csv", "1\ninf\n");
    for dictionary in ["A.csv", "identity"] {
        let line = format!(
            "mmv {dictionary} Y.csv --lambda 2.5 --weights w.csv --debias -o {dictionary}.csv --powers p.csv"
        );
        assert_eq!(folder.report(&line)["support"], json!([0]));
        assert!((folder.load("p.csv")[(0, 1)].re - 12.5).abs() < 1e-9);
    }
    let written = read_matrix(&folder.0.path().join("A.csv.csv"), &ReadOptions::default()).unwrap().labels;
    assert_eq!(
        (written.rows.unwrap(), written.columns.unwrap()),
        (vec!["a".into(), "b".into()], vec!["early".into(), "late".into()])
    );
    folder.write("w.csv", "1\n-1\n");
    folder.refuses("mmv A.csv Y.csv --weights w.csv", "w.csv: weight 2");
}

#[test]
fn snapshots_and_their_covariance_give_the_angles() {
    let (folder, y) = (Folder::new(), LineScene::default().generate(1).unwrap().snapshots);
    folder.save("R.mat", map(product(y.as_ref(), y.adjoint()).as_ref(), |entry| entry / 100.0));
    folder.save("T.csv", y.transpose().to_owned());
    folder.save("real.npy", cast::<c64, f64>(y.as_ref()));
    folder.save("Y.npy", y);
    let lines = [
        "Y.npy --spectrum s.csv",
        "T.csv --transpose",
        "R.mat --covariance --snapshots 100",
        "Y.npy --method root-music",
    ];
    for line in lines {
        assert_eq!(rounded(&folder.report(&format!("doa {line}"))["angles"]), [-20.0, 0.0, 25.0]);
    }
    assert_eq!(folder.load("s.csv").shape(), (181, 2));
    folder.refuses("doa T.csv", "--transpose");
    folder.refuses("doa real.npy", "real-valued");
    folder.refuses("doa Y.npy --covariance --snapshots 100", "not square");
    folder.save(
        "noise.npy",
        LineScene { angles: vec![], ..LineScene::default() }.generate(1).unwrap().snapshots,
    );
    assert_eq!(folder.report("doa noise.npy --plot figures")["angles"], json!([]));
}

#[test]
fn positions_that_count_up_are_never_taken_for_labels() {
    let (folder, positions) = (Folder::new(), mat![[0.0, 0.0], [1.0, 3.0], [2.0, 1.0], [3.0, 2.5]]);
    let atoms = steering(map(positions.as_ref(), |x| x / 8.0).as_ref(), &[(70.0, 40.0)]);
    let observation = Observation { snapshots: 50, noise: 1e-4, coherent: false, gain_error: 0.0 };
    folder
        .save("Y.npy", observation.draw(atoms.as_ref(), &mut rankfold_linalg::random::seeded(1)).unwrap().0);
    let line = "doa Y.npy --positions p.csv --frequency 1 --speed 8";
    for text in [
        "x,y\n0,0\n1,3\n2,1\n3,2.5\n",
        "id,Y (m),X (m)\n7,0,0\n5,3,1\n9,1,2\n1,2.5,3\n",
        ",x,y\n0,0,0\n1,1,3\n2,2,1\n3,3,2.5\n",
    ] {
        folder.write("p.csv", text);
        let report = folder.report(line);
        assert_eq!((rounded(&report["angles"]), rounded(&report["elevations"])), (vec![70.0], vec![40.0]));
    }
    folder.write("p.csv", "0,0\n1,3\n2,1\n3,2.5\n");
    folder.refuses(line, "add a header");
}

#[test]
fn a_recording_gives_its_tone_and_its_direction() {
    let (folder, positions) = (Folder::new(), mat![[0.03, 0.0], [0.0, 0.03], [-0.03, 0.0], [0.0, -0.03]]);
    let sources = [((120.0, 30.0), Sound::Tone(2000.0))];
    folder.save("in.wav", recording(positions.as_ref(), &sources, 16_000.0, 16_000, 0.1, 1).unwrap());
    folder.save("p.csv", positions);
    // The tone starts and stops abruptly, which spreads it over a few bins.
    let kept = rounded(&folder.report("mmv stft in.wav --frame 256 --debias -o out.wav")["frequencies"]);
    assert!(kept.contains(&2000.0) && kept.iter().all(|hertz| (hertz - 2000.0).abs() < 400.0), "{kept:?}");
    assert_eq!(wav::read(&folder.0.path().join("out.wav")).unwrap().samples.shape(), (4, 16_000));
    assert_eq!(rounded(&folder.report("doa in.wav --positions p.csv --plot figures")["angles"]), [120.0]);
    folder.refuses("doa in.wav", "--positions");
}
