//! Binary formats, against files that other programs wrote (see `files/write.py`).

use std::fs;
use std::path::{Path, PathBuf};

use rankfold_formats::media::{Clip, ClipOptions, Raster, Scale, read_clip, read_image};
use rankfold_formats::*;
use rankfold_linalg::faer::mat;
use rankfold_linalg::{AnyMatrix, Mat, c64};
use tempfile::tempdir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").join(name)
}

fn variable(path: &Path, name: &str) -> Result<AnyMatrix> {
    Ok(read_matrix(path, &ReadOptions { variable: Some(name.into()), ..ReadOptions::default() })?.matrix)
}

fn real() -> Mat<f64> {
    mat![[1.0, 0.0, 3.0], [0.0, 5.0, 6.0]]
}

fn complex() -> Mat<c64> {
    Mat::from_fn(2, 3, |i, j| c64::new(real()[(i, j)], [[-2.0, 0.0, 0.0], [0.0, 4.0, 1.0]][i][j]))
}

fn written(path: &Path, matrix: &AnyMatrix) {
    let mut outputs = Outputs::default();
    outputs.matrix(path, matrix, &Labels::default()).unwrap();
    outputs.commit().unwrap();
}

#[test]
fn numpy_arrays_of_every_type_order_and_byte_order_are_read() {
    let path = fixture("types.npz");
    for name in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "fortran"] {
        assert_eq!(variable(&path, name).unwrap().cast::<f64>(), real(), "{name}");
    }
    assert!(
        matches!(variable(&path, "c8").unwrap(), single @ AnyMatrix::C32(_) if single.cast::<c64>() == complex())
    );
    assert_eq!(variable(&path, "c16").unwrap(), complex().into());
    assert!(read_matrix(&path, &ReadOptions::default()).unwrap_err().cause.contains("`variable`"));
}

#[test]
fn each_mat_version_gives_the_same_arrays() {
    for path in ["v5.mat", "v7.mat", "v73.mat"].map(fixture) {
        for name in ["double", "single", "short", "sparse"] {
            assert_eq!(variable(&path, name).unwrap().cast::<f64>(), real(), "{name} in {path:?}");
        }
        for name in ["both", "sparse_both"] {
            assert_eq!(variable(&path, name).unwrap(), complex().into(), "{name} in {path:?}");
        }
        let options = ReadOptions { variable: Some("sparse".into()), ..ReadOptions::default() };
        assert!(
            matches!(read_stored(&path, &options).unwrap().matrix, Stored::Sparse(listed) if listed.real.len() == 4)
        );
        assert!(variable(&path, "word").unwrap_err().cause.contains("no array \"word\""));
    }
}

/// Octave 7 wrote the file: `B = sparse([1 0 3; 0 5 6] > 2); save -v7 octave.mat B`.
#[test]
fn a_sparse_logical_array_from_octave_is_read() {
    assert_eq!(variable(&fixture("octave.mat"), "B").unwrap(), mat![[0.0, 0.0, 1.0], [0.0, 1.0, 1.0]].into());
}

#[test]
fn every_format_gives_back_what_was_written() {
    let folder = tempdir().unwrap();
    let awkward = mat![[0.1, -1e-300, 1.0 / 3.0], [2e300, 7.0, -0.5]];
    for extension in ["npy", "npz", "mat", "mtx", "csv", "tsv", "xlsx", "NPY"] {
        for matrix in [awkward.clone().into(), complex().into()] {
            let path = folder.path().join("matrix").with_extension(extension);
            written(&path, &matrix);
            assert_eq!(read_matrix(&path, &ReadOptions::default()).unwrap().matrix, matrix, "{extension}");
        }
    }
}

#[test]
fn an_array_is_a_table_of_numbers_with_holes() {
    let folder = tempdir().unwrap();
    let [listed, array] = ["in.mtx", "out.mat"].map(|name| folder.path().join(name));
    fs::write(&listed, "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 0\n2 1 1.5\n2 2 7\n")
        .unwrap();
    let (file, mut outputs) = (read_table(&listed, &ReadOptions::default()).unwrap(), Outputs::default());
    outputs.table(&array, &file.table, false, &file.dialect).unwrap();
    outputs.commit().unwrap();
    let mut table = read_table(&array, &ReadOptions::default()).unwrap().table;
    let numbers: Vec<_> =
        table.columns.iter().flat_map(|column| column.cells()).map(|cell| cell.number()).collect();
    assert_eq!(numbers, [Some(0.0), Some(1.5), None, Some(7.0)]);
    table.columns[1].push("high", rankfold_table::Cell::Text);
    assert!(require_numbers(&array, &table).unwrap_err().cause.contains("column \"2\" holds text"));
    fs::write(&listed, "%%MatrixMarket matrix coordinate real general\n2 2 3\n2 1 4\n1 1 0\n2 1 4\n")
        .unwrap();
    let message = read_table(&listed, &ReadOptions::default()).unwrap_err().to_string();
    assert!(message.contains("row 2, column 1: it is given twice"), "{message}");
}

