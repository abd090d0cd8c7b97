//! Intersection and difference of tables. `None` stands for the language with no strings.

use rustc_hash::FxHashMap;

use crate::lexer::{Automaton, Words};
use crate::pattern::with_merged_classes;
use crate::{State, Table, TableError};

pub(super) const MAX_TABLE_BYTES: usize = 4 << 20;

pub(super) fn any_text() -> &'static Table {
    &Automaton::any_text().table
}

pub(super) fn too_large() -> String {
    format!(
        "matching it needs a table of more than {} MiB or 65535 states: replace large counts such as `{{1,500}}` \
         by `+` and a `maxLength`",
        MAX_TABLE_BYTES >> 20
    )
}

pub(super) fn finished(explored: Result<Table, TableError>) -> Result<Option<Table>, String> {
    match explored.and_then(|table| with_merged_classes(&table, MAX_TABLE_BYTES)) {
        Ok(table) => Ok(Some(table)),
        Err(TableError::Empty) => Ok(None),
        Err(TableError::TooLarge(_)) => Err(too_large()),
    }
}

/// Byte classes that keep apart what `classes` or `table` does.
pub(super) fn refined(classes: [u8; 256], table: &Table) -> [u8; 256] {
    let mut numbers = FxHashMap::default();
    std::array::from_fn(|byte| {
        let unused = numbers.len() as u8;
        *numbers.entry((classes[byte], table.parts().0[byte])).or_insert(unused)
    })
}

pub(super) fn both(first: &Table, second: &Table) -> Result<Option<Table>, String> {
    finished(Table::explore(
        &refined(refined([0; 256], first), second),
        (Table::START, Table::START),
        |&(a, b), byte| first.step(a, byte).zip(second.step(b, byte)),
        |&(a, b)| first.accepts(a) && second.accepts(b),
        MAX_TABLE_BYTES,
    ))
}

pub(super) fn without(kept: &Table, removed: Option<&Table>) -> Result<Option<Table>, String> {
    let Some(removed) = removed else { return Ok(Some(kept.clone())) };
    let classes = refined(refined([0; 256], kept), removed);
    difference(
        kept,
        &classes,
        Table::START,
        |state, byte| removed.step(state, byte),
        |state| removed.accepts(state),
    )
}

pub(super) fn without_words(kept: &Table, removed: &[&str]) -> Result<Option<Table>, String> {
    let words = Words::new(removed, |word, out| out.extend_from_slice(word.as_bytes()));
    // A byte of a word gets a class of its own.
    let (mut classes, mut count) = ([0_u8; 256], 0);
    for &byte in words.spellings().flatten() {
        if classes[usize::from(byte)] == 0 {
            count += 1;
            classes[usize::from(byte)] = count;
        }
    }
    let is_word = |range| words.finished(range).is_some();
    difference(kept, &refined(classes, kept), words.all(), |range, byte| words.step(range, byte), is_word)
}

fn difference<S: Copy + Eq + std::hash::Hash>(
    kept: &Table,
    classes: &[u8; 256],
    start: S,
    step: impl Fn(S, u8) -> Option<S>,
    is_removed: impl Fn(S) -> bool,
) -> Result<Option<Table>, String> {
    let step_both = |&(state, removed): &(State, Option<S>), byte| {
        Some((kept.step(state, byte)?, removed.and_then(|removed| step(removed, byte))))
    };
    let accepts =
        |&(state, removed): &(State, Option<S>)| kept.accepts(state) && !removed.is_some_and(&is_removed);
    finished(Table::explore(classes, (Table::START, Some(start)), step_both, accepts, MAX_TABLE_BYTES))
}
