//! Reasons to distrust a completion.

use rankfold_linalg::statistics::quantile;
use rankfold_linalg::{LowRank, Observed, Pattern, Scalar};
use serde::Serialize;

use crate::goal::may_be_spurious;

/// With less of the energy in its leading singular values, a matrix is not usefully of low rank.
const MIN_ENERGY: f64 = 0.8;
/// With fewer entries for each degree of freedom, a fit proves little.
const MIN_OVERSAMPLING: f64 = 1.1;
/// With fewer than this, an inexact fit may have stopped at the rank that it could afford.
const SAFE_OVERSAMPLING: f64 = 3.0;
/// A fit that explains this much looks exact, so the lines where it cannot be are worth naming.
const NEARLY_EXACT: f64 = 0.99;

/// Beside an entry this many times the size of most, a relative tolerance says little of the others.
const DOMINANT: f64 = 1e3;
/// Entries enough to tell their typical size, or how well they are fitted.
const SAMPLE: usize = 4000;

/// Facts about the data and the answer.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diagnostics {
    /// How many entries are observed.
    pub entries: usize,
    /// Their share of all entries.
    pub observed_share: f64,
    /// How they are spread over the rows.
    pub row_coverage: Coverage,
    /// How they are spread over the columns.
    pub col_coverage: Coverage,
    /// Entries for each of the answer's `rank·(rows + cols − rank)` degrees of freedom, if it has any.
    pub oversampling: Option<f64>,
    /// The share of the data's energy that the leading singular values hold. They are those of the answer,
    /// up to a tenth of the shorter side, or ten.
    pub energy_share: Option<f64>,
}

/// Entries in each row, or in each column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Coverage {
    /// The fewest.
    pub min: usize,
    /// The median.
    pub median: usize,
    /// The most.
    pub max: usize,
    /// How many have none.
    pub empty: usize,
}

impl Coverage {
    fn of(mut counts: Vec<usize>) -> Self {
        counts.sort_unstable();
        let (middle, empty) = (counts.len() / 2, counts.partition_point(|&count| count == 0));
        Self { min: counts[0], median: counts[middle], max: counts[counts.len() - 1], empty }
    }
}

/// How a method knows how well it fits.
pub(crate) enum Evidence {
    /// Only from the entries that it was fitted to.
    Fitted,
    /// It fits them exactly, by the matrix of least nuclear norm.
    Interpolated,
    HeldBack {
        /// The share of held-back variance explained, if there were enough entries to tell.
        explained: Option<f64>,
        /// Effective parameters for each entry.
        load: f64,
        /// Each line's entries that are not outliers, if any were looked for.
        usable: Option<Vec<f64>>,
    },
}

