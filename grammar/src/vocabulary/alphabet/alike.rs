//! Finds the letters that an automaton cannot tell apart, even as it counts them.

use super::{Alphabet, IRREGULAR, Letter, MAX_CHARS, WIDE, after_any_wide};

/// Fewer letters than this make too few tokens to be worth taking as one mask.
const FEWEST_LETTERS: u32 = 16;

impl Alphabet {
    /// A large alphabet, and a number of its characters that `step` can always read from `start`.
    pub(crate) fn alike<At: Copy + Eq>(
        start: At,
        mut step: impl FnMut(At, u8) -> Option<At>,
        preferred: &[Letter],
    ) -> Option<(Self, u32)> {
        let is_model = |letter: &Letter| letter.is_ascii_alphabetic() && step(start, *letter).is_some();
        let model = preferred.iter().copied().find(is_model)?;
        let (mut letters, mut at) = (Self(!(1 << IRREGULAR)), start);
        for chars in 0..MAX_CHARS {
            let Some(next) = step(at, model) else { return Some((letters, chars)) };
            let is_alike = |&letter: &Letter| match letter {
                WIDE => after_any_wide(at, &mut step).is_some_and(|targets| targets == [next]),
                _ => step(at, letter) == Some(next),
            };
            letters = Self(letters.letters().filter(is_alike).fold(0, |all, letter| all | 1 << letter));
            if letters.0.count_ones() < FEWEST_LETTERS {
                return None;
            }
            if next == at {
                return Some((letters, u32::MAX));
            }
            at = next;
        }
        Some((letters, MAX_CHARS))
    }
}
