//! A race's table, from the records.

use rankfold_viz::short_number;

use super::grid::{Entry, Grid};
use super::summary::{Group, Summary, groups};
use super::tables::name_rows;
use crate::Results;
use crate::spec::{Fields, Race, Statistic};

/// Each method's time at its fastest settings that reach the accuracy, or else at its most accurate.
pub(super) fn table(results: &Results, race: &Race) -> Grid {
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
