//! Comparing results with a baseline.

use std::collections::HashMap;

use rankfold_viz::{Heatmap, Series};

use crate::problem::HISTORY;
use crate::spec::Tolerance;
use crate::{Exhibit, Record, Results};

/// Iterations depend on rounding, so only a rise past this is a regression.
const MORE_ITERATIONS: Tolerance = Tolerance { relative: 0.25, absolute: 3.0 };
/// What an eye could miss, as a share of an exhibit's full scale.
const UNSEEN: Tolerance = Tolerance { relative: 0.01, absolute: 1e-6 };

impl Tolerance {
    fn allows(self, change: f64, baseline: f64) -> bool {
        change <= self.absolute + self.relative * baseline.abs()
    }
}

impl Results {
    /// A line for each number that has moved from `baseline` by more than this spec's tolerances allow.
    pub fn moved_from(&self, baseline: &Self) -> Vec<String> {
        let mut unmatched: HashMap<String, &Record> =
            baseline.records.iter().map(|old| (old.key(), old)).collect();
        let mut moved = Vec::new();
        if self.spec.seed != baseline.spec.seed {
            moved.push(format!("the seed was {}, and is {}", baseline.spec.seed, self.spec.seed));
        }
        for new in &self.records {
            let changes = match unmatched.remove(&new.key()) {
                Some(old) => self.changes(old, new),
                None => vec!["this run is not in the baseline".to_owned()],
            };
            moved.extend(changes.iter().map(|change| format!("{}: {change}", new.describe())));
        }
        let gone = baseline.records.iter().filter(|old| unmatched.contains_key(&old.key()));
        moved.extend(gone.map(|old| format!("{}: this run is only in the baseline", old.describe())));
        moved
    }

    fn changes(&self, old: &Record, new: &Record) -> Vec<String> {
        if old.outcome() != new.outcome() {
            let cause = new.error.iter().map(|error| format!(" ({error})")).collect::<String>();
            return vec![format!("the status was {}, and is {}{cause}", old.outcome(), new.outcome())];
        }
        let mut changes = Vec::new();
        for (name, &was) in &old.metrics {
            let Some(&is) = new.metrics.get(name) else {
                changes.push(format!("{name} was {was:e}, and has no value"));
                continue;
            };
            let is_allowed = match (name.as_str(), self.spec.tolerances.get(name)) {
                ("iterations", given) => given.unwrap_or(&MORE_ITERATIONS).allows(is - was, was),
                // Within its tolerance a gap depends on rounding, and the status already says that it is.
                ("gap", None) => true,
                (_, given) => given.copied().unwrap_or_default().allows((is - was).abs(), was),
            };
            if !is_allowed {
                changes.push(format!("{name} was {was:.6e}, and is {is:.6e}: it moved by {:+.2e}", is - was));
            }
        }
        // A history's length depends on rounding, and the iterations already bound it.
        for (name, was) in old.exhibits.iter().filter(|(name, _)| !name.starts_with(HISTORY)) {
            let tolerance = self.spec.tolerances.get(name).unwrap_or(&UNSEEN);
            match new.exhibits.get(name).and_then(|is| distance(was, is)) {
                Some((change, scale)) if tolerance.allows(change, scale) => {}
                Some((change, scale)) => changes
                    .push(format!("the exhibit {name} moved by {change:.2e} on a scale of {scale:.2e}")),
                None => changes.push(format!("the exhibit {name} has changed shape, or is gone")),
            }
        }
        changes
    }
}

/// The root mean square difference between two exhibits, and the first one's largest size.
fn distance(old: &Exhibit, new: &Exhibit) -> Option<(f64, f64)> {
    let (old, new) = (numbers(old), numbers(new));
    let squares: f64 = old.iter().zip(&new).map(|(old, new)| (old - new).powi(2)).sum();
    let scale = old.iter().fold(0.0, |largest, value| value.abs().max(largest));
    (old.len() == new.len()).then(|| ((squares / old.len().max(1) as f64).sqrt(), scale))
}

fn numbers(exhibit: &Exhibit) -> Vec<f64> {
    let heights = |series: &Series| series.points.iter().map(|point| point.1).collect::<Vec<_>>();
    match exhibit {
        Exhibit::Heatmap(heatmap) => {
            Heatmap::values(heatmap).map(|value| if value.is_nan() { 0.0 } else { value }).collect()
        }
        Exhibit::Picture(picture) => picture.samples().iter().map(|&sample| sample.into()).collect(),
        Exhibit::Curves(curves) => curves.iter().flat_map(heights).collect(),
    }
}
