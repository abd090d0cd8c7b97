//! One reading of the text so far: where it stands in its container, and how to get back to the enclosing ones.
//!
//! A text has several readings only while the alternatives of a union overlap.

use super::program::{OpId, SlotId};
use super::scalar::Scalar;
use crate::Layout;

/// Indexes the list of suspended containers.
pub(super) type LinkId = u32;

pub(super) const NO_LINK: LinkId = LinkId::MAX;

/// Ordered so that threads that differ only in `parents` sort next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Thread {
    pub(super) frame: Frame,
    pub(super) at: At,
    pub(super) layout: Layout,
    pub(super) parents: LinkId,
}

/// Progress through one array or object. At depth 0 it stands for the outside of the whole value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Frame {
    pub(super) op: OpId,
    pub(super) depth: u8,
    /// The offset after its opening bracket, which names the set of its keys or items.
    pub(super) opened: u32,
    /// Finished items or entries.
    pub(super) count: u32,
    /// The first declared member that is neither written nor skipped.
    pub(super) next: u32,
    /// A bit for each skipped member that may still be written: see [`ObjectOp::late`](super::program::ObjectOp).
    pub(super) skipped: u64,
    /// Between a key and the end of its value, the slot of that value.
    pub(super) value: SlotId,
}

/// A suspended container, as it will be once the one inside it closes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub(super) frame: Frame,
    pub(super) parents: LinkId,
    /// Another container that may be the enclosing one. Sharing the inner one keeps nested unions from multiplying.
    pub(super) or: LinkId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum At {
    /// Between tokens of JSON, after `spaces` bytes of whitespace.
    Gap {
        expect: Expect,
        spaces: u16,
    },
    Scalar {
        scalar: Scalar,
        role: Role,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Expect {
    /// After an opening bracket: an item or a key, or the closing bracket.
    First,
    /// After a comma.
    Item,
    Colon,
    /// After a colon, or before the whole value.
    Value,
    /// After an item: a comma or the closing bracket.
    Next,
    /// After the whole value.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Value,
    DeclaredKey,
    /// An item of a set or an undeclared key, which began at offset `start`.
    Unique {
        is_key: bool,
        start: u32,
        is_new: bool,
    },
}

impl Frame {
    /// With one more value finished, and what comes after that value.
    #[inline]
    pub(super) fn after_value(self) -> Self {
        Self { count: self.count.saturating_add(1), value: SlotId::default(), ..self }
    }
}

impl Thread {
    #[inline]
    pub(super) fn expecting(&self, expect: Expect) -> Self {
        Self { at: At::Gap { expect, spaces: 0 }, ..*self }
    }

    /// In `frame`, just after one of its values.
    #[inline]
    pub(super) fn resuming(&self, frame: Frame) -> Self {
        Self { frame, ..self.expecting(if frame.depth == 0 { Expect::End } else { Expect::Next }) }
    }
}
