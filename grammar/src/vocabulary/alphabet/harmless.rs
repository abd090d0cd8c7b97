//! Finds letters that a table reads in any order, so that the tokens made of them need no walk.

use rustc_hash::FxHashMap;

use super::{Alphabet, IRREGULAR, Letter, MAX_CHARS, MAX_CLOSURE, WIDE, after_any_wide};
use crate::byte_set::ByteSet;
use crate::{State, Table};

/// A table that reads fewer letters than this is quickly walked in full.
const FEWEST_CHARS: u32 = 3;

/// Every text of at most `chars` of the `letters` can be read, and ends in one of the `states`.
pub(crate) struct Harmless {
    pub(crate) letters: Alphabet,
    pub(crate) chars: u32,
    pub(crate) states: Vec<State>,
}

impl Harmless {
    /// There may be several alphabets that cannot grow. Letters are tried in the order of `preferred`.
    pub(crate) fn find(table: &Table, start: State, banned: ByteSet, preferred: &[Letter]) -> Option<Self> {
        let model = *preferred
            .iter()
            .find(|&&letter| letter.is_ascii_alphabetic() && table.step(start, letter).is_some())?;
        let run = std::iter::successors(table.step(start, model), |&state| table.step(state, model));
        let horizon = run.take(MAX_CHARS as usize).count() as u32;
        if horizon < FEWEST_CHARS {
            return None;
        }
        let mut closure = Closure {
            table,
            horizon,
            reached: vec![(start, 0)],
            moves: Vec::new(),
            wide: FxHashMap::default(),
        };
        let classes = table.parts().0;
        let mut verdicts = [None; 256];
        let mut is_harmless = |letter: Letter| match letter {
            IRREGULAR => false,
            WIDE => closure.try_add(WIDE),
            _ if banned.contains(letter) => false,
            _ => *verdicts[usize::from(classes[usize::from(letter)])]
                .get_or_insert_with(|| closure.try_add(letter)),
        };
        let letters =
            preferred.iter().filter(|&&letter| is_harmless(letter)).fold(0, |all, letter| all | 1 << letter);
        let is_closed = closure.reached.iter().all(|&(_, depth)| depth < horizon);
        Some(Self {
            letters: Alphabet(letters),
            chars: if is_closed { u32::MAX } else { horizon },
            states: closure.reached.into_iter().map(|(state, _)| state).collect(),
        })
    }
}

/// The states that `moves` lead to. Those nearer than `horizon` have every one of the moves.
struct Closure<'a> {
    table: &'a Table,
    horizon: u32,
    /// Each with the fewest moves that reach it.
    reached: Vec<(State, u32)>,
    moves: Vec<Letter>,
    wide: FxHashMap<State, Option<Vec<State>>>,
}

impl Closure<'_> {
    fn try_add(&mut self, letter: Letter) -> bool {
        let before = self.reached.clone();
        self.moves.push(letter);
        let closed = self.close().is_some();
        if !closed {
            self.reached = before;
            self.moves.pop();
        }
        closed
    }

    /// A known state needs only the newest move, unless it has come nearer.
    fn close(&mut self) -> Option<()> {
        let newest = self.moves.len() - 1;
        let mut pending: Vec<_> = (0..self.reached.len()).map(|place| (place, newest)).collect();
        let mut done = 0;
        while let Some(&(place, first_move)) = pending.get(done) {
            done += 1;
            let (state, depth) = self.reached[place];
            for &letter in self.moves[first_move..].iter().take_while(|_| depth < self.horizon) {
                let single;
                let targets = if letter == WIDE {
                    let after = || after_any_wide(state, |at, byte| self.table.step(at, byte));
                    self.wide.entry(state).or_insert_with(after).as_deref()?
                } else {
                    single = [self.table.step(state, letter)?];
                    &single
                };
                for &target in targets {
                    let place =
                        self.reached.iter().position(|&(known, _)| known == target).unwrap_or_else(|| {
                            self.reached.push((target, u32::MAX));
                            self.reached.len() - 1
                        });
                    if depth + 1 < self.reached[place].1 {
                        self.reached[place].1 = depth + 1;
                        pending.push((place, 0));
                    }
                }
            }
            if self.reached.len() > MAX_CLOSURE {
                return None;
            }
        }
        Some(())
    }
}
