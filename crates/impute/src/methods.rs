//! The entry point, and the methods other than the default.

use rankfold_admm_core::{Certificate, Driver, Limits, Observer, Report, Silent, Status};
use rankfold_linalg::random::seeded;
use rankfold_linalg::{Error, Mat, Result, map};
use rankfold_table::Table;

use crate::assess::{Place, folds, score, typical_values, without};
use crate::chained::{self, DEFAULT_CHAINS, DEFAULT_ROUNDS};
use crate::coding::{Coding, Style};
use crate::columns::{Data, is_among};
use crate::fills::Guesses;
use crate::{Fills, Imputation, Method, Options, Representation, blend};

/// The most features: one for each quantity, and one for each category of a column but its commonest. Time
/// grows with their cube.
pub const MAX_FEATURES: usize = 2000;

/// Fills the missing cells of a table with one record a row.
pub fn impute(table: &Table, options: &Options) -> Result<Imputation> {
    impute_observed(table, options, &mut Silent)
}

/// [`impute`], with an observer of its iterations.
pub fn impute_observed(table: &Table, options: &Options, observer: &mut dyn Observer) -> Result<Imputation> {
    options.check()?;
    let data = Data::infer(table, options)?;
    let style = if options.method == Method::Hrmc { Style::Raw } else { Style::Standard };
    let coding = Coding::new(&data.variables, &data.values, style);
    match (options.method, coding.width()) {
        (Method::Mean, _) => {}
        (_, 0) => {
            return Err(Error::input("no column varies, so there is nothing to learn: use `method` mean"));
        }
        (_, width) if width > MAX_FEATURES => {
            return Err(Error::input(format!(
                "the columns and their categories make {width} features, and the limit is {MAX_FEATURES}: leave \
                 some out with `exclude`"
            )));
        }
        (Method::Auto, _) => return blend::impute(table, &data, coding, options, observer),
        _ => {}
    }
    let held_back = folds(data.values.as_ref(), &coding, 0, &mut seeded(options.seed)).swap_remove(0);
    let job = Job { table, data, coding, held_back, options };
    match options.method {
        Method::Hrmc => job.hrmc(observer),
        Method::Chained => job.chained(observer),
        _ => Ok(job.mean()),
    }
}

struct Job<'a> {
    table: &'a Table,
    data: Data,
    coding: Coding,
    held_back: Vec<Place>,
    options: &'a Options,
}

impl Job<'_> {
    fn fills(&self, guess: impl Fn(Place) -> f64) -> Fills {
        let values = &self.data.values;
        let column = |j| {
            (0..values.nrows())
                .map(|row| (row, j))
                .filter(|&place| values[place].is_nan())
                .map(&guess)
                .collect()
        };
        let guesses: Guesses = (0..values.ncols()).map(column).collect();
        Fills::new(self.table, &self.data, &guesses, None, self.options.fractional)
    }

    /// `trial` guesses a cell without having seen those that are held back.
    fn finish(
        &self,
        guess: impl Fn(Place) -> f64,
        trial: impl Fn(Place) -> f64,
        report: Report,
    ) -> Imputation {
        let Self { table, data, coding, held_back, options } = self;
        let guesses: Vec<_> = held_back.iter().map(|&place| (place, trial(place))).collect();
        let scores = score(&data.variables, coding, data.values.as_ref(), &guesses, options.fractional);
        Imputation::new(table, (data, coding), self.fills(guess), &scores, options, report)
    }

    /// Reads values off features × records.
    fn decoder(&self, features: Mat<f64>, within_range: bool) -> impl Fn(Place) -> f64 {
        let spans = self.coding.spans();
        move |(row, j)| {
            let (coder, own) = (&self.coding.coders[j], &features.col_as_slice(row)[spans[j].clone()]);
            if within_range { coder.decode_within(own) } else { coder.decode(own) }
        }
    }

    fn mean(&self) -> Imputation {
        let typical = typical_values(&self.data.variables, &self.coding, self.data.values.as_ref());
        let guess = |(_, j): Place| typical[j].0;
        self.finish(guess, guess, Report::direct(Status::Converged, None, None))
    }

    fn chained(&self, observer: &mut dyn Observer) -> Result<Imputation> {
        let Options { max_iter, time_limit, draws, seed, .. } = *self.options;
        let limits = Limits::new(0.5, DEFAULT_ROUNDS).overridden(None, max_iter, time_limit)?;
        let (rounds, count) = (limits.max_iter, draws.unwrap_or(DEFAULT_CHAINS));
        let mut driver = Driver::new(Limits { max_iter: usize::MAX, ..limits }, observer);
        let values = self.data.values.as_ref();
        let (chains, status) = chained::run(&self.coding, values, (count, rounds), seed, &mut driver)?;
        let thinned = without(values, &self.held_back);
        let trial_size = (count.min(DEFAULT_CHAINS), rounds);
        let (trials, _) = chained::run(&self.coding, thinned.as_ref(), trial_size, seed, &mut driver)?;

        let mean = |chains: &[Mat<f64>]| {
            let sum = chains[1..].iter().fold(chains[0].clone(), |sum, chain| sum + chain);
            self.decoder(map(sum.as_ref(), |x| x / chains.len() as f64), true)
        };
        let imputation =
            self.finish(mean(&chains), mean(&trials), driver.report(status, Certificate::default()));
        let draws =
            chains.into_iter().take(draws.unwrap_or(0)).map(|chain| self.fills(self.decoder(chain, true)));
        Ok(Imputation { draws: draws.collect(), ..imputation })
    }

    fn hrmc(&self, observer: &mut dyn Observer) -> Result<Imputation> {
        let spans = self.coding.spans();
        let variables = || self.data.variables.iter().zip(&spans);
        let key = variables()
            .filter(|pair| is_among(&pair.0.name, &self.options.key))
            .flat_map(|pair| pair.1.clone());
        let features_of = |&(row, j): &Place| spans[j].clone().map(move |feature| (row, feature));
        let held_back: Vec<_> = self.held_back.iter().flat_map(features_of).collect();
        let features = self.coding.encode(self.data.values.as_ref());
        let options = self.options.for_hrmc(key.collect());
        let found = rankfold_hrmc::complete_observed(features.transpose(), &held_back, &options, observer)?;

        let rankfold_hrmc::Completion { filled, coefficients, settings, preset, trials, trial, report } =
            found;
        let decoder = |table: &Mat<f64>| self.decoder(map(table.transpose(), |x| x), settings.centred);
        let imputation = self.finish(decoder(&filled), decoder(trial.as_ref().unwrap_or(&filled)), report);
        let items = match settings.by_records {
            true => (1..=self.table.rows()).map(|row| row.to_string()).collect(),
            false => {
                variables().flat_map(|(variable, span)| variable.feature_names().take(span.len())).collect()
            }
        };
        let representation = Some(Representation { preset, settings, trials, items, coefficients });
        Ok(Imputation { representation, ..imputation })
    }
}
