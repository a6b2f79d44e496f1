//! A spec's figures, from the records.

use indexmap::IndexMap;
use rankfold_linalg::Mat;
use rankfold_viz::{self as viz, Axis, Colours, Content, Heatmap, Plot, Series, Side, Style, short_number};
use serde_json::Value;

use super::summary::{Group, groups};
use crate::problem::HISTORY;
use crate::spec::{Figure, Kind, Panel, Spec, Statistic, shown};
use crate::{Exhibit, Record, Results};

/// A grid with more cells than this has no room to print their values.
const MAX_NOTED_CELLS: usize = 60;

pub(super) fn figure(results: &Results, figure: &Figure) -> viz::Figure {
    let panel = |panel: &Panel| {
        let drawing = Drawing { spec: &results.spec, panel, groups: groups(&results.records, &panel.only) };
        let content = match panel.draw {
            Kind::Lines => drawing.lines().into(),
            Kind::Grid => drawing.grid().into(),
            Kind::Exhibit => drawing.exhibit(),
        };
        viz::Panel { title: panel.title.clone(), content }
    };
    let drawn = viz::Figure::new(
        &figure.title,
        figure.panels.iter().filter(|panel| !panel.of.is_empty()).map(panel).collect(),
    );
    viz::Figure { columns: figure.columns.unwrap_or(drawn.columns), ..drawn }
}

struct Drawing<'a> {
    spec: &'a Spec,
    panel: &'a Panel,
    groups: Vec<Group<'a>>,
}

