//! Completion by self-representation, and the choice of its preset.

use rand::seq::IndexedRandom;
use rankfold_admm_core::{Certificate, Driver, Geometric, Observer, PenaltySchedule, Report, Silent, Status};
use rankfold_linalg::random::seeded;
use rankfold_linalg::{Error, Mat, MatRef, Result, map};
use rankfold_prox_ops::{Columnwise, Entrywise, Penalty, Prox};

use crate::scaling::{Scaling, Summary};
use crate::sweep::Sweep;
use crate::{Options, Preset, Settings};

/// The most items that may represent each other. The iterates are items × items, and take 400 MB at this size.
pub const MAX_ITEMS: usize = 5000;
/// Past this many records, a preset in which they represent each other is used only when it is named.
const MAX_TRIED_RECORDS: usize = 2000;
/// One observed cell in this many is held back. More makes a trial unlike the real problem.
const HELD_BACK_ONE_IN: usize = 10;
/// Fewer cells cannot rank the presets, and `survey` is the safe one.
const MIN_HELD_BACK: usize = 10;
/// `subspaces` takes five times the sweeps. It is tried only if `clustered` has this share of the error of
/// `survey`, or less, or if either misses by under [`SMALL_ERROR`] deviations.
const PROMISING_SHARE: f64 = 0.9;
const SMALL_ERROR: f64 = 0.4;
/// The penalty's cap, over its first value.
const MAX_GROWTH: f64 = 1e6;

/// A completed table, and how it was reached.
#[derive(Debug, Clone)]
pub struct Completion {
    /// The table, with its observed cells as they were.
    pub filled: Mat<f64>,
    /// `C`. Its column `j` holds the weights with which the other items make up item `j`. The items are the
    /// records or the variables, as [`Settings::by_records`] says.
    pub coefficients: Mat<f64>,
    /// The parameters that were used.
    pub settings: Settings,
    /// The preset that they started from, if any.
    pub preset: Option<Preset>,
    /// Each preset that was tried, and its root mean square error on held-back cells, in column deviations.
    pub trials: Vec<(Preset, f64)>,
    /// The table as the chosen preset filled it without the held-back cells.
    pub trial: Option<Mat<f64>>,
    /// How the run ended. The problem is not convex, so the best is [`Status::Converged`].
    pub report: Report,
}

/// The parts of the method that can be swapped.
pub struct Operators<'a> {
    /// The prox of the norm on `C`.
    pub coefficients: &'a mut dyn Prox<f32>,
    /// The prox of the norm on `E`, with its weight λ.
    pub errors: &'a mut dyn Prox<f32>,
    /// How μ changes.
    pub schedule: &'a mut dyn PenaltySchedule,
}

/// Fills the NaN cells of a records × variables table.
pub fn complete(data: MatRef<f64>, options: &Options) -> Result<Completion> {
    let held_back = if options.preset.is_none() { hold_back(data, options.seed) } else { Vec::new() };
    complete_observed(data, &held_back, options, &mut Silent)
}

