//! The escapes of a JSON string.

use crate::byte_set::ByteSet;

/// The bytes that a JSON string cannot hold as they are.
pub(crate) const NEED_ESCAPING: ByteSet = {
    let mut set = ByteSet::of(b"\"\\");
    let mut control = 0;
    while control < 0x20 {
        set.insert(control);
        control += 1;
    }
    set
};

/// The bytes that can follow the backslash of an escape.
pub(super) const IN_ESCAPES: ByteSet = ByteSet::of(b"\"\\/nrtu0123456789abcdefABCDEF");

/// How serde_json spells `byte`, which needs escaping: the bytes, and how many of them count.
pub(super) fn canonical(byte: u8) -> ([u8; 6], u8) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let short = |letter| ([b'\\', letter, 0, 0, 0, 0], 2);
    match byte {
        b'"' | b'\\' => short(byte),
        0x08 => short(b'b'),
        0x0C => short(b'f'),
        b'\n' => short(b'n'),
        b'\r' => short(b'r'),
        b'\t' => short(b't'),
        _ => ([b'\\', b'u', b'0', b'0', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]], 6),
    }
}

/// Progress through any escape that JSON allows, except half a surrogate pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum AnyEscape {
    Backslash,
    Unicode,
    /// After `\ud`, where the next digit tells whether this is a surrogate.
    MaybeSurrogate,
    /// That many hex digits end the escape.
    Digits(u8),
    /// That many hex digits end a high surrogate.
    HighDigits(u8),
    /// That many bytes of the low surrogate's `\ud` are written.
    Low(u8),
    Done,
}

impl AnyEscape {
    pub(super) fn step(self, byte: u8) -> Option<Self> {
        let hex = char::from(byte).to_digit(16);
        Some(match (self, byte, hex) {
            (Self::Backslash, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', _) => Self::Done,
            (Self::Backslash, b'u', _) => Self::Unicode,
            (Self::Unicode, _, Some(0xD)) => Self::MaybeSurrogate,
            (Self::Unicode, _, Some(_)) => Self::Digits(3),
            (Self::MaybeSurrogate, _, Some(0..=7)) | (Self::Low(3), _, Some(0xC..)) => Self::Digits(2),
            (Self::MaybeSurrogate, _, Some(8..=0xB)) => Self::HighDigits(2),
            (Self::Digits(1), _, Some(_)) => Self::Done,
            (Self::Digits(left), _, Some(_)) => Self::Digits(left - 1),
            (Self::HighDigits(1), _, Some(_)) => Self::Low(0),
            (Self::HighDigits(left), _, Some(_)) => Self::HighDigits(left - 1),
            (Self::Low(0), b'\\', _) => Self::Low(1),
            (Self::Low(1), b'u', _) => Self::Low(2),
            (Self::Low(2), _, Some(0xD)) => Self::Low(3),
            _ => return None,
        })
    }
}
