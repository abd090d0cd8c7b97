//! Finds the tokens that a thread can take, by walking the token trie beside it.
//!
//! These masks take every key and item to be new, so they can be cached. `repeats` then removes what is not.

use std::sync::Arc;

use super::scalar::{Scalar, View};
use super::step::Stepper;
use super::thread::{At, Role, Thread};
use super::{Machine, mask_key};
use crate::lexer::{Cursor, DELIMITERS, Lexer, Window};
use crate::vocabulary::trie::{Entry, Node, Trie};
use crate::vocabulary::{Mask, Origin, Shared};

/// With no more tokens than this below a node, stepping through them is quicker than finding their scan.
const FEW_TOKENS: usize = 12;

impl Machine {
    /// Overwrites `out` with the text tokens that can come next.
    pub(crate) fn fill_mask(&mut self, vocabulary: &Shared, out: &mut [u32]) {
        let mut suspects = Vec::new();
        for index in self.current..self.threads.len() {
            let thread = self.threads[index];
            let (mask, room) = self.mask_and_room(vocabulary, &thread);
            if index == self.current {
                mask.write(&vocabulary.tokens, room, out);
            } else {
                mask.add_to(&vocabulary.tokens, room, out);
            }
            suspects.extend_from_slice(&mask.suspects);
            if mask.meets_uniqueness
                || matches!(thread.at, At::Scalar { role: Role::Unique { is_new: false, .. }, .. })
            {
                self.find_repeats(&vocabulary.tokens, &thread, &mut suspects);
            }
        }
        self.remove_repeats(&vocabulary.tokens, &suspects, out);
    }

    /// The mask, and how many characters a token of its base may have.
    fn mask_and_room(&mut self, vocabulary: &Shared, thread: &Thread) -> (Arc<Mask>, u32) {
        let longest = vocabulary.tokens.reach.chars;
        let room = match thread.at {
            At::Scalar { scalar, .. } => match self.program.view(scalar) {
                View::Lexer(lexer, cursor) if !lexer.has_joint_lengths() => {
                    lexer.window(cursor, longest).room
                }
                _ => u32::MAX,
            },
            At::Gap { .. } => u32::MAX,
        };
        // Listed tokens are short, so one mask serves a string until it is nearly full.
        let roomy = (room != u32::MAX).then(|| self.mask_of(vocabulary, thread, Some(longest)));
        let roomy = roomy.filter(|mask| mask.longest_listed <= room);
        (roomy.unwrap_or_else(|| self.mask_of(vocabulary, thread, None)), room)
    }

    /// `room` stands in for the characters that the thread's string has room for.
    fn mask_of(&mut self, vocabulary: &Shared, thread: &Thread, room: Option<u32>) -> Arc<Mask> {
        let Self { program, links, scratch, .. } = self;
        let is_cacheable =
            mask_key::write(program, links, thread, vocabulary.tokens.reach, room, &mut scratch.key);
        let mut build = || {
            let kept_links = links.len();
            let stepper = Stepper { program, links, history: None, assumed_new: false };
            scratch.threads.clear();
            let mut walker =
                Walker { stepper, vocabulary, room, threads: &mut scratch.threads, mask: Mask::default() };
            let place = Place {
                trie: &vocabulary.tokens.trie,
                node: Trie::ROOT,
                depth: Some(0),
                window: Window::OPEN,
            };
            walker.walk(place, thread, Doubt::NoScalarYet);
            let mask = walker.mask;
            links.truncate(kept_links);
            mask
        };
        if is_cacheable { vocabulary.caches.mask(&scratch.key, build) } else { Arc::new(build()) }
    }
}

#[derive(Clone, Copy)]
struct Place<'a> {
    trie: &'a Trie,
    node: Node,
    /// The length of the path to `node`, if `trie` is the vocabulary's own.
    depth: Option<usize>,
    /// Which of the trie's entries count, by their characters.
    window: Window,
}

/// How far a token has come towards depending on the history in a way that `repeats` does not look for.
#[derive(Clone, Copy, PartialEq)]
enum Doubt {
    NoScalarYet,
    AfterScalar,
    Suspect,
}

