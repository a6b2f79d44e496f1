//! `rankfold complete` and `rankfold recommend`, as a user runs them.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use rankfold_eval::completion::Errors;
use rankfold_formats::media::{Raster, read_image};
use rankfold_formats::{Labels, Outputs, ReadOptions, read_matrix};
use rankfold_linalg::{AnyMatrix, Mat, map};
use rankfold_synth::completion::{Holes, Ratings, Sample, Sampled};
use serde_json::Value;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.path(name), text).unwrap());
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, matrix: impl Into<AnyMatrix>) {
        let mut outputs = Outputs::default();
        outputs.matrix(&self.path(name), &matrix.into(), &Labels::default()).unwrap();
        outputs.commit().unwrap();
    }

    fn get(&self, name: &str, array: Option<&str>) -> AnyMatrix {
        let options = ReadOptions { variable: array.map(str::to_owned), ..ReadOptions::default() };
        read_matrix(&self.path(name), &options).unwrap().matrix
    }

    fn rows(&self, name: &str) -> Vec<Vec<String>> {
        let text = fs::read_to_string(self.path(name)).unwrap();
        text.lines().map(|line| line.split(',').map(str::to_owned).collect()).collect()
    }

    fn run(&self, arguments: &str, code: i32) -> std::process::Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rankfold"));
        command
            .current_dir(&self.0)
            .args(arguments.split(' '))
            .arg("--json")
            .assert()
            .code(code)
            .get_output()
            .clone()
    }

    fn report(&self, arguments: &str) -> Value {
        serde_json::from_slice(&self.run(arguments, 0).stdout).unwrap()
    }

    fn refuses(&self, arguments: &str, code: i32, words: &str) {
        let message = String::from_utf8(self.run(arguments, code).stderr).unwrap();
        assert!(message.contains(words), "{message}");
    }
}

fn sample() -> Sample<f64> {
    Sampled { rows: 40, cols: 30, rank: 2, observed: 0.6, ..Sampled::default() }.generate(1).unwrap()
}

fn market(body: &str) -> String {
    format!("%%MatrixMarket matrix coordinate real general\n{body}")
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(name)
}

#[test]
fn observed_entries_come_back_unchanged_and_the_factors_are_the_model() {
    let (folder, sample) = (Folder::with(&[]), sample());
    let data = sample.observed.map(|_, _, value| (value + 9.0) as f32);
    folder.put("a.npy", data.to_dense(f32::NAN));
    let report = folder.report("complete a.npy -o b.npy --factors f.npz --plot figures");
    assert_eq!((&report["status"], &report["rank"]), (&"converged".into(), &2.into()));
    let AnyMatrix::F32(filled) = folder.get("b.npy", None) else { panic!("the precision changed") };
    assert!(data.iter().all(|(row, col, value)| filled[(row, col)] == value));

    let [u, s, v, down, across] =
        ["u", "s", "v", "row_offset", "col_offset"].map(|name| folder.get("f.npz", Some(name)).cast::<f64>());
    let entry = |i, j| {
        (0..2).map(|k| u[(i, k)] * s[(k, 0)] * v[(j, k)]).sum::<f64>() + down[(i, 0)] + across[(j, 0)] - 9.0
    };
    assert!((Mat::from_fn(40, 30, entry) - sample.truth()).norm_max() < 1e-4);
    assert!(folder.path("figures/coverage.svg").exists());
}

#[test]
fn every_way_to_mark_missing_entries_gives_one_answer() {
    let observed = sample().observed;
    let listed: String =
        observed.iter().map(|(row, col, value)| format!("{} {} {value}\n", row + 1, col + 1)).collect();
    let folder = Folder::with(&[("a.mtx", &market(&format!("40 30 {}\n{listed}", observed.count())))]);
    let known = observed.map(|_, _, _| 1.0).to_dense(0.0);
    folder.put("zeros.csv", observed.to_dense(0.0));
    folder.put("holes.npy", map(known.as_ref(), |x| 1.0 - x));
    folder.put("known.csv", known);
    folder.refuses("complete zeros.csv", 1, "--missing 0");
    let objective = |input: &str| folder.report(&format!("complete {input} --lambda 1"))["objective"].clone();
    for input in ["zeros.csv --missing 0", "zeros.csv --observed known.csv", "zeros.csv --holes holes.npy"] {
        assert_eq!(objective(input), objective("a.mtx"));
    }
}

#[test]
fn bad_masks_entries_and_sizes_are_refused_with_the_cause() {
    let folder = Folder::with(&[
        ("a.csv", "1.5,2\n3,4\n"),
        ("wide.csv", "1,0,0\n0,0,1\n"),
        ("blank.csv", "1,0\nNaN,1\n"),
        ("far.mtx", &market("2 2 1\n3 1 5\n")),
        ("twice.mtx", &market("2 2 2\n1 1 5\n1 1 6\n")),
        ("huge.mtx", &market("900000 900000 1\n1 1 5\n")),
    ]);
    folder.refuses("complete a.csv --holes wide.csv", 1, "wide.csv: the mask is 2×3, but the data is 2×2");
    folder.refuses(
        "complete a.csv --observed blank.csv",
        1,
        "blank.csv: the mask has no value at row 2, column 1",
    );
    folder.refuses("complete far.mtx", 1, "far.mtx, line 3");
    folder.refuses("complete twice.mtx", 1, "twice.mtx: the entry at row 1, column 1 is given twice");
    folder.refuses("complete huge.mtx -o out.npy", 1, "--factors");
    folder.refuses("complete a.csv --exact --lambda 1", 2, "--exact");
}

