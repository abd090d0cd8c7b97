//! A mask in the form it is cached in: at most one shared base, and a short list.

use std::sync::Arc;

use super::bits;
use super::scan::Scan;
use super::tokens::Tokens;

#[derive(Debug, Default)]
pub(crate) struct Mask {
    /// The dense tokens of a scan. Only those that there is room for are written.
    pub(crate) base: Option<Arc<Scan>>,
    pub(crate) listed: Vec<u32>,
    /// The most characters that a listed token adds to a string of limited length.
    pub(crate) longest_listed: u32,
    /// Tokens of the mask that must be tried against the text each time, as they may repeat a key or an item.
    pub(crate) suspects: Vec<u32>,
    /// Whether a key or item that must be new can start before any other scalar does.
    pub(crate) meets_uniqueness: bool,
}

impl Mask {
    fn dense<'a>(&'a self, tokens: &'a Tokens, room: u32) -> Option<(&'a [u32], Option<&'a [u32]>)> {
        Some((self.base.as_ref()?.dense.as_deref()?, (room != u32::MAX).then(|| tokens.up_to_length(room))))
    }

    /// Overwrites all of `out`.
    pub(crate) fn write(&self, tokens: &Tokens, room: u32, out: &mut [u32]) {
        let (words, excess) = out.split_at_mut(out.len().min(tokens.mask_len()));
        excess.fill(0);
        match self.dense(tokens, room) {
            Some((dense, None)) => words.copy_from_slice(&dense[..words.len()]),
            Some((dense, Some(short))) => {
                words
                    .iter_mut()
                    .zip(dense.iter().zip(short))
                    .for_each(|(word, (dense, short))| *word = dense & short);
            }
            None => words.fill(0),
        }
        self.listed.iter().for_each(|&token| bits::insert(words, token));
    }

    /// Keeps what `out` allows already.
    pub(crate) fn add_to(&self, tokens: &Tokens, room: u32, out: &mut [u32]) {
        if let Some((dense, short)) = self.dense(tokens, room) {
            let allowed = dense.iter().zip(short.unwrap_or(dense));
            out.iter_mut().zip(allowed).for_each(|(word, (dense, short))| *word |= dense & short);
        }
        self.listed.iter().for_each(|&token| bits::insert(out, token));
    }

    /// The scan is held by many masks and counted where it is cached. A share of it stands for keeping it alive.
    pub(super) fn heap_size(&self) -> usize {
        let base = self.base.as_ref().map_or(0, |scan| scan.heap_size() / 8);
        base + 4 * (self.listed.capacity() + self.suspects.capacity())
    }
}
