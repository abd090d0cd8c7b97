//! Takes out of a mask the tokens that would repeat a key or an item, or leave no new one to write.

use super::Machine;
use super::step::{Stepper, taken};
use super::thread::{At, Role, Thread};
use crate::lexer::DELIMITERS;
use crate::vocabulary::trie::{Node, Trie};
use crate::vocabulary::{Alphabet, Tokens, bits};

impl Machine {
    /// Adds to `suspects` the tokens that the history stops `thread` from taking, up to the end of their first scalar.
    pub(super) fn find_repeats(&mut self, tokens: &Tokens, thread: &Thread, suspects: &mut Vec<u32>) {
        let kept_links = self.links.len();
        self.scratch.threads.clear();
        self.follow(tokens, Trie::ROOT, thread, suspects);
        self.links.truncate(kept_links);
    }

    fn follow(&mut self, tokens: &Tokens, node: Node, thread: &Thread, suspects: &mut Vec<u32>) {
        let live = self.program.live(thread);
        let (in_scalar, is_open_ended, doubtful) = match thread.at {
            At::Gap { .. } => (false, false, live),
            At::Scalar { role: Role::Unique { is_new: false, start, .. }, scalar } => {
                let view = self.program.view(scalar);
                // Any other byte makes the scalar new.
                let taken = taken(&self.program, &self.history, &thread.frame, start);
                let next = taken.next_bytes(&self.history.text[start as usize..]);
                (true, view.is_open_ended(), live & if view.may_end() { next | DELIMITERS } else { next })
            }
            At::Scalar { .. } => return,
        };
        tokens.trie.for_children_in(node, doubtful, |byte, child| {
            // A string that can always go on fails only by closing.
            if is_open_ended && (tokens.letters_below(child) & Alphabet::QUOTE).is_empty() {
                return;
            }
            let (first, text_len) = (self.scratch.threads.len(), self.history.text.len());
            self.history.text.push(byte);
            let Self { program, links, history, scratch, .. } = self;
            let mut hopeful = Stepper { program, links, history: None, assumed_new: false };
            hopeful.step(thread, byte, &mut scratch.threads);
            let hoped = scratch.threads.len();
            if hoped > first {
                scratch.threads.truncate(first);
                Stepper { history: Some(history), ..hopeful }.step(thread, byte, &mut scratch.threads);
            }
            if self.scratch.threads.len() < hoped {
                suspects.extend(tokens.trie.subtree(child).iter().map(|entry| entry.token));
            } else {
                for index in first..hoped {
                    let next = self.scratch.threads[index];
                    if !in_scalar || matches!(next.at, At::Scalar { .. }) {
                        self.follow(tokens, child, &next, suspects);
                    }
                }
            }
            self.scratch.threads.truncate(first);
            self.history.truncate(text_len);
        });
    }

    /// Another reading of the text may allow what one forbids, so each suspect is tried against them all.
    pub(super) fn remove_repeats(&mut self, tokens: &Tokens, suspects: &[u32], mask: &mut [u32]) {
        for &token in suspects {
            if bits::contains(mask, token) && !tokens.spelling(token).is_some_and(|bytes| self.accepts(bytes))
            {
                bits::remove(mask, token);
            }
        }
    }
}
