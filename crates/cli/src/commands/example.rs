//! `rankfold example`.

use clap::Args;

use crate::{Exit, Result, terminal};

const STARTERS: &[(&str, &str)] = &[
    ("rpca", include_str!("../../specs/rpca.ron")),
    ("complete", include_str!("../../specs/complete.ron")),
    ("mmv", include_str!("../../specs/mmv.ron")),
    ("doa", include_str!("../../specs/doa.ron")),
    ("impute", include_str!("../../specs/impute.ron")),
];

/// Print a starter spec, or list them
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  rankfold example rpca > rpca.ron")]
pub struct Arguments {
    /// The problem
    #[arg(value_parser = STARTERS.iter().map(|(name, _)| *name).collect::<Vec<_>>())]
    name: Option<String>,
}

impl Arguments {
    pub fn run(self) -> Result<Exit> {
        match STARTERS.iter().find(|(name, _)| Some(*name) == self.name.as_deref()) {
            Some((_, spec)) => terminal::print(spec),
            None => STARTERS.iter().for_each(|(name, _)| terminal::print(format_args!("{name}\n"))),
        }
        Ok(Exit::Success)
    }
}
