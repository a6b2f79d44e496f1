//! Where the sensors are, and the directions that they can tell apart.
//!
//! A sensor at `p` sees `exp(+j·2π·p·u)` from the unit vector `u`. A line is the case `p = (−x, 0, 0)` and
//! `u = (sin θ, cos θ, 0)`.

use std::f64::consts::{PI, TAU};

use rankfold_linalg::simd::vectorized;
use rankfold_linalg::{Eigen, Error, Mat, MatRef, Result, c64, product};

use super::phasor::phasor;
use crate::dense::require_finite;

/// A position, or a unit vector.
pub(super) type Vector = [f64; 3];

/// The grid's step in beamwidths, which are 1/aperture. A grid need only land in the right basin.
const GRID_STEP: f64 = 0.25;
/// In beamwidths. Any closer, two steering vectors imitate one and its derivative, with unbounded powers.
pub(super) const MIN_SEPARATION: f64 = 0.02;
/// An array thinner than this share of its aperture is flat: mirror images fit about equally well.
const FLATNESS: f64 = 0.02;
/// In wavelengths. Positions that differ by less are the same, as far as any phase can show.
const POSITION_TOLERANCE: f64 = 1e-3;
/// The most entries in the steering matrix of a grid.
const MAX_GRID_ENTRIES: f64 = (1 << 26) as f64;

pub(super) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn along(start: Vector, length: f64, direction: Vector) -> Vector {
    std::array::from_fn(|k| start[k] + length * direction[k])
}

pub(super) fn distance(a: Vector, b: Vector) -> f64 {
    let difference = along(a, -1.0, b);
    dot(difference, difference).sqrt()
}

/// The direction on a line with this sine.
pub(super) fn from_sine(sine: f64) -> Vector {
    let sine = sine.clamp(-1.0, 1.0);
    [sine, (1.0 - sine * sine).sqrt(), 0.0]
}

#[derive(Debug, Clone)]
pub(super) struct Geometry {
    /// In wavelengths, about their centre.
    positions: Vec<Vector>,
    pub is_line: bool,
    /// The side that a line or a flat array looks at, or zero for a solid array.
    normal: Vector,
    /// The greatest distance between two sensors.
    pub aperture: f64,
    /// On a line that aliases, the difference in sin θ between directions that look the same.
    pub period: Option<f64>,
}

impl Geometry {
    /// From one sensor a row, multiplied by `scale`. One column is a line.
    pub fn new(table: MatRef<f64>, scale: f64) -> Result<Self> {
        require_finite(table, "positions")?;
        let (sensors, columns) = table.shape();
        if columns > 3 {
            return Err(Error::input(format!(
                "the positions are {sensors}×{columns}, but need one sensor a row, as x or x,y or x,y,z"
            )));
        }
        let (is_line, mut positions) = (columns == 1, vec![[0.0; 3]; sensors]);
        for (k, column) in table.col_iter().enumerate() {
            let (centre, scale) = (column.sum() / sensors as f64, if is_line { -scale } else { scale });
            positions
                .iter_mut()
                .zip(column.iter())
                .for_each(|(position, x)| position[k] = scale * (x - centre));
        }
        let distances = positions.iter().flat_map(|&a| positions.iter().map(move |&b| distance(a, b)));
        let aperture = distances.fold(0.0, f64::max);
        if !(1e-9..1e9).contains(&aperture) {
            return Err(Error::input(format!(
                "the array is {aperture:.1e} wavelengths across: check its positions"
            )));
        }
        let normal = if is_line { [0.0, 1.0, 0.0] } else { normal(&positions, aperture)? };
        Ok(Self { positions, is_line, normal, aperture, period: None }.at_one_frequency())
    }

    /// The array with its aliases, for data that has no other frequency to rule them out.
    pub fn at_one_frequency(&self) -> Self {
        let spacing = self.is_line.then(|| lattice(&self.positions));
        Self {
            period: spacing.filter(|step| *step > 0.5 + POSITION_TOLERANCE).map(f64::recip),
            ..self.clone()
        }
    }

    /// The same array at `factor` times the frequency, as one of many: what aliases at one does not at all.
    pub fn scaled(&self, factor: f64) -> Self {
        let positions = self.positions.iter().map(|position| position.map(|x| factor * x)).collect();
        Self { positions, aperture: factor * self.aperture, period: None, ..*self }
    }

    /// Some of the sensors, with phases still measured from the centre of all.
    pub fn subset(&self, sensors: &[usize]) -> Self {
        Self { positions: sensors.iter().map(|&i| self.positions[i]).collect(), ..*self }
    }

    pub fn sensors(&self) -> usize {
        self.positions.len()
    }

    /// The angles that make up a direction.
    pub fn freedom(&self) -> usize {
        if self.is_line { 1 } else { 2 }
    }

