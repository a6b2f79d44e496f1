//! Where an axis puts values and ticks, and how numbers are printed.

/// A number to three significant digits, without trailing zeros. A whole number below a million keeps all.
pub fn short_number(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".to_owned(),
        100.0..1e6 => format!("{value:.0}"),
        1e-3..100.0 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// The map from values to shares of an axis's length.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scale {
    log: bool,
    /// The ends, as logarithms on a logarithmic axis.
    ends: (f64, f64),
}

impl Scale {
    pub fn between((first, last): (f64, f64), log: bool) -> Self {
        let (first, last) = if log { (first.log10(), last.log10()) } else { (first, last) };
        let pad = if log || first == 0.0 { 0.5 } else { first.abs() / 10.0 };
        let ends = match last - first {
            span if !span.is_finite() => (0.0, 1.0),
            span if span.abs() <= 1e-12 * first.abs() => (first - pad, last + pad),
            _ => (first, last),
        };
        Self { log, ends }
    }

    /// A scale that holds the values, with a margin.
    pub fn around(values: impl Iterator<Item = f64>, log: bool) -> Self {
        let usable = values.filter(|&value| !log || value > 0.0);
        let range =
            usable.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), x| (low.min(x), high.max(x)));
        let (low, high) = Self::between(range, log).ends;
        Self { log, ends: (low - 0.04 * (high - low), high + 0.04 * (high - low)) }
    }

    /// Where a value lies, from zero to one.
    pub fn share(&self, value: f64) -> f64 {
        let warped = if self.log { value.max(f64::MIN_POSITIVE).log10() } else { value };
        ((warped - self.ends.0) / (self.ends.1 - self.ends.0)).clamp(0.0, 1.0)
    }

    /// Round values, as their shares and their labels.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let (low, high) = (self.ends.0.min(self.ends.1), self.ends.0.max(self.ends.1));
        let ticks = if !self.log {
            linear_ticks(low, high)
        } else if high - low < 0.7 {
            linear_ticks(10f64.powf(low), 10f64.powf(high))
        } else if high - low < 2.2 {
            let decades = low.floor() as i32..=high.ceil() as i32;
            let values = decades.flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
            values
                .filter(|value| (low..=high).contains(&value.log10()))
                .map(|value| (value, short_number(value)))
                .collect()
        } else {
            multiples(low, high, ((high - low) / 7.0).ceil())
                .map(|power| (10f64.powf(power), power_of_ten(power)))
                .collect()
        };
        ticks.into_iter().map(|(value, label)| (self.share(value), label.replace('-', "−"))).collect()
    }
}

fn multiples(low: f64, high: f64, step: f64) -> impl Iterator<Item = f64> {
    ((low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64)
        .take(12)
        .map(move |k| k as f64 * step)
}

fn linear_ticks(low: f64, high: f64) -> Vec<(f64, String)> {
    let least = (high - low) / 7.0;
    let unit = 10f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|digit| digit * unit)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * unit);
    let label = |value: f64| match low.abs().max(high.abs()) {
        1e-3..1e6 => format!("{:.*}", (-step.log10()).ceil().max(0.0) as usize, value + 0.0),
        _ => short_number(value),
    };
    multiples(low, high, step).map(|value| (value, label(value))).collect()
}

fn power_of_ten(power: f64) -> String {
    let raised =
        |letter: char| letter.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize));
    "10".chars()
        .chain((power as i32).to_string().chars().map(|letter| raised(letter).unwrap_or('⁻')))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_read_well() {
        let labels = |range, log| {
            Scale::between(range, log).ticks().into_iter().map(|tick| tick.1).collect::<Vec<_>>()
        };
        assert_eq!(labels((-0.11, 0.32), false), ["−0.1", "0.0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels((1e-4, 0.2), true), ["10⁻⁴", "10⁻³", "10⁻²", "10⁻¹"]);
        assert_eq!(labels((0.4, 12.0), true), ["0.5", "1", "2", "5", "10"]);
        assert_eq!(
            [0.000_099_999, 0.031_62, 12_500.0, 2.5e7].map(short_number),
            ["1e-4", "0.0316", "12500", "2.5e7"]
        );
    }
}