pub(crate) fn diagnose<T: Scalar>(
    data: &Observed<T>,
    low_rank: &LowRank<T>,
    has_offsets: bool,
    evidence: Evidence,
    warnings: &mut Vec<String>,
) -> Diagnostics {
    let (entries, rank) = (data.count(), low_rank.rank());
    let counts = [data.pattern().row_counts(), data.pattern().col_counts()];
    let [row_coverage, col_coverage] = counts.clone().map(Coverage::of);
    for (counts, name) in counts.iter().zip(["row", "column"]) {
        warnings.extend(empty_lines(counts, name, has_offsets));
    }
    if let groups @ 2.. = groups(data.pattern(), counts[1].len() - col_coverage.empty) {
        warnings.push(format!(
            "the entries fall into {groups} groups that share no row or column, so estimates between groups \
             are guesses: complete each group alone, or observe entries that link them"
        ));
    }

    if !matches!(evidence, Evidence::HeldBack { .. }) {
        warnings.extend(dominant_entry(data));
    }

    let used_lines = counts[0].len() - row_coverage.empty + counts[1].len() - col_coverage.empty;
    let freedom = rank * used_lines.saturating_sub(rank);
    let oversampling = (freedom > 0).then(|| entries as f64 / freedom as f64);
    let is_doubtful = matches!(evidence, Evidence::Interpolated)
        && oversampling.is_some_and(|times| may_be_spurious(times, low_rank.s[rank - 1] / low_rank.s[0]));
    let (explained, load, usable, remedy) = match evidence {
        Evidence::Fitted | Evidence::Interpolated => (
            Some(fitted_share(data, low_rank)),
            None,
            None,
            "drop `lambda` and `exact` for the default method, which needs fewer",
        ),
        Evidence::HeldBack { explained, load, usable } => (explained, Some(load), usable, "cap the `rank`"),
    };
    let energy_share = explained.map(|explained| explained.max(0.0) * leading_share(low_rank));

    // A starved fit explains about its load's share of held-back variance, and a sound one more.
    let is_starved =
        |explained: f64| load.is_some_and(|load| explained < (1.5 * load).clamp(0.05, MIN_ENERGY));
    let percent = 100.0 * energy_share.unwrap_or(0.0);
    if explained.is_none() {
        warnings.push(
            "there are too few entries to measure the error, so the estimates are unchecked: observe more"
                .into(),
        );
    } else if explained.is_some_and(is_starved) {
        warnings.push(format!(
            "too few entries, or the matrix is not of low rank: the fit explains {percent:.0}% of the \
             variance of held-back entries. Observe more entries, and do not rely on these estimates"
        ));
    } else if oversampling.is_some_and(|times| times < MIN_OVERSAMPLING) {
        warnings.push(format!(
            "too few entries for the rank: there are {entries}, and an answer of rank {rank} has {freedom} \
             degrees of freedom. Observe more entries, or {remedy}"
        ));
    } else if is_doubtful {
        warnings.push(format!(
            "few entries for the rank: {:.1} for each degree of freedom at rank {rank}, with some weak \
             components. The matrix of least nuclear norm may then not be the true one: observe more entries, \
             or {remedy}",
            oversampling.unwrap_or(0.0)
        ));
    } else if rank > 0 && energy_share.is_some_and(|share| share < MIN_ENERGY) {
        let cause = if load.is_some() { "" } else { ", or lower `lambda` if it shrinks the answer too far" };
        warnings.push(format!(
            "the leading singular values hold only {percent:.0}% of the energy: the rest is noise, or needs \
             more entries, or is not of low rank. Expect rough estimates{cause}"
        ));
    } else if load.is_some()
        && explained < Some(1.0 - 1e-12)
        && oversampling.is_some_and(|times| times < SAFE_OVERSAMPLING)
    {
        warnings.push(format!(
            "few entries for the rank: {:.1} for each degree of freedom at rank {rank}. Weaker components may \
             have been taken for noise: observe more entries, and judge the estimates by the held-back error",
            oversampling.unwrap_or(0.0)
        ));
    }
    if explained.is_some_and(|explained| explained > NEARLY_EXACT) {
        // With offsets a line has one more unknown, and to tell an outlier takes one more entry again.
        let needed = (rank + usize::from(has_offsets)) as f64 + if usable.is_some() { 0.5 } else { 0.0 };
        let usable = usable.unwrap_or_else(|| counts.concat().iter().map(|&count| count as f64).collect());
        let thin = usable
            .iter()
            .filter(|&&count| count < needed)
            .count()
            .saturating_sub(row_coverage.empty + col_coverage.empty);
        if thin > 0 {
            warnings.push(format!(
                "{thin} of the rows and columns have too few usable entries for rank {rank}, and are less \
                 accurate than the rest: observe at least {} in each",
                needed.ceil()
            ));
        }
    }
    Diagnostics {
        entries,
        observed_share: data.share(),
        row_coverage,
        col_coverage,
        oversampling,
        energy_share,
    }
}

