//! The `sconce` command line. It uses only the library's public API.

mod check;
mod constraint;

use std::process::ExitCode;

use clap::Parser;

/// Typed generation: hold a language model to a schema, a regex, a choice or a grammar.
#[derive(Parser)]
#[command(name = "sconce", version)]
enum Command {
    /// Says whether standard input, byte for byte, could be generated under a constraint.
    ///
    /// Exits with 0 if so, with 1 if not (naming the byte and what was expected), and with 2 if the constraint
    /// is refused. A final newline counts as a byte.
    Check(check::Check),
}

/// For a command that could not do its job. clap exits with the same on bad arguments.
const TROUBLE: u8 = 2;

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Check(check) => check.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(TROUBLE)
    })
}
