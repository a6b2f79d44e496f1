//! The two convex problems, with their objectives and their duals.

/// What a convex method minimises.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Goal {
    /// `½‖P(X − A)‖² + λ‖X‖*`.
    Penalized(f64),
    /// `‖X‖*`, subject to `P(X) = P(A)`.
    Exact,
}

impl Goal {
    pub fn lambda(self) -> Option<f64> {
        if let Self::Penalized(lambda) = self { Some(lambda) } else { None }
    }

    /// The same problem for data that was divided by `unit`.
    pub fn in_units_of(self, unit: f64) -> Self {
        self.lambda().map_or(self, |lambda| Self::Penalized(lambda / unit))
    }

    /// An objective that was computed on data divided by `unit`.
    pub fn objective_in_data_units(self, objective: f64, unit: f64) -> f64 {
        objective * unit * if self == Self::Exact { 1.0 } else { unit }
    }

    /// The objective at an `X` with squared misfit `‖P(X − A)‖²` and this nuclear norm.
    ///
    /// The exact problem is scored at `X + P(A − X)`, which is feasible. The term added has a nuclear norm
    /// of at most `√min(rows, cols)` times its Frobenius norm.
    pub fn objective(self, misfit: f64, nuclear_norm: f64, (rows, cols): (usize, usize)) -> f64 {
        match self {
            Self::Penalized(lambda) => misfit / 2.0 + lambda * nuclear_norm,
            Self::Exact => nuclear_norm + (rows.min(cols) as f64 * misfit).sqrt(),
        }
    }

    /// A lower bound on the minimum, from the best multiple of any `Y` that is zero off the observed
    /// entries. It needs `⟨Y, A⟩`, `‖Y‖²`, and a bound on `‖Y‖₂`.
    pub fn lower_bound(self, overlap: f64, energy: f64, norm: f64) -> f64 {
        match self {
            Self::Penalized(lambda) => {
                let multiple = (overlap / energy).max(0.0).min(lambda / norm);
                multiple * (overlap - multiple * energy / 2.0)
            }
            Self::Exact => overlap / norm,
        }
    }
}

/// Whether a component with this share of the first one's size may be no part of the true matrix. Under about four
/// entries for each degree of freedom, the least nuclear norm can miss that matrix, and then has weak extra ones.
pub fn may_be_spurious(oversampling: f64, share: f64) -> bool {
    oversampling < 4.0 && share < 0.15
}
