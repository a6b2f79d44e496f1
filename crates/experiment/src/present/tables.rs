//! A spec's tables, from the records.

use indexmap::IndexSet;
use rankfold_viz::short_number;

use super::grid::{Entry, Grid};
use super::summary::{Group, Summary, groups};
use crate::Results;
use crate::spec::{Column, Spec, Statistic, Table, shown};

impl Entry {
    pub(super) fn of(summary: Option<Summary>, statistic: Statistic) -> Self {
        let Some(summary) = summary else { return Self::text("–") };
        let mut text = short_number(summary.value);
        match summary.spread.filter(|(low, high)| short_number(*low) != short_number(*high)) {
            Some((low, high)) if statistic == Statistic::Median => {
                text += &format!(" [{}, {}]", short_number(low), short_number(high))
            }
            Some((_, high)) => {
                text += &format!(
                    " ± {}",
                    short_number(format!("{:.1e}", high - summary.value).parse().unwrap_or(0.0))
                )
            }
            None => {}
        }
        if summary.absent > 0 {
            text += &format!(" ({} without a value)", summary.absent);
        }
        Self { text, value: Some(summary.value), spread: summary.spread }
    }
}

/// A table that so far only names its rows, by their swept fields and their method.
pub(super) fn name_rows(spec: &Spec, groups: &[Group]) -> Grid {
    let fields: IndexSet<&String> = groups.iter().flat_map(|group| group.first().cell.keys()).collect();
    let (data, others): (Vec<&String>, Vec<&String>) =
        fields.into_iter().partition(|path| path.starts_with("data."));
    let columns = || data.iter().map(Some).chain([None]).chain(others.iter().map(Some));
    let row = |group: &Group| {
        let record = group.first();
        let value = |path: &&String| record.cell.get(*path).map(shown).unwrap_or_default();
        columns().map(|path| Entry::text(path.map_or(record.method.clone(), value))).collect()
    };
    let header = columns().map(|path| spec.label(path.map_or("method", |path| path))).collect();
    Grid { header, rows: groups.iter().map(row).collect(), ..Grid::default() }
}

fn heading(spec: &Spec, column: &Column) -> String {
    let label = spec.label(&column.of);
    match column.stat {
        _ if !column.label.is_empty() => column.label.clone(),
        _ if spec.trials == 1
            && !matches!(column.stat, Statistic::ShareAtMost(_) | Statistic::ShareAbove(_)) =>
        {
            label
        }
        _ if column.of == "status" => label,
        Statistic::Median => format!("median {label}"),
        Statistic::Mean => format!("mean {label}"),
        Statistic::Rms => format!("RMS {label}"),
        Statistic::Min => format!("least {label}"),
        Statistic::Max => format!("greatest {label}"),
        Statistic::ShareAtMost(limit) => format!("share with {label} ≤ {}", short_number(limit)),
        Statistic::ShareAbove(limit) => format!("share with {label} > {}", short_number(limit)),
    }
}

pub(super) fn table(results: &Results, table: &Table) -> Grid {
    let (spec, groups) = (&results.spec, groups(&results.records, &table.only));
    let mut grid = Grid { name: table.name.clone(), title: table.title.clone(), ..name_rows(spec, &groups) };
    // Given figures belong to rows by position, so they are dropped once an override has changed the rows.
    for column in
        table.columns.iter().filter(|column| column.given.len() <= 1 || column.given.len() == groups.len())
    {
        grid.header.push(heading(spec, column));
        for (index, (row, group)) in grid.rows.iter_mut().zip(&groups).enumerate() {
            row.push(match column.given.get(index).or(column.given.first()) {
                Some(text) => Entry::text(text),
                None if column.of == "status" => Entry::text(group.outcomes()),
                None => Entry::of(group.summary(&column.of, column.stat), column.stat),
            });
        }
    }
    if spec.trials > 1 {
        grid.note =
            format!("Over {} trials. Brackets hold the quartiles, and ± is one standard error.", spec.trials);
    }
    grid
}
