//! The versioned envelope of a saved model: an npz file whose `model.json` says what it holds.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use rankfold_linalg::AnyMatrix;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::InFile;
use crate::numpy::{Archive, write_npz};
use crate::{Array, Error, Outputs, Result};

const DESCRIPTION: &str = "model.json";
/// The most bytes that a description may expand to.
const MAX_DESCRIPTION: u64 = 1 << 30;

/// A saved model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// What it is a model of, such as `recommend`.
    pub kind: String,
    /// The version of that kind's format, from one.
    pub format: u32,
    /// Everything but the arrays.
    pub fields: Value,
    /// Its matrices.
    #[serde(skip)]
    pub arrays: Vec<Array>,
}

impl Model {
    /// Opens a model of this `kind`, whose format is at most `newest`.
    pub fn open(path: &Path, kind: &str, newest: u32) -> Result<Self> {
        Self::read(path, BufReader::new(File::open(path).in_file(path)?), kind, newest)
    }

    /// [`Model::open`] from any source. `path` only names it in errors.
    pub fn read(path: &Path, source: impl Read + Seek, kind: &str, newest: u32) -> Result<Self> {
        let foreign =
            |error: Error| Error::new(path, format!("this is not a whole rankfold model: {}", error.cause));
        let mut archive = Archive::new(path, source).map_err(foreign)?;
        let description = BufReader::new(archive.other(DESCRIPTION).map_err(foreign)?.take(MAX_DESCRIPTION));
        let mut model: Self = serde_json::from_reader(description).in_file(path).map_err(foreign)?;
        if model.kind != kind {
            return Err(Error::new(path, format!("this is a model for {:?}, not for {kind:?}", model.kind)));
        }
        if !(1..=newest).contains(&model.format) {
            let format = model.format;
            return Err(Error::new(
                path,
                format!("its format is {format}, and this release reads up to {newest}: upgrade rankfold"),
            ));
        }
        for name in archive.names() {
            model.arrays.push(Array::matrix(&name, archive.array(&name)?));
        }
        Ok(model)
    }

    /// Writes the model to any sink.
    pub fn write(&self, out: impl Write + Seek) -> io::Result<()> {
        write_npz(out, &self.arrays, &[(DESCRIPTION, &serde_json::to_vec(self)?)])
    }

    /// The array of this name. A vector comes back as one column.
    pub fn array(&self, name: &str) -> Option<&AnyMatrix> {
        self.arrays.iter().find(|array| array.name == name).map(|array| &array.matrix)
    }
}

impl Outputs {
    /// Stages a model, under any extension.
    pub fn model(&mut self, path: &Path, model: &Model) -> Result<()> {
        self.write(path, |out| model.write(out))
    }
}