    /// Whether a direction is on the side that the array looks at.
    pub fn faces(&self, direction: Vector) -> bool {
        dot(direction, self.normal) >= -FLATNESS
    }

    /// The phase from each sensor to the next per unit of sin θ, if this is a uniform line.
    pub fn phase_step(&self) -> Option<f64> {
        let step =
            (self.positions[self.sensors() - 1][0] - self.positions[0][0]) / (self.sensors() - 1) as f64;
        let is_even = |pair: &[Vector]| (pair[1][0] - pair[0][0] - step).abs() < POSITION_TOLERANCE;
        (self.is_line && self.positions.windows(2).all(is_even)).then_some(TAU * step)
    }

    /// The phase `2π·p·v` at each sensor.
    pub fn phases(&self, vector: Vector) -> impl Iterator<Item = f64> {
        self.positions.iter().map(move |&position| TAU * dot(position, vector))
    }

    /// The step from each sensor to the next, if it is the same throughout but for rounding.
    fn stride(&self) -> Option<Vector> {
        let (first, last) = (self.positions[0], self.positions[self.sensors() - 1]);
        let stride = along(last, -1.0, first).map(|x| x / (self.sensors() - 1) as f64);
        let is_on_it = |(m, &position): (usize, &Vector)| {
            let miss = along(along(first, m as f64, stride), -1.0, position);
            dot(miss, miss) <= (1e-14 * self.aperture).powi(2)
        };
        self.positions.iter().enumerate().all(is_on_it).then_some(stride)
    }

    /// The steering vectors of these directions, one a column.
    pub fn steering(&self, directions: &[Vector]) -> Mat<c64> {
        let (mut atoms, stride) = (Mat::zeros(self.sensors(), directions.len()), self.stride());
        for (j, &direction) in directions.iter().enumerate() {
            let atom = atoms.col_as_slice_mut(j).iter_mut();
            let Some(stride) = stride else {
                atom.zip(&self.positions).for_each(|(a, &position)| *a = phasor(dot(position, direction)));
                continue;
            };
            // Along a uniform line each entry is the last one turned, which is far cheaper than a sine.
            let [mut entry, turn] = [self.positions[0], stride].map(|at| phasor(dot(at, direction)));
            atom.for_each(|a| (*a, entry) = (entry, entry * turn));
        }
        atoms
    }

    /// The same with one direction a row: all the real parts, and then all the imaginary ones. That suits many
    /// directions and few sensors.
    pub fn steering_rows(&self, directions: &[Vector]) -> Mat<f64> {
        let mut rows = Mat::zeros(directions.len(), 2 * self.sensors());
        let axes = [0, 1, 2].map(|k| directions.iter().map(|direction| direction[k]).collect::<Vec<_>>());
        let (real, imaginary) = rows.split_at_col_mut(self.sensors());
        for (columns, &position) in real.col_iter_mut().zip(imaginary.col_iter_mut()).zip(&self.positions) {
            let [real, imaginary] = [columns.0, columns.1]
                .map(|column| column.try_as_col_major_mut().expect("it is column-major").as_slice_mut());
            let directions = axes[0].iter().zip(&axes[1]).zip(&axes[2]);
            vectorized(
                #[inline(always)]
                || {
                    for ((re, im), ((&x, &y), &z)) in real.iter_mut().zip(imaginary).zip(directions) {
                        c64 { re: *re, im: *im } = phasor(dot(position, [x, y, z]));
                    }
                },
            );
        }
        rows
    }

    /// `|aᴴb|/m` for the steering vectors of two directions.
    pub fn likeness(&self, a: Vector, b: Vector) -> f64 {
        self.phases(along(a, -1.0, b)).map(c64::cis).sum::<c64>().norm() / self.sensors() as f64
    }

    /// The step in radians of a grid that misses no beam.
    pub fn grid_step(&self) -> f64 {
        (GRID_STEP / self.aperture).min(0.1)
    }

    /// Refuses a grid of this many directions if it would not fit in memory.
    pub fn require_room(&self, directions: f64) -> Result<()> {
        if directions * self.sensors() as f64 <= MAX_GRID_ENTRIES {
            return Ok(());
        }
        Err(Error::input(format!(
            "a grid of {directions:.0} directions is too large for {} sensors. The array is {:.0} wavelengths \
             across: check the units of its positions, and any `grid_step` or `max_frequency`",
            self.sensors(),
            self.aperture
        )))
    }

