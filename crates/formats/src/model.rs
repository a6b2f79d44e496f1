//! The versioned envelope of a saved model: an npz file whose `model.json` says what it holds.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use rankfold_linalg::AnyMatrix;
use rankfold_linalg::memory::reserved;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::InFile;
use crate::numpy::{Archive, write_npz};
use crate::{Array, Error, Outputs, Result, require_format, require_memory};

const DESCRIPTION: &str = "model.json";
/// The memory that a model takes while it is read, for each byte of its description.
const MEMORY_PER_BYTE: f64 = 4.0;

/// A saved model. A large one is several times quicker with its own type of fields than with a tree of values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Model<F = Value> {
    /// What it is a model of, such as `recommend`.
    pub kind: String,
    /// The version of that kind's format, from one.
    pub format: u32,
    /// Everything but the arrays.
    pub fields: F,
    /// Its matrices.
    #[serde(skip)]
    pub arrays: Vec<Array>,
}

impl Model {
    /// Opens a model of this `kind`, whose format is at most `newest`.
    pub fn open(path: &Path, kind: &str, newest: u32) -> Result<Self> {
        Self::open_as(path, kind, newest)
    }

    /// [`Model::open`] from any source. `path` only names it in errors.
    pub fn read(path: &Path, source: impl Read + Seek, kind: &str, newest: u32) -> Result<Self> {
        read(path, source, kind, newest)
    }

    /// [`Model::open`], with fields of any type.
    pub fn open_as<F: DeserializeOwned>(path: &Path, kind: &str, newest: u32) -> Result<Model<F>> {
        read(path, BufReader::new(File::open(path).in_file(path)?), kind, newest)
    }
}

fn read<F: DeserializeOwned>(
    path: &Path,
    source: impl Read + Seek,
    kind: &str,
    newest: u32,
) -> Result<Model<F>> {
    let foreign =
        |error: Error| Error::new(path, format!("this is not a whole rankfold model: {}", error.cause));
    let mut archive = Archive::new(path, source).map_err(foreign)?;
    let (stored, length) = archive.entry(DESCRIPTION).map_err(foreign)?;
    require_memory(path, MEMORY_PER_BYTE * length as f64, "the model", "")?;
    let mut description = reserved(length as usize);
    stored.take(length + 1).read_to_end(&mut description).in_file(path).map_err(foreign)?;
    // The fields mean something only in a known kind and format.
    let Model::<IgnoredAny> { kind: found, format, .. } =
        serde_json::from_slice(&description).in_file(path).map_err(foreign)?;
    if found != kind {
        return Err(Error::new(path, format!("this is a model for {found:?}, not for {kind:?}")));
    }
    require_format(path, format, newest)?;
    let mut model: Model<F> = serde_json::from_slice(&description)
        .map_err(|cause| Error::new(path, format!("the model is damaged: {cause}")))?;
    for name in archive.names() {
        model.arrays.push(Array::matrix(&name, archive.array(&name)?));
    }
    Ok(model)
}

impl<F: Serialize> Model<F> {
    /// Writes the model to any sink.
    pub fn write(&self, mut out: impl Write + Seek) -> io::Result<()> {
        write_npz(&mut out, &self.arrays, &[(DESCRIPTION, &serde_json::to_vec(self)?)])
    }

    /// The array of this name. A vector comes back as one column.
    pub fn array(&self, name: &str) -> Option<&AnyMatrix> {
        self.arrays.iter().find(|array| array.name == name).map(|array| &array.matrix)
    }
}

impl Outputs {
    /// Stages a model, under any extension.
    pub fn model(&mut self, path: &Path, model: &Model<impl Serialize>) -> Result<()> {
        self.write(path, |out| model.write(out))
    }
}
