//! The tokens of a vocabulary, indexed by spelling, by letter and by length.

use std::ops::BitOr;

use super::alphabet::{Alphabet, LETTERS, Letter};
use super::bits;
use super::trie::{Entry, Node, Trie};
use crate::lexer::starts_char;

/// Longer tokens are never allowed. This bounds the depth of every walk of the trie.
pub(crate) const MAX_TOKEN_BYTES: usize = 512;

pub(crate) struct Tokens {
    /// All spellings end to end. A token that is never text has an empty one.
    bytes: Vec<u8>,
    starts: Vec<usize>,
    pub(crate) trie: Trie,
    /// For each node, the letters of the tokens at or below it.
    letters_below: Vec<Alphabet>,
    /// For each node, the most characters in a token at or below it.
    longest_below: Vec<u32>,
    /// For each letter, the mask of the tokens that have it.
    with_letter: Vec<Vec<u32>>,
    pub(super) letters_by_frequency: Vec<Letter>,
    /// For each count of characters, the mask of the tokens with no more.
    up_to_length: Vec<Vec<u32>>,
    pub(crate) reach: Reach,
}

/// The most that one token can do. A mask cannot depend on anything further away.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reach {
    pub(crate) chars: u32,
    pub(crate) commas: u32,
    pub(crate) closing_brackets: u32,
}

impl Tokens {
    pub(super) fn new<'a>(spellings: impl ExactSizeIterator<Item = &'a [u8]>) -> Self {
        let mask_len = spellings.len().div_ceil(32);
        let mut with_letter = vec![vec![0; mask_len]; LETTERS];
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        let (mut spelled, mut letters) = (Vec::new(), Vec::new());
        let mut reach = Reach::default();
        for (spelling, token) in spellings.zip(0..) {
            bytes.extend_from_slice(spelling);
            starts.push(bytes.len());
            let count = |wanted: fn(u8) -> bool| spelling.iter().filter(|&&byte| wanted(byte)).count() as u32;
            let chars = count(starts_char);
            reach.chars = reach.chars.max(chars);
            reach.commas = reach.commas.max(count(|byte| byte == b','));
            reach.closing_brackets = reach.closing_brackets.max(count(|byte| matches!(byte, b']' | b'}')));
            let alphabet = Alphabet::of_token(spelling);
            alphabet.letters().for_each(|letter| bits::insert(&mut with_letter[usize::from(letter)], token));
            letters.push(alphabet);
            if !spelling.is_empty() {
                spelled.push((spelling, Entry { token, chars }));
            }
        }
        let trie = Trie::new(spelled);
        let letters_below = fold_subtrees(&trie, |entry| letters[entry.token as usize], Alphabet::bitor);
        let longest_below = fold_subtrees(&trie, |entry| entry.chars, u32::max);
        let mut letters_by_frequency: Vec<Letter> = (0..LETTERS as Letter).collect();
        letters_by_frequency.sort_by_cached_key(|&letter| {
            std::cmp::Reverse(
                with_letter[usize::from(letter)].iter().map(|word| word.count_ones()).sum::<u32>(),
            )
        });
        let up_to_length = cumulative_by_length(trie.subtree(Trie::ROOT), reach.chars, mask_len);
        Self {
            bytes,
            starts,
            trie,
            letters_below,
            longest_below,
            with_letter,
            letters_by_frequency,
            up_to_length,
            reach,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn mask_len(&self) -> usize {
        self.len().div_ceil(32)
    }

    #[inline]
    pub(crate) fn spelling(&self, token: u32) -> Option<&[u8]> {
        let &[start, end] = self.starts.get(token as usize..)?.first_chunk()?;
        (start < end).then(|| &self.bytes[start..end])
    }

    #[inline]
    pub(crate) fn letters_below(&self, node: Node) -> Alphabet {
        self.letters_below[node as usize]
    }

    #[inline]
    pub(super) fn longest_below(&self, node: Node) -> u32 {
        self.longest_below[node as usize]
    }

    /// The mask of the tokens of at most `chars` characters.
    pub(crate) fn up_to_length(&self, chars: u32) -> &[u32] {
        &self.up_to_length[chars.min(self.reach.chars) as usize]
    }

    /// The mask of the tokens made of at most `chars` characters, all in `alphabet`.
    pub(super) fn made_of(&self, alphabet: Alphabet, chars: u32) -> Vec<u32> {
        let mut mask = self.up_to_length(chars).to_vec();
        for letter in self.letters_below(Trie::ROOT).letters().filter(|&letter| !alphabet.contains(letter)) {
            mask.iter_mut().zip(&self.with_letter[usize::from(letter)]).for_each(|(word, has)| *word &= !has);
        }
        mask
    }

    pub(super) fn fewest(&self, bytes: &[u8]) -> Option<Vec<u32>> {
        // For each offset: how many tokens spell the rest, the first of them, and where it ends.
        let mut best: Vec<Option<(usize, u32, usize)>> = vec![None; bytes.len() + 1];
        best[bytes.len()] = Some((0, 0, bytes.len()));
        for start in (0..bytes.len()).rev() {
            let mut node = Trie::ROOT;
            for (end, &byte) in (start + 1..).zip(&bytes[start..]) {
                let Some(child) = self.trie.child(node, byte) else { break };
                node = child;
                // Among tokens with one spelling the last is taken, as byte fallbacks come before real pieces.
                if let (Some(entry), Some((rest, ..))) = (self.trie.entries(node).last(), best[end])
                    && best[start].is_none_or(|(count, ..)| rest < count)
                {
                    best[start] = Some((rest + 1, entry.token, end));
                }
            }
        }
        let (mut tokens, mut at) = (Vec::new(), 0);
        while at < bytes.len() {
            let (_, token, end) = best[at]?;
            tokens.push(token);
            at = end;
        }
        Some(tokens)
    }
}

/// For each count of characters up to `longest`, the mask of the entries with no more.
fn cumulative_by_length(entries: &[Entry], longest: u32, mask_len: usize) -> Vec<Vec<u32>> {
    let mut masks = vec![vec![0; mask_len]; longest as usize + 1];
    entries.iter().for_each(|entry| bits::insert(&mut masks[entry.chars as usize], entry.token));
    for chars in 1..masks.len() {
        let (shorter, rest) = masks.split_at_mut(chars);
        rest[0].iter_mut().zip(&shorter[chars - 1]).for_each(|(word, short)| *word |= short);
    }
    masks
}

/// For each node, what the entries at or below it come to when they are joined.
fn fold_subtrees<T: Copy + Default>(
    trie: &Trie,
    of: impl Fn(&Entry) -> T,
    join: impl Fn(T, T) -> T,
) -> Vec<T> {
    let mut folded = vec![T::default(); trie.node_count()];
    for node in (0..trie.node_count() as Node).rev() {
        let below = trie.children(node).map(|child| folded[child as usize]);
        folded[node as usize] = trie.entries(node).iter().map(&of).chain(below).fold(T::default(), &join);
    }
    folded
}
