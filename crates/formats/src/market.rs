//! Matrix Market, in coordinate and array form.

use std::io::{self, Write};
use std::path::Path;

use rankfold_linalg::memory::reserved;
use rankfold_linalg::{AnyMatrix, Real, Scalar, threads_for, with_matrix};
use rayon::prelude::*;

use crate::binary::from_parts;
use crate::limits::require_matrix;
use crate::text::{format_number, read_text};
use crate::{Error, MAX_DIMENSION, Result, Stored, Triplets, require_memory};

const BANNER: &str = "%%MatrixMarket matrix coordinate real general";
/// Parsing a byte takes as long as about this many multiply-adds.
const WORK_PER_BYTE: usize = 32;

/// What the first line says.
#[derive(Clone, Copy)]
struct Banner {
    has_indices: bool,
    /// Numbers in a value: none for a pattern, and two for a complex one.
    parts: usize,
    /// What the real and imaginary parts are multiplied by across the diagonal, if only a triangle is stored.
    mirror: Option<[f64; 2]>,
}

impl Banner {
    fn parse(line: &str) -> Option<Self> {
        let line = line.to_lowercase();
        let words: Vec<&str> = line.trim_start_matches('%').split_whitespace().collect();
        let ["matrixmarket", "matrix", layout @ ("coordinate" | "array"), field, symmetry] = words[..] else {
            return None;
        };
        let has_indices = layout == "coordinate";
        let parts = match field {
            "pattern" if has_indices => 0,
            "real" | "double" | "integer" | "unsigned-integer" => 1,
            "complex" => 2,
            _ => return None,
        };
        let mirror = match symmetry {
            "general" => None,
            "symmetric" => Some([1.0, 1.0]),
            "skew-symmetric" => Some([-1.0, -1.0]),
            "hermitian" => Some([1.0, -1.0]),
            _ => return None,
        };
        Some(Self { has_indices, parts, mirror })
    }

    /// The shape, and how many entries are listed.
    fn size(self, line: &str) -> Result<((usize, usize), usize), String> {
        let numbers: Result<Vec<usize>, _> = line.split_whitespace().map(str::parse).collect();
        let (rows, cols, listed) = match (self.has_indices, numbers.as_deref()) {
            (true, Ok(&[rows, cols, count])) => (rows, cols, Some(count)),
            (false, Ok(&[rows, cols])) => (rows, cols, None),
            (true, _) => return Err("this line must hold the numbers of rows, columns and entries".into()),
            (false, _) => return Err("this line must hold the numbers of rows and columns".into()),
        };
        if rows.min(cols) == 0 || rows.max(cols) > MAX_DIMENSION {
            return Err(format!("the matrix is {rows}×{cols}, and a side must be from 1 to {MAX_DIMENSION}"));
        } else if self.mirror.is_some() && rows != cols {
            return Err(format!(
                "the matrix is {rows}×{cols}, but only a square one can be stored as a triangle"
            ));
        }
        let in_array = self
            .mirror
            .map_or(rows * cols, |signs| rows * if signs[0] < 0.0 { rows - 1 } else { rows + 1 } / 2);
        Ok(((rows, cols), listed.unwrap_or(in_array)))
    }

    /// Adds one line's value, and its place if the file has indices.
    fn push(self, line: &str, to: &mut Triplets) -> Result<(), String> {
        let miscounted = || {
            let (wanted, found) =
                (2 * usize::from(self.has_indices) + self.parts, line.split_ascii_whitespace());
            format!("an entry here has {wanted} numbers, but this line has {}", found.count())
        };
        let mut words = Words(line);
        if self.has_indices {
            to.rows.push(words.index("row", to.shape.0)?);
            to.cols.push(words.or(miscounted)?.index("column", to.shape.1)?);
        }
        to.real.push(if self.parts > 0 { words.or(miscounted)?.number()? } else { 1.0 });
        if let Some(imaginary) = &mut to.imaginary {
            imaginary.push(words.or(miscounted)?.number()?);
        }
        if words.0.is_empty() { Ok(()) } else { Err(miscounted()) }
    }

    /// The matrix that the listed entries stand for.
    fn expand(self, path: &Path, mut listed: Triplets) -> Result<Stored> {
        let Triplets { shape, rows, cols, real, imaginary } = &mut listed;
        match (self.has_indices, self.mirror) {
            (false, None) => return Ok(Stored::Dense(from_parts(*shape, real, imaginary.as_deref(), false))),
            (false, Some(signs)) => {
                let (side, skipped) = (shape.0 as u32, u32::from(signs[0] < 0.0));
                (*rows, *cols) =
                    (0..side).flat_map(|col| (col + skipped..side).map(move |row| (row, col))).unzip();
            }
            (true, _) => {}
        }
        if let Some([re_sign, im_sign]) = self.mirror {
            for at in 0..real.len() {
                let (row, col) = (rows[at], cols[at]);
                if row != col {
                    rows.push(col);
                    cols.push(row);
                    real.push(re_sign * real[at]);
                    imaginary.iter_mut().for_each(|parts| parts.push(im_sign * parts[at]));
                }
            }
        }
        Ok(if self.has_indices { Stored::Sparse(listed) } else { Stored::Dense(listed.to_dense(path, 0.0)?) })
    }
}

