//! A model's tokens, and everything about masks that depends on them but on no one grammar.

mod alphabet;
pub(crate) mod bits;
mod cache;
mod mask;
mod scan;
mod split;
mod split_cache;
mod token_set;
mod tokens;
pub(crate) mod trie;

use std::fmt;
use std::sync::Arc;

pub(crate) use alphabet::Alphabet;
pub(crate) use cache::Caches;
pub(crate) use mask::Mask;
pub(crate) use scan::Origin;
pub(crate) use split::{Ending, Input, Rest, Split};
pub(crate) use split_cache::Reading;
use split_cache::SplitCaches;
pub(crate) use token_set::TokenSet;
pub(crate) use tokens::{MAX_TOKEN_BYTES, Reach, Tokens};

/// The tokens of a model, with the masks computed for them so far.
///
/// Make one for a model and keep it: clones are cheap, and share a cache of about 192 MiB at most
/// across grammars and threads.
#[derive(Clone)]
pub struct Vocabulary(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) tokens: Tokens,
    pub(crate) eos: Vec<u32>,
    pub(crate) caches: Caches,
    pub(crate) splits: SplitCaches,
}

impl Vocabulary {
    /// Indexes `tokens`, each the bytes it adds to the output, or `None` for a special token.
    ///
    /// The tokens in `eos` end the output, and are allowed only where it is complete; ids beyond `tokens` are
    /// left out. Other special tokens, empty ones and ones longer than 512 bytes are never allowed.
    pub fn new(tokens: Vec<Option<Vec<u8>>>, eos: &[u32]) -> Self {
        let eos: Vec<u32> = eos.iter().copied().filter(|&id| (id as usize) < tokens.len()).collect();
        let spellings = tokens.iter().enumerate().map(|(id, bytes)| {
            let is_text = |bytes: &&[u8]| bytes.len() <= MAX_TOKEN_BYTES && !eos.contains(&(id as u32));
            bytes.as_deref().filter(is_text).unwrap_or_default()
        });
        Self(Arc::new(Shared {
            tokens: Tokens::new(spellings),
            eos,
            caches: Caches::new(),
            splits: SplitCaches::new(),
        }))
    }

    /// The number of tokens, special ones included.
    pub fn len(&self) -> usize {
        self.0.tokens.len()
    }

    /// Whether there are no tokens at all.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of `u32` words in a mask with a bit for every token.
    pub fn mask_len(&self) -> usize {
        self.0.tokens.mask_len()
    }

    /// The bytes that token `id` adds to the output, if it is text.
    pub fn token(&self, id: u32) -> Option<&[u8]> {
        self.0.tokens.spelling(id)
    }

    /// Whether token `id` ends the output.
    pub fn is_eos(&self, id: u32) -> bool {
        self.0.eos.contains(&id)
    }

    /// The shortest run of tokens that spells exactly `bytes`, which need not be the tokenizer's own split.
    pub fn fewest_tokens(&self, bytes: &[u8]) -> Option<Vec<u32>> {
        self.0.tokens.fewest(bytes)
    }
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vocabulary")
            .field("len", &self.len())
            .field("eos", &self.0.eos)
            .finish_non_exhaustive()
    }
}
