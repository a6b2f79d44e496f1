//! Filling holes in a picture.
//!
//! A photograph is not of low rank, but a group of similar patches is. Starting from an interpolation, each
//! round shrinks every group towards its leading principal components, averages the patches back, and moves
//! the holes there. The shrinkage weakens from round to round.

mod groups;
mod interpolate;

use groups::{Group, Planes};
use rankfold_admm_core::{Check, Driver, Iteration, Limits, Observer, Report, Step};
use rankfold_linalg::{Error, Mat, Result};

const ROUNDS_PER_GROUPING: usize = 3;
const ROUNDS: usize = ROUNDS_PER_GROUPING * groups::TURNS;
/// The deviation below which a component is taken for error, in the first and last rounds, as shares of the
/// picture's range.
const SHRINKAGE: [f32; 2] = [14.0 / 255.0, 4.0 / 255.0];
/// A picture whose roughness is a smaller share of its range is shrunk less, in proportion, …
const ROUGH: f32 = 4.0 / 255.0;
/// … down to where single precision would no longer do.
const MIN_CONTRAST: f32 = 0.1;
/// Holes move this many times the way to the patches' average.
const RELAXATION: f32 = 1.8;

/// Fills the pixels that are NaN in any channel, and leaves all other values as they are. The fills stay
/// within the range of the known values. Of `limits`, the iterations and the time apply.
pub fn inpaint(channels: &mut [Mat<f64>], limits: Limits, observer: &mut dyn Observer) -> Result<Report> {
    let (height, width) = channels.first().map_or((0, 0), |channel| channel.shape());
    if channels.iter().any(|channel| channel.shape() != (height, width)) {
        return Err(Error::input("the channels of a picture must have one shape"));
    }
    let pixel = |at: usize| (at % height, at / height);
    let holes: Vec<bool> =
        (0..height * width).map(|at| channels.iter().any(|channel| channel[pixel(at)].is_nan())).collect();
    let known = channels
        .iter()
        .flat_map(|channel| (0..holes.len()).filter(|&at| !holes[at]).map(|at| channel[pixel(at)]));
    let (low, high) =
        known.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    if low > high || !(high - low).is_finite() {
        return Err(Error::input("a picture needs at least one known pixel, and finite values"));
    }
    let range = (high - low).max(f64::MIN_POSITIVE);
    let plane = |channel: &Mat<f64>| {
        let mut plane: Vec<f32> =
            (0..holes.len()).map(|at| ((channel[pixel(at)] - low) / range) as f32).collect();
        interpolate::fill(&mut plane, &holes, height);
        plane
    };
    let mut planes = Planes { values: channels.iter().map(plane).collect(), height, width };

    let contrast = (interpolate::roughness(&planes.values, &holes, height) / ROUGH).clamp(MIN_CONTRAST, 1.0);
    planes.values.iter_mut().for_each(|plane| plane.extend([0.0; groups::PADDED]));
    let mut rounds = Rounds { contrast, planes, holes, groups: Vec::new(), done: 0 };
    let report = Driver::new(limits, observer).solve(&mut rounds)?;
    for (channel, plane) in channels.iter_mut().zip(&rounds.planes.values) {
        for (at, &value) in plane[..height * width].iter().enumerate() {
            if channel[pixel(at)].is_nan() {
                channel[pixel(at)] = (low + range * f64::from(value)).clamp(low, high);
            }
        }
    }
    Ok(report)
}

struct Rounds {
    planes: Planes,
    holes: Vec<bool>,
    /// The groups of each column of reference patches.
    groups: Vec<Vec<Group>>,
    done: usize,
    /// One, or less where the picture is smooth for its range.
    contrast: f32,
}

