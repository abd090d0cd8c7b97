//! Reads a grammar in Lark's syntax into productions.

mod common;
mod lower;
mod patterns;
mod python;
mod syntax;

use crate::GrammarError;
use crate::earley::Language;

const MAX_SOURCE_BYTES: usize = 4 << 20;

/// What is wrong, and at which byte of the source.
#[derive(Debug)]
struct Fault {
    at: usize,
    reason: String,
}

impl Fault {
    fn new(at: usize, reason: impl ToString) -> Self {
        Self { at, reason: reason.to_string() }
    }
}

type Result<T> = std::result::Result<T, Fault>;

/// The source without what an editor adds: a byte order mark, and line ends other than a line feed.
pub(crate) fn normalized(source: &str) -> String {
    source.strip_prefix('\u{feff}').unwrap_or(source).replace("\r\n", "\n").replace('\r', "\n")
}

/// `source` must be [`normalized`].
pub(crate) fn compile(source: &str) -> std::result::Result<Language, GrammarError> {
    let language = if source.len() > MAX_SOURCE_BYTES {
        Err(Fault::new(0, format!("the grammar is longer than {} MiB", MAX_SOURCE_BYTES >> 20)))
    } else {
        syntax::parse(source).and_then(lower::lower)
    };
    language.map_err(|Fault { at, reason }| {
        let before = &source[..at];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let (line, column) = (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1);
        GrammarError::Syntax { line, column, reason }
    })
}
