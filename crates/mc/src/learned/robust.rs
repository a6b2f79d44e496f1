//! Weights that fade out gross errors, and make noisy rows and columns count for less.

use rankfold_linalg::Observed;

/// Costs Gaussian data nothing. At 4, a fit no longer survives 20% outliers.
const OUTLIER_SIGMAS: f64 = 3.0;
/// Imagined entries that pull a row's or a column's noise level to the common one.
const LEVEL_PRIOR: f64 = 20.0;

/// The weight of an entry with residual `r` is `min(1, 9·h·noise/r²)²/h`, where `h` is its row's relative
/// noise variance times its column's.
#[derive(Clone)]
pub struct Weights {
    levels: [Vec<f64>; 2],
    /// How many of each row's and each column's entries are not outliers.
    pub support: [Vec<f64>; 2],
}

impl Weights {
    pub fn new(lines: [usize; 2]) -> Self {
        Self { levels: lines.map(|lines| vec![1.0; lines]), support: lines.map(|lines| vec![0.0; lines]) }
    }

    /// One for an ordinary residual, falling to zero for a gross one.
    #[inline]
    pub fn inlier(&self, row: usize, col: usize, residual: f64, noise: f64) -> f64 {
        let allowed = OUTLIER_SIGMAS.powi(2) * noise * self.levels[0][row] * self.levels[1][col];
        (allowed / (residual * residual).max(allowed)).powi(2)
    }

    /// Learns the levels from the residual, and writes each entry's weight in both sides' orders.
    pub fn update(
        &mut self,
        sides: &[Observed<f64>; 2],
        residual: &[f64],
        noise: f64,
        out: &mut [Vec<f32>; 2],
    ) {
        let (pattern, (rows, cols)) = (sides[0].pattern(), sides[0].shape());
        let entries =
            |row: usize| pattern.span(row).zip(pattern.columns(row).iter().map(|&col| col as usize));
        out.iter_mut().for_each(|weights| weights.resize(residual.len(), 0.0));
        let [by_row, by_col] = out;

        let (mut squares, mut support) = (vec![0.0; cols], vec![0.0; cols]);
        for row in 0..rows {
            for (at, col) in entries(row) {
                let inlier = self.inlier(row, col, residual[at], noise);
                // A weight that would be subnormal is slow to multiply by, and as good as zero.
                by_row[at] = if inlier > 1e-30 { inlier as f32 } else { 0.0 };
                squares[col] += inlier * residual[at] * residual[at];
                support[col] += inlier;
            }
        }
        let common = (squares.iter().sum::<f64>() / support.iter().sum::<f64>()).max(f64::MIN_POSITIVE);
        let level = |squares: f64, support: f64| (squares / common + LEVEL_PRIOR) / (support + LEVEL_PRIOR);
        self.levels[1] =
            squares.iter().zip(&support).map(|(&squares, &support)| level(squares, support)).collect();
        self.support[1] = support;

        let precisions: Vec<f64> = self.levels[1].iter().map(|level| level.recip()).collect();
        let mut next = sides[1].pattern().starts().to_vec();
        for row in 0..rows {
            let (mut squares, mut support) = (0.0, 0.0);
            for (at, col) in entries(row) {
                squares += f64::from(by_row[at]) * residual[at] * residual[at] * precisions[col];
                support += f64::from(by_row[at]);
            }
            (self.levels[0][row], self.support[0][row]) = (level(squares, support), support);
            let precision = self.levels[0][row].recip();
            for (at, col) in entries(row) {
                by_row[at] *= (precision * precisions[col]) as f32;
                by_col[next[col]] = by_row[at];
                next[col] += 1;
            }
        }
    }
}
