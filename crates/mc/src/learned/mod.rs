//! The default with no parameter: it learns the rank, the noise and the offsets, and measures its own error.
//!
//! Heavy tails start a second, robust fit. A few held-back entries choose between the two and measure the
//! error, and then rejoin the data.

mod contest;
mod growth;
mod posterior;
mod robust;
mod search;
mod units;

use contest::Contest;
use posterior::{Beliefs, EXACT_NOISE, Posterior};
use rankfold_admm_core::{Certificate, Driver, Limits, Observer, Stall};
use rankfold_linalg::random::seeded;
use rankfold_linalg::statistics::median;
use rankfold_linalg::{LowRank, Mat, Observed, Result, Scalar};
use search::{Finish, Settling};
use units::Units;

use crate::alternation::{is_wide, tall_sides};
use crate::diagnostics::Evidence;
use crate::real_form::{decomposed, from_real, to_real};
use crate::{Completion, Learned, Offsets, Options};

/// More would starve problems that are barely determined.
const HOLD_OUT_SHARE: f64 = 0.05;
/// Enough to measure a Gaussian error to 2%.
const HOLD_OUT_LIMIT: usize = 2000;
/// With fewer held-back entries, their error says nothing.
const MIN_HELD_BACK: usize = 10;
/// Bounds time and memory on data that is not of low rank.
const MAX_RANK: usize = 128;

