//! The `rankfold` command.

mod commands;
mod flags;
mod session;
mod terminal;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};
use rankfold_experiment::Error;

use crate::commands::Command;

/// Recovers matrices from incomplete or corrupted data.
///
/// A file's extension gives its format. Every output is optional: a command with none just reports.
#[derive(Debug, Parser)]
#[command(name = "rankfold", version, after_long_help = EXIT_CODES, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

const EXIT_CODES: &str = "Exit codes:
  0  Solved or converged
  1  Bad input or a failure; no output was created or changed
  2  Wrong usage
  3  Stopped early; the best answer so far was written
  4  --check found a number that moved";

/// How a command ended, as its exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    StoppedEarly = 3,
    Moved = 4,
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// Flags reach the solvers as JSON, where a number that is not finite would pass for a flag that was not given.
fn parse_arguments() -> Result<Arguments, clap::Error> {
    let matches = Arguments::command().try_get_matches()?;
    if let Some((_, flags)) = matches.subcommand() {
        let numbers = |name: &str| flags.try_get_many::<f64>(name).ok().flatten().into_iter().flatten();
        if let Some(name) = flags.ids().find(|name| numbers(name.as_str()).any(|number| !number.is_finite()))
        {
            let message = format!("--{} must be a finite number\n", name.as_str().replace('_', "-"));
            return Err(clap::Error::raw(ErrorKind::ValueValidation, message));
        }
    }
    Arguments::from_arg_matches(&matches)
}

fn main() -> ExitCode {
    let Arguments { command, threads } = parse_arguments().unwrap_or_else(|error| error.exit());
    rankfold_linalg::memory::keep_freed();
    // The main thread is one of the pool's, so that one thread means one core.
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).use_current_thread();
    let started = pool.build_global().map_err(|cause| Error::Other(format!("cannot start threads: {cause}")));
    let exit = started.and_then(|()| command.run()).unwrap_or_else(|error| {
        terminal::tell("error", &error.to_string());
        use rankfold_tasks::Error::{Solver, Usage};
        match error {
            Error::Task(Usage(_) | Solver(rankfold_linalg::Error::Option { .. })) => Exit::Usage,
            _ => Exit::Failure,
        }
    });
    ExitCode::from(exit as u8)
}
