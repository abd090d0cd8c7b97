//! An untyped position in a snapshot, from which typed views are built.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use sconce_grammar::rules::{Node, NodeId, Object, Property};
use sconce_grammar::shape::Shaped;
use sconce_grammar::{Grammar, GrammarError};
use serde::de::DeserializeOwned;

use super::recorder::{Moment, Part};
use super::slot::{Slot, State};
use super::text::Text;
use super::ways::{expand, find_property};

/// A position in a snapshot. [`Structured::partial`](crate::Structured::partial) builds a typed view of it.
#[derive(Clone)]
pub struct Cursor {
    pub(super) moment: Arc<Moment>,
    position: Position,
    /// How many of the value's untagged variants lie outside the type at this position.
    variants_passed: u32,
    /// Set where the type has only some of the object's keys, as a flattened struct does.
    own_grammar: Option<fn() -> Result<Grammar, GrammarError>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Position {
    /// The root before it starts.
    Skeleton,
    Pending,
    Open(usize),
    Done(usize),
    Omitted,
    InsideOmitted,
}

/// How serde writes which variant of an enum is meant.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Tagging {
    External,
    Internal { tag: &'static str },
    Adjacent { tag: &'static str, content: &'static str },
}

impl Cursor {
    /// The value here, once it is finished.
    pub fn value<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&self.json()?).ok()
    }

    /// The value here, seen as a `T`.
    pub fn slot<T>(&self) -> Slot<T> {
        Slot::new(self.clone())
    }

    /// The declared property `key`, which is `likely` at that position.
    #[doc(hidden)]
    pub fn field<T>(&self, key: &str, likely: usize) -> Slot<T> {
        Slot::new(self.property(key, likely))
    }

    /// An item of a tuple.
    #[doc(hidden)]
    pub fn item<T>(&self, index: usize) -> Slot<T> {
        Slot::new(self.member(index))
    }

    /// A struct whose keys are among those of the object here.
    #[doc(hidden)]
    pub fn flattened<T: Shaped>(&self) -> Slot<T> {
        Slot::new(Self { own_grammar: Some(Grammar::of::<T>), ..self.clone() })
    }

    /// The position of the variant taken, once that is certain, and its contents.
    /// `names` has an entry for each variant, which is `None` if it is untagged.
    #[doc(hidden)]
    pub fn variant(&self, tagging: Tagging, names: &[Option<&str>]) -> Option<(usize, Self)> {
        if names.contains(&None)
            && let Some(index) =
                self.part(|part| part.way.variants.get(self.variants_passed as usize).copied())?
        {
            return Some((
                index as usize,
                Self { variants_passed: self.variants_passed + 1, ..self.clone() },
            ));
        }
        let position = |label: &str| names.iter().position(|name| *name == Some(label));
        let tagged = |tag| position(&self.property(tag, 0).label()?);
        match (tagging, self.node()?) {
            (Tagging::External, Node::Object(object)) => {
                Some((position(&object.properties.first()?.key)?, self.member(0)))
            }
            (Tagging::External, _) => Some((position(&self.label()?)?, self.clone())),
            (Tagging::Internal { tag }, _) => Some((tagged(tag)?, self.clone())),
            (Tagging::Adjacent { tag, content }, _) => Some((tagged(tag)?, self.property(content, 1))),
        }
    }

    pub(super) fn root(moment: Moment) -> Self {
        let position =
            Position::of(moment.tree.parts().first(), 0, moment.clock).unwrap_or(Position::Skeleton);
        Self { moment: Arc::new(moment), position, variants_passed: 0, own_grammar: None }
    }

    /// Another part of the same snapshot, which must be finished.
    pub(super) fn finished_part(&self, id: usize) -> Self {
        self.moved_to(Position::Done(id))
    }

    pub(super) fn state(&self) -> State {
        match self.position {
            Position::Skeleton | Position::Pending => State::Pending,
            Position::Open(_) => State::Open,
            Position::Done(_) => State::Done,
            Position::Omitted | Position::InsideOmitted => State::Omitted,
        }
    }

    /// Whether serde fills this place with its field's default.
    pub(super) fn takes_default(&self) -> bool {
        self.position == Position::Omitted
    }

    /// What the value is, once it is shown. A root struct is known from the start.
    pub(super) fn node(&self) -> Option<&Node> {
        let tree = &self.moment.tree;
        let id = match self.position {
            Position::Skeleton => only_struct(&tree.grammar)?.0,
            _ => self.part(|part| part.way.node)?,
        };
        Some(&tree.rules()[id].node)
    }

    /// Whether the value is part of a `serde_json::Value`, and so has no Rust type of its own.
    pub(super) fn is_untyped(&self) -> bool {
        self.part(|part| part.way.untyped).unwrap_or(false)
    }

    /// The JSON text of a finished value, as it was written.
    pub(super) fn json(&self) -> Option<Cow<'_, str>> {
        let Position::Done(id) = self.position else { return None };
        if let Some(own_grammar) = self.own_grammar {
            // What shares an object and is no struct is the unit of an internally tagged variant.
            if own_grammar().is_ok_and(|grammar| only_struct(&grammar).is_none()) {
                return Some("null".into());
            }
            let entries = self.properties().filter_map(|(key, value)| {
                Some(format!("{}:{}", serde_json::Value::from(key), value.json()?))
            });
            return Some(format!("{{{}}}", entries.collect::<Vec<_>>().join(",")).into());
        }
        Some(self.moment.json[self.moment.tree.parts()[id].json.clone()].into())
    }

    /// The characters of a string so far.
    pub(super) fn text(&self) -> Text {
        let strings = &self.moment.strings;
        let range = self.part(|part| part.text.start..part.text.end.min(strings.len()));
        strings.slice(range.unwrap_or_default())
    }

    /// The key of a map's entry.
    pub(super) fn key(&self) -> Text {
        self.moment.strings.slice(self.part(|part| part.key.clone()).unwrap_or_default())
    }

    /// Every declared property, whether it has started or not.
    pub(super) fn properties(&self) -> impl Iterator<Item = (&str, Self)> {
        let own = self.own_grammar.and_then(|grammar| grammar().ok());
        let is_own = move |key: &str| {
            let object = own.as_ref().and_then(only_struct);
            object.is_none_or(|(_, object)| find_property(object, key, 0).is_some())
        };
        let properties =
            self.declared().iter().enumerate().filter(move |(_, property)| is_own(&property.key));
        properties.map(|(index, property)| (&*property.key, self.member(index)))
    }

    /// The [`member`](Self::member)s that are a list's items or a map's entries, as far as they are shown.
    pub(super) fn elements(&self) -> Range<usize> {
        let first = self.declared().len();
        let Some(id) = self.position.part() else { return first..first };
        let parts = self.moment.tree.parts();
        let shown = parts[id].members[first..].partition_point(|&id| parts[id].shown_at <= self.moment.clock);
        first..first + shown
    }

    pub(super) fn member(&self, index: usize) -> Self {
        let shown = self.position.part().and_then(|id| {
            let parts = self.moment.tree.parts();
            let member = *parts[id].members.get(index)?;
            Position::of(parts.get(member), member, self.moment.clock)
        });
        let position = shown.unwrap_or(match self.position {
            Position::Skeleton | Position::Pending | Position::Open(_) => Position::Pending,
            Position::Done(_) => Position::Omitted,
            Position::Omitted | Position::InsideOmitted => Position::InsideOmitted,
        });
        self.moved_to(position)
    }

    fn moved_to(&self, position: Position) -> Self {
        Self { moment: Arc::clone(&self.moment), position, variants_passed: 0, own_grammar: None }
    }

    fn property(&self, key: &str, likely: usize) -> Self {
        let index = match self.node() {
            Some(Node::Object(object)) => find_property(object, key, likely),
            _ => None,
        };
        self.member(index.unwrap_or(usize::MAX))
    }

    fn declared(&self) -> &[Property] {
        match self.node() {
            Some(Node::Object(object)) => &object.properties,
            _ => &[],
        }
    }

    fn label(&self) -> Option<Text> {
        (self.state() == State::Done).then(|| self.text())
    }

    fn part<R>(&self, read: impl FnOnce(&Part) -> R) -> Option<R> {
        self.position.part().map(|id| read(&self.moment.tree.parts()[id]))
    }
}

impl Position {
    /// Where a part stood at time `clock`, if it was shown.
    fn of(part: Option<&Part>, id: usize, clock: usize) -> Option<Self> {
        let part = part.filter(|part| part.shown_at <= clock)?;
        Some(if part.closed_at <= clock { Self::Done(id) } else { Self::Open(id) })
    }

    fn part(self) -> Option<usize> {
        match self {
            Self::Open(id) | Self::Done(id) => Some(id),
            _ => None,
        }
    }
}

/// The root of a grammar, if it can only be one object with fixed keys.
fn only_struct(grammar: &Grammar) -> Option<(NodeId, &Object)> {
    let (rules, root) = grammar.rules()?;
    let [way] = &expand(rules, root)[..] else { return None };
    match &rules[way.node].node {
        Node::Object(object) if !object.properties.is_empty() || object.entries.is_empty() => {
            Some((way.node, object))
        }
        _ => None,
    }
}
