//! The Level 5 MAT format, which MATLAB's `-v6` and `-v7` write: tagged elements, each perhaps compressed.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::bufread::ZlibDecoder;
use rankfold_linalg::memory::zeroed;

use super::{HEADER_BYTES, Variable, damaged};
use crate::binary::read_numbers;
use crate::error::InFile;
use crate::matrix::choose_variable;
use crate::{ReadOptions, Result, require_memory};

pub(super) const INT8: u32 = 1;
pub(super) const INT32: u32 = 5;
pub(super) const UINT32: u32 = 6;
pub(super) const SINGLE: u32 = 7;
pub(super) const DOUBLE: u32 = 9;
pub(super) const MATRIX: u32 = 14;
const COMPRESSED: u32 = 15;

const SPARSE_CLASS: u32 = 5;
pub(super) const DOUBLE_CLASS: u32 = 6;
pub(super) const SINGLE_CLASS: u32 = 7;
const LAST_NUMERIC_CLASS: u32 = 15;
const LOGICAL_FLAG: u32 = 0x200;
pub(super) const COMPLEX_FLAG: u32 = 0x800;

/// Bytes of memory for each number: as a double, and again in its matrix.
const MEMORY_PER_NUMBER: f64 = 16.0;

/// What precedes an element's bytes.
#[derive(Clone, Copy)]
struct Tag {
    kind: u32,
    length: usize,
    padding: usize,
}

/// A stream of elements.
struct Elements<'a> {
    path: &'a Path,
    stream: Box<dyn Read + 'a>,
    is_big_endian: bool,
}

/// What precedes a numeric variable's entries.
struct Heading {
    flags: u32,
    shape: Vec<usize>,
    name: String,
}

