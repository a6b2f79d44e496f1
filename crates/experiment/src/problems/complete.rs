//! Matrix completion as an experiment.

mod score;

use std::path::{Path, PathBuf};

use rankfold_admm_core::Silent;
use rankfold_formats::ReadOptions;
use rankfold_formats::media::read_image;
use rankfold_linalg::random::seeded;
use rankfold_linalg::{Mat, Observed, product};
use rankfold_synth::completion::{Holes, Ratings, Sample, Sampled};
use rankfold_tasks::Report;
use rankfold_tasks::complete::{self, Entries, Input, Model, Options, PictureForm};
use serde::{Deserialize, Serialize};

use super::recommend::{read_ratings, split, write_entries};
use crate::{Error, Exchange, Problem, Result, Scores};

/// Completion of a real matrix. A program reads `entries`, whose rows are a row, a column (both from zero) and
/// a value, and is told the `shape`. It writes `left` and `right`, whose product `left·rightᵀ` is its answer,
/// and `penalty` if it has a λ. For a picture it writes the `filled` matrix instead.
#[derive(Debug, Clone, Copy)]
pub struct Complete;

/// Where the entries come from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Data {
    /// A generated low-rank matrix.
    Sampled(Sampled),
    /// Generated ratings, of which a tenth is held back.
    Ratings(Ratings),
    /// A matrix with missing entries. A tenth of the others is held back.
    File {
        /// Its path, from the spec's folder.
        path: PathBuf,
        /// How to read it.
        #[serde(default)]
        read: ReadOptions,
    },
    /// All of a table of ratings, less their mean.
    CentredRatings {
        /// Its path, from the spec's folder.
        path: PathBuf,
    },
    /// A grey picture that loses pixels.
    Picture {
        /// Its path, from the spec's folder.
        path: PathBuf,
        /// How it loses them.
        #[serde(default)]
        holes: Holes,
        /// The share that is lost at random. The default is half.
        #[serde(default)]
        lost: Option<f64>,
        /// The part to keep, as top, left, height and width.
        #[serde(default)]
        crop: Option<(usize, usize, usize, usize)>,
    },
}

/// A matrix, whole or as factors.
#[derive(Debug, Clone)]
pub enum Matrix {
    /// `left·rightᵀ`.
    Factors([Mat<f64>; 2]),
    /// Every entry.
    Dense(Mat<f64>),
}

impl Matrix {
    fn at(&self, row: usize, col: usize) -> f64 {
        match self {
            Self::Factors([left, right]) => (0..left.ncols()).map(|k| left[(row, k)] * right[(col, k)]).sum(),
            Self::Dense(matrix) => matrix[(row, col)],
        }
    }

    fn dense(&self) -> Mat<f64> {
        match self {
            Self::Factors([left, right]) => product(left.as_ref(), right.transpose()),
            Self::Dense(matrix) => matrix.clone(),
        }
    }
}

/// Entries to complete.
#[derive(Debug, Clone)]
pub struct Instance {
    /// The entries.
    pub input: Input,
    truth: Option<Matrix>,
    held_back: Option<Observed<f64>>,
}

impl Instance {
    fn new(observed: Observed<f64>, truth: Option<Matrix>, held_back: Option<Observed<f64>>) -> Self {
        Self { input: Entries::Real(observed).into(), truth, held_back }
    }

    /// The observed entries.
    pub fn observed(&self) -> &Observed<f64> {
        match &self.input.entries {
            Entries::Real(observed) => observed,
            Entries::Complex(_) => unreachable!("an instance is built from real entries"),
        }
    }
}

/// A method's estimate.
#[derive(Debug, Clone)]
pub struct Answer {
    /// Every entry's estimate.
    pub matrix: Matrix,
    /// The λ at which to take the objective.
    pub lambda: Option<f64>,
    /// The rank, without any offsets.
    pub rank: Option<usize>,
    /// Whether the method gave a warning, if it can.
    pub warned: Option<bool>,
}

impl Problem for Complete {
    const NAME: &str = "complete";
    const METRICS: &[&str] = score::METRICS;
    const EXHIBITS: &[&str] = score::EXHIBITS;

