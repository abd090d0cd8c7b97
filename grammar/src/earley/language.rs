//! Productions in the flat form that the parser reads, without those that no text can finish.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::sets::Sets;
use crate::byte_set::ByteSet;
use crate::machine::MAX_CLOSING_BYTES;
use crate::productions::{Definition, Productions, Refusal, Symbol};
use crate::terminal::Terminal;
use crate::vocabulary::Ending;

/// A place in [`Language::dots`].
pub(super) type Dot = u32;

/// Follows the last symbol of each production.
pub(super) const END: Symbol = Symbol::MAX;

#[derive(Debug)]
pub(crate) struct Language {
    /// The productions, end to end. The first is the start rule alone.
    dots: Vec<Symbol>,
    /// For each dot, the length of the shortest text for the rest of its production.
    remaining: Vec<u32>,
    symbols: Vec<Meaning>,
    /// The length of each symbol's shortest text.
    shortest: Vec<u32>,
    pub(super) ignored: Vec<Symbol>,
    /// See [`Ending::reads`].
    reads: Box<[ByteSet; 256]>,
    pub(super) sets: Sets,
}

#[derive(Debug)]
pub(super) enum Meaning {
    Lexeme(Box<Lexeme>),
    /// Where its productions start. The first gives its shortest text.
    Rule(Vec<Dot>),
}

/// A terminal in its grammar.
#[derive(Debug)]
pub(super) struct Lexeme {
    pub(super) terminal: Terminal,
    pub(super) first: ByteSet,
    pub(super) is_ignored: bool,
    /// The bytes that it cannot end before. Only a line comment has any.
    pub(super) blocked: ByteSet,
}

impl Lexeme {
    fn new(terminal: Terminal, is_ignored: bool, blocked: ByteSet) -> Box<Self> {
        Box::new(Self { first: terminal.live(&terminal.start), terminal, is_ignored, blocked })
    }

    pub(super) fn is_line_comment(&self) -> bool {
        !self.blocked.is_empty()
    }
}

impl Language {
    /// The dot before the start rule.
    pub(super) const ROOT: Dot = 0;

    pub(crate) fn new(productions: Productions, start: Symbol) -> Result<Self, Refusal> {
        let best = shortest_texts(&productions.definitions);
        match best[start as usize] {
            None => return Err(Refusal::Endless),
            Some((len, _)) if len as usize > MAX_CLOSING_BYTES => return Err(Refusal::TooLong),
            Some(_) => {}
        }
        let may_be_empty = |&item: &Symbol| matches!(best[item as usize], Some((0, _)));
        if let Some(item) = productions.often_repeated.into_iter().find(may_be_empty) {
            return Err(Refusal::RepeatsEmpty(item));
        }
        let mut dots = vec![start, END];
        let symbols =
            productions.definitions.into_iter().zip(&best).map(|(definition, own)| match definition {
                Definition::Terminal(terminal) => {
                    Meaning::Lexeme(Lexeme::new(terminal, false, ByteSet::EMPTY))
                }
                Definition::Ignored { terminal, blocked } => {
                    Meaning::Lexeme(Lexeme::new(terminal, true, blocked))
                }
                Definition::Rule(mut alternatives) => {
                    own.iter().for_each(|&(_, alternative)| alternatives.swap(0, alternative));
                    alternatives
                        .retain(|sequence| sequence.iter().all(|&symbol| best[symbol as usize].is_some()));
                    let lay_out = |sequence: Vec<Symbol>| {
                        let first = dots.len() as Dot;
                        dots.extend(sequence.into_iter().chain([END]));
                        first
                    };
                    Meaning::Rule(alternatives.into_iter().map(lay_out).collect())
                }
            });
        let symbols: Vec<Meaning> = symbols.collect();
        let shortest: Vec<u32> = best.iter().map(|best| best.map_or(u32::MAX, |(len, _)| len)).collect();
        let mut remaining = vec![0_u32; dots.len()];
        for (dot, &symbol) in dots.iter().enumerate().rev().filter(|&(_, &symbol)| symbol != END) {
            remaining[dot] = remaining[dot + 1].saturating_add(shortest[symbol as usize]);
        }
        let (mut reads, mut ignored) = (Box::new([ByteSet::EMPTY; 256]), Vec::new());
        for (symbol, meaning) in (0..).zip(&symbols) {
            let Meaning::Lexeme(lexeme) = meaning else { continue };
            let readable = lexeme.terminal.readable();
            lexeme.first.into_iter().for_each(|byte| reads[usize::from(byte)] |= readable);
            ignored.extend(lexeme.is_ignored.then_some(symbol));
        }
        Ok(Self { dots, remaining, symbols, shortest, ignored, reads, sets: Sets::new() })
    }

    /// The symbol after `dot`, or [`END`].
    #[inline]
    pub(super) fn after(&self, dot: Dot) -> Symbol {
        self.dots[dot as usize]
    }

    pub(super) fn remaining(&self, dot: Dot) -> u32 {
        self.remaining[dot as usize]
    }

    #[inline]
    pub(super) fn may_be_empty(&self, symbol: Symbol) -> bool {
        self.shortest[symbol as usize] == 0
    }

    pub(super) fn meaning(&self, symbol: Symbol) -> &Meaning {
        &self.symbols[symbol as usize]
    }

    #[inline]
    pub(super) fn lexeme(&self, symbol: Symbol) -> &Lexeme {
        let Meaning::Lexeme(lexeme) = self.meaning(symbol) else { unreachable!("only terminals read bytes") };
        lexeme
    }

    pub(super) fn ending(&self, lexeme: &Lexeme) -> Ending<'_> {
        Ending { reads: &self.reads, blocked: lexeme.blocked }
    }
}

/// For each symbol that has a text, the length of the shortest and the alternative that gives it.
///
/// An alternative is chosen only after those of all its symbols, so following the choices always ends.
fn shortest_texts(definitions: &[Definition]) -> Vec<Option<(u32, usize)>> {
    struct Candidate {
        rule: usize,
        alternative: usize,
        unknown_symbols: usize,
        len: u32,
    }
    let (mut candidates, mut users) = (Vec::new(), vec![Vec::new(); definitions.len()]);
    let mut ready = BinaryHeap::new();
    for (rule, definition) in definitions.iter().enumerate() {
        match definition {
            Definition::Terminal(terminal) | Definition::Ignored { terminal, .. } => {
                ready.push(Reverse((terminal.distance(&terminal.start), rule, 0)));
            }
            Definition::Rule(alternatives) => {
                for (alternative, sequence) in alternatives.iter().enumerate() {
                    ready.extend(sequence.is_empty().then_some(Reverse((0, rule, alternative))));
                    sequence.iter().for_each(|&symbol| users[symbol as usize].push(candidates.len()));
                    candidates.push(Candidate { rule, alternative, unknown_symbols: sequence.len(), len: 0 });
                }
            }
        }
    }
    let mut best = vec![None; definitions.len()];
    while let Some(Reverse((len, symbol, alternative))) = ready.pop() {
        if best[symbol].is_some() {
            continue;
        }
        best[symbol] = Some((len, alternative));
        for &user in &users[symbol] {
            let candidate = &mut candidates[user];
            candidate.len = candidate.len.saturating_add(len);
            candidate.unknown_symbols -= 1;
            if candidate.unknown_symbols == 0 {
                ready.push(Reverse((candidate.len, candidate.rule, candidate.alternative)));
            }
        }
    }
    best
}
