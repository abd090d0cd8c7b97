//! Finds the tokens that can come next, by walking the vocabulary's splits beside the parser.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Machine;
use super::language::Language;
use super::sets::Set;
use super::state::State;
use crate::productions::Symbol;
use crate::vocabulary::trie::{Node, Trie};
use crate::vocabulary::{Input, Reading, Rest, Shared, Split, TokenSet};

/// Where terminals overlap, a long token can be cut into them in exponentially many ways. Past this many steps
/// the trie is walked byte by byte, which merges the readings of each prefix.
const MAX_STEPS: usize = 20_000;

impl Machine {
    /// Overwrites `out` with the text tokens that can come next.
    pub(crate) fn fill_mask(&self, vocabulary: &Shared, out: &mut [u32]) {
        let (language, state) = (&self.language, &self.trail.state);
        if state.is_overlong(0) {
            return by_bytes(language, state, vocabulary).write(out);
        }
        let inside =
            state.threads.iter().map(|thread| (thread.set.id, Some((thread.symbol, thread.spot.clone()))));
        let readings: Vec<Reading> = inside.chain(state.boundary.iter().map(|set| (set.id, None))).collect();
        let build = || {
            by_splits(language, state, vocabulary).unwrap_or_else(|| by_bytes(language, state, vocabulary))
        };
        vocabulary.splits.mask(&readings, build).write(out);
    }
}

fn by_splits(language: &Language, state: &State, vocabulary: &Shared) -> Option<TokenSet> {
    let mut walker =
        Walker { language, vocabulary, allowed: Vec::new(), pending: Vec::new(), seen: FxHashSet::default() };
    for thread in &state.threads {
        walker.take(&thread.set, thread.symbol, Input::Whole(&thread.spot));
    }
    if let Some(set) = &state.boundary {
        for &(symbol, _) in &set.outlook.expected {
            walker.take(set, symbol, Input::Whole(&language.lexeme(symbol).terminal.start));
        }
    }
    while let Some((set, rest)) = walker.pending.pop() {
        if walker.seen.len() > MAX_STEPS {
            return None;
        }
        for &(symbol, _) in set.outlook.expected.iter().filter(|(_, first)| !(*first & rest.first).is_empty())
        {
            walker.take(&set, symbol, Input::Tails(&rest));
        }
    }
    Some(TokenSet::union(&vocabulary.tokens, walker.allowed.iter().map(|split| &split.inside)))
}

struct Walker<'a> {
    language: &'a Language,
    vocabulary: &'a Shared,
    /// The tokens inside these splits are allowed.
    allowed: Vec<Arc<Split>>,
    /// Tails of tokens, each with the set that their heads have led to.
    pending: Vec<(Arc<Set>, Arc<Rest>)>,
    seen: FxHashSet<(u64, u64)>,
}

impl Walker<'_> {
    /// Reads `input` as the terminal `symbol`, which started in `set`.
    fn take(&mut self, set: &Arc<Set>, symbol: Symbol, input: Input<'_>) {
        let (Shared { tokens, splits, .. }, lexeme) = (self.vocabulary, self.language.lexeme(symbol));
        let split = splits.split(tokens, &lexeme.terminal, input, Some(self.language.ending(lexeme)));
        if let Some(rest) = &split.rest {
            let next = self.language.after_lexeme(set, symbol);
            if !(next.outlook.first & rest.first).is_empty() && self.seen.insert((next.id, rest.id)) {
                self.pending.push((next, rest.clone()));
            }
        }
        self.allowed.push(split);
    }
}

fn by_bytes(language: &Language, state: &State, vocabulary: &Shared) -> TokenSet {
    let (trie, slack) = (&vocabulary.tokens.trie, state.slack());
    let mut allowed = Vec::new();
    let mut pending: Vec<(Node, State)> = vec![(Trie::ROOT, state.clone())];
    while let Some((node, state)) = pending.pop() {
        allowed.extend(trie.entries(node).iter().map(|entry| entry.token));
        let step = |child| Some((child, state.step(language, trie.byte(child), slack)?));
        pending.extend(trie.children(node).filter_map(step));
    }
    TokenSet::new(&vocabulary.tokens, allowed)
}