    /// The directions that the array can tell apart, about `step` radians from each other.
    pub fn grid(&self, step: f64) -> Result<Vec<Vector>> {
        let count = if self.is_line { PI / step } else { 4.0 * PI / (step * step) }.floor();
        self.require_room(count)?;
        let point = |index: usize| {
            let share = (index as f64 + 0.5) / count;
            if self.is_line {
                return from_sine((PI * (share - 0.5)).sin());
            }
            // A Fibonacci spiral covers the sphere evenly.
            let height = 1.0 - 2.0 * share;
            let ring =
                c64::from_polar((1.0 - height * height).sqrt(), PI * (3.0 - 5f64.sqrt()) * index as f64);
            [ring.re, ring.im, height]
        };
        Ok((0..count as usize).map(point).filter(|&point| self.folded(point) == point).collect())
    }

    /// The direction that stands for all that look like this one: in front, and nearest broadside.
    pub fn folded(&self, direction: Vector) -> Vector {
        match self.period.filter(|period| direction[0].abs() > period / 2.0) {
            Some(period) => from_sine(direction[0] - period * (direction[0] / period).round()),
            None => along(direction, -2.0 * dot(direction, self.normal).min(0.0), self.normal),
        }
    }

    /// Unit vectors along rising θ, or along rising azimuth and rising elevation.
    pub fn tangents(&self, [x, y, z]: Vector) -> [Vector; 2] {
        let level = x.hypot(y);
        let (cos, sin) = if level > 0.0 { (x / level, y / level) } else { (1.0, 0.0) };
        if self.is_line { [[y, -x, 0.0], [0.0; 3]] } else { [[-sin, cos, 0.0], [-z * cos, -z * sin, level]] }
    }

    /// The direction after a step along each tangent.
    pub fn moved(&self, direction: Vector, steps: &[f64]) -> Vector {
        let tangents = self.tangents(direction);
        let moved =
            steps.iter().zip(tangents).fold(direction, |at, (&step, tangent)| along(at, step, tangent));
        let length = dot(moved, moved).sqrt();
        self.folded(moved.map(|x| x / length))
    }

    /// The top of the peak of `height` near `start`, by compass search from `step` down to `finest`.
    pub fn climb(&self, start: Vector, mut step: f64, finest: f64, height: impl Fn(Vector) -> f64) -> Vector {
        const MAX_MOVES: usize = 200;
        let mut best = (height(start), start);
        for _ in 0..MAX_MOVES {
            let moves = [[step, 0.0], [-step, 0.0], [0.0, step], [0.0, -step]];
            let trials = moves[..2 * self.freedom()].iter().map(|steps| self.moved(best.1, steps));
            match trials.map(|trial| (height(trial), trial)).find(|trial| trial.0 > best.0) {
                Some(higher) => best = higher,
                None if step > finest => step /= 2.0,
                None => break,
            }
        }
        best.1
    }

    /// In degrees: θ on a line, or else the azimuth and the elevation.
    pub fn angles(&self, [x, y, z]: Vector) -> (f64, Option<f64>) {
        match self.is_line {
            true => (x.atan2(y).to_degrees(), None),
            false => ((y.atan2(x).to_degrees() + 360.0) % 360.0, Some(z.atan2(x.hypot(y)).to_degrees())),
        }
    }

    /// The inverse of [`Self::angles`].
    pub fn direction(&self, angle: f64, elevation: f64) -> Vector {
        let ((sin, cos), (height, level)) = (angle.to_radians().sin_cos(), elevation.to_radians().sin_cos());
        if self.is_line { [sin, cos, 0.0] } else { [cos * level, sin * level, height] }
    }
}

/// The normal of a flat array, on the side of its largest coordinate, or zero for a solid one.
fn normal(positions: &[Vector], aperture: f64) -> Result<Vector> {
    let table = Mat::from_fn(3, positions.len(), |k, i| positions[i][k]);
    let axes = Eigen::new(product(table.as_ref(), table.transpose()).as_ref())?.vectors;
    let axis = |j: usize| -> Vector { std::array::from_fn(|k| axes[(k, j)]) };
    let is_thin = |axis: Vector| positions.iter().all(|&p| 2.0 * dot(p, axis).abs() < FLATNESS * aperture);
    if is_thin(axis(1)) {
        return Err(Error::input(
            "the sensors lie on a line, which cannot tell azimuth from elevation: give their positions along it \
             as one column",
        ));
    }
    let thinnest = axis(2);
    let leading = thinnest.into_iter().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(1.0);
    Ok(if is_thin(thinnest) { thinnest.map(|x| x * leading.signum()) } else { [0.0; 3] })
}

/// The longest step of which every distance along a line is a multiple, by Euclid's algorithm.
fn lattice(positions: &[Vector]) -> f64 {
    let mut places: Vec<f64> = positions.iter().map(|position| position[0]).collect();
    places.sort_by(f64::total_cmp);
    places.windows(2).fold(0.0, |mut step: f64, pair| {
        let mut other = pair[1] - pair[0];
        while other > 10.0 * POSITION_TOLERANCE {
            (step, other) = (other, (step - other * (step / other).round()).abs());
        }
        step
    })
}
