//! Matches a context-free grammar byte by byte: terminals are followed side by side, over an Earley parser.
//!
//! There is no lexer that picks one terminal. Wherever a terminal may end, the readings in which it ends and
//! goes on are both kept, and the model decides between them.

mod closing;
mod language;
mod masks;
mod sets;
mod state;

use std::sync::Arc;

pub(crate) use language::Language;
use state::State;

use crate::byte_set::ByteSet;

#[derive(Clone, Debug)]
pub(crate) struct Machine {
    language: Arc<Language>,
    text: Vec<u8>,
    state: State,
    /// The length of the text and the state before each push.
    earlier: Vec<(usize, State)>,
}

impl Machine {
    pub(crate) fn new(language: Arc<Language>) -> Self {
        Self { state: State::start(&language), language, text: Vec::new(), earlier: Vec::new() }
    }

    pub(crate) fn text(&self) -> &[u8] {
        &self.text
    }

    /// Goes back to when the text was `len` bytes long.
    pub(crate) fn reset(&mut self, len: usize) {
        while let Some((_, state)) = self.earlier.pop_if(|(before, _)| *before >= len) {
            self.state = state;
        }
        self.text.truncate(len);
    }

    /// Takes all of `bytes`, or none.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> bool {
        let Some(next) = self.state.read(&self.language, bytes) else { return false };
        self.earlier.push((self.text.len(), std::mem::replace(&mut self.state, next)));
        self.text.extend_from_slice(bytes);
        true
    }

    pub(crate) fn live(&self) -> ByteSet {
        self.state.live(&self.language)
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.state.is_complete(&self.language)
    }

    pub(crate) fn closing(&self) -> Option<Vec<u8>> {
        closing::find(&self.language, &self.state, self.text.last().copied())
    }
}