impl Drawing<'_> {
    /// An axis, labelled after `name` unless the spec labels it.
    fn axis(&self, axis: &Axis, name: &str) -> Axis {
        Axis {
            label: if axis.label.is_empty() { self.spec.label(name) } else { axis.label.clone() },
            ..axis.clone()
        }
    }

    /// What tells a series from the panel's others: whichever of method, fields and name vary. `along` is the
    /// fields that vary along each series.
    fn series_label(&self, record: &Record, name: &str, along: &[&String]) -> String {
        let varies = |part: &dyn Fn(&Record) -> Option<Value>| {
            self.groups.iter().any(|other| part(other.first()) != part(record))
        };
        let is_reference = self.panel.reference.iter().any(|reference| reference == name);
        let is_alone = self.panel.of.len() == 1 && !self.panel.reference.is_empty();
        let method = (!is_reference && (is_alone || varies(&|record| Some(record.method.as_str().into()))))
            .then(|| record.method.clone());
        let fields = record
            .cell
            .iter()
            .filter(|(path, _)| !along.contains(path) && (!is_reference || path.starts_with("data.")));
        let fields = fields.filter(|(path, _)| varies(&|record| record.cell.get(*path).cloned()));
        let fields = fields.map(|(path, value)| format!("{} {}", self.spec.label(path), shown(value)));
        let name = (is_reference || self.panel.of.len() > 1).then(|| self.spec.label(name));
        method.into_iter().chain(fields).chain(name).collect::<Vec<_>>().join(", ")
    }

    fn lines(&self) -> Plot {
        let Panel { x, of, reference, stat, .. } = self.panel;
        let axes = || self.spec.sweep.iter().chain(self.spec.methods.iter().flat_map(|method| &method.sweep));
        // Against a metric, a line follows the last axis of the sweep.
        let is_swept = axes().any(|axis| axis.contains_key(x));
        let followed = axes().filter(|axis| axis.contains_key(x)).chain(axes().last().filter(|_| !is_swept));
        let along: Vec<&String> = followed.flat_map(|axis| axis.keys()).collect();
        let position = |group: &Group| {
            if is_swept { group.first().cell.get(x)?.as_f64() } else { Some(group.summary(x, *stat)?.value) }
        };
        let ends = [f64::min, f64::max].map(|pick| self.groups.iter().filter_map(position).reduce(pick));

        let mut lines = IndexMap::<String, Series>::new();
        for (name, style) in of
            .iter()
            .map(|name| (name, Style::Marked))
            .chain(reference.iter().map(|name| (name, Style::Dashed)))
        {
            for (group, summary) in
                self.groups.iter().filter_map(|group| Some((group, group.summary(name, *stat)?)))
            {
                let label = self.series_label(group.first(), name, &along);
                // A method that does not sweep this field is a level line across the panel.
                let (style, places) =
                    position(group).map_or((Style::Dashed, ends), |x| (style, [Some(x), None]));
                let series = lines.entry(label.clone()).or_insert_with(|| Series::new(label, style, []));
                for x in places.into_iter().flatten() {
                    if style == Style::Marked || series.points.iter().all(|point| point.0 != x) {
                        series.points.push((x, summary.value));
                        series.band.extend(
                            summary
                                .spread
                                .filter(|_| style == Style::Marked)
                                .map(|(low, high)| (x, low, high)),
                        );
                    }
                }
            }
        }
        Plot {
            x: self.axis(&self.panel.x_axis, x),
            y: self.axis(&self.panel.axis, &of[0]),
            series: lines.into_values().collect(),
        }
    }

    fn grid(&self) -> Heatmap {
        let Panel { x, y, of, stat, axis, .. } = self.panel;
        let values = |path: &String| {
            let values: indexmap::IndexSet<&Value> =
                self.groups.iter().filter_map(|group| group.first().cell.get(path)).collect();
            Vec::from_iter(values)
        };
        let (columns, rows) = (values(x), values(y).into_iter().rev().collect::<Vec<_>>());
        let entry = |i: usize, j: usize| {
            let is_here = |group: &&Group| {
                (group.first().cell.get(x), group.first().cell.get(y)) == (Some(columns[j]), Some(rows[i]))
            };
            self.groups
                .iter()
                .find(is_here)
                .and_then(|group| group.summary(&of[0], *stat))
                .map_or(f64::NAN, |summary| summary.value)
        };
        let matrix = Mat::from_fn(rows.len(), columns.len(), entry);
        let (colours, label) =
            (if axis.log { Colours::Log } else { Colours::Sequential }, self.axis(axis, &of[0]).label);
        let is_share = matches!(stat, Statistic::ShareAtMost(_) | Statistic::ShareAbove(_));
        let mut heatmap = match axis.range.or(is_share.then_some((0.0, 1.0))) {
            Some(range) => Heatmap::within(matrix.as_ref(), colours, range, label),
            None => Heatmap::new(matrix.as_ref(), colours, label),
        };
        let side = |label: String, values: &[&Value]| Side {
            label,
            names: values.iter().copied().map(shown).collect(),
            edges: (0.0, 1.0),
        };
        (heatmap.x, heatmap.y) =
            (side(self.axis(&self.panel.x_axis, x).label, &columns), side(self.spec.label(y), &rows));
        if rows.len() * columns.len() <= MAX_NOTED_CELLS && !is_share {
            let note = |&value: &f64| if value.is_nan() { String::new() } else { short_number(value) };
            heatmap.notes = matrix.row_iter().flat_map(|row| row.iter().map(note)).collect();
        }
        heatmap
    }

    /// The first matrix or picture that the panel names, or else all of its curves.
    fn exhibit(&self) -> Content {
        let Panel { of, reference, x_axis, axis, .. } = self.panel;
        let mut curves = IndexMap::<String, Series>::new();
        for name in of.iter().chain(reference) {
            for record in self.groups.iter().map(Group::first) {
                match record.exhibits.get(name) {
                    Some(Exhibit::Picture(picture)) => return picture.clone().into(),
                    Some(Exhibit::Heatmap(heatmap)) => {
                        let mut heatmap = Heatmap::clone(heatmap);
                        if !axis.label.is_empty() {
                            heatmap.label.clone_from(&axis.label);
                        }
                        return heatmap.into();
                    }
                    Some(Exhibit::Curves(all)) => {
                        for (index, series) in all.iter().enumerate() {
                            let parts = [self.series_label(record, name, &[]), series.label.clone()];
                            let label = parts
                                .into_iter()
                                .filter(|part| !part.is_empty())
                                .collect::<Vec<_>>()
                                .join(", ");
                            curves
                                .entry(format!("{label}{index}"))
                                .or_insert(Series { label, ..series.clone() });
                        }
                    }
                    None => {}
                }
            }
        }
        let x = self.axis(x_axis, if of[0].starts_with(HISTORY) { "iteration" } else { "index" });
        Plot { x, y: self.axis(axis, &of[0]), series: curves.into_values().collect() }.into()
    }
}
