//! A set of byte values.

use std::ops::{BitAnd, BitOr, BitOrAssign};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ByteSet([u64; 4]);

impl ByteSet {
    pub(crate) const EMPTY: Self = Self([0; 4]);

    pub(crate) const fn of(bytes: &[u8]) -> Self {
        let mut set = Self::EMPTY;
        let mut at = 0;
        while at < bytes.len() {
            set.insert(bytes[at]);
            at += 1;
        }
        set
    }

    #[inline]
    pub(crate) const fn insert(&mut self, byte: u8) {
        self.0[(byte >> 6) as usize] |= 1 << (byte & 63);
    }

    #[inline]
    pub(crate) fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }

    #[inline]
    pub(crate) fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    /// How many members are less than `byte`.
    #[inline]
    pub(crate) fn rank(&self, byte: u8) -> u32 {
        let word = usize::from(byte >> 6);
        let below = self.0[word] & ((1 << (byte & 63)) - 1);
        self.0[..word].iter().map(|bits| bits.count_ones()).sum::<u32>() + below.count_ones()
    }
}

impl BitAnd for ByteSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for ByteSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for ByteSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl FromIterator<u8> for ByteSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        let mut set = Self::EMPTY;
        bytes.into_iter().for_each(|byte| set.insert(byte));
        set
    }
}

impl IntoIterator for ByteSet {
    type Item = u8;
    type IntoIter = Bytes;

    #[inline]
    fn into_iter(self) -> Bytes {
        Bytes { left: self.0, word: 0 }
    }
}

/// The members of a [`ByteSet`], in rising order.
pub(crate) struct Bytes {
    left: [u64; 4],
    word: usize,
}

impl Iterator for Bytes {
    type Item = u8;

    #[inline]
    fn next(&mut self) -> Option<u8> {
        loop {
            let bits = self.left.get_mut(self.word)?;
            if *bits != 0 {
                let byte = self.word as u32 * 64 + bits.trailing_zeros();
                *bits &= *bits - 1;
                return Some(byte as u8);
            }
            self.word += 1;
        }
    }
}
