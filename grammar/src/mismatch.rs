//! Where a text leaves a grammar, and what would have fitted there.

use std::fmt;

use crate::Grammar;

/// Why [`Grammar::check`] refuses a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Mismatch {
    /// How many bytes fit.
    pub offset: usize,
    /// The byte after them, or `None` if the text ends too early.
    pub found: Option<u8>,
    /// The bytes that could have come instead, in rising order.
    pub expected: Vec<u8>,
    /// Whether the text could have ended instead.
    pub could_end: bool,
}

impl Grammar {
    /// Whether `text` could be generated, byte for byte, in the grammar's layout.
    pub fn accepts(&self, text: &str) -> bool {
        let mut machine = self.machine();
        machine.push(text.as_bytes()) && machine.is_complete()
    }

    /// Does what [`accepts`](Self::accepts) does, and says why not.
    ///
    /// ```
    /// let grammar = sconce_grammar::Grammar::regex(r"\d+(px|em)")?;
    /// let mismatch = grammar.check(b"12 px").unwrap_err();
    /// assert_eq!(mismatch.to_string(), "at byte 2: found ' ', expected '0'..'9', 'e' or 'p'");
    /// # Ok::<(), sconce_grammar::GrammarError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// At the first byte that does not fit, or at the end of a text that is not whole.
    pub fn check(&self, text: &[u8]) -> Result<(), Mismatch> {
        let mut machine = self.machine();
        // A push takes all or nothing, so ever shorter ones close in on the byte.
        let (mut rest, mut stride) = (text, text.len());
        while stride > 0 {
            match rest.split_at_checked(stride) {
                Some((next, after)) if machine.push(next) => rest = after,
                _ => stride /= 2,
            }
        }
        let could_end = machine.is_complete();
        if rest.is_empty() && could_end {
            return Ok(());
        }
        let (offset, found) = (text.len() - rest.len(), rest.first().copied());
        Err(Mismatch { offset, found, expected: machine.allowed().collect(), could_end })
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const END: &str = "the end";
        let quoted = |byte: u8| format!("'{}'", byte.escape_ascii()).replace("\\\"", "\"");
        let mut options = Vec::new();
        for run in self.expected.chunk_by(|&byte, &next| byte.checked_add(1) == Some(next)) {
            match *run {
                [first, _, .., last] => options.push(format!("{}..{}", quoted(first), quoted(last))),
                _ => options.extend(run.iter().copied().map(quoted)),
            }
        }
        options.extend(self.could_end.then(|| END.to_owned()));
        let last = options.pop().unwrap_or_default();
        let expected = if options.is_empty() { last } else { format!("{} or {last}", options.join(", ")) };
        let found = self.found.map_or(END.to_owned(), quoted);
        write!(f, "at byte {}: found {found}, expected {expected}", self.offset)
    }
}
