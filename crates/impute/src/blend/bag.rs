//! The experts of a blend.

use rankfold_hrmc::mixture::{Prior, Records};

use super::trial::Entry;
use super::weights::weigh;
use crate::Expert;

/// An expert with less weight is not worth its time.
const MIN_WEIGHT: f64 = 0.03;

pub(super) enum Family {
    Single,
    Factors,
    /// With the ridges that it went through, and each fold's records as it filled them.
    Transposed(Vec<f64>, Vec<Records>),
    /// With this many components at the start.
    Clusters(usize),
    /// The same, and the noise floors that they went through.
    Subspaces(usize, Vec<Prior>),
}

/// Random starts of one kind of mixture, whose predictions are averaged.
pub(super) struct Bag {
    pub family: Family,
    pub weight: f64,
    pub entries: Vec<Entry>,
    pub misses: Vec<f64>,
}

impl Bag {
    pub fn new(family: Family, entries: Vec<Entry>) -> Self {
        let mean =
            |cell: usize| entries.iter().map(|entry| entry.misses[cell]).sum::<f64>() / entries.len() as f64;
        Self { family, weight: 1.0, misses: (0..entries[0].misses.len()).map(mean).collect(), entries }
    }

    pub fn describe(&self) -> Expert {
        let (name, components) = match self.family {
            Family::Single => ("single", 1),
            Family::Factors => ("factors", 1),
            Family::Transposed(..) => ("transposed", 1),
            Family::Clusters(count) => ("clusters", count),
            Family::Subspaces(count, _) => ("subspaces", count),
        };
        Expert { name, components, weight: self.weight }
    }
}

/// Sets the weights of the bags, and returns the error of their blend.
pub(super) fn reweigh(bags: &mut [Bag]) -> f64 {
    let (weights, error) = weigh(&bags.iter().map(|bag| bag.misses.as_slice()).collect::<Vec<_>>());
    let kept = |weight: f64| if weight < MIN_WEIGHT { 0.0 } else { weight };
    let total: f64 = weights.iter().copied().map(kept).sum();
    bags.iter_mut().zip(weights).for_each(|(bag, weight)| bag.weight = kept(weight) / total);
    error
}
