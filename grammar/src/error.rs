//! Why a grammar or a token is refused.

/// Why a constraint cannot become a [`Grammar`](crate::Grammar).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GrammarError {
    /// Nothing could ever be generated at `path`.
    #[error("no value is possible{}: {reason}", place(path))]
    NoValue {
        /// Where in the value, such as `Order.lines[].sku`.
        path: String,
        /// What contradicts what.
        reason: String,
    },
    /// The constraint at `path` cannot be enforced.
    #[error("cannot enforce `{path}`: {reason}")]
    Unsupported {
        /// Where in the value, such as `Order.lines[].sku`.
        path: String,
        /// What is in the way, and what to write instead.
        reason: String,
    },
    /// A part of a JSON Schema is malformed, cannot be enforced or is past a limit.
    #[error("cannot enforce {} at `#{pointer}`: {reason}", named(keyword))]
    Schema {
        /// The keyword, such as `uniqueItems`. Empty if the cause is the schema as a whole.
        keyword: String,
        /// The JSON pointer of the keyword or of the part below it, such as `/properties/tags/uniqueItems`.
        pointer: String,
        /// What is in the way, and what to write instead.
        reason: String,
    },
    /// The text of a context-free grammar is refused.
    #[error("line {line}, column {column}: {reason}")]
    Syntax {
        /// Counting from 1.
        line: usize,
        /// In characters, counting from 1.
        column: usize,
        /// What is wrong, and what to write instead.
        reason: String,
    },
    /// A regular expression is refused.
    #[error(transparent)]
    Pattern(#[from] crate::PatternError),
}

/// The whole value of a schema has an empty path.
fn place(path: &str) -> String {
    if path.is_empty() { String::new() } else { format!(" at `{path}`") }
}

fn named(keyword: &str) -> String {
    if keyword.is_empty() { "the schema".to_owned() } else { format!("`{keyword}`") }
}

/// A token that the grammar does not allow next. The matcher is left as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("token {token} is not allowed after {offset} bytes of output: choose among the tokens of the mask")]
pub struct TokenRefused {
    /// The token's id.
    pub token: u32,
    /// How many bytes had been accepted before it.
    pub offset: usize,
}
