//! Imputation as an experiment.

use std::path::{Path, PathBuf};

use rankfold_admm_core::Silent;
use rankfold_eval::imputation::{Estimate, Filled};
use rankfold_eval::pursuit::Spectrum;
use rankfold_formats::{ReadOptions, read_table};
use rankfold_impute::Fills;
use rankfold_linalg::{Mat, Observed};
use rankfold_synth::tables::{Correlated, Mechanism, Questionnaire, Subspaces};
use rankfold_table::{Cell, Column, Table};
use rankfold_tasks::impute::{self, Options, coefficient_map, missingness_map};
use rankfold_tasks::{Report, overlay};
use rankfold_viz::{Colours, Heatmap};
use serde::{Deserialize, Serialize};

use crate::{Exchange, Problem, Result, Scores};

/// Imputation. A program reads `data`, in which categories are codes, is told which columns are `categorical`,
/// counting from one, and writes `filled`.
#[derive(Debug, Clone, Copy)]
pub struct Impute;

/// Where the whole table comes from. Generated columns are named `x1`, `x2` and so on.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Source {
    /// Points in a union of subspaces.
    Subspaces(Subspaces),
    /// Answers to a questionnaire.
    Questionnaire(Questionnaire),
    /// Gaussian columns, on which the slope of the last against the one before it is known.
    Correlated(Correlated),
    /// A real table. Its columns of words, or of two values, are scored as categories.
    File {
        /// Its path, from the spec's folder.
        path: PathBuf,
        /// How to read it.
        #[serde(default)]
        read: ReadOptions,
    },
}

/// A table, and how it loses cells.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    /// The table.
    pub table: Source,
    /// The share of its cells to hide.
    pub missing: f64,
    /// Which cells go.
    #[serde(default)]
    pub mechanism: Mechanism,
    /// The columns that `key_error` is over.
    #[serde(default)]
    pub key: Vec<String>,
}

/// A table with hidden cells.
#[derive(Debug, Clone)]
pub struct Instance {
    /// What a method sees.
    pub table: Table,
    /// The same as numbers, with NaN where a cell is missing.
    pub observed: Mat<f64>,
    truth: Mat<f64>,
    /// The words of each column that has any, in the order of their codes.
    words: Vec<Vec<String>>,
    categories: Vec<usize>,
    key: Vec<usize>,
    slope: Option<f64>,
}

/// A filled table, as numbers.
#[derive(Debug, Clone)]
pub struct Answer {
    /// The best guess.
    pub filled: Mat<f64>,
    /// Random completions, if any were drawn.
    pub draws: Vec<Mat<f64>>,
    /// The coefficient matrix of `hrmc`.
    pub coefficients: Option<Mat<f64>>,
    /// The error that the method expected of itself.
    pub held_back_error: Option<f64>,
}

impl From<Mat<f64>> for Answer {
    fn from(filled: Mat<f64>) -> Self {
        Self { filled, draws: Vec::new(), coefficients: None, held_back_error: None }
    }
}

fn code(column: &Column, row: usize, words: &[String]) -> f64 {
    match column.cell(row) {
        Cell::Number(number) if words.is_empty() => number,
        Cell::Missing => f64::NAN,
        _ => words.partition_point(|word| word.as_str() < column.text(row).trim()) as f64,
    }
}

fn distinct_texts(column: &Column) -> Vec<String> {
    let observed = (0..column.cells().len()).filter(|&row| column.cell(row) != Cell::Missing);
    let texts: std::collections::BTreeSet<&str> = observed.map(|row| column.text(row).trim()).collect();
    texts.into_iter().map(str::to_owned).collect()
}

