//! Scalar shrinkage rules. Each acts on a size, so a lifted rule keeps signs, phases and directions.

use serde::{Deserialize, Serialize};

/// The proximal operator of a penalty on one non-negative size.
pub trait Shrink {
    /// `argmin penalty(x) + (x − size)²/(2·step)` over `x ≥ 0`.
    fn shrink(&self, size: f64, step: f64) -> f64;
    /// The penalty on a size. It is zero at zero.
    fn penalty(&self, size: f64) -> f64;
    /// A size up to which `shrink` gives zero. A spectral operator never computes smaller singular values.
    fn cutoff(&self, step: f64) -> f64;
}

impl<S: Shrink + ?Sized> Shrink for Box<S> {
    fn shrink(&self, size: f64, step: f64) -> f64 {
        (**self).shrink(size, step)
    }

    fn penalty(&self, size: f64) -> f64 {
        (**self).penalty(size)
    }

    fn cutoff(&self, step: f64) -> f64 {
        (**self).cutoff(step)
    }
}

/// Shrinks a size under `weight` times the rule's penalty, and returns the new size and that penalty.
/// An infinite weight forces zero, and a zero weight leaves the size alone.
#[inline(always)]
pub(crate) fn weighted(rule: &impl Shrink, size: f64, step: f64, weight: f64) -> (f64, f64) {
    if weight == f64::INFINITY {
        return (0.0, 0.0);
    }
    let shrunk = if weight == 0.0 { size } else { rule.shrink(size, step * weight) };
    (shrunk, weight * rule.penalty(shrunk))
}

/// Soft thresholding: the prox of `λ·|x|`. It shortens a size by `λ·step`.
#[derive(Debug, Clone, Copy)]
pub struct Soft {
    /// The penalty's weight λ.
    pub lambda: f64,
}

impl Shrink for Soft {
    #[inline]
    fn shrink(&self, size: f64, step: f64) -> f64 {
        (size - self.cutoff(step)).max(0.0)
    }

    #[inline]
    fn penalty(&self, size: f64) -> f64 {
        self.lambda * size
    }

    #[inline]
    fn cutoff(&self, step: f64) -> f64 {
        step * self.lambda
    }
}

/// Hard thresholding: the prox of `λ·[x ≠ 0]`. It keeps a size above `√(2λ·step)` as it is.
#[derive(Debug, Clone, Copy)]
pub struct Hard {
    /// The penalty's weight λ.
    pub lambda: f64,
}

impl Shrink for Hard {
    #[inline]
    fn shrink(&self, size: f64, step: f64) -> f64 {
        if size > self.cutoff(step) { size } else { 0.0 }
    }

    #[inline]
    fn penalty(&self, size: f64) -> f64 {
        if size > 0.0 { self.lambda } else { 0.0 }
    }

    #[inline]
    fn cutoff(&self, step: f64) -> f64 {
        (2.0 * step * self.lambda).sqrt()
    }
}

/// Half thresholding: the prox of `λ·√|x|`. Above `1.5·(λ·step)^⅔`, its root solves a cubic.
#[derive(Debug, Clone, Copy)]
pub struct Half {
    /// The penalty's weight λ.
    pub lambda: f64,
}

impl Shrink for Half {
    fn shrink(&self, size: f64, step: f64) -> f64 {
        if size <= self.cutoff(step) {
            return 0.0;
        }
        let angle = (-step * self.lambda / 4.0 * (3.0 / size).powf(1.5)).acos();
        4.0 / 3.0 * size * (angle / 3.0).cos().powi(2)
    }

    fn penalty(&self, size: f64) -> f64 {
        self.lambda * size.sqrt()
    }

    fn cutoff(&self, step: f64) -> f64 {
        1.5 * (step * self.lambda).cbrt().powi(2)
    }
}

/// The prox of `λ·|x|²/2`, which divides a size by `1 + λ·step`. Any lift gives the Frobenius penalty.
#[derive(Debug, Clone, Copy)]
pub struct Ridge {
    /// The penalty's weight λ.
    pub lambda: f64,
}

impl Shrink for Ridge {
    #[inline]
    fn shrink(&self, size: f64, step: f64) -> f64 {
        size / (1.0 + step * self.lambda)
    }

    #[inline]
    fn penalty(&self, size: f64) -> f64 {
        self.lambda * size * size / 2.0
    }

    #[inline]
    fn cutoff(&self, _step: f64) -> f64 {
        0.0
    }
}

/// The rules that options can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Penalty {
    /// [`Soft`].
    Soft,
    /// [`Hard`].
    Hard,
    /// [`Half`].
    Half,
    /// [`Ridge`].
    Ridge,
}

impl Penalty {
    /// The rule, with weight `lambda`.
    pub fn rule(self, lambda: f64) -> Box<dyn Shrink> {
        match self {
            Self::Soft => Box::new(Soft { lambda }),
            Self::Hard => Box::new(Hard { lambda }),
            Self::Half => Box::new(Half { lambda }),
            Self::Ridge => Box::new(Ridge { lambda }),
        }
    }
}
