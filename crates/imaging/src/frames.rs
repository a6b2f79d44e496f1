//! A video as a matrix with one column a frame.

use rankfold_linalg::{Mat, MatRef, Real, Scalar, zeros};

/// What a sample shows of an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rendering {
    /// The entry itself, as for a background.
    Value,
    /// Its size, as for a foreground, which is darker than the background as often as it is lighter.
    Size,
}

/// Frames of equal length as columns. Single precision holds sixteen-bit samples exactly.
pub fn to_matrix(frames: &[&[u16]]) -> Mat<f32> {
    let mut matrix = zeros(frames.first().map_or(0, |frame| frame.len()), frames.len());
    for (j, frame) in frames.iter().enumerate() {
        matrix.col_as_slice_mut(j).iter_mut().zip(*frame).for_each(|(entry, &sample)| *entry = sample.into());
    }
    matrix
}

/// One column as samples, rounded and held between zero and `white`.
pub fn to_samples<T: Scalar>(matrix: MatRef<T>, frame: usize, white: u16, rendering: Rendering) -> Vec<u16> {
    let shown = |entry: T| if rendering == Rendering::Size { entry.magnitude() } else { entry.re().widen() };
    matrix.col(frame).iter().map(|&entry| ((shown(entry) + 0.5) as u16).min(white)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_rounded_and_clamped() {
        let matrix = Mat::from_fn(4, 1, |i, _| [-7.6, 1.4, 1.6, 300.0][i]);
        assert_eq!(to_samples(matrix.as_ref(), 0, 255, Rendering::Value), [0, 1, 2, 255]);
        assert_eq!(to_samples(matrix.as_ref(), 0, 255, Rendering::Size), [8, 1, 2, 255]);
    }
}