/// What is left of a line, from the start of a word. A number is parsed where it lies, which also finds its end.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn or(&mut self, fault: impl Fn() -> String) -> Result<&mut Self, String> {
        if self.0.is_empty() { Err(fault()) } else { Ok(self) }
    }

    /// Moves on by this many bytes, if a word ends there.
    fn skip(&mut self, length: usize) -> bool {
        let ends = self.0.as_bytes().get(length).is_none_or(u8::is_ascii_whitespace);
        self.0 = if ends { self.0[length..].trim_ascii_start() } else { self.0 };
        ends
    }

    fn word(&mut self) -> &'a str {
        let word = self.0.split_ascii_whitespace().next().unwrap_or_default();
        self.skip(word.len());
        word
    }

    fn index(&mut self, kind: &str, count: usize) -> Result<u32, String> {
        let digits = self.0.bytes().take(9).take_while(u8::is_ascii_digit);
        let (index, length) =
            digits.fold((0, 0), |(index, length), digit| (10 * index + u32::from(digit - b'0'), length + 1));
        let is_valid = |index: &u32| (1..=count).contains(&(*index as usize));
        if is_valid(&index) && self.skip(length) {
            return Ok(index - 1);
        }
        let word = self.word();
        let index = word.parse().ok().filter(is_valid).map(|index| index - 1);
        index.ok_or_else(|| format!("the {kind} is {word:.40}, but {kind}s are counted from 1 to {count}"))
    }

    fn number(&mut self) -> Result<f64, String> {
        if let Ok((number, length)) = fast_float2::parse_partial(self.0)
            && self.skip(length)
        {
            return Ok(number);
        }
        // Fortran writes its exponents with a D.
        let word = self.word();
        word.replace(['d', 'D'], "e").parse().map_err(|_| format!("\"{word:.40}\" is not a number"))
    }
}

/// The lines that say something.
fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    let (ends, mut start) = (memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]), 0);
    ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim_ascii())
        .filter(|line| !line.is_empty())
}

fn data_lines(text: &str) -> impl Iterator<Item = &str> {
    filled_lines(text).filter(|line| !line.starts_with('%'))
}

/// The text as this many runs of whole lines.
fn runs_of_lines(mut text: &str, count: usize) -> Vec<&str> {
    let run = |left: usize| {
        let least = text.len() / left;
        let end = text.as_bytes()[least..].iter().position(|&byte| byte == b'\n');
        let run;
        (run, text) = text.split_at(end.map_or(text.len(), |end| least + end));
        run
    };
    (1..=count).rev().map(run).collect()
}

pub(crate) fn read(path: &Path) -> Result<Stored> {
    require_memory(path, 4.0 * path.metadata().map_or(0, |file| file.len()) as f64, "reading it", "")?;
    let mut text = read_text(path)?;
    if !text.contains('\n') {
        text = text.replace('\r', "\n");
    }
    // Lines are counted only for a message.
    let start_of = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
    let number_of = |line: &str| text[..start_of(line)].matches('\n').count() + 1;
    let fault = |line: &str, cause: String| Error::at(path, format!("line {}", number_of(line)), cause);
    let after = |line: &str| &text[start_of(line) + line.len()..];
    let first = filled_lines(&text).next().ok_or_else(|| Error::new(path, "it is empty"))?;
    let banner = Banner::parse(first).ok_or_else(|| {
        fault(first, format!("a Matrix Market file starts with a line such as \"{BANNER}\""))
    })?;
    let size = data_lines(after(first))
        .next()
        .ok_or_else(|| Error::new(path, "it ends before the line that gives its size"))?;
    let (shape, count) = banner.size(size).map_err(|cause| fault(size, cause))?;
    if !banner.has_indices {
        require_matrix(path, shape, 24 * banner.parts)?;
    }

    let parse = |run: &str| {
        // A false count must not reserve more than the text could hold.
        let room = count.min(run.len() / 2);
        let [rows, cols] = [(); 2].map(|()| reserved(if banner.has_indices { room } else { 0 }));
        let imaginary = (banner.parts == 2).then(|| reserved(room));
        let (mut triplets, mut lines) =
            (Triplets { shape, rows, cols, real: reserved(room), imaginary }, data_lines(run));
        for line in lines.by_ref().take(count) {
            banner.push(line, &mut triplets).map_err(|cause| fault(line, cause))?;
        }
        let found = triplets.real.len() + lines.count();
        Ok((triplets, found))
    };
    let threads = threads_for(WORK_PER_BYTE * text.len());
    let parsed: Vec<Result<_>> = runs_of_lines(after(size), threads).into_par_iter().map(parse).collect();
    let mut parsed = parsed.into_iter();
    let (mut triplets, mut found) = parsed.next().expect("there is a run")?;
    for run in parsed {
        let (more, listed) = run?;
        triplets.rows.extend(more.rows);
        triplets.cols.extend(more.cols);
        triplets.real.extend(more.real);
        triplets.imaginary.iter_mut().zip(more.imaginary).for_each(|(parts, more)| parts.extend(more));
        found += listed;
    }
    if found != count {
        let announced = format!("that line {} announces", number_of(size));
        return Err(match data_lines(after(size)).nth(count) {
            Some(line) => fault(line, format!("there are more entries than the {count} {announced}")),
            None => Error::new(path, format!("it ends after {found} of the {count} entries {announced}")),
        });
    }
    banner.expand(path, triplets)
}

