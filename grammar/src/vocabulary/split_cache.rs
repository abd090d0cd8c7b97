//! The bounded caches of the grammars that are not JSON, shared by all matchers of a vocabulary.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rustc_hash::FxBuildHasher;

use super::cache::ENTRY_BYTES;
use super::split::{Ending, Input, Rest, Split, Tail, split};
use super::token_set::TokenSet;
use super::tokens::Tokens;
use crate::State;
use crate::terminal::{Kind, Spot, Terminal, new_id};

const SPLIT_BYTES: u64 = 32 << 20;
const REST_BYTES: u64 = 8 << 20;
const MASK_BYTES: u64 = 24 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
enum SplitKey {
    /// With no tails, a table's split is the same in every grammar.
    Table {
        automaton: u64,
        state: State,
    },
    Whole {
        terminal: u64,
        spot: Spot,
    },
    Tails {
        terminal: u64,
        rest: u64,
    },
}

/// One reading of a text: the id of a parser's state, and the terminal being matched in it, if any.
pub(crate) type Reading = (u64, Option<(u32, Spot)>);

#[derive(Clone, Default)]
struct ByMemory;

impl Weighter<SplitKey, Arc<Split>> for ByMemory {
    fn weight(&self, key: &SplitKey, split: &Arc<Split>) -> u64 {
        let key = if let SplitKey::Whole { spot, .. } = key { heap_size(spot) } else { 0 };
        let rest = split.rest.as_ref().map_or(0, |rest| size_of_val(&*rest.tails));
        (ENTRY_BYTES + key + split.inside.heap_size() + rest) as u64
    }
}

impl Weighter<Arc<[Tail]>, Arc<Rest>> for ByMemory {
    fn weight(&self, tails: &Arc<[Tail]>, _: &Arc<Rest>) -> u64 {
        (ENTRY_BYTES + size_of_val(&**tails)) as u64
    }
}

impl Weighter<Box<[Reading]>, Arc<TokenSet>> for ByMemory {
    fn weight(&self, key: &Box<[Reading]>, mask: &Arc<TokenSet>) -> u64 {
        let spots: usize = key.iter().flat_map(|(_, inside)| inside).map(|(_, spot)| heap_size(spot)).sum();
        (ENTRY_BYTES + size_of_val(&**key) + spots + mask.heap_size()) as u64
    }
}

fn heap_size(spot: &Spot) -> usize {
    if let Spot::Nfa(subset) = spot { subset.heap_size() } else { 0 }
}

pub(crate) struct SplitCaches {
    splits: Cache<SplitKey, Arc<Split>, ByMemory, FxBuildHasher>,
    rests: Cache<Arc<[Tail]>, Arc<Rest>, ByMemory, FxBuildHasher>,
    masks: Cache<Box<[Reading]>, Arc<TokenSet>, ByMemory, FxBuildHasher>,
}

impl SplitCaches {
    pub(super) fn new() -> Self {
        Self {
            splits: Cache::with(1024, SPLIT_BYTES, ByMemory, FxBuildHasher, Default::default()),
            // Few shards, as an entry must fit its shard and a rest can take a megabyte.
            rests: Cache::with(64, REST_BYTES, ByMemory, FxBuildHasher, Default::default()),
            masks: Cache::with(1024, MASK_BYTES, ByMemory, FxBuildHasher, Default::default()),
        }
    }

    pub(crate) fn split(
        &self,
        tokens: &Tokens,
        terminal: &Terminal,
        input: Input<'_>,
        ending: Option<Ending<'_>>,
    ) -> Arc<Split> {
        let key = match (&terminal.kind, input) {
            (Kind::Table(lexer), Input::Whole(Spot::Table(cursor))) if ending.is_none() => {
                SplitKey::Table { automaton: lexer.automaton.id, state: cursor.state }
            }
            (_, Input::Whole(spot)) => SplitKey::Whole { terminal: terminal.id, spot: spot.clone() },
            (_, Input::Tails(rest)) => SplitKey::Tails { terminal: terminal.id, rest: rest.id },
        };
        self.splits.get(&key).unwrap_or_else(|| {
            let (inside, tails) = split(tokens, terminal, input, ending);
            let split = Arc::new(Split { inside, rest: (!tails.is_empty()).then(|| self.rest(tails)) });
            self.splits.insert(key, split.clone());
            split
        })
    }

    fn rest(&self, tails: Vec<Tail>) -> Arc<Rest> {
        self.rests.get(&tails[..]).unwrap_or_else(|| {
            let first = tails.iter().map(|tail| tail.first).collect();
            let rest = Arc::new(Rest { id: new_id(), first, tails: tails.into() });
            self.rests.insert(rest.tails.clone(), rest.clone());
            rest
        })
    }

    pub(crate) fn mask(&self, readings: &[Reading], build: impl FnOnce() -> TokenSet) -> Arc<TokenSet> {
        self.masks.get(readings).unwrap_or_else(|| {
            let mask = Arc::new(build());
            self.masks.insert(readings.into(), mask.clone());
            mask
        })
    }
}
