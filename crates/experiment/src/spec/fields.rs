//! Fields of a spec, addressed by dotted paths.

use rankfold_tasks::suggestion;
use serde_json::Value;

/// Objects whose keys are the user's own, so that a path may add one.
const OPEN: [&str; 5] = ["settings", "labels", "tolerances", "only", "larger"];

/// Sets the field at `path` under `root`. A list's item is named by its index or its `name`, and the name of
/// the data's kind may be left out, as in `data.rank`.
pub(crate) fn set_field(root: &mut Value, path: &str, new: Value) -> Result<(), String> {
    set_within(root, path, new, false)
}

fn set_within(value: &mut Value, path: &str, new: Value, is_open: bool) -> Result<(), String> {
    let (first, rest) = path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)));
    let field = match value {
        // A sweep's keys hold dots of their own.
        Value::Object(fields) if is_open || fields.contains_key(path) => {
            fields.insert(path.to_owned(), new);
            return Ok(());
        }
        Value::Object(fields) => {
            let is_wrapper =
                fields.len() == 1 && !fields.contains_key(first) && fields.values().all(Value::is_object);
            if is_wrapper {
                return set_within(fields.values_mut().next().expect("there is one"), path, new, false);
            }
            let advice = suggestion(first, fields.keys().map(String::as_str));
            fields.get_mut(first).ok_or_else(|| format!("there is no field {first:?}: {advice}"))?
        }
        Value::Array(items) => {
            let index = items.iter().position(|item| item["name"] == first).or(first.parse().ok());
            index
                .and_then(|index| items.get_mut(index))
                .ok_or_else(|| format!("the list has no item {first:?}"))?
        }
        _ => return Err(format!("{first:?} lies inside a value that has no fields")),
    };
    match rest {
        Some(rest) => set_within(field, rest, new, OPEN.contains(&first)),
        None => {
            *field = new;
            Ok(())
        }
    }
}

/// Whether two values are equal, however their numbers were written.
pub(crate) fn same(a: &Value, b: &Value) -> bool {
    a == b || a.as_f64().is_some_and(|a| Some(a) == b.as_f64())
}

/// A value as a table or a legend shows it.
pub(crate) fn shown(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            let (exact, short) =
                (number.to_string(), rankfold_viz::short_number(number.as_f64().unwrap_or_default()));
            let exact = exact.trim_end_matches(".0");
            if short.parse().ok() == number.as_f64() || exact.len() > 7 { short } else { exact.to_owned() }
        }
        Value::Array(items) => items.iter().map(shown).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
