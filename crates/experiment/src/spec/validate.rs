//! The mistakes that a spec's types cannot catch.

use std::collections::HashSet;

use rankfold_tasks::suggestion;

use super::{Axis, Fault, Fields, Kind, Panel, Spec, same, shown};
use crate::problem::HISTORY;

/// The most panels in a figure.
const MAX_PANELS: usize = 36;

/// Whether a table or figure of this name stays in its folder, and clear of the other files there.
pub(crate) fn is_file_name(name: &str) -> bool {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
    is_plain && (1..=100).contains(&name.len()) && !name.eq_ignore_ascii_case("readme")
}

fn require_known(what: &str, name: &str, known: &[&str]) -> Result<(), Fault> {
    if known.contains(&name) {
        return Ok(());
    }
    Err(Fault::about(
        name,
        format!("there is no {what} {name:?}: {}", suggestion(name, known.iter().copied())),
    ))
}

fn require_distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a String>) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(name.to_lowercase())) {
        Some(name) => Err(Fault::about(name, format!("{name:?} is the name of more than one {what}"))),
        None => Ok(()),
    }
}

fn check_axis(axis: &Axis, roots: &[&str]) -> Result<(), Fault> {
    let Some((_, first)) = axis.first() else {
        return Err(Fault::in_field("sweep", "an axis has no fields"));
    };
    for (path, values) in axis {
        let fault = if !roots.iter().any(|root| path.starts_with(root)) {
            format!("must start with {}", roots.join(" or "))
        } else if values.is_empty() || values.len() != first.len() {
            "needs at least one value, and as many as the other fields of its axis".to_owned()
        } else if values.iter().any(serde_json::Value::is_null) {
            "has a value that is not a finite number, a boolean, a list or a name in quotes".to_owned()
        } else {
            continue;
        };
        return Err(Fault::about(path, format!("the swept field {path:?} {fault}")));
    }
    Ok(())
}

impl Spec {
    /// Checks the spec's names against each other, and against its problem's metrics and exhibits.
    pub(crate) fn validate(&self, metrics: &[&str], exhibits: &[&str]) -> Result<(), Fault> {
        self.check_methods()?;
        let outputs = || {
            self.tables.iter().map(|table| &table.name).chain(self.figures.iter().map(|figure| &figure.name))
        };
        if let Some(name) = outputs().find(|name| !is_file_name(name)) {
            return Err(Fault::about(
                name,
                format!("{name:?} cannot name a file: use letters, digits, - and _, and not README"),
            ));
        }
        require_distinct("table", self.tables.iter().map(|table| &table.name))?;
        require_distinct("figure", self.figures.iter().map(|figure| &figure.name))?;
        for table in &self.tables {
            self.check_filter(&table.only)?;
            for column in
                table.columns.iter().filter(|column| column.given.is_empty() && column.of != "status")
            {
                require_known("metric", &column.of, metrics)?;
            }
        }
        for figure in &self.figures {
            if !(1..=MAX_PANELS).contains(&figure.panels.len()) {
                return Err(Fault::about(
                    &figure.name,
                    format!("a figure has from 1 to {MAX_PANELS} panels"),
                ));
            }
            figure.panels.iter().try_for_each(|panel| self.check_panel(panel, metrics, exhibits))?;
        }
        self.tolerances
            .keys()
            .try_for_each(|name| require_known("metric or exhibit", name, &[metrics, exhibits].concat()))?;
        if let Some(race) = &self.race {
            require_known("metric", &race.of, metrics)?;
            race.relative_to
                .iter()
                .try_for_each(|name| require_known("method", name, &self.method_names()))?;
        }
        Ok(())
    }

    fn method_names(&self) -> Vec<&str> {
        self.methods.iter().map(|method| method.name.as_str()).collect()
    }

    fn swept(&self) -> impl Iterator<Item = (&String, &Vec<serde_json::Value>)> {
        self.sweep.iter().chain(self.methods.iter().flat_map(|method| &method.sweep)).flatten()
    }

    fn swept_paths(&self) -> Vec<&str> {
        self.swept().map(|(path, _)| path.as_str()).collect()
    }

    fn check_methods(&self) -> Result<(), Fault> {
        if self.methods.is_empty() || self.trials == 0 {
            return Err(Fault::in_field(
                if self.trials == 0 { "trials" } else { "methods" },
                "there must be at least one",
            ));
        }
        require_distinct("method", self.methods.iter().map(|method| &method.name))?;
        self.sweep.iter().try_for_each(|axis| check_axis(axis, &["data.", "options.", "settings."]))?;
        for method in &self.methods {
            method.sweep.iter().try_for_each(|axis| check_axis(axis, &["options.", "settings."]))?;
            require_distinct("axis", self.sweep.iter().chain(&method.sweep).flat_map(Axis::keys))?;
            if method.registered.is_some() && !method.program.is_empty() {
                return Err(Fault::about(&method.name, "a method is registered or a program, not both"));
            }
            if !(method.timeout > 0.0 && method.timeout < 1e9) {
                return Err(Fault::in_field("timeout", "it must be a positive number of seconds"));
            }
        }
        Ok(())
    }

    fn check_filter(&self, only: &Fields) -> Result<(), Fault> {
        for (field, wanted) in only {
            for value in wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice) {
                if field == "method" {
                    require_known("method", &shown(value), &self.method_names())?;
                    continue;
                }
                require_known("swept field", field, &self.swept_paths())?;
                let mut values =
                    self.swept().filter(|(path, _)| *path == field).flat_map(|(_, values)| values);
                if !values.any(|swept| same(swept, value) || swept == wanted) {
                    return Err(Fault::in_field("only", format!("{field:?} is never {value} in the sweep")));
                }
            }
        }
        Ok(())
    }

    fn check_panel(&self, panel: &Panel, metrics: &[&str], exhibits: &[&str]) -> Result<(), Fault> {
        self.check_filter(&panel.only)?;
        if panel.of.is_empty() || (panel.draw == Kind::Grid && panel.of.len() > 1) {
            return Err(Fault::in_field(
                "panels",
                "a panel is `of` at least one thing, and a grid of exactly one",
            ));
        }
        let mut names = panel.of.iter().chain(&panel.reference);
        match panel.draw {
            Kind::Exhibit => {
                return names
                    .filter(|name| !name.starts_with(HISTORY))
                    .try_for_each(|name| require_known("exhibit", name, exhibits));
            }
            Kind::Lines => {
                require_known("swept field or metric", &panel.x, &[&self.swept_paths(), metrics].concat())?
            }
            Kind::Grid => [&panel.x, &panel.y]
                .iter()
                .try_for_each(|path| require_known("swept field", path, &self.swept_paths()))?,
        }
        names.try_for_each(|name| require_known("metric", name, metrics))
    }
}