#[test]
fn a_colour_picture_is_mended_and_its_known_pixels_are_kept() {
    let (folder, camera) = (Folder::with(&[]), read_image(&fixture("camera.png")).unwrap());
    let (width, height, holes) = (90, 70, Holes::Random.generate(70, 90, 0.5, 1).unwrap());
    let truth =
        |at: usize| camera.samples[(100 + at / 3 / width) * 512 + 200 + at / 3 % width] / (1 + at as u16 % 3);
    let is_lost = |at: usize| holes[(at / 3 / width, at / 3 % width)] != 0.0;
    let samples = (0..3 * width * height).map(|at| if is_lost(at) { 255 } else { truth(at) }).collect();
    let mut outputs = Outputs::default();
    outputs
        .image(
            &folder.path("a.png"),
            &Raster { width, height, channels: 3, white: 255, samples, alpha: None },
        )
        .unwrap();
    outputs.commit().unwrap();
    folder.put("holes.npy", holes.clone());

    assert_eq!(folder.report("complete a.png --holes holes.npy -o b.png")["method"], "patches");
    let mended = read_image(&folder.path("b.png")).unwrap().samples;
    assert!((0..mended.len()).all(|at| is_lost(at) || mended[at] == truth(at)));
    assert!(Errors::of((0..mended.len()).map(|at| f64::from(mended[at]) - f64::from(truth(at)))).rmse < 6.0);
    folder.report("complete a.png --missing 255 -o c.png");
    assert_eq!(read_image(&folder.path("c.png")).unwrap().samples, mended);
}

#[test]
fn transparent_pixels_are_holes() {
    let folder = Folder::with(&[]);
    fs::copy(fixture("camera-scratched.png"), folder.path("a.png")).unwrap();
    folder.report("complete a.png -o b.png");
    let (mended, camera) =
        (read_image(&folder.path("b.png")).unwrap(), read_image(&fixture("camera.png")).unwrap());
    let error = |at: usize| {
        f64::from(mended.samples[at]) - f64::from(camera.samples[(100 + at / 128) * 512 + 200 + at % 128])
    };
    assert!(Errors::of((0..128 * 128).map(error)).rmse < 5.0);
}

#[test]
fn a_saved_model_predicts_as_the_fit_did_and_takes_new_users() {
    let ratings =
        Ratings { users: 100, items: 80, ratings: 3000, ..Ratings::default() }.generate(1).unwrap().observed;
    let table: String =
        ratings.iter().map(|(user, item, stars)| format!("{user},film {item},{stars}\n")).collect();
    let folder = Folder::with(&[
        ("r.csv", &table),
        ("pairs.csv", "item,user\nfilm 3,7\nfilm 3,stranger\nunreleased,7\n"),
        ("padded.csv", "007,film 3\n"),
        ("new.csv", "user,item,rating\nzoe,film 0,5\nzoe,film 1,1\nzoe,unreleased,3\n"),
    ]);
    let report = folder
        .report("recommend r.csv --save m --predict pairs.csv --predictions a.csv --item-factors items.csv");
    assert_eq!(
        [&report["ratings"], &report["unseen_users"], &report["unseen_items"]],
        [ratings.count(), 1, 1]
    );
    folder.report("recommend --model m --predict pairs.csv --predictions b.csv");
    let predicted = folder.rows("a.csv");
    assert_eq!(predicted, folder.rows("b.csv"));
    assert_eq!(
        (predicted.len(), predicted[0].join(","), &predicted[2][1]),
        (4, "item,user,prediction".into(), &"stranger".into())
    );
    assert_eq!(folder.rows("items.csv").len(), 81);
    folder.refuses("recommend --model m --predict padded.csv", 1, "--text-ids");

    let report = folder.report("recommend new.csv --model m --top 3 -o top.csv");
    assert_eq!([&report["new_users"], &report["ratings_of_unseen_items"]], [1, 1]);
    let top = folder.rows("top.csv");
    assert_eq!((top.len(), top[0].join(",")), (4, "user,item,rank,prediction,score".into()));
    assert!(top[1..].iter().all(|row| row[0] == "zoe" && row[1] != "film 0" && row[1] != "film 1"));
}

#[test]
fn a_model_of_format_one_still_opens() {
    let folder = Folder::with(&[("pairs.csv", "user 1,item 2\n")]);
    fs::copy(fixture("recommend-1.model"), folder.path("m")).unwrap();
    folder.report("recommend --model m --predict pairs.csv --predictions out.csv");
    // The model was fitted to ratings of user × item, with this one left out.
    assert!((folder.rows("out.csv")[1][2].parse::<f64>().unwrap() - 2.0).abs() < 1e-6);
}

#[test]
fn a_bad_rating_is_named_with_its_line_and_nothing_is_written() {
    let folder = Folder::with(&[("r.csv", "user,item,rating\na,x,4\nb,x,4*\n")]);
    folder.refuses(
        "recommend r.csv -o top.csv",
        1,
        "r.csv, line 3, column \"rating\": \"4*\" is not a number",
    );
    assert!(!folder.path("top.csv").exists());
}
