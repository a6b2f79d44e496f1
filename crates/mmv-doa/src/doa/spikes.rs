//! Moments at which one sensor alone is far above the usual level.
//!
//! A source reaches every sensor, so these are faults, and one of them can outweigh all the other data.

use rankfold_linalg::statistics::median;

use crate::dense::descending;

/// In power: over the median moment, and over the other sensors together.
const OVER_USUAL: f64 = 30.0;
const OVER_OTHERS: f64 = 10.0;
/// At most one moment in this many is a spike, so that a sensor with a high gain cannot cost a whole signal.
const RARITY: usize = 10;

/// A snapshot or a frame, and the sensor that spikes in it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spike {
    pub moment: usize,
    pub sensor: usize,
}

/// The spikes, largest first, given each moment's total power, and its powers sensor by sensor.
pub(super) fn find(totals: &[f64], powers: impl Fn(usize) -> Vec<f64>) -> Vec<Spike> {
    let moments = totals.len();
    let Some(usual) = median(&mut totals.to_vec()).filter(|&usual| usual > 0.0) else { return Vec::new() };
    let spike = |moment: usize| {
        let powers = powers(moment);
        let order = descending(&powers);
        let others: f64 = order[1..].iter().map(|&sensor| powers[sensor]).sum();
        (powers[order[0]] > OVER_OTHERS * others).then_some(Spike { moment, sensor: order[0] })
    };
    let mut spikes: Vec<Spike> =
        (0..moments).filter(|&t| totals[t] > OVER_USUAL * usual).filter_map(spike).collect();
    spikes.sort_by(|a, b| totals[b.moment].total_cmp(&totals[a.moment]));
    spikes.truncate(moments.div_ceil(RARITY));
    spikes
}

/// A warning if there are any. `place` puts a moment into words.
pub(super) fn warning(spikes: &[Spike], place: impl Fn(usize) -> String) -> Option<String> {
    let (count, Spike { moment, sensor }) = (spikes.len(), *spikes.first()?);
    Some(format!(
        "spikes at a single sensor were left out ({count} in all): the largest is at sensor {} (counted from 1), {}",
        sensor + 1,
        place(moment)
    ))
}