/// [`complete`] with an observer, and with the caller's choice of observed cells, as (record, variable), to
/// hold back from the trials. With no such cells there is no trial.
pub fn complete_observed(
    data: MatRef<f64>,
    held_back: &[(usize, usize)],
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Completion> {
    check(data)?;
    let mut driver = Driver::new(options.check(data.ncols())?, observer);
    let thinned = without(data, held_back)?;
    let summaries = Summary::of_columns(data);
    let error = |filled: &Mat<f64>| {
        let varying = held_back.iter().filter(|cell| summaries[cell.1].deviation > 0.0);
        let squares =
            varying.map(|&cell| ((filled[cell] - data[cell]) / summaries[cell.1].deviation).powi(2));
        (squares.sum::<f64>() / held_back.len() as f64).sqrt()
    };

    let mut trials = Vec::new();
    let mut best: Option<(Preset, f64, Mat<f64>)> = None;
    while let Some(preset) = next_trial(&trials, data.shape(), held_back.len(), options) {
        let filled = run_preset(thinned.as_ref(), preset, options, &mut driver)?.filled;
        let error = error(&filled);
        trials.push((preset, error));
        best = best.filter(|best| best.1 <= error).or(Some((preset, error, filled)));
        if let (Some(status), Some((preset, _, trial))) = (driver.exhausted(), &best) {
            // One more sweep from zero would be far worse than the trial's answer.
            let run = run_preset(data, *preset, options, &mut driver)?;
            let cell = |i, j| if data[(i, j)].is_nan() { trial[(i, j)] } else { data[(i, j)] };
            let filled = Mat::from_fn(data.nrows(), data.ncols(), cell);
            let run = Run { filled, status, certificate: Certificate::default(), ..run };
            return Ok(Completion {
                trials,
                trial: Some(trial.clone()),
                ..run.finish(Some(*preset), driver)
            });
        }
    }
    let preset = best.as_ref().map(|best| best.0).or(options.preset).unwrap_or(Preset::Survey);
    let run = run_preset(data, preset, options, &mut driver)?;
    Ok(Completion { trials, trial: best.map(|best| best.2), ..run.finish(Some(preset), driver) })
}

/// One run with the caller's own settings and operators. Of `options` it reads the blocks, the scales and
/// the limits.
pub fn complete_with(
    data: MatRef<f64>,
    settings: Settings,
    operators: Operators,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<Completion> {
    check(data)?;
    let mut driver = Driver::new(options.check(data.ncols())?, observer);
    Ok(run(data, settings, operators, options, &mut driver)?.finish(None, driver))
}

fn check(data: MatRef<f64>) -> Result<()> {
    if data.nrows() == 0 || data.ncols() == 0 {
        return Err(Error::input("the table has no cells"));
    }
    for (j, column) in data.col_iter().enumerate() {
        if let Some(i) = column.iter().position(|x| x.is_infinite()) {
            return Err(Error::input(format!("row {}, column {} is infinite", i + 1, j + 1)));
        }
        if column.iter().all(|x| x.is_nan()) {
            return Err(Error::input(format!("column {} has no observed cell", j + 1)));
        }
    }
    Ok(())
}

fn hold_back(data: MatRef<f64>, seed: u64) -> Vec<(usize, usize)> {
    let generator = &mut seeded(seed);
    let mut cells = Vec::new();
    for j in 0..data.ncols() {
        let seen: Vec<usize> = (0..data.nrows()).filter(|&i| !data[(i, j)].is_nan()).collect();
        cells.extend(seen.sample(generator, seen.len() / HELD_BACK_ONE_IN).map(|&i| (i, j)));
    }
    cells
}

fn without(data: MatRef<f64>, held_back: &[(usize, usize)]) -> Result<Mat<f64>> {
    let mut thinned = data.to_owned();
    for &(i, j) in held_back {
        if i >= data.nrows() || j >= data.ncols() || data[(i, j)].is_nan() {
            return Err(Error::input(format!("held-back cell ({i}, {j}) is not an observed one")));
        }
        thinned[(i, j)] = f64::NAN;
    }
    check(thinned.as_ref())?;
    Ok(thinned)
}

fn next_trial(
    trials: &[(Preset, f64)],
    (records, variables): (usize, usize),
    held_back: usize,
    options: &Options,
) -> Option<Preset> {
    match *trials {
        _ if held_back == 0 => None,
        [] if variables > MAX_ITEMS => options.preset.or(Some(Preset::Clustered)),
        [] => options.preset.or(Some(Preset::Survey)),
        _ if options.preset.is_some() || held_back < MIN_HELD_BACK || records > MAX_TRIED_RECORDS => None,
        [(Preset::Survey, _)] => Some(Preset::Clustered),
        [(_, survey), (_, clustered)] => {
            let promising = clustered <= PROMISING_SHARE * survey || clustered.min(survey) < SMALL_ERROR;
            promising.then_some(Preset::Subspaces)
        }
        _ => None,
    }
}

struct Run {
    filled: Mat<f64>,
    coefficients: Mat<f32>,
    settings: Settings,
    status: Status,
    certificate: Certificate,
}

impl Run {
    fn finish(self, preset: Option<Preset>, driver: Driver) -> Completion {
        let Self { filled, settings, .. } = self;
        // Adding zero turns the −0 that thresholding leaves into 0.
        let (coefficients, report) = (
            map(self.coefficients.as_ref(), |c| f64::from(c) + 0.0),
            driver.report(self.status, self.certificate),
        );
        Completion { filled, coefficients, settings, preset, trials: Vec::new(), trial: None, report }
    }
}

fn run_preset(data: MatRef<f64>, preset: Preset, options: &Options, driver: &mut Driver) -> Result<Run> {
    let settings = options.settings(preset);
    let operators = Operators {
        coefficients: &mut *entrywise(options.penalty),
        errors: &mut Columnwise::new(options.error_penalty.unwrap_or(Penalty::Soft).rule(settings.lambda)),
        schedule: &mut Geometric { growth: settings.growth, limit: MAX_GROWTH * settings.mu },
    };
    run(data, settings, operators, options, driver)
}

/// The usual rule is named outright, since a boxed one would cost a call for each of the many coefficients.
fn entrywise(penalty: Option<Penalty>) -> Box<dyn Prox<f32>> {
    match penalty {
        None | Some(Penalty::Soft) => Box::new(Entrywise::new(rankfold_prox_ops::Soft { lambda: 1.0 })),
        Some(other) => Box::new(Entrywise::new(other.rule(1.0))),
    }
}

fn run(
    data: MatRef<f64>,
    settings: Settings,
    operators: Operators,
    options: &Options,
    driver: &mut Driver,
) -> Result<Run> {
    let (count, noun) =
        if settings.by_records { (data.nrows(), "records") } else { (data.ncols(), "variables") };
    if count > MAX_ITEMS {
        return Err(Error::input(format!(
            "{count} {noun} would represent each other, and the limit is {MAX_ITEMS}: choose another `preset`"
        )));
    }
    let scaling = Scaling::new(data, settings, options.raw_scales);
    let mut sweep = Sweep::new(scaling.items(), settings, options.blocks(data.ncols()), operators);
    let (status, certificate) = driver.run(&mut sweep, driver.limits().tol)?;
    Ok(Run { filled: scaling.fill(sweep.x.as_ref()), coefficients: sweep.c, settings, status, certificate })
}
