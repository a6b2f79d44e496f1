//! The Level 5 MAT format, which MATLAB's `-v6` and `-v7` write: tagged elements, each perhaps compressed.

use std::io::{self, Read};
use std::path::Path;

use flate2::read::ZlibDecoder;

use super::{Variable, damaged};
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

/// Bytes of memory for each byte of an element, at worst: one byte can become a double.
const MEMORY_PER_BYTE: f64 = 9.0;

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

    /// The next element's type and bytes. One of at most four bytes shares a word between its type and length.
    fn element(&mut self) -> Result<(u32, Vec<u8>)> {
        let tag = self.word()?;
        let (length, stored) = match tag >> 16 {
            0 => self.word().map(|length| (length as usize, (length as usize).next_multiple_of(8)))?,
            length => (length as usize, 4),
        };
        require_memory(
            self.path,
            length as f64 * if tag == DOUBLE { 2.0 } else { MEMORY_PER_BYTE },
            "an array",
            "",
        )?;
        let mut bytes = Vec::new();
        self.stream
            .by_ref()
            .take(stored as u64)
            .read_to_end(&mut bytes)
            .map_err(|cause| damaged(self.path, cause))?;
        if bytes.len() < length {
            return Err(damaged(self.path, "an array ends early"));
        }
        bytes.truncate(length);
        Ok((tag & 0xffff, bytes))
    }

    fn numbers(&mut self) -> Result<Vec<f64>> {
        let (kind, bytes) = self.element()?;
        self.decode(kind, &bytes)
    }

    /// MATLAB stores numbers in the narrowest type that holds them, whatever their class.
    fn decode(&self, kind: u32, bytes: &[u8]) -> Result<Vec<f64>> {
        macro_rules! read {
            ($type:ty) => {{
                let from = if self.is_big_endian { <$type>::from_be_bytes } else { <$type>::from_le_bytes };
                bytes.as_chunks().0.iter().map(|&chunk| from(chunk) as f64).collect()
            }};
        }
        Ok(match kind {
            INT8 => read!(i8),
            2 => read!(u8),
            3 => read!(i16),
            4 => read!(u16),
            INT32 => read!(i32),
            UINT32 => read!(u32),
            SINGLE => read!(f32),
            DOUBLE => read!(f64),
            12 => read!(i64),
            13 => read!(u64),
            _ => return Err(damaged(self.path, format!("numbers have the unknown type {kind}"))),
        })
    }

    /// The start of a variable, or `None` if it is not an array of numbers.
    fn heading(&mut self) -> Result<Option<Heading>> {
        let flags = self.numbers()?.first().map_or(0, |&flags| flags as u32);
        if !(SPARSE_CLASS..=LAST_NUMERIC_CLASS).contains(&(flags & 0xff)) {
            return Ok(None);
        }
        let shape = self.numbers()?.into_iter().map(|side| side as usize).collect();
        let name = String::from_utf8_lossy(&self.element()?.1).into_owned();
        Ok((!name.is_empty()).then_some(Heading { flags, shape, name }))
    }

    fn variable(mut self, Heading { flags, shape, .. }: Heading) -> Result<Variable> {
        let (class, is_logical) = (flags & 0xff, flags & LOGICAL_FLAG != 0);
        let (mut kind, mut bytes) = self.element()?;
        let mut sparse = None;
        // Octave gives a sparse logical array the class of a dense one, so only its row indices show it.
        if class == SPARSE_CLASS || (is_logical && kind == INT32) {
            let (rows, starts) = (self.decode(kind, &bytes)?, self.numbers()?);
            (kind, bytes) = self.element()?;
            // MATLAB labels the bytes of a sparse logical array as doubles.
            kind = if is_logical && bytes.len() == rows.len() { INT8 } else { kind };
            sparse = Some((rows, starts));
        }
        let real = self.decode(kind, &bytes)?;
        let imaginary = (flags & COMPLEX_FLAG != 0).then(|| self.numbers()).transpose()?;
        // A compressed variable's checksum is tested only at its end.
        io::copy(&mut self.stream.take(8), &mut io::sink()).map_err(|cause| damaged(self.path, cause))?;
        Ok(Variable { shape, is_single: class == SINGLE_CLASS, real, imaginary, sparse })
    }
}

/// Reads the chosen variable from what follows the file's header. The others are never decompressed.
pub(super) fn read(path: &Path, body: &[u8], is_big_endian: bool, options: &ReadOptions) -> Result<Variable> {
    let mut variables = Vec::new();
    let mut rest = body;
    while !rest.is_empty() {
        let mut tag = Elements { path, stream: Box::new(rest), is_big_endian };
        let (kind, length) = (tag.word()?, tag.word()? as usize);
        let (stored, after) =
            rest[8..].split_at_checked(length).ok_or_else(|| damaged(path, "a variable ends early"))?;
        rest = after;
        let stream: Box<dyn Read> =
            if kind == COMPRESSED { Box::new(ZlibDecoder::new(stored)) } else { Box::new(stored) };
        let mut elements = Elements { path, stream, is_big_endian };
        let (kind, length) =
            if kind == COMPRESSED { (elements.word()?, elements.word()?) } else { (kind, length as u32) };
        if kind == MATRIX && length > 0 {
            variables.extend(elements.heading()?.map(|heading| (heading, elements)));
        }
    }
    let names: Vec<String> = variables.iter().map(|(heading, _)| heading.name.clone()).collect();
    let chosen = choose_variable(path, &names, options)?;
    let (heading, elements) =
        variables.into_iter().find(|(heading, _)| heading.name == chosen).expect("it is listed");
    elements.variable(heading)
}
