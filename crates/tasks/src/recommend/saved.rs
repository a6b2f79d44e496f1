//! A model in a file.

use std::path::Path;

use rankfold_formats::{Error, Outputs};
use rankfold_recommend::Model;
use serde::{Deserialize, Serialize};

use crate::Result;

const KIND: &str = "recommend";
/// The version of the format. Every later release must open the earlier ones.
const FORMAT: u32 = 1;

/// A model, and the names of the columns that it was fitted from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The model.
    pub model: Model,
    /// The names of the user, item and rating columns, if there was a header.
    pub columns: Option<[String; 3]>,
}

impl Saved {
    /// Opens a model, and checks that it is whole.
    pub fn open(path: &Path) -> Result<Self> {
        let saved: Self = rankfold_formats::Model::open_as(path, KIND, FORMAT)?.fields;
        saved.model.check().map_err(|cause| Error::new(path, cause))?;
        Ok(saved)
    }

    /// Stages the model.
    pub fn stage(&self, outputs: &mut Outputs, path: &Path) -> Result<()> {
        let model =
            rankfold_formats::Model { kind: KIND.into(), format: FORMAT, fields: self, arrays: Vec::new() };
        Ok(outputs.model(path, &model)?)
    }
}