struct Walker<'a> {
    stepper: Stepper<'a>,
    vocabulary: &'a Shared,
    /// Replaces the room of the string that the walk starts in.
    room: Option<u32>,
    /// The threads along the path being walked.
    threads: &'a mut Vec<Thread>,
    mask: Mask,
}

impl Walker<'_> {
    /// Allows the tokens strictly below `place` that `thread` can take.
    fn walk(&mut self, place: Place<'_>, thread: &Thread, mut doubt: Doubt) {
        let program = self.stepper.program;
        if let At::Scalar { scalar, role } = thread.at {
            if doubt == Doubt::NoScalarYet {
                doubt = Doubt::AfterScalar;
            }
            if let (View::Lexer(lexer, cursor), Some(depth)) = (program.view(scalar), place.depth)
                && (depth == 0 || place.trie.subtree(place.node).len() > FEW_TOKENS)
            {
                let origin = Origin { node: place.node, depth };
                return self.take_scan(origin, thread, (scalar, role), (lexer, cursor), doubt);
            }
        }
        place.trie.for_children_in(place.node, program.live(thread), |byte, child| {
            self.visit(
                Place { node: child, depth: place.depth.map(|depth| depth + 1), ..place },
                thread,
                byte,
                doubt,
            );
        });
    }

    /// Allows the tokens at and below `place`, which `byte` leads to, that `thread` can take.
    fn visit(&mut self, place: Place<'_>, thread: &Thread, byte: u8, mut doubt: Doubt) {
        let first = self.threads.len();
        self.stepper.step(thread, byte, self.threads);
        if std::mem::take(&mut self.stepper.assumed_new) {
            match doubt {
                Doubt::NoScalarYet => self.mask.meets_uniqueness = true,
                _ => doubt = Doubt::Suspect,
            }
        }
        if self.threads.len() > first {
            self.allow(place.trie.entries(place.node), place.window, doubt);
        }
        if !place.trie.children(place.node).is_empty() {
            for index in first..self.threads.len() {
                let next = self.threads[index];
                self.walk(place, &next, doubt);
            }
        }
        self.threads.truncate(first);
    }

    fn take_scan(
        &mut self,
        origin: Origin,
        thread: &Thread,
        (scalar, role): (Scalar, Role),
        (lexer, cursor): (&Lexer, Cursor),
        doubt: Doubt,
    ) {
        let Shared { tokens, caches, .. } = self.vocabulary;
        let (scan, mut window) = caches.scan(tokens, origin, lexer, cursor);
        window.room = self.room.take().unwrap_or(window.room);
        if scan.dense.is_none() || window.room != u32::MAX {
            self.allow(&scan.listed, Window { needed: 0, ..window }, doubt);
        }
        let after = self.stepper.program.after_scalar(thread, scalar, role);
        self.allow(scan.exits.entries(Trie::ROOT), window, doubt);
        self.walk(Place { trie: &scan.exits, node: Trie::ROOT, depth: None, window }, &after, doubt);
        let delimiters = self.stepper.program.live(&after) & DELIMITERS;
        for end in scan.ends.iter().take_while(|_| !delimiters.is_empty()) {
            tokens.trie.for_children_in(end.node, delimiters, |byte, node| {
                let place =
                    Place { trie: &tokens.trie, node, depth: Some(end.depth + 1), window: Window::OPEN };
                self.visit(place, &after, byte, doubt);
            });
        }
        if scan.dense.is_some() {
            self.mask.base = Some(scan);
        }
    }

    #[inline]
    fn allow(&mut self, entries: &[Entry], window: Window, doubt: Doubt) {
        let first = self.mask.listed.len();
        if window == Window::OPEN {
            self.mask.listed.extend(entries.iter().map(|entry| entry.token));
        } else {
            let fitting = entries.iter().filter(|entry| (window.needed..=window.room).contains(&entry.chars));
            for entry in fitting {
                self.mask.listed.push(entry.token);
                self.mask.longest_listed = self.mask.longest_listed.max(entry.chars);
            }
        }
        if doubt == Doubt::Suspect {
            self.mask.suspects.extend_from_slice(&self.mask.listed[first..]);
        }
    }
}
