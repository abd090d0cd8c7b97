//! Why a grammar or a token is refused.

/// Why a constraint cannot become a [`Grammar`](crate::Grammar).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GrammarError {
    /// Nothing could ever be generated at `path`.
    #[error("no value is possible at `{path}`: {reason}")]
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
    /// A regular expression is refused.
    #[error(transparent)]
    Pattern(#[from] crate::PatternError),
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
