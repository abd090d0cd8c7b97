//! The arguments that name a constraint, and the grammar they make.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use sconce::{Grammar, Layout};

#[derive(clap::Args)]
pub(crate) struct Constraint {
    #[command(flatten)]
    source: Source,
    /// The whitespace of JSON
    #[arg(long, value_enum, default_value_t, conflicts_with_all = ["regex", "choice", "grammar"])]
    layout: LayoutName,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Source {
    /// A JSON Schema
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// A regular expression that matches the whole text
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    regex: Option<String>,
    /// Texts to choose from, separated by commas
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    choice: Vec<String>,
    /// A grammar in Lark's syntax
    #[arg(long, value_name = "FILE")]
    grammar: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LayoutName {
    /// Spaced or indented throughout
    #[default]
    Auto,
    /// One line, with ", " and ": "
    Spaced,
    /// One item a line, two spaces a level
    Indented,
    /// No whitespace
    Compact,
    /// Any whitespace inside containers
    Free,
}

impl Constraint {
    pub(crate) fn grammar(&self) -> Result<Grammar, Box<dyn Error>> {
        let grammar = match &self.source {
            Source { schema: Some(path), .. } => from_file(path, |text| {
                let schema = serde_json::from_str(text.trim_start_matches('\u{feff}'));
                let schema = schema.map_err(|error| format!("not valid JSON: {error}"))?;
                Ok(Grammar::json_schema(&schema)?)
            })?,
            Source { grammar: Some(path), .. } => from_file(path, |text| Ok(Grammar::lark(text)?))?,
            Source { regex: Some(pattern), .. } => Grammar::regex(pattern)?,
            Source { choice, .. } => Grammar::choice(choice)?,
        };
        Ok(grammar.with_layout(match self.layout {
            LayoutName::Auto => Layout::Auto,
            LayoutName::Spaced => Layout::Spaced,
            LayoutName::Indented => Layout::Indented,
            LayoutName::Compact => Layout::Compact,
            LayoutName::Free => Layout::Free,
        }))
    }
}

/// Any error names the file.
fn from_file(path: &Path, compile: fn(&str) -> Result<Grammar, Box<dyn Error>>) -> Result<Grammar, String> {
    let compiled = fs::read_to_string(path).map_err(Into::into).and_then(|text| compile(&text));
    compiled.map_err(|error| format!("{}: {error}", path.display()))
}
