//! Laying flags, keywords and sweeps over a solver's defaults.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

/// Options from a JSON object of the fields that were given. A null is a field that was not.
pub fn overlay<O: DeserializeOwned>(given: Value) -> Result<O> {
    let Value::Object(mut fields) = given else {
        return Err(Error::Usage("options are named fields".into()));
    };
    fields.retain(|_, value| !value.is_null());
    O::deserialize(&fields).map_err(|error| {
        // Fields have defaults, so the one at fault fails alone too.
        let fails_alone =
            |(name, value): &(&String, &Value)| O::deserialize(serde_json::json!({*name: value})).is_err();
        let field = fields.iter().find(fails_alone).map(|(name, _)| format!("option `{name}`: "));
        Error::Usage(field.unwrap_or_default() + &error.to_string().replace('`', "'"))
    })
}

/// The end of a message about an unknown name: the nearest known one, or else all of them.
pub fn suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |name: &str| strsim::damerau_levenshtein(&unknown.to_lowercase(), &name.to_lowercase());
    match known.iter().min_by_key(|name| distance(name)) {
        Some(nearest) if 3 * distance(nearest) <= unknown.len().max(nearest.len()) => {
            format!("did you mean {nearest:?}?")
        }
        Some(_) => format!("the choices are {}", known.join(", ")),
        None => "there are none to choose from".into(),
    }
}
