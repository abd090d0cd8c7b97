//! The whitespace that each layout puts in each gap.

use super::thread::Expect;
use crate::Layout;
use crate::byte_set::ByteSet;

const FREE_SPACES: u16 = 32;
const FREE_SPACES_PER_LEVEL: u16 = 4;

/// What can come next in a gap.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    /// The whitespace that may be written now.
    pub(super) whitespace: ByteSet,
    /// Whether the gap has all the whitespace that goes before a key, a value, or the bracket after the last item.
    pub(super) is_padded: bool,
    /// Whether a comma, a colon, or the bracket of an empty container may be written now.
    pub(super) is_tight: bool,
}

impl Spacing {
    #[inline]
    pub(super) fn of(layout: Layout, expect: Expect, depth: u8, spaces: u16) -> Self {
        let line = |levels: u8| (true, 1 + 2 * u16::from(levels));
        let (breaks_line, padding) = match (layout, expect) {
            _ if depth == 0 => (false, 0),
            (Layout::Free, _) => {
                let has_room = spaces < FREE_SPACES + FREE_SPACES_PER_LEVEL * u16::from(depth);
                let whitespace = if has_room { ByteSet::of(b" \n\r\t") } else { ByteSet::EMPTY };
                return Self { whitespace, is_padded: true, is_tight: true };
            }
            (Layout::Auto, _) => {
                return Self { whitespace: ByteSet::of(b"\n"), is_padded: true, is_tight: true };
            }
            (Layout::Indented, Expect::First | Expect::Item) => line(depth),
            (Layout::Indented, Expect::Next) => line(depth - 1),
            (Layout::Indented | Layout::Spaced, Expect::Value) | (Layout::Spaced, Expect::Item) => (false, 1),
            _ => (false, 0),
        };
        let whitespace = match spaces {
            _ if spaces == padding => ByteSet::EMPTY,
            0 if breaks_line => ByteSet::of(b"\n"),
            _ => ByteSet::of(b" "),
        };
        Self { whitespace, is_padded: spaces == padding, is_tight: spaces == 0 }
    }
}
