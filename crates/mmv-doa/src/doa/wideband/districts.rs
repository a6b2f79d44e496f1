//! Directions in compact groups, so that one look at a group's centre can rule out all of it.

use rankfold_linalg::simd::LANES;

use crate::dense::largest;
use crate::doa::geometry::{Geometry, Vector};

/// Groups of [`LANES`] neighbouring directions.
pub(super) struct Districts {
    /// The directions, district by district, and the index that each had.
    pub members: Vec<Vector>,
    pub order: Vec<usize>,
    pub centres: Vec<Vector>,
    /// At least the angle between the steering vectors of a centre and any of its members, in bin 1.
    radii: Vec<f64>,
}

impl Districts {
    /// `geometry` is the array as seen in bin 1.
    pub fn new(directions: &[Vector], geometry: &Geometry) -> Self {
        let mut order: Vec<usize> = (0..directions.len()).collect();
        bisect(&mut order, directions);
        let members: Vec<Vector> = order.iter().map(|&g| directions[g]).collect();
        let survey = |district: &[Vector]| {
            let mean =
                |k: usize| district.iter().map(|member| member[k]).sum::<f64>() / district.len() as f64;
            let centre = [0, 1, 2].map(mean);
            // The angle is at most the length of any path, such as the one on which all phases turn steadily.
            let angle = |member: &Vector| {
                let squares = geometry.phases([0, 1, 2].map(|k| member[k] - centre[k])).map(|x| x * x);
                (squares.sum::<f64>() / geometry.sensors() as f64).sqrt()
            };
            (centre, largest(&district.iter().map(angle).collect::<Vec<_>>()))
        };
        let (centres, radii) = members.chunks(LANES).map(survey).unzip();
        Self { members, order, centres, radii }
    }

    /// How well a cell in this bin must match each centre, if it is to match any member as well as `least`.
    pub fn needed(&self, bin: usize, least: f32) -> Vec<[f32; LANES]> {
        /// More than single precision can lose.
        const SLACK: f64 = 1e-3;
        let reach = f64::from(least).sqrt().acos();
        let mut needed = vec![[f32::INFINITY; LANES]; self.radii.len().div_ceil(LANES)];
        for (needed, radius) in needed.as_flattened_mut().iter_mut().zip(&self.radii) {
            let angle = (reach + bin as f64 * radius).min(std::f64::consts::FRAC_PI_2);
            *needed = (angle.cos().powi(2) - SLACK) as f32;
        }
        needed
    }
}

/// Halves the directions along their widest coordinate, again and again, until each part is a district.
fn bisect(order: &mut [usize], directions: &[Vector]) {
    if order.len() <= LANES {
        return;
    }
    let extent = |k: usize| {
        let each = || order.iter().map(|&g| directions[g][k]);
        each().fold(f64::MIN, f64::max) - each().fold(f64::MAX, f64::min)
    };
    let extents = [0, 1, 2].map(extent);
    let widest = extents.iter().position(|&extent| extent == largest(&extents)).unwrap_or(0);
    let middle = order.len().div_ceil(LANES) / 2 * LANES;
    order.select_nth_unstable_by(middle, |&g, &h| directions[g][widest].total_cmp(&directions[h][widest]));
    let (low, high) = order.split_at_mut(middle);
    bisect(low, directions);
    bisect(high, directions);
}