#[test]
fn ratings_come_from_a_sparse_array_or_from_rows_of_three() {
    let ratings = |path: &Path, variable: Option<&str>| {
        let (options, mut seen) =
            (ReadOptions { variable: variable.map(Into::into), ..Default::default() }, vec![]);
        let visit = |user: &str, item: &str, rating| {
            seen.push(format!("{user} {item} {rating}"));
            Ok::<_, String>(())
        };
        long::read_long(path, &options, &Default::default(), visit).map(|_| seen).map_err(|error| error.cause)
    };
    assert_eq!(ratings(&fixture("v7.mat"), Some("sparse")).unwrap(), ["1 1 1", "2 2 5", "1 3 3", "2 3 6"]);
    assert_eq!(ratings(&fixture("types.npz"), Some("i4")).unwrap(), ["1 0 3", "0 5 6"]);
    let folder = tempdir().unwrap();
    let path = folder.path().join("ratings.npy");
    for (matrix, cause) in [(Mat::full(9, 9, 1.0), "9 columns"), (Mat::full(9, 3, 0.5), "not a whole user")] {
        written(&path, &matrix.into());
        assert!(ratings(&path, None).unwrap_err().contains(cause));
    }
}

#[test]
fn a_file_that_claims_terabytes_is_refused() {
    let folder = tempdir().unwrap();
    let header = format!("{:117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000, 1000000)}");
    let path = folder.path().join("huge.npy");
    fs::write(&path, [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[0; 64]].concat()).unwrap();
    assert!(read_matrix(&path, &ReadOptions::default()).unwrap_err().cause.contains("cut short"));
}

/// A seeded mutation fuzz: cut each file at many lengths, and corrupt it at many places.
#[test]
fn damaged_files_are_errors_and_never_panics() {
    let folder = tempdir().unwrap();
    let mut sources = vec![
        (fixture("types.npz"), "c16"),
        (fixture("v5.mat"), "sparse_both"),
        (fixture("v7.mat"), "both"),
        (fixture("v73.mat"), "sparse"),
    ];
    for extension in ["npy", "mtx", "csv", "xlsx"] {
        sources.push((folder.path().join("whole").with_extension(extension), ""));
        written(&sources.last().unwrap().0, &complex().into());
    }
    let (sound, ratings) = (folder.path().join("whole.wav"), folder.path().join("whole.dat"));
    let mut outputs = Outputs::default();
    outputs.wav(&sound, real().as_ref(), 8000).unwrap();
    outputs.bytes(&ratings, "ann::tea::4\nbo::jam::2\nbo::tea::5\n").unwrap();
    outputs.commit().unwrap();
    sources.extend([(sound, ""), (ratings, "")]);
    let read = |path: &Path, name: &str| match path.extension().unwrap().to_str() {
        Some("wav") => wav::read(path).map(drop),
        Some("dat") => {
            long::read_long(path, &ReadOptions::default(), &Default::default(), |_, _, _| Ok::<_, String>(()))
                .map(drop)
        }
        _ => variable(path, name).map(drop),
    };
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    let mut state = 1u64;
    let mut random = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    };
    for (source, name) in sources {
        let (whole, path) = (
            fs::read(&source).unwrap(),
            folder.path().join("damaged").with_extension(source.extension().unwrap()),
        );
        let mut refused = 0;
        for round in 0..rounds {
            let mut bytes = whole.clone();
            for _ in 0..round % 4 {
                bytes[random(whole.len())] = [0, 255, 127, b'9', b'-', b'\n', random(256) as u8][random(7)];
            }
            bytes.truncate(if round % 4 == 0 { random(whole.len()) } else { whole.len() });
            fs::write(&path, bytes).unwrap();
            refused += usize::from(read(&path, name).is_err_and(|error| error.path == path));
        }
        assert!(refused > rounds / 8, "only {refused} damaged copies of {source:?} were refused");
    }
}