impl Instance {
    fn new(mut table: Table, data: &Data, seed: u64) -> Result<Self> {
        let (mut words, mut categories) = (Vec::new(), Vec::new());
        for (j, column) in table.columns.iter().enumerate() {
            let (texts, has_words) = (distinct_texts(column), column.cells().contains(&Cell::Text));
            categories.extend((has_words || texts.len() <= 2).then_some(j));
            words.push(if has_words { texts } else { Vec::new() });
        }
        let truth = Mat::from_fn(table.rows(), words.len(), |i, j| code(&table.columns[j], i, &words[j]));
        let observed = data.mechanism.hide(truth.as_ref(), data.missing, seed)?;
        for (column, values) in table.columns.iter_mut().zip(observed.col_iter()) {
            let hidden: Vec<usize> = (0..values.nrows()).filter(|&row| values[row].is_nan()).collect();
            column.replace(&hidden, &Column::of_numbers("", hidden.iter().map(|_| f64::NAN)));
        }
        let unknown = |name| crate::Error::Other(format!("the key column {name:?} is not in the table"));
        let key = data
            .key
            .iter()
            .map(|name| table.position(name).ok_or_else(|| unknown(name)))
            .collect::<Result<_>>()?;
        let slope =
            if let Source::Correlated(settings) = &data.table { Some(settings.correlation) } else { None };
        Ok(Self { table, observed, truth, words, categories, key, slope })
    }

    fn with(&self, fills: &Fills) -> Mat<f64> {
        let mut filled = self.observed.clone();
        for column in &fills.columns {
            for (index, &row) in column.rows.iter().enumerate() {
                filled[(row, column.position)] = code(&column.cells, index, &self.words[column.position]);
            }
        }
        filled
    }

    /// The regression of the last column on the one before: pooled over the draws, or naively from one fill.
    fn estimate_slope(&self, answer: &Answer) -> Option<Estimate> {
        let x = self.truth.ncols().checked_sub(2)?;
        let slope = |table: &Mat<f64>| Estimate::slope(table.col_as_slice(x), table.col_as_slice(x + 1));
        match answer.draws.is_empty() {
            true => slope(&answer.filled),
            false => Estimate::pool(&answer.draws.iter().map(slope).collect::<Option<Vec<_>>>()?),
        }
    }
}

/// Low-rank completion of the standardised table, as a baseline. The settings are the options of `complete`,
/// and `centred`.
pub(super) fn low_rank(
    instance: &Instance,
    settings: &serde_json::Value,
) -> Result<(Answer, Option<Report>)> {
    let (started, mut settings) =
        (std::time::Instant::now(), settings.as_object().cloned().unwrap_or_default());
    let is_centred = settings.shift_remove("centred").is_none_or(|centred| centred == true);
    let options: rankfold_mc::Options = overlay(serde_json::json!(settings))?;
    let data = &instance.observed;
    let moments = |j: usize| {
        let seen = || data.col_as_slice(j).iter().filter(|x| !x.is_nan());
        let count = seen().count() as f64;
        let centre = if is_centred { seen().sum::<f64>() / count } else { 0.0 };
        (centre, (seen().map(|x| (x - centre).powi(2)).sum::<f64>() / count).sqrt().max(f64::MIN_POSITIVE))
    };
    let scales: Vec<(f64, f64)> = (0..data.ncols()).map(moments).collect();
    let standard =
        Mat::from_fn(data.nrows(), data.ncols(), |i, j| (data[(i, j)] - scales[j].0) / scales[j].1);
    let found = rankfold_mc::complete(&Observed::from_dense(standard.as_ref())?, &options)?;
    let cell = |i, j: usize| match data[(i, j)] {
        seen if !seen.is_nan() => seen,
        _ => scales[j].0 + scales[j].1 * found.predict(i, j),
    };
    let filled = Mat::from_fn(data.nrows(), data.ncols(), cell);
    Ok((filled.into(), Some(Report::new("impute", options.method, started, found.report))))
}

/// `hrmc` on the table's numbers, with no trial unless it must choose a preset. The settings are its options.
pub(super) fn hrmc_alone(
    instance: &Instance,
    settings: &serde_json::Value,
) -> Result<(Answer, Option<Report>)> {
    let (started, options) = (std::time::Instant::now(), overlay(settings.clone())?);
    let found = rankfold_hrmc::complete(instance.observed.as_ref(), &options)?;
    Ok((found.filled.into(), Some(Report::new("impute", impute::Method::Hrmc, started, found.report))))
}

