//! A deterministic automaton over bytes, in a form that can be `static` data.
//!
//! Every state of a table can reach acceptance, so following it never leads to a dead end.

use std::borrow::Cow;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A state of a [`Table`].
pub type State = u16;

/// Marks a missing transition.
const DEAD: State = State::MAX;

/// A regular language as a transition table.
///
/// Bytes that behave alike share a class. Row `s` holds the successor of state `s` for each class,
/// as a little-endian `u16`, so the data needs no alignment and reads the same on every target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    classes: Cow<'static, [u8]>,
    transitions: Cow<'static, [u8]>,
    accepting: Cow<'static, [u8]>,
    row_len: usize,
}

/// Why [`Table::explore`] gave no table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TableError {
    /// No input is accepted.
    #[error("it matches nothing")]
    Empty,
    /// The transitions would take more than the given number of bytes.
    #[error("its table would be larger than {0} bytes")]
    TooLarge(usize),
}

impl Table {
    /// The state before any input.
    pub const START: State = 0;

    /// Wraps the three slices that [`parts`](Self::parts) gave for another table.
    pub const fn from_parts(
        classes: &'static [u8; 256],
        transitions: &'static [u8],
        accepting: &'static [u8],
    ) -> Self {
        Self {
            classes: Cow::Borrowed(classes),
            row_len: transitions.len() / accepting.len(),
            transitions: Cow::Borrowed(transitions),
            accepting: Cow::Borrowed(accepting),
        }
    }

    /// The byte classes, transitions and accept flags, for embedding in a program.
    pub fn parts(&self) -> (&[u8], &[u8], &[u8]) {
        (&self.classes, &self.transitions, &self.accepting)
    }

    /// Tabulates the automaton that `step` and `accepts` describe, without the states that cannot accept.
    ///
    /// `classes` numbers the byte classes from 0 with no gaps; `step` sees one byte of each class.
    pub fn explore<S: Clone + Eq + Hash>(
        classes: &[u8; 256],
        start: S,
        mut step: impl FnMut(&S, u8) -> Option<S>,
        mut accepts: impl FnMut(&S) -> bool,
        max_bytes: usize,
    ) -> Result<Self, TableError> {
        let mut samples = vec![0; usize::from(*classes.iter().max().unwrap_or(&0)) + 1];
        for byte in 0..=u8::MAX {
            samples[usize::from(classes[usize::from(byte)])] = byte;
        }
        let max_states = (max_bytes / (2 * samples.len())).min(usize::from(DEAD));
        let mut states = vec![start.clone()];
        let mut numbers = FxHashMap::from_iter([(start, Self::START)]);
        let (mut edges, mut accepting) = (Vec::new(), Vec::new());
        while let Some(state) = states.get(accepting.len()).cloned() {
            accepting.push(accepts(&state));
            for &byte in &samples {
                edges.push(step(&state, byte).map_or(DEAD, |next| {
                    *numbers.entry(next).or_insert_with_key(|next| {
                        states.push(next.clone());
                        (states.len() - 1) as State
                    })
                }));
                if states.len() > max_states {
                    return Err(TableError::TooLarge(max_bytes));
                }
            }
        }
        Self::trimmed(classes, &edges, &accepting)
    }

    fn trimmed(classes: &[u8; 256], edges: &[State], accepting: &[bool]) -> Result<Self, TableError> {
        let width = edges.len() / accepting.len();
        let useful = reaching_acceptance(edges, accepting);
        if !useful[usize::from(Self::START)] {
            return Err(TableError::Empty);
        }
        let kept: Vec<usize> = (0..accepting.len()).filter(|&state| useful[state]).collect();
        let mut renumbered = vec![DEAD; accepting.len()];
        for (new, &old) in kept.iter().enumerate() {
            renumbered[old] = new as State;
        }
        let mut transitions = Vec::with_capacity(2 * width * kept.len());
        for &state in &kept {
            for &next in &edges[state * width..][..width] {
                let next = if next == DEAD { DEAD } else { renumbered[usize::from(next)] };
                transitions.extend_from_slice(&next.to_le_bytes());
            }
        }
        Ok(Self {
            classes: classes.to_vec().into(),
            transitions: transitions.into(),
            accepting: kept.iter().map(|&state| u8::from(accepting[state])).collect(),
            row_len: 2 * width,
        })
    }

    /// How many states there are. They are numbered from [`START`](Self::START).
    pub fn state_count(&self) -> usize {
        self.accepting.len()
    }

    /// The state after `byte`, or `None` if no accepted input goes on that way.
    #[inline]
    pub fn step(&self, state: State, byte: u8) -> Option<State> {
        let at = usize::from(state) * self.row_len + 2 * usize::from(self.classes[usize::from(byte)]);
        let next = State::from_le_bytes([self.transitions[at], self.transitions[at + 1]]);
        (next != DEAD).then_some(next)
    }

    /// Whether the input may end in `state`.
    #[inline]
    pub fn accepts(&self, state: State) -> bool {
        self.accepting[usize::from(state)] != 0
    }

    /// Whether `input` as a whole is in the language.
    pub fn matches(&self, input: &[u8]) -> bool {
        let end = input.iter().try_fold(Self::START, |state, &byte| self.step(state, byte));
        end.is_some_and(|state| self.accepts(state))
    }
}

fn reaching_acceptance(edges: &[State], accepting: &[bool]) -> Vec<bool> {
    let mut sources = vec![Vec::new(); accepting.len()];
    for (state, row) in edges.chunks(edges.len() / accepting.len()).enumerate() {
        for &next in row.iter().filter(|&&next| next != DEAD) {
            sources[usize::from(next)].push(state);
        }
    }
    let mut useful = accepting.to_vec();
    let mut pending: Vec<usize> = (0..accepting.len()).filter(|&state| accepting[state]).collect();
    while let Some(state) = pending.pop() {
        for &source in &sources[state] {
            if !std::mem::replace(&mut useful[source], true) {
                pending.push(source);
            }
        }
    }
    useful
}
