//! Multiple imputation by chained equations: each variable in turn is regressed on all the others.
//!
//! Each regression is drawn by a Bayesian bootstrap. A quantity then takes the observed value of one of the
//! records whose prediction is nearest its own, and a category is drawn with its predicted chances.

use std::ops::Range;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::Exp1;
use rankfold_admm_core::{Check, Driver, Iteration, Status, Step};
use rankfold_linalg::random::Generator;
use rankfold_linalg::{Cholesky, Error, Mat, MatRef, Result, gram, product};
use rayon::prelude::*;

use crate::blend::{generator_of, pick};
use crate::coding::{Coder, Coding};

pub(crate) const DEFAULT_CHAINS: usize = 5;
pub(crate) const DEFAULT_ROUNDS: usize = 5;
/// The nearest records among which a donor is drawn.
const DONORS: usize = 5;
/// Imaginary records for each feature, which keep a regression defined when features outnumber records.
const RIDGE_PER_FEATURE: f64 = 0.05;

struct Chain {
    /// Features × records, with a last feature of ones.
    features: Mat<f64>,
    generator: Generator,
}

/// A variable with holes.
struct Target<'a> {
    coder: &'a Coder,
    span: Range<usize>,
    seen: Vec<usize>,
    holes: Vec<usize>,
}

impl Chain {
    fn new(encoded: &Mat<f64>, targets: &[Target], generator: Generator) -> Self {
        let mut features = encoded.clone();
        features.resize_with(encoded.nrows() + 1, encoded.ncols(), |_, _| 1.0);
        let mut chain = Self { features, generator };
        for target in targets {
            target.holes.iter().for_each(|&hole| chain.donate(target, &target.seen, hole));
        }
        chain
    }

    fn donate(&mut self, target: &Target, donors: &[usize], hole: usize) {
        let donor = donors.choose(&mut self.generator);
        for i in target.span.clone() {
            self.features[(i, hole)] = donor.map_or(0.0, |&donor| self.features[(i, donor)]);
        }
    }

    /// The target's predicted features in every record.
    fn regress(&mut self, target: &Target) -> Result<Mat<f64>> {
        let (width, span) = (self.features.nrows(), &target.span);
        let roots: Vec<f64> =
            target.seen.iter().map(|_| self.generator.sample::<f64, _>(Exp1).sqrt()).collect();
        let mut weighted = Mat::zeros(width, roots.len());
        for (k, (&record, root)) in target.seen.iter().zip(roots).enumerate() {
            let features = self.features.col_as_slice(record);
            weighted.col_as_slice_mut(k).iter_mut().zip(features).for_each(|(out, x)| *out = root * x);
        }
        let responses = weighted.subrows(span.start, span.len()).transpose().to_owned();
        // Emptying the target's own features leaves them with slopes of zero.
        weighted.subrows_mut(span.start, span.len()).fill(0.0);
        let slopes = ridge_slopes(weighted.as_ref(), responses, RIDGE_PER_FEATURE * width as f64)?;
        Ok(product(slopes.transpose(), self.features.as_ref()))
    }

    fn redraw(&mut self, target: &Target) -> Result<()> {
        let predicted = self.regress(target)?;
        let mut donors = target.seen.clone();
        donors.sort_by(|&a, &b| predicted[(0, a)].total_cmp(&predicted[(0, b)]));
        for &hole in &target.holes {
            if let Coder::Category { .. } = target.coder {
                let level = pick(target.coder.chances(predicted.col_as_slice(hole)), &mut self.generator);
                target
                    .coder
                    .encode(level as f64, &mut self.features.col_as_slice_mut(hole)[target.span.clone()]);
                continue;
            }
            let distance = |donor: usize| (predicted[(0, donor)] - predicted[(0, hole)]).abs();
            let middle = donors.partition_point(|&donor| predicted[(0, donor)] < predicted[(0, hole)]);
            let mut nearest =
                donors[middle.saturating_sub(DONORS)..donors.len().min(middle + DONORS)].to_vec();
            nearest.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            self.donate(target, &nearest[..DONORS.min(nearest.len())], hole);
        }
        Ok(())
    }
}

/// `(X·Xᵀ + ridge·I)⁻¹·X·Y` for features × records `X`, through the smaller of its two Gram matrices.
fn ridge_slopes(x: MatRef<f64>, mut responses: Mat<f64>, ridge: f64) -> Result<Mat<f64>> {
    let factor = |side: MatRef<f64>| {
        let mut system = gram(side);
        (0..side.nrows()).for_each(|i| system[(i, i)] += ridge);
        Cholesky::new(system).ok_or(Error::Numerical("a regression is singular"))
    };
    if x.ncols() < x.nrows() {
        factor(x.transpose())?.solve(responses.as_mut());
        return Ok(product(x, responses.as_ref()));
    }
    let mut slopes = product(x, responses.as_ref());
    factor(x)?.solve(slopes.as_mut());
    Ok(slopes)
}

struct Chains<'a> {
    chains: Vec<Chain>,
    targets: Vec<Target<'a>>,
    rounds_left: usize,
}

impl Iteration for Chains<'_> {
    fn step(&mut self) -> Result<Step> {
        let round = |chain: &mut Chain| self.targets.iter().try_for_each(|target| chain.redraw(target));
        self.chains.par_iter_mut().try_for_each(round)?;
        self.rounds_left -= 1;
        // A sampler has no residual. Its rule is to run its rounds.
        let left = self.rounds_left as f64;
        Ok(Step { residual: left, check: Check::Residual, measures: vec![("rounds_left", left)] })
    }
}

/// Each chain's last features × records.
pub(crate) fn run(
    coding: &Coding,
    values: MatRef<f64>,
    (count, rounds): (usize, usize),
    seed: u64,
    driver: &mut Driver,
) -> Result<(Vec<Mat<f64>>, Status)> {
    let encoded = coding.encode(values);
    let target = |(coder, span): (_, Range<usize>)| {
        let (holes, seen) = (0..values.nrows()).partition(|&row| encoded[(span.start, row)].is_nan());
        Target { coder, span, seen, holes }
    };
    let varying = coding.coders.iter().zip(coding.spans()).filter(|pair| !pair.1.is_empty());
    let targets: Vec<Target> = varying.map(target).filter(|target| !target.holes.is_empty()).collect();
    let chains = (0..count).map(|index| Chain::new(&encoded, &targets, generator_of(index, seed))).collect();
    let mut chains = Chains { chains, targets, rounds_left: rounds };
    let (status, _) = driver.run(&mut chains, 0.5)?;
    Ok((chains.chains.into_iter().map(|chain| chain.features).collect(), status))
}

#[cfg(test)]
mod tests {
    use rankfold_linalg::random::{gaussian, seeded};

    use super::*;

    #[test]
    fn slopes_meet_the_normal_equations_whichever_side_is_smaller() {
        for records in [4, 12] {
            let generator = &mut seeded(1);
            let (x, y) = (gaussian::<f64>(7, records, generator), gaussian::<f64>(records, 2, generator));
            let slopes = ridge_slopes(x.as_ref(), y.clone(), 1.0).unwrap();
            let residual = y - product(x.transpose(), slopes.as_ref());
            assert!((product(x.as_ref(), residual.as_ref()) - slopes).norm_max() < 1e-12);
        }
    }
}