fn empty_lines(counts: &[usize], name: &str, has_offsets: bool) -> Option<String> {
    const NAMED: usize = 5;
    let empty: Vec<usize> = (1..=counts.len()).filter(|line| counts[line - 1] == 0).collect();
    let named = empty.iter().take(NAMED).map(usize::to_string).collect::<Vec<_>>().join(", ");
    let subject = match empty.len() {
        0 => return None,
        1 => format!("{name} {named} has"),
        2..=NAMED => format!("{name}s {named} have"),
        all => format!("{name}s {named} and {} more have", all - NAMED),
    };
    let filler = if has_offsets { "the offsets alone" } else { "zeros" };
    Some(format!(
        "{subject} no entries (counting from 1), so the estimates there are {filler}: drop or observe them"
    ))
}

/// A method that trusts every entry fits a huge one first, and may stop before it has fitted any other.
fn dominant_entry<T: Scalar>(data: &Observed<T>) -> Option<String> {
    let sizes = || data.values().iter().map(|value| value.magnitude());
    let mut sample: Vec<f64> =
        sizes().step_by(data.count().div_ceil(SAMPLE)).filter(|&size| size > 0.0).collect();
    let limit = DOMINANT * quantile(&mut sample, 0.75)?;
    let (at, size) =
        sizes().enumerate().filter(|entry| entry.1 > limit).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let (row, col) = position(data.pattern(), at);
    Some(format!(
        "the entry at row {}, column {} has size {size:.1e}, over {DOMINANT} times that of most. This method \
         trusts it, and its tolerance is relative to it, so smaller entries may be fitted poorly: correct it, \
         or use the default method, which fades out outliers and evens out scales",
        row + 1,
        col + 1
    ))
}

/// The row and column of the entry with this index.
fn position(pattern: &Pattern, at: usize) -> (usize, usize) {
    let row = pattern.starts().partition_point(|&start| start <= at) - 1;
    (row, pattern.columns(row)[at - pattern.span(row).start] as usize)
}

/// How many sets of `used_cols` columns there are that no row links.
fn groups(pattern: &Pattern, used_cols: usize) -> usize {
    let (mut parents, mut groups): (Vec<u32>, _) = ((0..pattern.shape().1 as u32).collect(), used_cols);
    let root = |parents: &mut [u32], mut col: u32| {
        while parents[col as usize] != col {
            parents[col as usize] = parents[parents[col as usize] as usize];
            col = parents[col as usize];
        }
        col
    };
    for pair in (0..pattern.shape().0).flat_map(|row| pattern.columns(row).windows(2)) {
        let (first, second) = (root(&mut parents, pair[0]), root(&mut parents, pair[1]));
        parents[second as usize] = first;
        groups -= usize::from(first != second);
        if groups == 1 {
            break;
        }
    }
    groups
}

/// The share of the energy of an even sample of the entries that `low_rank` accounts for.
fn fitted_share<T: Scalar>(data: &Observed<T>, low_rank: &LowRank<T>) -> f64 {
    let count = data.count().min(SAMPLE);
    let (mut misfit, mut size) = (0.0f64, 0.0f64);
    for at in (0..count).map(|index| index * data.count() / count) {
        let (row, col) = position(data.pattern(), at);
        let value: T::Double = data.values()[at].cast();
        misfit = misfit.hypot((value - low_rank.entry(row, col).cast::<T::Double>()).magnitude());
        size = size.hypot(value.magnitude());
    }
    1.0 - rankfold_admm_core::relative(misfit, size).powi(2)
}

/// The share of the answer's own energy in its leading values.
fn leading_share<T: Scalar>(low_rank: &LowRank<T>) -> f64 {
    let leading = (low_rank.shape().0.min(low_rank.shape().1) / 10).max(10);
    let energy = |count: usize| {
        low_rank.s.iter().take(count).map(|value| (value / low_rank.s[0]).powi(2)).sum::<f64>()
    };
    if low_rank.rank() <= leading { 1.0 } else { energy(leading) / energy(usize::MAX) }
}
