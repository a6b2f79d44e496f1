//! Robust PCA as an experiment.

use std::path::{Path, PathBuf};

use rankfold_admm_core::Silent;
use rankfold_eval::pursuit::{Spectrum, absolute_misfit, observed_share, support_size};
use rankfold_eval::relative_error;
use rankfold_formats::ReadOptions;
use rankfold_formats::media::ClipOptions;
use rankfold_imaging::frames::Rendering;
use rankfold_linalg::{AnyMatrix, Mat, Scalar, c64};
use rankfold_synth::corrupted::{Corrupted, Parts};
use rankfold_synth::scene::Scene;
use rankfold_tasks::rpca::{self, Frames, Input, Options};
use rankfold_tasks::{Report, heatmap};
use serde::{Deserialize, Serialize};

use crate::{Exchange, Exhibit, Problem, Result, Scores};

/// Robust PCA. A program reads `data`, is told the usual `lambda`, and writes `low_rank` and `sparse`.
#[derive(Debug, Clone, Copy)]
pub struct Rpca;

/// Where the matrix comes from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Data {
    /// A generated low-rank matrix with errors.
    Corrupted(Corrupted),
    /// A generated video.
    Scene(Scene),
    /// A matrix or a video, whose true parts are not known.
    File {
        /// Its path, from the spec's folder.
        path: PathBuf,
        /// How to read a matrix.
        #[serde(default)]
        read: ReadOptions,
        /// How to read a video.
        #[serde(default)]
        clip: ClipOptions,
    },
}

/// A matrix to split.
#[derive(Debug, Clone)]
pub struct Instance {
    /// The matrix.
    pub input: Input,
    truth: Option<Split>,
}

/// A matrix's parts.
#[derive(Debug, Clone)]
pub struct Split {
    /// `L`.
    pub low_rank: AnyMatrix,
    /// `S`.
    pub sparse: AnyMatrix,
    /// The deviation of the dense noise, if it was modelled.
    pub noise: Option<f64>,
}

impl Instance {
    fn generated(Parts { data, low_rank, sparse }: Parts, noise: f64, frames: Option<Frames>) -> Self {
        let truth = Split { low_rank: low_rank.into(), sparse: sparse.into(), noise: Some(noise) };
        Self { input: Input { frames, ..Input::from_matrix(data.into()) }, truth: Some(truth) }
    }

    /// The usual λ. Every method's objective is taken at it, so that they can be compared.
    fn lambda(&self) -> f64 {
        let (data, (rows, cols)) = (&self.input.file.matrix, self.input.file.matrix.shape());
        (rankfold_linalg::with_matrix!(data, data => observed_share(data.as_ref())) * rows.max(cols) as f64)
            .sqrt()
            .recip()
    }

    fn measure<T: Scalar>(&self, found: &Split, scores: &mut Scores) -> Result<()> {
        let (low_rank, sparse): (Mat<T>, Mat<T>) = (found.low_rank.cast(), found.sparse.cast());
        if let Some(truth) = &self.truth {
            scores.set("error", relative_error(low_rank.as_ref(), truth.low_rank.cast().as_ref()));
            scores.set("sparse_error", relative_error(sparse.as_ref(), truth.sparse.cast().as_ref()));
            scores.set(
                "noise_error",
                found.noise.zip(truth.noise).map(|(found, truth)| (found / truth - 1.0).abs()),
            );
        }
        if scores.wants("support") || scores.wants("support_share") {
            let support = support_size(sparse.as_ref(), self.input.file.matrix.cast().as_ref()) as f64;
            scores.set("support", support);
            scores.set("support_share", support / (sparse.nrows() * sparse.ncols()) as f64);
        }
        if scores.wants("rank") || scores.wants("objective") {
            let spectrum = Spectrum::of(low_rank.as_ref())?;
            let misfit = absolute_misfit(self.input.file.matrix.cast().as_ref(), low_rank.as_ref());
            scores.set("rank", scores.wants("rank").then(|| spectrum.rank() as f64));
            scores.set("objective", spectrum.nuclear_norm() + self.lambda() * misfit);
        }
        Ok(())
    }
}

impl Problem for Rpca {
    const NAME: &str = "rpca";
    const METRICS: &[&str] = &[
        "error",
        "sparse_error",
        "rank",
        "support",
        "support_share",
        "objective",
        "noise",
        "noise_error",
        "least",
    ];
    const EXHIBITS: &[&str] = &["data", "low_rank", "sparse", "true_low_rank", "true_sparse"];

    type Data = Data;
    type Options = Options;
    type Instance = Instance;
    type Answer = Split;

    fn instance(data: &Data, seed: u64, folder: &Path) -> Result<Instance> {
        Ok(match data {
            Data::Corrupted(settings) => Instance::generated(settings.generate(seed)?, settings.noise, None),
            Data::Scene(scene) => {
                let frames =
                    Frames { width: scene.width, height: scene.height, channels: 1, white: 255, rate: 25.0 };
                Instance::generated(scene.generate(seed)?, scene.noise, Some(frames))
            }
            Data::File { path, read, clip } => {
                Instance { input: Input::read(&folder.join(path), read, clip)?, truth: None }
            }
        })
    }

    fn solve(instance: &Instance, options: &Options) -> Result<(Split, Report)> {
        let rpca::Output { low_rank, sparse, report, .. } = rpca::run(&instance.input, options, &mut Silent)?;
        Ok((Split { low_rank, sparse, noise: report.details["noise"].as_f64() }, report))
    }

    fn score(instance: &Instance, found: &Split, scores: &mut Scores) -> Result<()> {
        let data = &instance.input.file.matrix;
        if data.is_complex() {
            instance.measure::<c64>(found, scores)
        } else {
            instance.measure::<f64>(found, scores)
        }?;
        scores.set("noise", found.noise);
        scores.set("least", scores.wants("least").then(|| found.low_rank.cast::<f64>().min()).flatten());

        let show = |matrix: &AnyMatrix, rendering| -> Exhibit {
            match instance.input.frames {
                Some(frames) => frames.picture(matrix, data.shape().1 / 2, rendering).into(),
                None => heatmap(matrix).into(),
            }
        };
        scores.exhibit("data", || show(data, Rendering::Value));
        for (prefix, split) in
            [("", found)].into_iter().chain(instance.truth.iter().map(|truth| ("true_", truth)))
        {
            scores.exhibit(&format!("{prefix}low_rank"), || show(&split.low_rank, Rendering::Value));
            scores.exhibit(&format!("{prefix}sparse"), || show(&split.sparse, Rendering::Size));
        }
        Ok(())
    }

    fn export(instance: &Instance, exchange: &mut Exchange) -> Result<()> {
        exchange.tell("lambda", instance.lambda());
        exchange.write("data", &instance.input.file.matrix)
    }

    fn import(instance: &Instance, exchange: &Exchange) -> Result<Split> {
        let read = |name| exchange.read(name, Some(instance.input.file.matrix.shape()));
        Ok(Split {
            low_rank: read("low_rank")?,
            sparse: read("sparse")?,
            noise: exchange.report()["noise"].as_f64(),
        })
    }
}
