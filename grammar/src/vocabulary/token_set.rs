//! A set of tokens in the form it is cached in: at most one shared mask, and a short list.

use std::sync::Arc;

use super::bits;
use super::tokens::Tokens;

/// Beyond this many tokens, copying a whole mask is quicker than setting their bits.
const MAX_LISTED: usize = 768;

#[derive(Debug)]
pub(crate) struct TokenSet {
    dense: Option<Arc<[u32]>>,
    listed: Box<[u32]>,
}

impl TokenSet {
    pub(crate) fn new(tokens: &Tokens, listed: Vec<u32>) -> Self {
        if listed.len() <= MAX_LISTED {
            return Self { dense: None, listed: listed.into() };
        }
        Self::dense(vec![0; tokens.mask_len()], &listed)
    }

    pub(super) fn dense(mut dense: Vec<u32>, listed: &[u32]) -> Self {
        listed.iter().for_each(|&token| bits::insert(&mut dense, token));
        Self { dense: Some(dense.into()), listed: Box::default() }
    }

    pub(crate) fn union<'a>(tokens: &Tokens, sets: impl Iterator<Item = &'a Self>) -> Self {
        let (mut masks, mut listed) = (Vec::new(), Vec::new());
        for set in sets {
            masks.extend(&set.dense);
            listed.extend_from_slice(&set.listed);
        }
        if masks.len() <= 1 && listed.len() <= MAX_LISTED {
            return Self { dense: masks.pop().cloned(), listed: listed.into() };
        }
        let mut dense = vec![0; tokens.mask_len()];
        masks.iter().for_each(|mask| dense.iter_mut().zip(&***mask).for_each(|(word, more)| *word |= more));
        Self::dense(dense, &listed)
    }

    /// Overwrites all of `out`.
    pub(crate) fn write(&self, out: &mut [u32]) {
        let dense = self.dense.as_deref().unwrap_or_default();
        let (words, rest) = out.split_at_mut(out.len().min(dense.len()));
        words.copy_from_slice(&dense[..words.len()]);
        rest.fill(0);
        self.listed.iter().for_each(|&token| bits::insert(out, token));
    }

    /// A shared mask is counted in full, as the set may be what keeps it alive.
    pub(super) fn heap_size(&self) -> usize {
        self.dense.as_deref().map_or(0, size_of_val) + size_of_val(&*self.listed)
    }
}