#[test]
fn outputs_appear_together_or_not_at_all() {
    let folder = tempdir().unwrap();
    let [old, new] = ["old.csv", "deep/new.csv"].map(|name| folder.path().join(name));
    fs::write(&old, "kept").unwrap();
    let mut outputs = Outputs::default();
    outputs.bytes(&old, "replaced").unwrap();
    assert!(outputs.write(&new, |_| Err(std::io::ErrorKind::StorageFull.into())).is_err());
    drop(outputs);
    assert_eq!(
        (fs::read_to_string(&old).unwrap().as_str(), folder.path().read_dir().unwrap().count()),
        ("kept", 1)
    );

    let mut outputs = Outputs::default();
    outputs.bytes(&new, "fresh").unwrap();
    outputs.commit().unwrap();
    assert_eq!(new.metadata().unwrap().permissions(), old.metadata().unwrap().permissions());
}

#[test]
fn targets_are_checked_before_any_work() {
    let folder = tempdir().unwrap();
    let input = folder.path().join("in.csv");
    fs::write(&input, "1").unwrap();
    let cause = |names: &[&str]| {
        let paths: Vec<_> = names.iter().map(|name| Some(folder.path().join(name))).collect();
        let targets: Vec<_> = paths.iter().map(|path| Target::new(path, Format::MATRICES)).collect();
        Outputs::checked(&[&input], &targets).unwrap_err().cause
    };
    assert!(cause(&["./in.csv"]).contains("never overwritten"));
    assert!(cause(&["a.npy", "a.npy"]).contains("two outputs"));
    assert!(cause(&["nowhere/a.npy"]).contains("does not exist"));
    assert!(cause(&["a.docx"]).contains("npy, npz"));
}

#[test]
fn a_model_opens_only_as_its_own_kind_and_a_known_format() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("model.bin");
    let model = Model {
        kind: "toy".into(),
        format: 2,
        fields: serde_json::json!([0.1]),
        arrays: vec![Array::matrix("w", real())],
    };
    let mut outputs = Outputs::default();
    outputs.model(&path, &model).unwrap();
    outputs.commit().unwrap();
    assert_eq!(Model::open(&path, "toy", 2).unwrap(), model);
    assert!(Model::open(&path, "toy", 1).unwrap_err().cause.contains("upgrade"));
    assert!(Model::open(&path, "other", 2).unwrap_err().cause.contains("\"toy\""));
}

fn frame(index: usize, channels: usize, white: u16) -> Raster {
    let samples =
        (0..8 * 6 * channels).map(|at| ((at * 5 + index * 17) % 200) as u16 * (white / 255)).collect();
    Raster { width: 8, height: 6, channels, white, samples, alpha: None }
}

#[test]
fn clips_come_back_whole_and_can_be_trimmed_and_scaled() {
    let folder = tempdir().unwrap();
    let has_ffmpeg = std::process::Command::new("ffmpeg").arg("-version").output().is_ok();
    assert!(has_ffmpeg || std::env::var_os("CI").is_none(), "CI must install ffmpeg");
    for name in
        ["frames", "clip.gif", "clip.mkv"].into_iter().filter(|name| has_ffmpeg || !name.ends_with("mkv"))
    {
        for channels in [1, 3] {
            let clip =
                Clip { frames: (0..12).map(|index| frame(index, channels, 255)).collect(), rate: 25.0 };
            let (path, mut outputs) = (folder.path().join(name), Outputs::default());
            outputs.clip(&path, &clip).unwrap();
            outputs.commit().unwrap();
            let read = |options| read_clip(&path, &options, 1.0).unwrap();
            assert_eq!(read(ClipOptions::default()), clip, "{name}");
            assert_eq!(
                read(ClipOptions { start: 9, frames: Some(2), ..ClipOptions::default() }).frames,
                clip.frames[9..11]
            );
            let small =
                read(ClipOptions { scale: Some(Scale::Factor(0.5)), grey: true, ..ClipOptions::default() });
            assert_eq!(small.frames[0].samples.len(), 4 * 3);
            assert!(read_clip(&path, &ClipOptions::default(), 1e15).unwrap_err().cause.contains("`scale`"));
        }
    }
    assert!(Outputs::check_frames(&folder.path().join("frames"), 11).is_err());
}

#[test]
fn frames_are_ordered_by_number_and_keep_sixteen_bits() {
    let folder = tempdir().unwrap();
    let mut outputs = Outputs::default();
    for index in [10, 2, 1] {
        outputs.image(&folder.path().join(format!("f{index}.png")), &frame(index, 1, u16::MAX)).unwrap();
    }
    outputs.commit().unwrap();
    assert_eq!(read_image(&folder.path().join("f2.png")).unwrap(), frame(2, 1, u16::MAX));
    assert_eq!(
        read_clip(folder.path(), &ClipOptions::default(), 1.0).unwrap().frames,
        [1, 2, 10].map(|index| frame(index, 1, u16::MAX))
    );
}
