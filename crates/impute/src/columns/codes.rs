//! Catching numbers such as −99 and 999 that stand for "missing".

use rankfold_linalg::{Error, Result};

/// A code lies this many times the widest step between real values away from them.
const ISOLATION: f64 = 2.5;

/// 9, 77, 88, 97, 98, 99, 999, 9997 and so on, with either sign; and −1, −7 and −8.
fn looks_like_a_code(value: f64) -> bool {
    if value.fract() != 0.0 || value.abs() > 1e12 {
        return false;
    }
    let digits = (value.abs() as u64).to_string().into_bytes();
    match digits.split_last() {
        Some((last, [])) => *last == b'9' || (value < 0.0 && b"178".contains(last)),
        Some((last, rest)) => {
            b"789".contains(last) && [b'9', *last].iter().any(|digit| rest.iter().all(|other| other == digit))
        }
        None => false,
    }
}

/// Refuses a column whose highest or lowest values are repeated, isolated and of the usual form.
pub fn refuse_codes(name: &str, values: &[f64]) -> Result<()> {
    let ends = [f64::min, f64::max].map(|pick| values.iter().copied().fold(f64::NAN, pick));
    if !ends.into_iter().any(looks_like_a_code) {
        return Ok(());
    }
    let mut sorted: Vec<f64> = values.iter().copied().filter(|x| !x.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    let first = sorted.iter().position(|&x| !looks_like_a_code(x)).unwrap_or(0);
    let last = sorted.iter().rposition(|&x| !looks_like_a_code(x)).unwrap_or(0);
    let (low, high) = (sorted[first], sorted[last]);
    if low == high {
        return Ok(());
    }
    let widest_step = sorted[first..=last].windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
    let is_far = |gap: f64| gap > ISOLATION * widest_step && gap >= 0.5 * (high - low);
    // From the real values outward, since 9 and 99 may both follow a scale that ends at 8.
    let above = (last + 1..sorted.len()).find(|&i| is_far(sorted[i] - sorted[i - 1]));
    let is_out_of_sign = |i: usize| sorted[i] <= -7.0 && sorted[i + 1] >= 0.0;
    let below = (0..first).rfind(|&i| is_far(sorted[i + 1] - sorted[i]) || is_out_of_sign(i));
    let mut codes =
        [below.map_or(&[][..], |i| &sorted[..=i]), above.map_or(&[][..], |i| &sorted[i..])].concat();
    let count = codes.len();
    codes.dedup();
    if count == codes.len() {
        return Ok(());
    }
    let codes = codes.iter().map(f64::to_string).collect::<Vec<_>>().join(",");
    Err(Error::input(format!(
        "column {name:?} holds {codes} in {count} cells, far from its other values ({low} to {high}). If that \
         stands for missing, name it with `missing`; if it is real, use `keep_codes`"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_told_from_the_ends_of_real_scales() {
        let is_refused = |real: std::ops::Range<i32>, more: &[i32]| {
            refuse_codes("x", &real.chain(more.iter().copied()).map(f64::from).collect::<Vec<_>>()).is_err()
        };
        assert!(
            is_refused(1..6, &[9, 9]) && is_refused(18..90, &[999, 999]) && is_refused(0..5000, &[-99, -99])
        );
        assert!(is_refused(0..10, &[77, 99, 99]) && is_refused(18..90, &[-1, -1, -99, -99]));
        assert!(!is_refused(0..9, &[9, 9]) && !is_refused(60..96, &[99, 99]) && !is_refused(0..2, &[-1, -1]));
        assert!(!is_refused(1..6, &[99]) && !is_refused(1..6, &[40, 40]));
    }
}
