//! A grey video of objects that move over a still background, under changing light.

use std::f64::consts::TAU;

use rand::RngExt;
use rankfold_linalg::random::{Generator, normal, seeded};
use rankfold_linalg::{Mat, Result, require_non_negative};
use serde::{Deserialize, Serialize};

use crate::corrupted::Parts;
use crate::require_shape;

/// The settings of a generated video. Grey levels run from 0 to 255.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scene {
    /// Pixels across.
    pub width: usize,
    /// Pixels down.
    pub height: usize,
    /// The number of frames.
    pub frames: usize,
    /// How many discs cross the scene.
    pub objects: u8,
    /// The deviation of the sensor's noise, in grey levels.
    pub noise: f64,
}

impl Default for Scene {
    fn default() -> Self {
        Self { width: 96, height: 72, frames: 60, objects: 4, noise: 0.0 }
    }
}

/// A disc on a straight path that wraps round the frame. Lengths are shares of the frame's size.
struct Disc {
    start: [f64; 2],
    travel: [f64; 2],
    radius: f64,
    shade: f64,
}

impl Disc {
    fn draw(index: u8, generator: &mut Generator) -> Self {
        let heading = generator.random_range(0.0..TAU);
        Self {
            start: [generator.random(), generator.random()],
            travel: [1.5 * heading.cos(), 1.5 * heading.sin()],
            radius: generator.random_range(0.04..0.07),
            shade: if index.is_multiple_of(2) { 245.0 } else { 10.0 },
        }
    }

    fn covers(&self, point: [f64; 2], time: f64, aspect: f64) -> bool {
        let [x, y] = [0, 1].map(|axis| (self.start[axis] + time * self.travel[axis]).rem_euclid(1.0));
        (aspect * (point[0] - x)).hypot(point[1] - y) < self.radius
    }
}

/// Sky above a row of houses, above a tiled square.
fn backdrop([x, y]: [f64; 2]) -> f64 {
    let house = (x * 6.0).floor();
    if y > 0.6 {
        95.0 + 25.0 * f64::from(((x * 12.0).floor() + (y * 10.0).floor()) % 2.0 == 0.0)
    } else if y > 0.25 + 0.15 * (2.3 * house).sin() {
        75.0 + 20.0 * (house % 3.0)
    } else {
        185.0 - 80.0 * y
    }
}

impl Scene {
    /// Draws the video that `seed` names: one column a frame, with its pixels row by row. The background
    /// has rank two, from the overall light and a lamp that fades on one side.
    pub fn generate(&self, seed: u64) -> Result<Parts> {
        let Self { width, height, frames, .. } = *self;
        require_shape(width.saturating_mul(height), frames)?;
        require_non_negative("noise", self.noise)?;
        let generator = &mut seeded(seed);
        let discs: Vec<Disc> = (0..self.objects).map(|index| Disc::draw(index, generator)).collect();
        let point =
            |pixel: usize| [(pixel % width) as f64 / width as f64, (pixel / width) as f64 / height as f64];
        let time = |frame: usize| frame as f64 / frames as f64;

        let low_rank = Mat::from_fn(width * height, frames, |pixel, frame| {
            let light = 1.0 + 0.15 * (TAU * time(frame)).sin() + 0.2 * (1.0 - time(frame)) * point(pixel)[0];
            light * backdrop(point(pixel))
        });
        let sparse = Mat::from_fn(width * height, frames, |pixel, frame| {
            let covering =
                |disc: &&Disc| disc.covers(point(pixel), time(frame), width as f64 / height as f64);
            discs.iter().find(covering).map_or(0.0, |disc| disc.shade - low_rank[(pixel, frame)])
        });
        let noise = Mat::from_fn(width * height, frames, |_, _| self.noise * normal::<f64>(generator));
        Ok(Parts { data: &low_rank + &sparse + noise, low_rank, sparse })
    }
}