impl Elements<'_> {
    fn word(&mut self) -> Result<u32> {
        let mut bytes = [0; 4];
        self.stream.read_exact(&mut bytes).map_err(|cause| damaged(self.path, cause))?;
        Ok(if self.is_big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    /// The next element's tag. One of at most four bytes shares a word between its type and length.
    fn tag(&mut self) -> Result<Tag> {
        let word = self.word()?;
        let (length, stored) = match word >> 16 {
            0 => self.word().map(|length| (length as usize, (length as usize).next_multiple_of(8)))?,
            length => (length as usize, 4),
        };
        let padding = stored.checked_sub(length).ok_or_else(|| damaged(self.path, "an array ends early"))?;
        Ok(Tag { kind: word & 0xffff, length, padding })
    }

    fn numbers(&mut self) -> Result<Vec<f64>> {
        self.tag().and_then(|tag| self.numbers_after(tag))
    }

    /// MATLAB stores numbers in the narrowest type that holds them, whatever their class.
    fn numbers_after(&mut self, tag: Tag) -> Result<Vec<f64>> {
        macro_rules! read {
            ($type:ty) => {
                self.decode(tag, |bytes| <$type>::from_le_bytes(bytes) as f64)
            };
        }
        match tag.kind {
            INT8 => read!(i8),
            // The second is UTF-8, which some programs use for names.
            2 | 16 => read!(u8),
            3 => read!(i16),
            4 => read!(u16),
            INT32 => read!(i32),
            UINT32 => read!(u32),
            SINGLE => read!(f32),
            DOUBLE => read!(f64),
            12 => read!(i64),
            13 => read!(u64),
            kind => Err(damaged(self.path, format!("numbers have the unknown type {kind}"))),
        }
    }

    fn decode<const SIZE: usize>(
        &mut self,
        tag: Tag,
        number: impl Fn([u8; SIZE]) -> f64,
    ) -> Result<Vec<f64>> {
        let count = tag.length / SIZE;
        require_memory(self.path, MEMORY_PER_NUMBER * count as f64, "an array", "")?;
        let mut numbers = zeroed(count);
        read_numbers(&mut self.stream, &mut numbers, self.is_big_endian.then_some(SIZE), number)
            .map_err(|_| damaged(self.path, "an array ends early"))?;
        self.skip(tag.length % SIZE + tag.padding)?;
        Ok(numbers)
    }

    fn skip(&mut self, bytes: usize) -> Result<()> {
        let skipped = io::copy(&mut self.stream.by_ref().take(bytes as u64), &mut io::sink());
        skipped.map(drop).map_err(|cause| damaged(self.path, cause))
    }

    /// The start of a variable, or `None` if it is not an array of numbers.
    fn heading(&mut self) -> Result<Option<Heading>> {
        let flags = self.numbers()?.first().map_or(0, |&flags| flags as u32);
        if !(SPARSE_CLASS..=LAST_NUMERIC_CLASS).contains(&(flags & 0xff)) {
            return Ok(None);
        }
        let shape = self.numbers()?.into_iter().map(|side| side as usize).collect();
        let name = self.numbers()?.into_iter().map(|byte| byte as i16 as u8).collect::<Vec<_>>();
        let name = String::from_utf8_lossy(&name).into_owned();
        Ok((!name.is_empty()).then_some(Heading { flags, shape, name }))
    }

    fn variable(mut self, Heading { flags, shape, .. }: Heading) -> Result<Variable> {
        let (class, is_logical) = (flags & 0xff, flags & LOGICAL_FLAG != 0);
        let mut tag = self.tag()?;
        let mut sparse = None;
        // Octave gives a sparse logical array the class of a dense one, so only its row indices show it.
        if class == SPARSE_CLASS || (is_logical && tag.kind == INT32) {
            let (rows, starts) = (self.numbers_after(tag)?, self.numbers()?);
            tag = self.tag()?;
            // MATLAB labels the bytes of a sparse logical array as doubles.
            tag.kind = if is_logical && tag.length == rows.len() { INT8 } else { tag.kind };
            sparse = Some((rows, starts));
        }
        let real = self.numbers_after(tag)?;
        let imaginary = (flags & COMPLEX_FLAG != 0).then(|| self.numbers()).transpose()?;
        // A compressed variable's checksum is tested only at its end.
        self.skip(8)?;
        Ok(Variable { shape, is_single: class == SINGLE_CLASS, real, imaginary, sparse })
    }
}

/// Opens the element at `start`. Gives where it ends, and its contents if it is a variable.
fn open<'a>(
    path: &'a Path,
    mut file: &'a File,
    start: u64,
    is_big_endian: bool,
) -> Result<(u64, Option<Elements<'a>>)> {
    file.seek(SeekFrom::Start(start)).in_file(path)?;
    let mut tag = Elements { path, stream: Box::new(file), is_big_endian };
    let (kind, length) = (tag.word()?, tag.word()?);
    let (end, stored) = (start + 8 + u64::from(length), BufReader::new(file.take(length.into())));
    if end > file.metadata().in_file(path)?.len() {
        return Err(damaged(path, "a variable ends early"));
    }
    let stream: Box<dyn Read> =
        if kind == COMPRESSED { Box::new(ZlibDecoder::new(stored)) } else { Box::new(stored) };
    let mut elements = Elements { path, stream, is_big_endian };
    let (kind, length) =
        if kind == COMPRESSED { (elements.word()?, elements.word()?) } else { (kind, length) };
    Ok((end, (kind == MATRIX && length > 0).then_some(elements)))
}

/// Reads the chosen variable. The others are never decompressed.
pub(super) fn read(path: &Path, file: &File, is_big_endian: bool, options: &ReadOptions) -> Result<Variable> {
    let variable_at = |start: u64| -> Result<_> {
        let (end, elements) = open(path, file, start, is_big_endian)?;
        let Some(mut elements) = elements else { return Ok((end, None)) };
        Ok((end, elements.heading()?.map(|heading| (heading, elements))))
    };
    let (mut names, mut starts, mut start) = (Vec::new(), Vec::new(), HEADER_BYTES as u64);
    while start < file.metadata().in_file(path)?.len() {
        let (end, variable) = variable_at(start)?;
        if let Some((heading, _)) = variable {
            names.push(heading.name);
            starts.push(start);
        }
        start = end;
    }
    let chosen = choose_variable(path, &names, options)?;
    let index = names.iter().position(|name| *name == chosen).expect("it is listed");
    let (heading, elements) =
        variable_at(starts[index])?.1.ok_or_else(|| damaged(path, "it changed while it was read"))?;
    elements.variable(heading)
}