pub(crate) fn write(mut out: impl Write, matrix: &AnyMatrix) -> io::Result<()> {
    let ((rows, cols), field) = (matrix.shape(), if matrix.is_complex() { "complex" } else { "real" });
    writeln!(out, "%%MatrixMarket matrix array {field} general\n{rows} {cols}")?;
    let mut text = String::new();
    for col in 0..cols {
        text.clear();
        with_matrix!(matrix, entries => entries.col_as_slice(col).iter().for_each(|entry| {
            format_number(&mut text, Scalar::re(*entry).widen(), '.');
            if matrix.is_complex() {
                text.push(' ');
                format_number(&mut text, Scalar::im(*entry).widen(), '.');
            }
            text.push('\n');
        }));
        out.write_all(text.as_bytes())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::c64;
    use rankfold_linalg::faer::mat;

    use super::*;

    fn parse(text: impl AsRef<[u8]>) -> Result<Stored> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path())
    }

    #[test]
    fn explicit_zeros_are_listed_and_triangles_are_mirrored() {
        let found = parse(
            "%%MatrixMarket matrix coordinate real symmetric\r\n% a note\r\n\r\n3 3 2\r\n2 2 0\r\n3 1 1.5D1\r\n",
        );
        let (rows, cols, real) = (vec![1, 2, 0], vec![1, 0, 2], vec![0.0, 15.0, 15.0]);
        assert_eq!(
            found.unwrap(),
            Stored::Sparse(Triplets { shape: (3, 3), rows, cols, real, imaginary: None })
        );
        let skew = parse("%%MatrixMarket matrix array integer skew-symmetric\n2 2\n7\n").unwrap();
        assert_eq!(skew, Stored::Dense(mat![[0.0, -7.0], [7.0, 0.0]].into()));
    }

    #[test]
    fn what_is_written_reads_back_exactly() {
        let complex: AnyMatrix = mat![[c64::new(0.1, -2.0), c64::new(1e300, 0.0)]].into();
        for matrix in [mat![[1.0 / 3.0, 2.0], [-1e-300, 4.0], [5.0, 6.0]].into(), complex] {
            let mut bytes = Vec::new();
            write(&mut bytes, &matrix).unwrap();
            assert_eq!(parse(bytes).unwrap(), Stored::Dense(matrix));
        }
    }

    #[test]
    fn threads_keep_the_order_and_the_line_numbers_of_a_long_file() {
        let body: String =
            (0..40_000).map(|at| format!("{} {} {at}\n", at / 200 + 1, at % 200 + 1)).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        let read = |count: usize, last: &str| {
            pool.install(|| parse(format!("{BANNER}\n200 200 {count}\n{body}{last}")))
        };
        let Stored::Sparse(found) = read(40_000, "").unwrap() else { panic!("coordinates are sparse") };
        assert!((0..40_000).all(|at| found.real[at] == at as f64 && found.cols[at] as usize == at % 200));
        assert!(read(40_001, "1 1 x").unwrap_err().to_string().contains("line 40003: \"x\""));
        assert!(read(39_990, "").unwrap_err().to_string().contains("line 39993: there are more"));
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (body, expected) in [
            ("2 2 1\n3 1 5", "line 3: the row is 3, but rows are counted from 1 to 2"),
            ("2 2 1\n1 0 5", "line 3: the column is 0"),
            ("2 2 1\n1 1 five", "line 3: \"five\" is not a number"),
            ("2 2 1\n1 1", "line 3: an entry here has 3 numbers, but this line has 2"),
            ("2 2 1\n1 1 5\n2 2 5", "line 4: there are more entries"),
            ("2 2 99999999999999\n1 1 5", "it ends after 1 of"),
            ("2 99999999999 1", "line 2: the matrix is 2×99999999999"),
        ] {
            let message = parse(format!("{BANNER}\n{body}")).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
        assert!(parse("1,2\n3,4").unwrap_err().to_string().contains("line 1: a Matrix Market file starts"));
    }
}
