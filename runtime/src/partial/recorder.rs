//! Records a value as a tree that only grows, so that a snapshot is no more than a time on the tree's clock.
//!
//! The clock ticks at each visible change. Whatever happens inside a value that is shown only when whole is
//! stamped with the tick at which that value closes.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sconce_grammar::Grammar;
use sconce_grammar::rules::{Node, Rules};

use super::text::{Text, TextBuffer};
use super::ways::{Way, rules_of};

/// Stands for a time, an end or a part that has not come.
pub(super) const NOT_YET: usize = usize::MAX;

/// Where a value sits in the one around it.
#[derive(Clone, Debug, Default)]
pub(super) enum Place {
    /// The root, or the next item of an array.
    #[default]
    Next,
    /// The declared property at this position.
    Property(usize),
    /// An entry of a map.
    Entry(Box<str>),
}

/// One JSON value. The root is the first part of a tree.
#[derive(Debug)]
pub(super) struct Part {
    pub(super) way: Arc<Way>,
    pub(super) shown_at: usize,
    pub(super) closed_at: usize,
    /// In [`Moment::json`].
    pub(super) json: Range<usize>,
    /// A string's characters, in [`Moment::strings`].
    pub(super) text: Range<usize>,
    /// A map entry's key, in [`Moment::strings`].
    pub(super) key: Range<usize>,
    /// A place for each declared property, then the items or entries in order of arrival.
    pub(super) members: Vec<usize>,
}

/// What all the snapshots of one value share.
#[derive(Debug)]
pub(super) struct Tree {
    pub(super) grammar: Grammar,
    parts: Mutex<Vec<Part>>,
}

impl Tree {
    pub(super) fn rules(&self) -> &Rules {
        rules_of(&self.grammar).0
    }

    /// No user code runs under this lock, so it is only ever held for an instant.
    pub(super) fn parts(&self) -> MutexGuard<'_, Vec<Part>> {
        self.parts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A tree as it was at one time.
#[derive(Debug)]
pub(super) struct Moment {
    pub(super) tree: Arc<Tree>,
    pub(super) clock: usize,
    pub(super) json: Text,
    /// The decoded strings and map keys, end to end.
    pub(super) strings: Text,
}

/// The writer of a [`Tree`].
#[derive(Debug)]
pub(super) struct Recorder {
    tree: Arc<Tree>,
    clock: usize,
    json: TextBuffer,
    strings: TextBuffer,
    open: Vec<usize>,
    /// How many of the innermost open parts are not shown yet.
    hidden: usize,
}

impl Recorder {
    pub(super) fn new(grammar: &Grammar) -> Self {
        Self {
            tree: Arc::new(Tree { grammar: grammar.clone(), parts: Mutex::default() }),
            clock: 0,
            json: TextBuffer::default(),
            strings: TextBuffer::default(),
            open: Vec::new(),
            hidden: 0,
        }
    }

    pub(super) fn clock(&self) -> usize {
        self.clock
    }

    pub(super) fn now(&self) -> Moment {
        let (json, strings) = (self.json.text().clone(), self.strings.text().clone());
        Moment { tree: Arc::clone(&self.tree), clock: self.clock, json, strings }
    }

    /// Keeps the text that the offsets of `open` and `close` count in.
    pub(super) fn keep_json(&mut self, json: &str) {
        self.json.push(json);
    }

    pub(super) fn open(&mut self, place: Place, way: &Arc<Way>, start: usize) {
        let (grows, properties) = match &self.tree.rules()[way.node].node {
            Node::Object(object) => (true, object.properties.len()),
            Node::Array(_) | Node::Text(_) => (true, 0),
            _ => (false, 0),
        };
        if self.hidden > 0 || way.atomic || !grows {
            self.hidden += 1;
        }
        let key_start = self.strings.text().len();
        if let Place::Entry(key) = &place {
            self.strings.push(key);
        }
        let text_start = self.strings.text().len();
        let part = Part {
            way: Arc::clone(way),
            shown_at: self.tick(),
            closed_at: NOT_YET,
            json: start..NOT_YET,
            text: text_start..NOT_YET,
            key: key_start..text_start,
            members: vec![NOT_YET; properties],
        };
        let mut parts = self.tree.parts();
        let id = parts.len();
        parts.push(part);
        if let Some(&parent) = self.open.last() {
            match place {
                // serde will refuse a repeated key. Until then, what has been shown must not change.
                Place::Property(index) if parts[parent].members[index] != NOT_YET => {}
                Place::Property(index) => parts[parent].members[index] = id,
                Place::Next | Place::Entry(_) => parts[parent].members.push(id),
            }
        }
        self.open.push(id);
    }

    pub(super) fn text(&mut self, text: &str) {
        self.strings.push(text);
        self.tick();
    }

    pub(super) fn close(&mut self, end: usize) {
        let Some(id) = self.open.pop() else { return };
        self.hidden = self.hidden.saturating_sub(1);
        let closed_at = self.tick();
        let part = &mut self.tree.parts()[id];
        (part.closed_at, part.json.end, part.text.end) = (closed_at, end, self.strings.text().len());
    }

    /// The time at which the change being made is seen.
    fn tick(&mut self) -> usize {
        let seen_at = self.clock + 1;
        if self.hidden == 0 {
            self.clock = seen_at;
        }
        seen_at
    }
}
