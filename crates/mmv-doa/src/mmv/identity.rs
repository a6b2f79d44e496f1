//! The identity dictionary, whose problem has a closed form: each row of `Y`, shortened by λ.

use rankfold_admm_core::{Certificate, Report, Status};
use rankfold_linalg::statistics::median;
use rankfold_linalg::{Double, Error, Mat, MatRef, Result, c64, norm};
use rankfold_prox_ops::{Prox, Rowwise, Soft};

use super::selection::{noise_ceiling, row_freedom};
use super::{Method, Options, Solution, check_weights, support_of};
use crate::dense::{inner, largest, require_finite, require_squarable, row_norms};
use crate::{Stft, refuse_any};

/// Picks the active rows of `y`, such as the live channels of a recording.
///
/// With no λ, the median row is taken to be noise, so fewer than half of the rows may be active.
pub fn select_rows<T: Double>(
    y: MatRef<T>,
    weights: Option<&[f64]>,
    options: &Options,
) -> Result<Solution<T>> {
    shrink_rows(y, weights, options, row_freedom::<T>(y.ncols()))
}

/// `freedom` is the number of independent real values in a row of noise.
fn shrink_rows<T: Double>(
    y: MatRef<T>,
    weights: Option<&[f64]>,
    options: &Options,
    freedom: f64,
) -> Result<Solution<T>> {
    refuse_any(
        &[("method", options.method != Method::Auto)],
        "does not apply: this problem has a closed form",
    )?;
    options.check()?;
    require_squarable(y, "measurements")?;
    check_weights(weights, y.nrows())?;
    let weights = weights.map_or_else(|| vec![1.0; y.nrows()], <[f64]>::to_vec);
    let mut sizes = row_norms(y);
    let scores: Vec<f64> =
        sizes.iter().zip(&weights).filter(|row| *row.1 > 0.0).map(|(s, w)| s / w).collect();
    let lambda_max = largest(&scores);
    let lambda = options.given_lambda(lambda_max).unwrap_or_else(|| {
        // The median of χ², after Wilson and Hilferty.
        let typical = freedom * (1.0 - 2.0 / (9.0 * freedom)).powi(3);
        median(&mut sizes).unwrap_or(0.0) * (noise_ceiling(freedom, y.nrows()) / typical).sqrt()
    });
    let mut x = y.to_owned();
    let penalty = Rowwise::weighted(Soft { lambda }, weights)?.apply(x.as_mut(), 1.0)?;
    // No row of the residual is longer than its λ·w, so the residual is itself a dual point.
    let residual = y - &x;
    let half_square = 0.5 * norm(residual.as_ref()).powi(2);
    let certificate = Certificate::between(inner(&residual, &x) + half_square, half_square + penalty);
    let report = Report::direct(Status::Solved, certificate.objective, certificate.gap);
    Ok(Solution { support: support_of(&x), x, lambda, lambda_max, report })
}

/// What [`keep_tones`] finds.
#[derive(Debug, Clone)]
pub struct Tones {
    /// The signals with only their lasting tones: channels × samples.
    pub signals: Mat<f64>,
    /// The input's spectra: bins × frames, with the channels side by side.
    pub spectra: Mat<c64>,
    /// The solution for those spectra. Its support lists the bins that were kept.
    pub solution: Solution<c64>,
}

/// Keeps the frequencies that last through `signals` (channels × samples), and drops the rest.
///
/// This is [`select_rows`] over a short-time Fourier transform, with a row for each frequency. A tone fills one
/// row, while a click spreads thinly over all. With `debias` the rows that are kept are not shortened.
pub fn keep_tones(
    signals: MatRef<f64>,
    stft: &Stft,
    weights: Option<&[f64]>,
    options: &Options,
    debias: bool,
) -> Result<Tones> {
    require_finite(signals, "signal")?;
    let (channels, length) = signals.shape();
    if length < 2 * stft.hop() {
        return Err(Error::input(format!(
            "each of the {channels} signals (one a row) has {length} samples, which is less than one `frame`"
        )));
    }
    let parts: Vec<_> = signals.row_iter().map(|signal| stft.forward(signal)).collect();
    let frames = parts[0].ncols();
    let spectra = Mat::from_fn(stft.bins(), channels * frames, |f, t| parts[t / frames][(f, t % frames)]);
    // Transients put their energy in few frames, so a row of background varies as if it had only that many.
    // A frame's median bin measures its background whatever tones it holds.
    let background = |frame: usize| {
        let mut powers: Vec<f64> = parts[0].col_as_slice(frame).iter().map(c64::norm_sqr).collect();
        median(&mut powers).unwrap_or(0.0)
    };
    let levels: Vec<f64> = (0..frames).map(background).collect();
    let loudest = largest(&levels);
    let moment = |order: i32| levels.iter().map(|level| (level / loudest).powi(order)).sum::<f64>();
    let busy = moment(1).powi(2) / moment(2);
    let solution = shrink_rows(spectra.as_ref(), weights, options, busy.max(2.0))?;
    let mut kept = solution.x.clone();
    if debias {
        solution.support.iter().for_each(|&bin| kept.row_mut(bin).copy_from(spectra.row(bin)));
    }
    let rows: Vec<_> =
        (0..channels).map(|c| stft.inverse(kept.subcols(c * frames, frames), length)).collect();
    Ok(Tones { signals: Mat::from_fn(channels, length, |c, t| rows[c][t]), spectra, solution })
}