impl Iteration for Rounds {
    fn step(&mut self) -> Result<Step> {
        if self.done.is_multiple_of(ROUNDS_PER_GROUPING) {
            self.groups = self.planes.group(&self.holes, self.done / ROUNDS_PER_GROUPING);
        }
        let [first, last] = SHRINKAGE.map(|share| share * self.contrast);
        let deviation = first * (last / first).powf(self.done as f32 / (ROUNDS - 1) as f32);
        let (sums, counts) = self.planes.shrink(&self.groups, deviation);
        let (mut squares, mut moved) = (0.0, 0.0f64);
        for (plane, sums) in self.planes.values.iter_mut().zip(sums) {
            for at in (0..counts.len()).filter(|&at| self.holes[at] && counts[at] > 0.0) {
                let change = RELAXATION * sums[at] / counts[at];
                plane[at] += change;
                (squares, moved) = (squares + f64::from(change * change), moved + 1.0);
            }
        }
        self.done += 1;
        let check = if self.done == ROUNDS { Check::Residual } else { Check::Skip };
        let measures = vec![("change", (squares / moved.max(1.0)).sqrt())];
        Ok(Step { residual: (ROUNDS - self.done) as f64, check, measures })
    }
}

#[cfg(test)]
mod tests {
    use rankfold_admm_core::{Silent, Status};

    use super::*;

    fn is_lost(row: usize, col: usize) -> bool {
        (row * 7919 + col * col * 31 + row * col).wrapping_mul(2_654_435_761) >> 9 & 1 == 1
    }

    /// The error of the first of two channels, once half of the pixels are lost and filled.
    fn error(truth: &Mat<f64>) -> f64 {
        let (height, width) = truth.shape();
        let mut channels =
            [1.0, 0.5].map(|scale| {
                Mat::from_fn(height, width, |row, col| {
                    if is_lost(row, col) { f64::NAN } else { scale * truth[(row, col)] }
                })
            });
        let report = inpaint(&mut channels, Limits::new(1e-9, 100), &mut Silent).unwrap();
        assert_eq!(report.status, Status::Converged);
        let errors = &channels[0] - truth;
        assert!((0..height).all(|row| (0..width).all(|col| is_lost(row, col) || errors[(row, col)] == 0.0)));
        errors.norm_l2()
    }

    #[test]
    fn fine_stripes_have_under_half_the_error_of_interpolation() {
        let truth =
            Mat::from_fn(50, 70, |row, col| 128.0 + 100.0 * (0.9 * row as f64 + 0.6 * col as f64).sin());
        let mut plane: Vec<f32> = (0..50 * 70).map(|at| truth[(at % 50, at / 50)] as f32).collect();
        interpolate::fill(
            &mut plane,
            &(0..50 * 70).map(|at| is_lost(at % 50, at / 50)).collect::<Vec<_>>(),
            50,
        );
        let interpolated = Mat::from_fn(50, 70, |row, col| f64::from(plane[col * 50 + row]));
        assert!(error(&truth) < 0.5 * (interpolated - &truth).norm_l2());
    }

    #[test]
    fn scaling_a_picture_scales_the_error_and_threads_change_nothing() {
        let waves = |unit: f64| {
            Mat::from_fn(60, 45, |row, col| unit * (0.3 * row as f64 + (0.2 * col as f64).sin()).cos())
        };
        let on = |threads: usize, unit: f64| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| error(&waves(unit)) / unit)
        };
        let plain = on(1, 1.0);
        assert_eq!(on(3, 1.0), plain);
        assert!([1e-100, 255.0, 1e100].iter().all(|&unit| (on(1, unit) / plain - 1.0).abs() < 1e-2));
        let infinite = Mat::from_fn(9, 9, |row, _| [f64::NAN, f64::INFINITY, 1.0][row % 3]);
        assert!(inpaint(&mut [infinite], Limits::new(1e-9, 100), &mut Silent).is_err());
    }

    #[test]
    fn flat_and_tiny_pictures_are_filled_and_an_empty_one_is_refused() {
        for (height, width) in [(1, 1), (1, 90), (7, 7), (90, 6), (12, 11), (40, 40)] {
            assert_eq!(error(&Mat::full(height, width, 5.0)), 0.0);
        }
        assert!(inpaint(&mut [Mat::full(9, 9, f64::NAN)], Limits::new(1e-9, 100), &mut Silent).is_err());
    }
}