impl Problem for Impute {
    const NAME: &str = "impute";
    const METRICS: &[&str] = &[
        "error",
        "rounded_error",
        "relative_error",
        "key_error",
        "wrong",
        "held_back_error",
        "in_range",
        "rank",
        "slope",
        "slope_error",
        "covered",
    ];
    const EXHIBITS: &[&str] = &["truth", "observed", "missingness", "filled", "coefficients"];

    type Data = Data;
    type Options = Options;
    type Instance = Instance;
    type Answer = Answer;

    fn instance(data: &Data, seed: u64, folder: &Path) -> Result<Instance> {
        let named = |matrix: Mat<f64>| {
            let column = |j: usize| Column::of_numbers(format!("x{}", j + 1), matrix.col(j).iter().copied());
            Table { columns: (0..matrix.ncols()).map(column).collect() }
        };
        let table = match &data.table {
            Source::Subspaces(settings) => named(settings.generate(seed)?),
            Source::Questionnaire(settings) => named(settings.generate(seed)?),
            Source::Correlated(settings) => named(settings.generate(seed)?),
            Source::File { path, read } => read_table(&folder.join(path), read)?.table,
        };
        Instance::new(table, data, seed)
    }

    fn solve(instance: &Instance, options: &Options) -> Result<(Answer, Report)> {
        let impute::Output { imputation, report } = impute::run(&instance.table, None, options, &mut Silent)?;
        let answer = Answer {
            filled: instance.with(&imputation.fills),
            draws: imputation.draws.iter().map(|draw| instance.with(draw)).collect(),
            held_back_error: imputation.quantity_error().map(|held_back| held_back.error),
            coefficients: imputation.representation.map(|found| found.coefficients),
        };
        Ok((answer, report))
    }

    fn score(instance: &Instance, answer: &Answer, scores: &mut Scores) -> Result<()> {
        let Instance { truth, observed, categories, key, .. } = instance;
        let filled =
            Filled { truth: truth.as_ref(), observed: observed.as_ref(), filled: answer.filled.as_ref() };
        let quantities = || (0..truth.ncols()).filter(|j| !categories.contains(j));
        let slope = instance.estimate_slope(answer).zip(instance.slope);
        let rounded = scores.wants("rounded_error").then(|| filled.rounded());
        let rounded_error = rounded.as_ref().and_then(|rounded| {
            Filled { filled: rounded.as_ref(), ..filled }.standardized_error(quantities())
        });
        for (name, value) in [
            ("error", filled.standardized_error(quantities())),
            ("rounded_error", rounded_error),
            ("relative_error", filled.relative_error()),
            ("key_error", filled.standardized_error(key.iter().copied())),
            ("wrong", filled.wrong_share(categories.iter().copied())),
            ("held_back_error", answer.held_back_error),
            ("in_range", filled.share_in_range()),
            ("slope", slope.map(|(found, _)| found.value)),
            ("slope_error", slope.map(|(found, _)| found.variance.sqrt())),
            ("covered", slope.map(|(found, truth)| f64::from(found.covers(truth)))),
        ] {
            scores.set(name, value.filter(|_| scores.wants(name)));
        }
        if scores.wants("rank") && answer.filled.is_all_finite() {
            scores.set("rank", Spectrum::of(answer.filled.as_ref())?.rank() as f64);
        }

        let range = Heatmap::new(truth.as_ref(), Colours::Sequential, "").range;
        for (name, matrix) in [("truth", truth), ("observed", observed), ("filled", &answer.filled)] {
            scores.exhibit(name, || Heatmap::within(matrix.as_ref(), Colours::Sequential, range, "value"));
        }
        scores.exhibit("missingness", || missingness_map(&instance.table));
        answer
            .coefficients
            .iter()
            .for_each(|found| scores.exhibit("coefficients", || coefficient_map(found.as_ref())));
        Ok(())
    }

    fn export(instance: &Instance, exchange: &mut Exchange) -> Result<()> {
        exchange.tell("categorical", instance.categories.iter().map(|j| j + 1).collect::<Vec<_>>());
        exchange.write("data", &instance.observed.clone().into())
    }

    fn import(instance: &Instance, exchange: &Exchange) -> Result<Answer> {
        Ok(exchange.read("filled", Some(instance.truth.shape()))?.cast().into())
    }
}
