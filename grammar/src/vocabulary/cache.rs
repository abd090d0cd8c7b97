//! The bounded caches of a vocabulary, shared by all its matchers on all threads.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rustc_hash::FxBuildHasher;

use super::mask::Mask;
use super::scan::{Origin, Scan};
use super::tokens::Tokens;
use super::trie::Node;
use crate::lexer::{Cursor, Lexer, Spelling, Window};

const SCAN_BYTES: u64 = 96 << 20;
const MASK_BYTES: u64 = 32 << 20;
/// A guess at what an entry costs besides its lists.
pub(super) const ENTRY_BYTES: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
struct ScanKey {
    automaton: u64,
    spelling: Spelling,
    cursor: Cursor,
    window: Window,
    node: Node,
}

#[derive(Clone, Default)]
struct ByMemory;

impl Weighter<ScanKey, Arc<Scan>> for ByMemory {
    fn weight(&self, _: &ScanKey, scan: &Arc<Scan>) -> u64 {
        (ENTRY_BYTES + scan.heap_size()) as u64
    }
}

impl Weighter<Box<[u8]>, Arc<Mask>> for ByMemory {
    fn weight(&self, key: &Box<[u8]>, mask: &Arc<Mask>) -> u64 {
        (ENTRY_BYTES + key.len() + mask.heap_size()) as u64
    }
}

pub(crate) struct Caches {
    scans: Cache<ScanKey, Arc<Scan>, ByMemory, FxBuildHasher>,
    masks: Cache<Box<[u8]>, Arc<Mask>, ByMemory, FxBuildHasher>,
}

impl Caches {
    pub(super) fn new() -> Self {
        Self {
            scans: Cache::with(4096, SCAN_BYTES, ByMemory, FxBuildHasher, Default::default()),
            masks: Cache::with(16384, MASK_BYTES, ByMemory, FxBuildHasher, Default::default()),
        }
    }

    /// The scan from `cursor`, and the part of the lexer's length that the caller must still apply to it.
    pub(crate) fn scan(
        &self,
        tokens: &Tokens,
        origin: Origin,
        lexer: &Lexer,
        cursor: Cursor,
    ) -> (Arc<Scan>, Window) {
        let whole = lexer.window(cursor, tokens.reach.chars);
        let (window, left) =
            if lexer.has_joint_lengths() { (whole, Window::OPEN) } else { (Window::OPEN, whole) };
        let key = ScanKey {
            automaton: lexer.automaton.id,
            spelling: lexer.spelling,
            cursor: Cursor { chars: 0, ..cursor },
            window,
            node: origin.node,
        };
        let scan = self.scans.get(&key).unwrap_or_else(|| {
            let scan = Arc::new(if window == Window::OPEN {
                let unlimited = Lexer::unlimited(lexer.automaton.clone(), lexer.spelling);
                Scan::new(tokens, origin, &unlimited, key.cursor, window)
            } else {
                Scan::new(tokens, origin, lexer, cursor, window)
            });
            self.scans.insert(key, scan.clone());
            scan
        });
        (scan, left)
    }

    /// `key` must tell apart all states, of all grammars, that have different masks.
    pub(crate) fn mask(&self, key: &[u8], build: impl FnOnce() -> Mask) -> Arc<Mask> {
        self.masks.get(key).unwrap_or_else(|| {
            let mask = Arc::new(build());
            self.masks.insert(key.into(), mask.clone());
            mask
        })
    }
}
