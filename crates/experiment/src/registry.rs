//! The problems and the Rust methods that specs can name.

use std::any::Any;
use std::marker::PhantomData;
use std::path::Path;

use indexmap::IndexMap;
use rankfold_tasks::{Report, suggestion};
use serde::Deserialize;
use serde_json::Value;

use crate::problem::COMMON_METRICS;
use crate::spec::{Fault, Spec, parse_typed};
use crate::{Error, Exchange, Problem, Result, Scores, problems};

/// An instance or an answer of whichever problem is running.
pub(crate) type Opaque = Box<dyn Any>;
type Solver = Box<dyn Fn(&Opaque, &Value) -> Result<(Opaque, Option<Report>)> + Sync>;

type Program = Box<dyn Fn(&Path) -> Result<()> + Sync>;

/// The problems, and any methods added to them. The default holds the built-in problems.
pub struct Registry {
    problems: IndexMap<&'static str, Box<dyn AnyProblem>>,
    methods: IndexMap<(&'static str, String), Solver>,
    programs: IndexMap<String, Program>,
}

impl Default for Registry {
    fn default() -> Self {
        problems::register(Self {
            problems: IndexMap::new(),
            methods: IndexMap::new(),
            programs: IndexMap::new(),
        })
    }
}

impl Registry {
    /// Adds a problem.
    pub fn with_problem<P: Problem>(mut self) -> Self {
        self.problems.insert(P::NAME, Box::new(Typed::<P>(PhantomData)));
        self
    }

    /// Adds a method that a spec runs as `registered: "name"`. It gets the method's `settings`, and may return
    /// a report for its status, iterations and history.
    pub fn with_method<P: Problem>(
        mut self,
        name: &str,
        solve: impl Fn(&P::Instance, &Value) -> Result<(P::Answer, Option<Report>)> + Sync + 'static,
    ) -> Self {
        let erased = move |instance: &Opaque, settings: &Value| {
            solve(unwrap(instance), settings).map(|(answer, report)| (Box::new(answer) as Opaque, report))
        };
        self.methods.insert((P::NAME, name.to_owned()), Box::new(erased));
        self
    }

    /// Adds a method, for any problem, that a spec runs as `registered: "name"`. Like an outside program, it
    /// is given the folder of an [`Exchange`].
    pub fn with_program(mut self, name: &str, run: impl Fn(&Path) -> Result<()> + Sync + 'static) -> Self {
        self.programs.insert(name.to_owned(), Box::new(run));
        self
    }

    pub(crate) fn program(&self, name: &str) -> Option<&Program> {
        self.programs.get(name)
    }

    pub(crate) fn problem(&self, name: &str) -> Result<&dyn AnyProblem, Fault> {
        let advice = || suggestion(name, self.problems.keys().copied());
        let problem = self.problems.get(name).map(Box::as_ref);
        problem.ok_or_else(|| Fault::about(name, format!("there is no problem {name:?}: {}", advice())))
    }

    pub(crate) fn method(&self, problem: &str, name: &str) -> Result<&Solver, Fault> {
        let methods = || self.methods.iter().filter(|((of, _), _)| *of == problem);
        let advice = || {
            suggestion(
                name,
                methods().map(|((_, name), _)| name).chain(self.programs.keys()).map(String::as_str),
            )
        };
        let method = methods().find(|((_, known), _)| known == name).map(|(_, solver)| solver);
        method.ok_or_else(|| Fault::about(name, format!("no method is registered as {name:?}: {}", advice())))
    }
}

/// A [`Problem`] with its types hidden, so that the runner is written and compiled once.
pub(crate) trait AnyProblem: Sync {
    fn parse(&self, source: &str) -> Result<Spec, Fault>;
    fn metrics(&self) -> Vec<&'static str>;
    fn exhibits(&self) -> &'static [&'static str];
    fn check(&self, data: &Value, options: &Value) -> serde_json::Result<()>;
    fn instance(&self, data: &Value, seed: u64, folder: &Path) -> Result<Opaque>;
    fn solve(&self, instance: &Opaque, options: &Value) -> Result<(Opaque, Report)>;
    fn score(&self, instance: &Opaque, answer: &Opaque, scores: &mut Scores) -> Result<()>;
    fn export(&self, instance: &Opaque, exchange: &mut Exchange) -> Result<()>;
    fn import(&self, instance: &Opaque, exchange: &Exchange) -> Result<Opaque>;
}

struct Typed<P>(PhantomData<fn() -> P>);

fn unwrap<T: 'static>(opaque: &Opaque) -> &T {
    opaque.downcast_ref().expect("a problem is handed only its own values")
}

fn typed<T: for<'de> Deserialize<'de>>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(Error::other)
}

impl<P: Problem> AnyProblem for Typed<P> {
    fn parse(&self, source: &str) -> Result<Spec, Fault> {
        parse_typed::<P::Data, P::Options>(source)
    }

    fn metrics(&self) -> Vec<&'static str> {
        [P::METRICS, &COMMON_METRICS].concat()
    }

    fn exhibits(&self) -> &'static [&'static str] {
        P::EXHIBITS
    }

    fn check(&self, data: &Value, options: &Value) -> serde_json::Result<()> {
        P::Data::deserialize(data).and(P::Options::deserialize(options)).map(drop)
    }

    fn instance(&self, data: &Value, seed: u64, folder: &Path) -> Result<Opaque> {
        Ok(Box::new(P::instance(&typed(data)?, seed, folder)?))
    }

    fn solve(&self, instance: &Opaque, options: &Value) -> Result<(Opaque, Report)> {
        let (answer, report) = P::solve(unwrap(instance), &typed(options)?)?;
        Ok((Box::new(answer), report))
    }

    fn score(&self, instance: &Opaque, answer: &Opaque, scores: &mut Scores) -> Result<()> {
        P::score(unwrap(instance), unwrap(answer), scores)
    }

    fn export(&self, instance: &Opaque, exchange: &mut Exchange) -> Result<()> {
        P::export(unwrap(instance), exchange)
    }

    fn import(&self, instance: &Opaque, exchange: &Exchange) -> Result<Opaque> {
        Ok(Box::new(P::import(unwrap(instance), exchange)?))
    }
}