pub fn solve<T: Scalar>(
    data: &Observed<T>,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Completion<T>> {
    let generator = &mut seeded(options.seed);
    let held_count = ((HOLD_OUT_SHARE * data.count() as f64) as usize).min(HOLD_OUT_LIMIT);
    let [kept, held_back] =
        <[_; 2]>::from(data.hold_out(held_count, generator)).map(|part| to_real(&part, 1.0));
    let copies = if T::IS_REAL { 1 } else { 2 };
    let with_offsets = options.offsets.unwrap_or(T::IS_REAL);
    let max_rank = options.rank.unwrap_or(MAX_RANK).min(data.shape().0.min(data.shape().1)) * copies;
    let limits =
        options.limits(Limits { stall: Stall::NoProgressFor(usize::MAX), ..Limits::new(1e-2, 4000) })?;
    let mut driver = Driver::new(limits, observer);

    let transposed = is_wide(&kept);
    let mut sides = tall_sides(kept);
    let units = Units::choose(&sides, with_offsets);
    let mut held_back = if transposed { held_back.transposed() } else { held_back };
    held_back.update(|row, col, value| units.standardize(row, col, value));
    standardize(&mut sides, &units);
    let beliefs = Contest { sides: &sides, held_back: &held_back, with_offsets, max_rank, generator }
        .winner(&units, &mut driver)?;
    let (learned, explained) = measure(&beliefs, &held_back, &units, copies);
    let load = beliefs.load;

    drop(sides);
    let mut sides = tall_sides(to_real(data, 1.0));
    standardize(&mut sides, &units);
    let posterior = Posterior::new(&sides, beliefs);
    let settling = Settling::new(&posterior, generator);
    let mut finish = Finish(posterior, settling);
    let cut_short = driver.exhausted();
    let status = cut_short.unwrap_or(driver.run(&mut finish, limits.tol)?.0);
    let mut report = driver.report(status, Certificate::default());

    let beliefs = finish.0.beliefs;
    let typical_scale = median(&mut units.scales.clone()).unwrap_or(1.0) * (copies as f64).sqrt();
    report.history.rescale("noise", typical_scale);
    let (mut low_rank, mut offsets) = in_original_units(&beliefs, &units)?;
    if transposed {
        low_rank = low_rank.into_transpose();
        offsets = offsets.map(|Offsets { mean, rows, cols }| Offsets { mean, rows: cols, cols: rows });
    }
    let mut low_rank = from_real::<T>(low_rank)?;
    low_rank.truncate((beliefs.rank() + usize::from(units.are_mixed && offsets.is_some())).div_ceil(copies));
    let learned = Learned { noise: beliefs.noise.sqrt() * typical_scale, ..learned };
    let usable = beliefs.weights.filter(|_| T::IS_REAL).map(|weights| weights.support.concat());
    // A fit that was exact only until the held-back entries rejoined is not exact.
    let explained = explained.map(|explained| explained.min(1.0 - beliefs.noise.min(1e-3)));
    let evidence = Evidence::HeldBack { explained, load, usable };
    Ok(Completion {
        learned: Some(learned),
        ..Completion::diagnosed(data, low_rank, offsets, report, evidence)
    })
}

fn standardize([by_row, by_col]: &mut [Observed<f64>; 2], units: &Units) {
    by_row.update(|row, col, value| units.standardize(row, col, value));
    by_col.update(|col, row, value| units.standardize(row, col, value));
}

/// The errors on held-back entries, and the share of their variance that the fit explains, outliers aside.
fn measure(
    beliefs: &Beliefs,
    held_back: &Observed<f64>,
    units: &Units,
    copies: usize,
) -> (Learned, Option<f64>) {
    let (mut errors, mut unexplained, mut total) = (Vec::new(), 0.0, f64::MIN_POSITIVE);
    for (row, col, value) in held_back.iter() {
        let error = value - beliefs.estimate(row, col);
        let weight =
            beliefs.weights.as_ref().map_or(1.0, |weights| weights.inlier(row, col, error, beliefs.noise));
        unexplained += weight * error * error;
        total += weight * (value - beliefs.mean).powi(2).max(1e6 * EXACT_NOISE);
        errors.push(error.abs() * units.scales[units.line(row, col)] * (copies as f64).sqrt());
    }
    let count = errors.len() / (copies * copies);
    let size = rankfold_linalg::faer::ColRef::from_slice(&errors).norm_l2();
    let learned = Learned {
        noise: f64::NAN,
        held_back: count,
        held_back_rmse: (count > 0).then(|| size / (errors.len() as f64).sqrt()),
        held_back_median: median(&mut errors),
        robust: beliefs.weights.is_some(),
        rescaled: units.are_mixed,
    };
    (learned, (count >= MIN_HELD_BACK).then_some(1.0 - unexplained / total))
}

/// The model in the data's own units. Where scales are mixed, the other side's offsets are multiplied by
/// them, and so become one more component.
fn in_original_units(beliefs: &Beliefs, units: &Units) -> Result<(LowRank<f64>, Option<Offsets>)> {
    let (side, other, means) = (units.side, 1 - units.side, &beliefs.means);
    let folded = (units.are_mixed && beliefs.offsets > 0).then_some(other);
    let components: Vec<usize> = (beliefs.offsets..means[0].nrows()).chain(folded).collect();
    let plain =
        Mat::from_fn(means[other].ncols(), components.len(), |line, k| means[other][(components[k], line)]);
    let scaled = Mat::from_fn(means[side].ncols(), components.len(), |line, k| {
        units.scales[line] * means[side][(components[k], line)]
    });
    let low_rank = decomposed(plain.as_ref(), scaled.as_ref())?;

    let offsets = (beliefs.offsets > 0).then(|| {
        let own = |line: usize| {
            units.centres[line] + units.scales[line] * (beliefs.mean + means[side][(side, line)])
        };
        let mut own: Vec<f64> = (0..units.scales.len()).map(own).collect();
        let mean = match units.are_mixed {
            true => own.iter().sum::<f64>() / own.len() as f64,
            false => units.centres[0] + units.scales[0] * beliefs.mean,
        };
        own.iter_mut().for_each(|offset| *offset -= mean);
        let scale = if units.are_mixed { 0.0 } else { units.scales[0] };
        let others = means[other].row(other).iter().map(|offset| scale * offset).collect();
        let (rows, cols) = if side == 0 { (own, others) } else { (others, own) };
        Offsets { mean, rows, cols }
    });
    Ok((if side == 0 { low_rank.into_transpose() } else { low_rank }, offsets))
}
