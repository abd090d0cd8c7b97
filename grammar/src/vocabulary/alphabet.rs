//! Sets of the characters that tokens are made of, for taking or skipping many tokens at once.

mod alike;
mod harmless;

use std::ops::{BitAnd, BitOr};

pub(super) use harmless::Harmless;

use crate::Table;
use crate::byte_set::ByteSet;
use crate::lexer::Automaton;

/// The most states followed to show that an alphabet is harmless.
const MAX_CLOSURE: usize = 96;
/// Few tokens are longer, so looking further would gain little.
const MAX_CHARS: u32 = 24;

/// One bit for each ASCII character, but for two control codes whose bits stand for everything else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Alphabet(u128);

/// A member of an [`Alphabet`].
pub(crate) type Letter = u8;

pub(super) const LETTERS: usize = 128;
/// Broken UTF-8, and the two control codes.
const IRREGULAR: Letter = 0;
/// Any character beyond ASCII.
const WIDE: Letter = 1;

impl Alphabet {
    pub(crate) const QUOTE: Self = Self(1 << b'"');

    pub(super) fn of_token(bytes: &[u8]) -> Self {
        let wide = if bytes.is_ascii() || str::from_utf8(bytes).is_ok() { WIDE } else { IRREGULAR };
        let letter = |byte| match byte {
            0 | 1 => IRREGULAR,
            0x80.. => wide,
            _ => byte,
        };
        Self(bytes.iter().fold(0, |letters, &byte| letters | 1 << letter(byte)))
    }

    /// Every letter that one of `bytes` can be part of.
    pub(super) fn touching(bytes: ByteSet) -> Self {
        let letters = |byte| if let 2..0x80 = byte { 1 << byte } else { 1 << IRREGULAR | 1 << WIDE };
        Self(bytes.into_iter().fold(0, |all, byte| all | letters(byte)))
    }

    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn contains(self, letter: Letter) -> bool {
        self.0 >> letter & 1 != 0
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(super) fn letters(mut self) -> impl Iterator<Item = Letter> {
        std::iter::from_fn(move || {
            let letter = (!self.is_empty()).then(|| self.0.trailing_zeros() as Letter)?;
            self.0 &= self.0 - 1;
            Some(letter)
        })
    }
}

impl BitAnd for Alphabet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Alphabet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The states that characters beyond ASCII lead to, if `state` takes them all.
fn after_any_wide<At: Copy + Eq>(state: At, mut step: impl FnMut(At, u8) -> Option<At>) -> Option<Vec<At>> {
    let utf8 = &Automaton::any_text().table;
    let (mut pairs, mut targets) = (vec![(Table::START, state)], Vec::new());
    let mut at = 0;
    while let Some(&(inside, state)) = pairs.get(at) {
        for (byte, inside) in (0x80..=u8::MAX).filter_map(|byte| Some((byte, utf8.step(inside, byte)?))) {
            let next = step(state, byte)?;
            if inside == Table::START && !targets.contains(&next) {
                targets.push(next);
            } else if inside != Table::START && !pairs.contains(&(inside, next)) {
                pairs.push((inside, next));
            }
        }
        at += 1;
        if pairs.len() > MAX_CLOSURE {
            return None;
        }
    }
    Some(targets)
}