    type Data = Data;
    type Options = Options;
    type Instance = Instance;
    type Answer = Answer;

    fn instance(data: &Data, seed: u64, folder: &Path) -> Result<Instance> {
        Ok(match data {
            Data::Sampled(settings) => {
                let Sample { observed, left, right } = settings.generate(seed)?;
                Instance::new(observed, Some(Matrix::Factors([left, right])), None)
            }
            Data::Ratings(settings) => {
                let Sample { observed, left, right } = settings.generate(seed)?;
                let (kept, held_back) = split(&observed, &mut seeded(seed));
                Instance::new(kept, Some(Matrix::Factors([left, right])), Some(held_back))
            }
            Data::File { path, read } => {
                let Entries::Real(observed) = Input::read(&folder.join(path), read, None)?.entries else {
                    return Err(Error::Other(format!(
                        "{}: experiments take only real matrices",
                        path.display()
                    )));
                };
                let (kept, held_back) = split(&observed, &mut seeded(seed));
                Instance::new(kept, None, Some(held_back))
            }
            Data::CentredRatings { path } => {
                let ratings = read_ratings(&folder.join(path))?;
                let mean = ratings.values().iter().sum::<f64>() / ratings.count() as f64;
                Instance::new(ratings.map(|_, _, rating| rating - mean), None, None)
            }
            Data::Picture { path, holes, lost, crop } => {
                let (form, whole) = PictureForm::of(&read_image(&folder.join(path))?.into_grey());
                let (top, left, height, width) = crop.unwrap_or((0, 0, form.height, form.width));
                if top.saturating_add(height) > form.height || left.saturating_add(width) > form.width {
                    return Err(Error::Other(format!(
                        "the crop leaves the {}×{} picture",
                        form.height, form.width
                    )));
                }
                let truth = whole.submatrix(top, left, height, width).to_owned();
                let holes = holes.generate(height, width, lost.unwrap_or(0.5), seed)?;
                let damaged =
                    Mat::from_fn(
                        height,
                        width,
                        |i, j| if holes[(i, j)] == 0.0 { truth[(i, j)] } else { f64::NAN },
                    );
                let mut instance =
                    Instance::new(Observed::from_dense(damaged.as_ref())?, Some(Matrix::Dense(truth)), None);
                instance.input.picture = Some(PictureForm { width, height, ..form });
                instance
            }
        })
    }

    fn solve(instance: &Instance, options: &Options) -> Result<(Answer, Report)> {
        let output = complete::run(&instance.input, options, &mut Silent)?;
        let (matrix, lambda, rank) = match &output.model {
            Model::Real(found) if instance.input.picture.is_none() => {
                (Matrix::Factors(found.factors()), found.lambda, Some(found.low_rank.rank()))
            }
            _ => (Matrix::Dense(output.filled(&instance.input).cast()), None, None),
        };
        Ok((Answer { matrix, lambda, rank, warned: Some(!output.report.warnings.is_empty()) }, output.report))
    }

    fn score(instance: &Instance, answer: &Answer, scores: &mut Scores) -> Result<()> {
        score::score(instance, answer, scores)
    }

    fn export(instance: &Instance, exchange: &mut Exchange) -> Result<()> {
        write_entries(instance.observed(), exchange)
    }

    fn import(instance: &Instance, exchange: &Exchange) -> Result<Answer> {
        let (rows, cols) = instance.input.shape();
        let matrix = if instance.input.picture.is_some() {
            Matrix::Dense(exchange.read("filled", Some((rows, cols)))?.cast())
        } else {
            let rank = exchange.read("left", None)?.shape().1;
            Matrix::Factors([
                exchange.read("left", Some((rows, rank)))?.cast(),
                exchange.read("right", Some((cols, rank)))?.cast(),
            ])
        };
        let lambda = exchange.read("penalty", Some((1, 1))).ok().map(|penalty| penalty.cast()[(0, 0)]);
        Ok(Answer { matrix, lambda, rank: None, warned: None })
    }
}
