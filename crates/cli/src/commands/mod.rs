//! The subcommands, each a thin layer over a task.

mod complete;
mod doa;
mod example;
mod experiments;
mod impute;
mod mmv;
mod recommend;
mod rpca;

use clap::{CommandFactory, Subcommand};

use crate::{Arguments, Exit, Result, terminal};

#[derive(Debug, Subcommand)]
pub enum Command {
    Rpca(Box<rpca::Arguments>),
    Complete(Box<complete::Arguments>),
    Recommend(Box<recommend::Arguments>),
    Mmv(Box<mmv::Arguments>),
    Doa(Box<doa::Arguments>),
    Impute(Box<impute::Arguments>),
    Run(experiments::Run),
    Merge(experiments::Merge),
    Draw(experiments::Draw),
    Example(example::Arguments),
    /// Print a script that completes this command in a shell
    #[command(after_help = "Example:\n  source <(rankfold completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Rpca(arguments) => arguments.run(),
            Self::Complete(arguments) => arguments.run(),
            Self::Recommend(arguments) => arguments.run(),
            Self::Mmv(arguments) => arguments.run(),
            Self::Doa(arguments) => arguments.run(),
            Self::Impute(arguments) => arguments.run(),
            Self::Run(arguments) => arguments.run(),
            Self::Merge(arguments) => arguments.run(),
            Self::Draw(arguments) => arguments.run(),
            Self::Example(arguments) => arguments.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "rankfold", &mut script);
                terminal::print(String::from_utf8_lossy(&script));
                Ok(Exit::Success)
            }
        }
    }
}
