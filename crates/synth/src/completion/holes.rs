//! Lost pixels.

use rand::RngExt;
use rankfold_linalg::random::seeded;
use rankfold_linalg::{Mat, Result};
use serde::{Deserialize, Serialize};

use crate::{positions, require_shape, require_share};

/// How a picture loses pixels.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holes {
    /// A share of the pixels, at random.
    #[default]
    Random,
    /// Lines of strokes two pixels wide, as if text had been printed over the picture.
    Text,
}

impl Holes {
    /// A mask that is one at each lost pixel, and zero elsewhere. `share` applies to random holes.
    pub fn generate(self, rows: usize, cols: usize, share: f64, seed: u64) -> Result<Mat<f64>> {
        /// The strokes of a seven-segment character, as top, left, height and width.
        const STROKES: [[usize; 4]; 7] = [
            [0, 0, 2, 9],
            [6, 0, 2, 9],
            [12, 0, 2, 9],
            [0, 0, 8, 2],
            [0, 7, 8, 2],
            [6, 0, 8, 2],
            [6, 7, 8, 2],
        ];
        require_shape(rows, cols)?;
        let (generator, mut mask) = (&mut seeded(seed), Mat::zeros(rows, cols));
        if self == Self::Random {
            require_share("lost", share)?;
            positions(rows, cols, share, generator).into_iter().for_each(|position| mask[position] = 1.0);
            return Ok(mask);
        }
        for top in (4..rows.saturating_sub(14)).step_by(24) {
            for left in (4..cols.saturating_sub(9)).step_by(13) {
                for [down, across, height, width] in
                    STROKES.into_iter().filter(|_| generator.random_bool(0.6))
                {
                    mask.submatrix_mut(top + down, left + across, height, width).fill(1.0);
                }
            }
        }
        Ok(mask)
    }
}
