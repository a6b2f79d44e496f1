//! Points on the unit circle, with no branch and no call, so that a loop over them is vectorised.

use std::f64::consts::FRAC_PI_2;

use rankfold_linalg::c64;

/// `exp(j·2π·turns)`, to a few roundings. It sums Taylor's series at a quarter of the angle, and squares twice.
#[inline(always)]
pub(super) fn phasor(turns: f64) -> c64 {
    /// Adding this rounds away the fraction of any number below 2⁵¹.
    const WHOLE: f64 = (3u64 << 51) as f64;
    /// `1/n!`, with the sign that it has in the series.
    const TERMS: [f64; 18] = {
        let (mut terms, mut n) = ([1.0; 18], 2);
        while n < terms.len() {
            terms[n] = -terms[n - 2] / (n * (n - 1)) as f64;
            n += 1;
        }
        terms
    };
    let angle = FRAC_PI_2 * (turns - (turns + WHOLE - WHOLE));
    let (square, mut cosine, mut sine) = (angle * angle, 0.0, 0.0);
    for [even, odd] in TERMS.as_chunks().0.iter().rev() {
        (cosine, sine) = (cosine * square + even, sine * square + odd);
    }
    let quarter = c64::new(cosine, sine * angle);
    (quarter * quarter) * (quarter * quarter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_library_all_round_the_circle() {
        for turns in (-4096..4096).map(|step| f64::from(step) / 4096.0) {
            let expected = c64::cis(std::f64::consts::TAU * turns);
            assert!([0.0, -3.0, 1e9].iter().all(|whole| (phasor(turns + whole) - expected).norm() < 2e-15));
        }
    }
}
