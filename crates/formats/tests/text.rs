//! Text tables as people save them.

use std::fs;

use rankfold_formats::*;
use rankfold_linalg::c64;
use rankfold_linalg::faer::mat;
use tempfile::tempdir;

fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<MatrixFile> {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("in.csv"), bytes).unwrap();
    read_matrix(&folder.path().join("in.csv"), options)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<MatrixFile> {
    read_with(bytes, &ReadOptions::default())
}

fn written_back(text: &str) -> String {
    let (file, folder, mut outputs) = (read(text).unwrap(), tempdir().unwrap(), Outputs::default());
    outputs.matrix(&folder.path().join("out.csv"), &file.matrix, &file.labels).unwrap();
    outputs.commit().unwrap();
    fs::read_to_string(folder.path().join("out.csv")).unwrap()
}

#[test]
fn every_dialect_gives_the_clean_matrix() {
    let utf16 = "\u{feff}a\tb\tc\r\n1.5\t-2\t30\r\n4\t0.25\t6\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    let dialects: [&[u8]; 17] = [
        b"1.5,-2,30\n4,0.25,6",
        b"1.5;-2;30\r\n4;0.25;6\r\n",
        b"1,5;-2;30\n4;0,25;6\n",
        b"1,5\t-2,0\t30,0\n4,0\t0,25\t6,0\n",
        b"   1.5  -2     3e1\n   4     0.25  6\n",
        b"1.5::-2::30\n4::0.25::6\n",
        b"1.5, -2, 30\n\n4, 0.25, 6\n\n",
        b"\"1.5\",\"-2\",\"30\"\n\"4\",\"0.25\",\"6\"\n",
        b"\xef\xbb\xbf1.5,-2,30,\n4,0.25,6,\n,,,\n",
        b"Results for 2026\n\na,b,c\n1.5,-2,30\n4,0.25,6\n",
        b"Results,,\n,,\na,b,c\n1.5,-2,30\n4,0.25,6\n",
        b"# a b c\n1.5 -2 30\n4 0.25 6\n",
        b",0,1,2\n0,1.5,-2,30\n1,4,0.25,6\n",
        b"\"V1\" \"V2\" \"V3\"\n\"1\" 1.5 -2 30\n\"2\" 4 0.25 6\n",
        b"town,2019,2020,2021\nZ\xfcrich,1.5,-2,30\nGen\xe8ve,4,0.25,6\n",
        b"sep=;\na;b;c\n1,5;-2;30\n4;0,25;6\n",
        &utf16,
    ];
    let expected = mat![[1.5, -2.0, 30.0], [4.0, 0.25, 6.0]].into();
    let wrong =
        dialects.iter().map(|bytes| (String::from_utf8_lossy(bytes), read(bytes).map(|file| file.matrix)));
    let wrong: Vec<_> = wrong.filter(|(_, matrix)| matrix.as_ref().ok() != Some(&expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_table_comes_back_with_its_labels_and_its_habits() {
    for text in [
        "name;x;y\r\nann;1,5;2\r\nbob;3;4,25\r\n",
        "\u{feff}a,b\n1.5,2\n3,7\n",
        "1.5\t2\n3\t7\n",
        "1.5::2\n3::7\n",
    ] {
        assert_eq!(written_back(text), text);
    }
    let (gbk, ..) = encoding_rs::GBK.encode("患者编号,身高,体重\n张三,1.5,2\n李四,3,7\n王五,4,8\n");
    assert_eq!(read(gbk).unwrap().labels.columns.unwrap(), ["身高", "体重"]);
}

#[test]
fn labels_that_are_numbers_are_noted_and_a_flag_keeps_them() {
    let text = "2019,2020,2021\n1.5,7,2\n3,1,9\n";
    let file = read(text).unwrap();
    assert!(file.matrix.shape() == (2, 3) && file.notes[0].contains("`no_header`"));
    assert_eq!(
        read_with(text, &ReadOptions { header: Some(false), ..ReadOptions::default() })
            .unwrap()
            .matrix
            .shape(),
        (3, 3)
    );
    for data in ["1,2,3\n4,5,6\n7,8,9\n", ",2.5,1\n0.5,,7\n3,1,9\n", "5,3,1\n4,,1\n1,1,5\n"] {
        assert_eq!(read(data).unwrap().matrix.shape(), (3, 3), "{data}");
    }
}

#[test]
fn missing_values_and_complex_numbers_are_read() {
    let options = ReadOptions { missing: vec!["-99".into(), "lost".into()], ..ReadOptions::default() };
    let matrix =
        read_with("1.5,NA,n/a,3\n,NaN,-99.0,LOST\n2,2,2,2\n", &options).unwrap().matrix.cast::<f64>();
    assert_eq!(matrix.col_iter().flat_map(|column| column.iter()).filter(|entry| entry.is_nan()).count(), 6);
    let matrix = read("1+2i, (1e-1-2E+1j),-3i\n4,1 - 1I,(5+-2j)\n").unwrap().matrix;
    let parts = [[(1.0, 2.0), (0.1, -20.0), (0.0, -3.0)], [(4.0, 0.0), (1.0, -1.0), (5.0, -2.0)]];
    assert_eq!(
        matrix,
        rankfold_linalg::Mat::from_fn(2, 3, |i, j| c64::new(parts[i][j].0, parts[i][j].1)).into()
    );
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (text, message) in [
        ("a,b\r\n1,2\r\n\r\n3,4*\r\n", "line 4, column \"b\": \"4*\" is not a number"),
        ("1,2,7\n3,4,9\n5,6\n8,1,2\n", "line 3: it has 2 cells, but line 1 has 3"),
        ("1,250;7\n3,500;9\n", "line 1: the comma in \"1,250\" could mark decimals or thousands"),
        ("a,b\n1,2\n3,(4.5)\n", "line 3, column \"b\": \"(4.5)\" is not a number"),
        ("\n \n", "it is empty"),
        ("a,b,c\n", "no numbers below it"),
        ("\0\u{1}\0\u{2}", "it is not text"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains("in.csv") && error.contains(message), "{error}");
    }
}

#[test]
fn a_long_table_keeps_its_order_and_its_late_accents() {
    let rows: String = (0..40_000).map(|row| format!("r{row};{row},5;-{}\n", row % 7 + 1)).collect();
    let text = format!("name;a;b\n{rows}Zürich;0,25;3\n{}", rows.replace('r', "s"));
    assert!(written_back(&text) == text);
    let file = read(encoding_rs::WINDOWS_1252.encode(&text).0).unwrap();
    assert_eq!(file.labels.rows.unwrap()[40_000], "Zürich");
    assert_eq!(file.matrix.cast::<f64>()[(80_000, 0)], 39_999.5);
}
