//! Order statistics, which outliers cannot move.

/// The deviation of a Gaussian over its median magnitude.
pub const SIGMA_PER_MEDIAN: f64 = 1.4826;

/// The value below which `share` of `values` lie, or `None` if there are none. It reorders them.
pub fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let index = ((values.len() as f64 * share) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(index, f64::total_cmp).1)
}

/// The middle value, or the upper of the two middle ones. It reorders `values`.
pub fn median(values: &mut [f64]) -> Option<f64> {
    quantile(values, 0.5)
}
