//! A spec's tables, and a race's, from the records.

use indexmap::IndexSet;
use rankfold_viz::short_number;

use super::grid::{Entry, Grid};
use super::summary::{Group, Summary, groups};
use crate::Results;
use crate::spec::{Column, Fields, Race, Spec, Statistic, Table, shown};

impl Entry {
    fn of(summary: Option<Summary>, statistic: Statistic) -> Self {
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
fn name_rows(spec: &Spec, groups: &[Group]) -> Grid {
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

/// Each method's time at its fastest settings that reach the accuracy, or else at its most accurate.
pub(super) fn race(results: &Results, race: &Race) -> Grid {
    let all = groups(&results.records, &Fields::new());
    let data_of = |group: &Group| {
        group
            .first()
            .cell
            .iter()
            .filter(|(path, _)| path.starts_with("data."))
            .map(|(_, value)| value.to_string())
            .collect::<Vec<_>>()
    };
    let rivals = |group: &Group, method: &str| {
        let (data, method) = (data_of(group), method.to_owned());
        all.iter().filter(move |other| other.first().method == method && data_of(other) == data)
    };
    let measured = |group: &Group| {
        group.summary(&race.of, race.stat).filter(|summary| summary.absent == 0).map(|summary| summary.value)
    };
    let accuracy = |group: &Group| match &race.relative_to {
        None => measured(group),
        Some(method) => {
            Some(measured(group)? / rivals(group, method).filter_map(measured).reduce(f64::min)? - 1.0)
        }
    };
    let seconds = |group: &Group| group.summary_of(|record| record.seconds, Statistic::Median);
    let standing = |group: &&Group| match (accuracy(group), seconds(group)) {
        (Some(accuracy), Some(seconds)) if accuracy <= race.at_most => (false, seconds.value),
        (accuracy, _) => (true, accuracy.unwrap_or(f64::INFINITY)),
    };
    let best = |group: &Group, method: &str| {
        rivals(group, method)
            .min_by(|a, b| standing(a).partial_cmp(&standing(b)).unwrap_or(std::cmp::Ordering::Equal))
    };
    let is_best =
        |group: &&Group| best(group, &group.first().method).is_some_and(|best| std::ptr::eq(best, *group));
    let entrants: Vec<Group> = all.iter().filter(is_best).cloned().collect();

    let (spec, ours) = (&results.spec, results.spec.methods.first().map_or("", |method| &method.name));
    let mut grid = name_rows(spec, &entrants);
    let measure = spec.label(&race.of)
        + &race.relative_to.iter().map(|method| format!(" over {method}'s, less one")).collect::<String>();
    grid.header.extend([measure, "reached".into(), "seconds".into(), format!("time over {ours}'s")]);
    for (row, group) in grid.rows.iter_mut().zip(&entrants) {
        let number = |value: Option<f64>| {
            Entry::of(value.map(|value| Summary { value, spread: None, absent: 0 }), race.stat)
        };
        let ratio = seconds(group)
            .zip(best(group, ours).and_then(seconds))
            .map(|(theirs, ours)| theirs.value / ours.value);
        let failure =
            group.0.iter().find_map(|record| record.error.as_ref()).map(|error| format!("no: {error}"));
        let reached = failure.unwrap_or_else(|| if standing(&group).0 { "no" } else { "yes" }.to_owned());
        row.extend([
            number(accuracy(group)),
            Entry::text(reached),
            Entry::of(seconds(group), Statistic::Median),
            number(ratio),
        ]);
    }
    Grid {
        name: "race".into(),
        title: format!("Time to {} ≤ {}", spec.label(&race.of), short_number(race.at_most)),
        ..grid
    }
}
