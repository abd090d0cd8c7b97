//! Every reading of the text so far, and how one more byte changes them.

use std::sync::Arc;

use super::language::Language;
use super::sets::Set;
use crate::byte_set::ByteSet;
use crate::productions::Symbol;
use crate::terminal::Spot;
use crate::vocabulary::MAX_TOKEN_BYTES;

/// After this many ignored bytes in a row, ignored text may only end.
const MAX_IGNORED: u32 = 1024;
/// The same, if they are all white space.
const MAX_IGNORED_BLANKS: u32 = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    /// The readings in which the text ends inside a terminal, sorted.
    pub(super) threads: Vec<Thread>,
    /// The readings in which it ends between terminals, as one set.
    pub(super) boundary: Option<Arc<Set>>,
    /// How many of the last bytes could be ignored text, and how many of the last of those are white space.
    ignored: u32,
    ignored_blanks: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Thread {
    /// Where the terminal started.
    pub(super) set: Arc<Set>,
    pub(super) symbol: Symbol,
    pub(super) spot: Spot,
}

impl Thread {
    fn key(&self) -> (Symbol, &Spot, u64) {
        (self.symbol, &self.spot, self.set.id)
    }
}

impl State {
    pub(super) fn start(language: &Language) -> Self {
        Self { boundary: Some(language.first_set()), ..Self::default() }
    }

    /// Whether ignored text has run `slack` bytes past its limit.
    pub(super) fn is_overlong(&self, slack: u32) -> bool {
        self.ignored >= MAX_IGNORED + slack || self.ignored_blanks >= MAX_IGNORED_BLANKS + slack
    }

    /// The state after one token.
    ///
    /// A token that starts within the limit on ignored text may pass it. Masks then need not know the count.
    pub(super) fn read(&self, language: &Language, bytes: &[u8]) -> Option<Self> {
        let slack = self.slack();
        let Some((&first, rest)) = bytes.split_first() else { return Some(self.clone()) };
        let first = self.step(language, first, slack)?;
        let mut state = rest.iter().try_fold(first, |state, &byte| state.step(language, byte, slack))?;
        // Terminals that cannot go on would only make equal states look different.
        state.threads.retain(|thread| {
            let lexeme = language.lexeme(thread.symbol);
            lexeme.is_line_comment() || !lexeme.terminal.is_spent(&thread.spot)
        });
        Some(state)
    }

    /// How far a token that starts here may take ignored text past its limit.
    pub(super) fn slack(&self) -> u32 {
        if self.is_overlong(0) { 0 } else { MAX_TOKEN_BYTES as u32 }
    }

    pub(super) fn step(&self, language: &Language, byte: u8, slack: u32) -> Option<Self> {
        let is_overlong = self.is_overlong(slack);
        let mut threads = Vec::new();
        for thread in &self.threads {
            let lexeme = language.lexeme(thread.symbol);
            let terminal = &lexeme.terminal;
            let next = if is_overlong && lexeme.is_ignored {
                terminal.approach(&thread.spot, terminal.distance(&thread.spot), byte)
            } else {
                terminal.step(&thread.spot, byte)
            };
            threads.extend(next.map(|spot| Thread { set: thread.set.clone(), symbol: thread.symbol, spot }));
        }
        // Past the limit, only what ends a line comment may start more ignored text.
        let after_comments = self.whole_comments(language).filter(|(_, blocked)| !blocked.contains(byte));
        let starts =
            after_comments.map(|(set, _)| (set, true)).chain(self.boundary.iter().map(|set| (set, false)));
        for (set, ends_comment) in starts.filter(|(set, _)| set.outlook.first.contains(byte)) {
            for &(symbol, _) in set.outlook.expected.iter().filter(|(_, first)| first.contains(byte)) {
                let lexeme = language.lexeme(symbol);
                if !is_overlong || !lexeme.is_ignored || (ends_comment && !lexeme.is_line_comment()) {
                    let spot = lexeme.terminal.step(&lexeme.terminal.start, byte);
                    threads.extend(spot.map(|spot| Thread { set: set.clone(), symbol, spot }));
                }
            }
        }
        (!threads.is_empty()).then(|| self.followed_by(language, threads, byte))
    }

    fn followed_by(&self, language: &Language, mut threads: Vec<Thread>, byte: u8) -> Self {
        threads.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        threads.dedup_by(|a, b| a.key() == b.key());
        let (mut ends, mut is_ignored) = (Vec::new(), false);
        for Thread { set, symbol, spot } in &threads {
            let lexeme = language.lexeme(*symbol);
            is_ignored |= lexeme.is_ignored;
            if lexeme.terminal.may_end(spot) && !lexeme.is_line_comment() {
                ends.push(language.after_lexeme(set, *symbol));
            }
        }
        Self {
            threads,
            boundary: language.unite(ends),
            ignored: if is_ignored { self.ignored + 1 } else { 0 },
            ignored_blanks: if is_ignored && byte.is_ascii_whitespace() {
                self.ignored_blanks + 1
            } else {
                0
            },
        }
    }

    /// The sets around the line comments that may end here, with the bytes that they cannot end before.
    fn whole_comments<'a>(&'a self, language: &'a Language) -> impl Iterator<Item = (&'a Arc<Set>, ByteSet)> {
        self.threads.iter().filter_map(|thread| {
            let lexeme = language.lexeme(thread.symbol);
            let may_end = lexeme.is_line_comment() && lexeme.terminal.may_end(&thread.spot);
            may_end.then_some((&thread.set, lexeme.blocked))
        })
    }

    pub(super) fn is_complete(&self, language: &Language) -> bool {
        self.whole_comments(language).map(|(set, _)| set).chain(&self.boundary).any(|set| set.accepts)
    }

    /// The bytes that can come next.
    pub(super) fn live(&self, language: &Language) -> ByteSet {
        let inside =
            self.threads.iter().map(|thread| language.lexeme(thread.symbol).terminal.live(&thread.spot));
        let after_comments =
            self.whole_comments(language).map(|(set, blocked)| set.outlook.first.without(blocked));
        let all = inside.chain(after_comments).chain(self.boundary.iter().map(|set| set.outlook.first));
        let live = all.fold(ByteSet::EMPTY, |all, more| all | more);
        if !self.is_overlong(0) {
            return live;
        }
        live.into_iter().filter(|&byte| self.step(language, byte, 0).is_some()).collect()
    }
}

impl Language {
    /// The set after a terminal that started in `set`. Ignored text changes nothing.
    pub(super) fn after_lexeme(&self, set: &Arc<Set>, symbol: Symbol) -> Arc<Set> {
        if self.lexeme(symbol).is_ignored { set.clone() } else { self.shift(set, symbol) }
    }
}
