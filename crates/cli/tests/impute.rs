//! `rankfold impute`, as an analyst runs it.

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use serde_json::Value;
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(name)
}

/// A folder that starts out with `clinic.csv`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::copy(fixture("clinic.csv"), folder.path("clinic.csv")).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn impute(&self, arguments: &str) -> Assert {
        Command::new(env!("CARGO_BIN_EXE_rankfold"))
            .current_dir(self.0.path())
            .arg("impute")
            .args(arguments.split(' '))
            .assert()
    }

    fn refusal(&self, arguments: &str, code: i32) -> String {
        String::from_utf8_lossy(&self.impute(arguments).code(code).get_output().stderr).into_owned()
    }
}

#[test]
fn only_the_masked_cells_change_and_the_report_names_each_kind() {
    let folder = Folder::new();
    let run = folder
        .impute("clinic.csv -o out.csv --mask mask.csv --intervals ends.csv --plot figures --json")
        .success();
    let (before, after, mask) = (folder.read("clinic.csv"), folder.read("out.csv"), folder.read("mask.csv"));
    let mut filled = 0;
    for ((before, after), mask) in before.lines().zip(after.lines()).zip(mask.lines()).skip(1) {
        for ((before, after), mask) in before.split(',').zip(after.split(',')).zip(mask.split(',')) {
            assert_eq!(before != after, mask == "1");
            filled += usize::from(before != after);
        }
    }
    let report: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
    assert_eq!((&report["filled"], folder.read("ends.csv").lines().count()), (&filled.into(), filled + 1));
    let kinds = report["columns"].as_array().unwrap().iter().map(|column| column["kind"].as_str().unwrap());
    let expected = "id date binary integer continuous continuous integer binary categorical ordinal ordinal ordinal text";
    assert_eq!(kinds.collect::<Vec<_>>().join(" "), expected);
    assert!(report["columns"][10]["error"].as_f64() < report["columns"][10]["mean_error"].as_f64());
    assert!(["missingness.png", "filled.svg"].iter().all(|name| folder.path("figures").join(name).exists()));
}

#[test]
fn a_trip_through_a_workbook_changes_nothing() {
    let folder = Folder::new();
    folder.write(
        "codes.csv",
        "code,dose,weight,drug\n007,1,60.5,=A1\n008,,70.5,=A1\n009,3,80.5,None\n010,4,90.5,None\n",
    );
    folder.impute("codes.csv -o direct.csv").success();
    folder.impute("codes.csv -o codes.xlsx --exclude dose").success();
    folder.impute("codes.xlsx -o indirect.csv").success();
    assert_eq!(folder.read("indirect.csv"), folder.read("direct.csv"));
    assert!(folder.read("direct.csv").contains("\n008,2,70.5,=A1\n"));
}

#[test]
fn fills_follow_the_file_s_decimal_mark_and_its_orientation() {
    let folder = Folder::new();
    folder.write("comma.csv", "x;y\n1,5;15\n2,5;25\n;35\n4,5;45\n6,5;65\n");
    folder.impute("comma.csv -o out.csv --method mean").success();
    assert!(folder.read("out.csv").contains("\n3,75;35\n"));
    folder.write("wide.csv", "gene,a,b,c\nx,1.5,,2\ny,1,2,4\n");
    folder.impute("wide.csv -o out.csv --method mean --transpose").success();
    assert_eq!(folder.read("out.csv"), "gene,a,b,c\nx,1.5,1.75,2\ny,1,2,4\n");
}

#[test]
fn misleading_input_is_refused_with_its_place_and_the_flag_that_settles_it() {
    let folder = Folder::new();
    folder.write("word.csv", "age,dose\n31,1.5\n45,2.5\n\nunknown,3\n52,\n");
    let message = folder.refusal("word.csv -o out.csv", 1);
    assert!(
        ["word.csv, line 5", "row 3", "\"age\"", "--missing"].iter().all(|part| message.contains(part)),
        "{message}"
    );
    folder.write("code.csv", "age,dose\n31,1.5\n-99,2.5\n45,3\n-99,2\n52,\n");
    assert!(folder.refusal("code.csv -o out.csv", 1).contains("--keep-codes"));
    assert!(folder.refusal("clinic.csv -o out.csv --method hrmc --save m", 2).contains("--method auto"));
    assert!(!folder.path("out.csv").exists());
    folder.impute("word.csv --missing unknown").success();
    folder.impute("code.csv --missing -99 -o out.csv").success();
    assert!(!folder.read("out.csv").contains("-99"));
}

#[test]
fn draws_are_stacked_under_the_table_as_it_was() {
    let folder = Folder::new();
    folder.impute("clinic.csv -o long.csv --draws 3").success();
    let long = folder.read("long.csv");
    assert!(long.starts_with(".imp,.id,patient_id,") && long.lines().count() == 1 + 4 * 120);
    assert!(long.lines().last().unwrap().starts_with("3,120,0120,"));
}

#[test]
fn a_saved_model_repeats_its_fit() {
    let folder = Folder::new();
    folder.impute("clinic.csv -o fitted.csv --save clinic.model").success();
    folder.impute("clinic.csv -o again.csv --model clinic.model").success();
    assert_eq!(folder.read("again.csv"), folder.read("fitted.csv"));
    assert!(folder.refusal("clinic.csv --model clinic.csv", 1).contains("not a whole rankfold model"));
}

#[test]
fn a_model_of_the_first_format_still_opens() {
    let folder = Folder::new();
    fs::copy(fixture("clinic-1.model"), folder.path("old.model")).unwrap();
    folder.write("new.csv", "weight,sex,height\n70,M,\n55,,155\n");
    folder.impute("new.csv -o out.csv --model old.model").success();
    let out = folder.read("out.csv");
    assert!(out.contains("\n70,M,17") && out.ends_with("\n55,F,155\n"), "{out}");
}

#[test]
fn an_array_is_filled_into_an_array_but_a_table_of_words_is_not() {
    let folder = Folder::new();
    let entries = "1.5\n2\n3\nnan\n5\n150\nnan\n300\n400\n500\n";
    folder.write("in.mtx", &format!("%%MatrixMarket matrix array real general\n5 2\n{entries}"));
    folder.impute("in.mtx -o out.npy").success();
    let filled = rankfold_formats::read_matrix(&folder.path("out.npy"), &Default::default())
        .unwrap()
        .matrix
        .cast::<f64>();
    assert!(
        filled[(0, 0)] == 1.5 && (filled[(3, 0)] - 4.0).abs() < 0.3 && (filled[(1, 1)] - 200.0).abs() < 30.0
    );
    assert!(folder.refusal("clinic.csv -o words.npy", 1).contains("holds text"));
}
