//! The trials of one method and cell, and their statistics.

use indexmap::IndexMap;
use serde_json::json;

use crate::Record;
use crate::spec::{Fields, Statistic};

/// The trials of one method at one cell.
#[derive(Debug, Clone)]
pub(super) struct Group<'a>(pub Vec<&'a Record>);

/// A statistic, with the range that shows its spread.
#[derive(Debug, Clone, Copy)]
pub(super) struct Summary {
    pub value: f64,
    pub spread: Option<(f64, f64)>,
    /// Trials that had no value, and so are left out.
    pub absent: usize,
}

/// The groups that pass a filter, in the order of the records.
pub(super) fn groups<'a>(records: &'a [Record], only: &Fields) -> Vec<Group<'a>> {
    let mut groups = IndexMap::<String, Vec<&Record>>::new();
    for record in records.iter().filter(|record| record.matches(only)) {
        groups.entry(json!([record.method, record.cell]).to_string()).or_default().push(record);
    }
    groups.into_values().map(Group).collect()
}

impl<'a> Group<'a> {
    pub fn first(&self) -> &'a Record {
        self.0[0]
    }

    pub fn summary(&self, metric: &str, statistic: Statistic) -> Option<Summary> {
        self.summary_of(|record| record.metrics.get(metric).copied(), statistic)
    }

    pub fn summary_of(
        &self,
        value: impl Fn(&Record) -> Option<f64>,
        statistic: Statistic,
    ) -> Option<Summary> {
        let mut values: Vec<f64> = self.0.iter().filter_map(|record| value(record)).collect();
        values.sort_by(f64::total_cmp);
        let (trials, absent) = (self.0.len() as f64, self.0.len() - values.len());
        let share = |limit: f64| values.partition_point(|&value| value <= limit) as f64 / trials;
        let (value, spread) = match statistic {
            Statistic::ShareAtMost(limit) => return Some(share_summary(share(limit), trials)),
            Statistic::ShareAbove(limit) => return Some(share_summary(1.0 - share(limit), trials)),
            _ if values.is_empty() => return None,
            Statistic::Median => {
                (quantile(&values, 0.5), Some((quantile(&values, 0.25), quantile(&values, 0.75))))
            }
            Statistic::Min => (values[0], None),
            Statistic::Max => (values[values.len() - 1], None),
            Statistic::Mean => {
                let (mean, error) = mean_and_error(&values);
                (mean, Some((mean - error, mean + error)))
            }
            Statistic::Rms => {
                let (square, error) =
                    mean_and_error(&values.iter().map(|value| value * value).collect::<Vec<_>>());
                let error = if square > 0.0 { error / (2.0 * square.sqrt()) } else { 0.0 };
                (square.sqrt(), Some((square.sqrt() - error, square.sqrt() + error)))
            }
        };
        Some(Summary { value, spread: spread.filter(|_| values.len() > 1), absent })
    }

    /// The trials' one outcome, or the count of each.
    pub fn outcomes(&self) -> String {
        let mut counts = IndexMap::<String, usize>::new();
        self.0.iter().for_each(|record| *counts.entry(record.outcome()).or_default() += 1);
        let counted = |(outcome, count): (&String, &usize)| {
            if counts.len() == 1 { outcome.clone() } else { format!("{count} {outcome}") }
        };
        counts.iter().map(counted).collect::<Vec<_>>().join(", ")
    }
}

fn share_summary(share: f64, trials: f64) -> Summary {
    let error = (share * (1.0 - share) / trials).sqrt();
    Summary { value: share, spread: (trials > 1.0).then_some((share - error, share + error)), absent: 0 }
}

fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + position.fract() * (above - below)
}

fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (count * (count - 1.0).max(1.0))).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_match_a_case_worked_by_hand() {
        let record = |value: Option<f64>| Record {
            metrics: value.map(|value| ("x".into(), value)).into_iter().collect(),
            ..Record::default()
        };
        let records = [Some(7.0), Some(1.0), None, Some(1.0), Some(7.0)].map(record);
        let group = Group(records.iter().collect());
        let of = |statistic| group.summary("x", statistic).unwrap();
        assert_eq!((of(Statistic::Median).value, of(Statistic::Median).spread), (4.0, Some((1.0, 7.0))));
        assert_eq!(
            (of(Statistic::Mean).spread.unwrap().1, of(Statistic::Mean).absent),
            (4.0 + 3f64.sqrt(), 1)
        );
        assert_eq!(of(Statistic::Rms).value, 5.0);
        assert_eq!((of(Statistic::ShareAtMost(1.0)).value, of(Statistic::ShareAbove(1.0)).value), (0.4, 0.6));
    }
}
