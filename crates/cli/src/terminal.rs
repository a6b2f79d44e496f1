//! Printing. A closed pipe is no failure: whoever was reading has had enough.

use std::fmt::Display;
use std::io::{self, Write};

use clap::CommandFactory;

use crate::Arguments;

/// Prints to standard output.
pub fn print(text: impl Display) {
    _ = write!(io::stdout(), "{text}");
}

/// Prints a line of progress to standard error.
pub fn log(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

/// Prints a warning or an error to standard error.
pub fn tell(kind: &str, message: &str) {
    log(format_args!("{kind}: {}", with_flags(message)));
}

/// The libraries write an option as `max_iter`, in backticks. Here it is `--max-iter`.
pub fn with_flags(message: &str) -> String {
    let command = Arguments::command();
    let flags = command
        .get_subcommands()
        .flat_map(|command| command.get_arguments())
        .filter_map(|flag| flag.get_long());
    flags.fold(message.to_owned(), |message, flag| {
        let name = format!("`{}`", flag.replace('-', "_"));
        message.replace(&format!("option {name}"), &name).replace(&name, &format!("--{flag}"))
    })
}
