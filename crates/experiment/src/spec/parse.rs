//! From RON text to a spec, with errors that give the line.

use std::path::Path;

use rankfold_tasks::suggestion;
use ron::error::SpannedError;
use ron::extensions::Extensions;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{FORMAT, Spec};
use crate::Error;

/// The deepest nesting in a spec.
const MAX_DEPTH: usize = 64;

/// A mistake in a spec.
#[derive(Debug)]
pub(crate) struct Fault {
    place: Place,
    cause: String,
}

#[derive(Debug)]
enum Place {
    Position {
        line: usize,
        column: usize,
    },
    /// Where this text first stands.
    Text(String),
}

impl Fault {
    /// A mistake in a quoted name.
    pub fn about(name: &str, cause: impl Into<String>) -> Self {
        Self { place: Place::Text(format!("{name:?}")), cause: cause.into() }
    }

    /// A mistake in the value of a field.
    pub fn in_field(field: &str, cause: impl Into<String>) -> Self {
        Self { place: Place::Text(format!("{field}:")), cause: cause.into() }
    }

    /// The error for the spec at `path`, whose text is `source`.
    pub fn located(self, path: &Path, source: &str) -> Error {
        let place = match &self.place {
            Place::Position { line, column } => Some(format!("line {line}, column {column}")),
            Place::Text(text) => {
                let holds = |line: &str| line.contains(text) && !line.trim_start().starts_with("//");
                source.lines().position(holds).map(|index| format!("line {}", index + 1))
            }
        };
        rankfold_formats::Error { path: path.to_owned(), place, cause: self.cause }.into()
    }
}

impl From<SpannedError> for Fault {
    fn from(SpannedError { code, span }: SpannedError) -> Self {
        let unknown = |what: &str, found: &str, known: &[&str]| {
            format!("there is no {what} {found:?}: {}", suggestion(found, known.iter().copied()))
        };
        let (cause, at) = match &code {
            ron::Error::NoSuchStructField { expected, found, .. } => {
                (unknown("field", found, expected), span.start)
            }
            ron::Error::NoSuchEnumVariant { expected, found, .. } => {
                (unknown("choice", found, expected), span.start)
            }
            other => (other.to_string().replace('`', "'"), span.end),
        };
        Self { place: Place::Position { line: at.line, column: at.col }, cause }
    }
}

fn from_ron<T: DeserializeOwned>(source: &str) -> Result<T, Fault> {
    let extensions = Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES;
    Ok(ron::Options::default()
        .with_default_extension(extensions)
        .with_recursion_limit(MAX_DEPTH)
        .from_str(source)?)
}

/// The problem that a spec names, which decides how the rest is read.
pub(crate) fn problem_name(source: &str) -> Result<String, Fault> {
    #[derive(Deserialize)]
    #[serde(rename = "Spec")]
    struct Head {
        problem: String,
        format: Option<u32>,
    }
    let head: Head = from_ron(source)?;
    match head.format.unwrap_or(FORMAT) {
        1..=FORMAT => Ok(head.problem),
        format => Err(Fault::in_field(
            "format",
            format!("its format is {format}, and this release reads up to {FORMAT}"),
        )),
    }
}

/// Reads a spec with its problem's own types, which is what gives a mistake its position.
pub(crate) fn parse_typed<D, O>(source: &str) -> Result<Spec, Fault>
where
    D: Serialize + DeserializeOwned,
    O: Serialize + DeserializeOwned + Default,
{
    let typed: Spec<D, O> = from_ron(source)?;
    let json = serde_json::to_value(&typed).ok();
    // JSON has no infinity or NaN, and an option that held one would quietly go back to its default.
    let survives = |json: &serde_json::Value| {
        Spec::<D, O>::deserialize(json)
            .is_ok_and(|again| ron::to_string(&again).ok() == ron::to_string(&typed).ok())
    };
    let spec = json.filter(survives).and_then(|json| serde_json::from_value(json).ok());
    spec.ok_or_else(|| Fault::in_field("inf", "every number must be finite"))
}
