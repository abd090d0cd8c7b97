//! `sconce check`.

use std::error::Error;
use std::io::{self, Read};
use std::process::ExitCode;

use crate::constraint::Constraint;

#[derive(clap::Args)]
pub(crate) struct Check {
    #[command(flatten)]
    constraint: Constraint,
}

impl Check {
    pub(crate) fn run(&self) -> Result<ExitCode, Box<dyn Error>> {
        let grammar = self.constraint.grammar()?;
        let mut text = Vec::new();
        io::stdin().read_to_end(&mut text).map_err(|error| format!("cannot read standard input: {error}"))?;
        Ok(match grammar.check(&text) {
            Ok(()) => ExitCode::SUCCESS,
            Err(mismatch) => {
                eprintln!("{mismatch}");
                ExitCode::FAILURE
            }
        })
    }
}
