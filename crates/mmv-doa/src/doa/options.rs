//! What a user may choose.

use rankfold_admm_core::Limits;
use rankfold_linalg::{Error, Result, require_positive};
use serde::{Deserialize, Serialize};

use super::Input;
use crate::refuse_any;

/// How to find the directions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Maximum likelihood off the grid, which also counts the sources. For speech, voting by onsets.
    #[default]
    Auto,
    /// The peaks of the ℓ2,1 solution's row powers, on a grid.
    L21,
    /// The peaks of the MUSIC pseudospectrum.
    Music,
    /// The roots of the MUSIC polynomial. Uniform lines only.
    #[serde(alias = "root-music")]
    RootMusic,
    /// The rotation between two shifted subarrays. Uniform lines only.
    Esprit,
}

/// What kind of sound a recording holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// Sound that comes and goes. Its onsets arrive before their echoes.
    Speech,
    /// Tones or noise that last.
    Steady,
}

/// The options of [`locate`](super::locate).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// How to find the directions.
    pub method: Method,
    /// The number of sources. By default it is estimated.
    pub sources: Option<usize>,
    /// The number of sensors, as a check on the data's shape.
    pub sensors: Option<usize>,
    /// The spacing of a uniform line. Default: half a wavelength.
    pub spacing: Option<f64>,
    /// The carrier in hertz, which puts spacing and positions in metres. For a recording, the one tone to use.
    pub frequency: Option<f64>,
    /// The speed of the waves in metres a second. For a recording the default is 343.
    pub speed: Option<f64>,
    /// Whether the data has the opposite sign of phase.
    pub conjugate: bool,
    /// `music`, `root_music`, `esprit`: average this many subarrays, forwards and backwards, to part coherent
    /// sources. Uniform lines only.
    pub smoothing: Option<usize>,
    /// Take the count and the starting directions from the ℓ2,1 solution.
    pub coarse: bool,
    /// `l21`, `coarse`: λ. By default it is just above the noise.
    pub lambda: Option<f64>,
    /// `l21`, `coarse`: λ as a share of λmax.
    pub lambda_share: Option<f64>,
    /// `l21`: solve by the textbook ADMM with this penalty ρ, in place of the certified method.
    pub rho: Option<f64>,
    /// The step in degrees of the ℓ2,1 grid and of the spectrum. Default: 1 on a line, 2 on a sphere, or finer
    /// for a large array.
    pub grid_step: Option<f64>,
    /// What a recording holds. By default that is judged from how its level varies.
    pub signal: Option<Signal>,
    /// The lowest frequency of a recording to use, in hertz. Default: 1,000 for speech, and none otherwise.
    pub min_frequency: Option<f64>,
    /// The highest frequency of a recording to use, in hertz. Default: 7,000 for speech, and 8,000 otherwise.
    pub max_frequency: Option<f64>,
    /// `l21`: the relative duality gap, 1e-10 by default; or with `rho` the relative residuals, 1e-6.
    pub tol: Option<f64>,
    /// The most iterations. For `auto`, each tries one source more.
    pub max_iter: Option<usize>,
    /// The most seconds.
    pub time_limit: Option<f64>,
    /// Every solver takes a seed. Nothing here is random, so it changes nothing.
    pub seed: u64,
}

impl Options {
    /// The default options of one method.
    pub fn with_method(method: Method) -> Self {
        Self { method, ..Self::default() }
    }

    pub(super) fn check(&self, input: &Input, has_positions: bool) -> Result<Limits> {
        let positive = [
            ("spacing", self.spacing),
            ("frequency", self.frequency),
            ("speed", self.speed),
            ("grid_step", self.grid_step),
            ("min_frequency", self.min_frequency),
            ("max_frequency", self.max_frequency),
        ];
        positive.into_iter().try_for_each(|(name, value)| require_positive(name, value))?;
        if self.grid_step.is_some_and(|step| step > 45.0) {
            return Err(Error::option("grid_step", "must be at most 45 degrees"));
        }
        refuse_any(
            &[("spacing", has_positions && self.spacing.is_some())],
            "cannot be given with `positions`",
        )?;

        let is_recording = matches!(input, Input::Recording { .. });
        if is_recording && !has_positions && self.spacing.is_none() {
            return Err(Error::input(
                "a recording needs its array: give `positions` or `spacing`, in metres",
            ));
        }
        if !is_recording {
            refuse_any(
                &[("frequency", self.speed.is_none() && self.frequency.is_some())],
                "needs `speed` too",
            )?;
            refuse_any(
                &[("speed", self.frequency.is_none() && self.speed.is_some())],
                "needs `frequency` too",
            )?;
        }
        if is_recording && self.frequency.is_none() {
            let narrowband = [("method", self.method != Method::Auto), ("coarse", self.coarse)];
            refuse_any(&narrowband, "works on one frequency of a recording: give `frequency`")?;
        } else {
            let wideband = [
                ("signal", self.signal.is_some()),
                ("min_frequency", self.min_frequency.is_some()),
                ("max_frequency", self.max_frequency.is_some()),
            ];
            refuse_any(&wideband, "applies only to a recording, with no `frequency`")?;
        }

        let is_sparse = self.method == Method::L21;
        if is_sparse || self.method == Method::Auto {
            refuse_any(
                &[("smoothing", self.smoothing.is_some())],
                "applies only to music, root-music and esprit",
            )?;
        }
        refuse_any(&[("coarse", is_sparse && self.coarse)], "is what l21 does already")?;
        if !is_sparse {
            let solving = [("tol", self.tol.is_some()), ("rho", self.rho.is_some())];
            refuse_any(&solving, "applies only when `method` is l21")?;
        }
        if !is_sparse && !self.coarse {
            let sparse = [("lambda", self.lambda.is_some()), ("lambda_share", self.lambda_share.is_some())];
            refuse_any(&sparse, "applies only when `method` is l21, or with `coarse`")?;
        }
        Limits::new(1e-6, 2000).overridden(self.tol, self.max_iter, self.time_limit)
    }
}
