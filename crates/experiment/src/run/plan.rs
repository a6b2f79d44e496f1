//! From a spec to the list of its runs.

use serde_json::{Value, json};

use crate::spec::{Axis, Fault, Fields, Kind, Spec, set_field};
use crate::{Record, registry::AnyProblem};

/// The most runs in an experiment: cells × methods × trials.
const MAX_RUNS: f64 = 1e6;

/// One method at one cell, with the swept values laid over the spec's.
#[derive(Debug)]
pub(super) struct Variant {
    pub method: usize,
    pub cell: Fields,
    pub options: Value,
    pub settings: Value,
}

/// One setting of the data, and everything that runs on each of its draws.
#[derive(Debug)]
pub(super) struct DataCell {
    pub data: Value,
    /// The swept data fields, which with the spec's seed and a trial's number give the trial's seed.
    swept: Fields,
    pub variants: Vec<Variant>,
}

/// One variant on one draw.
#[derive(Debug, Clone, Copy)]
pub(super) struct Run<'a> {
    pub data: &'a DataCell,
    pub variant: &'a Variant,
    pub trial: u32,
}

fn combinations(axes: &[Axis]) -> Vec<Fields> {
    axes.iter().fold(vec![Fields::new()], |cells, axis| {
        let point =
            |index: usize| axis.iter().map(move |(path, values)| (path.clone(), values[index].clone()));
        let extend = |cell: Fields| {
            (0..axis[0].len()).map(move |index| cell.clone().into_iter().chain(point(index)).collect())
        };
        cells.into_iter().flat_map(extend).collect()
    })
}

/// Lays out a valid spec's cells, and checks that each still has the types of its problem.
pub(super) fn plan(spec: &Spec, problem: &dyn AnyProblem) -> Result<Vec<DataCell>, Fault> {
    let count = |axes: &[Axis]| axes.iter().map(|axis| axis[0].len() as f64).product::<f64>();
    let variants: f64 = spec.methods.iter().map(|method| count(&method.sweep)).sum();
    let runs = count(&spec.sweep) * variants * f64::from(spec.trials);
    if runs > MAX_RUNS {
        return Err(Fault::in_field(
            "sweep",
            format!("cells × methods × trials is {runs}, and the limit is {MAX_RUNS}"),
        ));
    }
    let mut cells = indexmap::IndexMap::<String, DataCell>::new();
    let mut seen = std::collections::HashSet::new();
    for shared in combinations(&spec.sweep) {
        for (index, method) in spec.methods.iter().enumerate() {
            for own in combinations(&method.sweep) {
                let cell: Fields = shared.clone().into_iter().chain(own).collect();
                if !seen.insert((index, json!(cell).to_string())) {
                    return Err(Fault::in_field("sweep", format!("the sweep visits {} twice", json!(cell))));
                }
                let mut fields =
                    json!({"data": spec.data, "options": method.options, "settings": method.settings});
                let check = |fields: &Value| {
                    problem.check(&fields["data"], &fields["options"]).map_err(|error| error.to_string())
                };
                check(&fields).map_err(|cause| Fault::about(&method.name, cause))?;
                for (path, value) in &cell {
                    let set = set_field(&mut fields, path, value.clone()).and_then(|()| check(&fields));
                    set.map_err(|cause| {
                        Fault::about(path, format!("cannot sweep {path:?} to {value}: {cause}"))
                    })?;
                }
                let mut swept: Fields = cell
                    .iter()
                    .filter(|(path, _)| path.starts_with("data."))
                    .map(|(path, value)| (path.clone(), value.clone()))
                    .collect();
                swept.sort_keys();
                let (data, options, settings) =
                    (fields["data"].take(), fields["options"].take(), fields["settings"].take());
                let entry = cells.entry(json!(swept).to_string()).or_insert(DataCell {
                    data,
                    swept,
                    variants: Vec::new(),
                });
                entry.variants.push(Variant { method: index, cell, options, settings });
            }
        }
    }
    Ok(cells.into_values().collect())
}

impl Run<'_> {
    /// FNV-1a of the seed, the swept data fields and the trial, cut to the bits that JSON readers keep whole.
    /// Stored baselines depend on it, so it must never change.
    fn seed(&self, seed: u64) -> u64 {
        let written =
            |value: &Value| value.as_f64().map_or_else(|| value.to_string(), |number| format!("{number:e}"));
        let fields: String =
            self.data.swept.iter().map(|(path, value)| format!("{path}={};", written(value))).collect();
        let bytes = format!("{seed};{fields}{}", self.trial).into_bytes();
        let hash = bytes
            .into_iter()
            .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        (hash ^ (hash >> 53)) & ((1 << 53) - 1)
    }

    /// The run's record, before it has run.
    pub fn blank_record(&self, spec: &Spec) -> Record {
        let (method, cell) = (spec.methods[self.variant.method].name.clone(), self.variant.cell.clone());
        Record { method, cell, trial: self.trial, seed: self.seed(spec.seed), ..Record::default() }
    }
}

/// The metrics that the spec uses anywhere, and the exhibits that its figures show of this run.
pub(super) fn wanted(spec: &Spec, record: &Record) -> Vec<String> {
    let columns = spec.tables.iter().flat_map(|table| &table.columns).map(|column| &column.of);
    let panels = spec.figures.iter().flat_map(|figure| &figure.panels);
    let panels = panels
        .filter(|panel| panel.draw != Kind::Exhibit || (record.trial == 0 && record.matches(&panel.only)));
    let shown = panels.flat_map(|panel| panel.of.iter().chain(&panel.reference).chain([&panel.x]));
    columns.chain(shown).chain(spec.race.iter().map(|race| &race.of)).cloned().collect()
}
