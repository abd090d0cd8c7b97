//! Sets of tokens as bit masks: token `t` is bit `t % 32` of word `t / 32`.

/// Does nothing for a token beyond the mask.
#[inline]
pub(crate) fn insert(mask: &mut [u32], token: u32) {
    if let Some(word) = mask.get_mut(token as usize / 32) {
        *word |= 1 << (token % 32);
    }
}

#[inline]
pub(crate) fn remove(mask: &mut [u32], token: u32) {
    if let Some(word) = mask.get_mut(token as usize / 32) {
        *word &= !(1 << (token % 32));
    }
}

#[inline]
pub(crate) fn contains(mask: &[u32], token: u32) -> bool {
    mask.get(token as usize / 32).is_some_and(|word| word >> (token % 32) & 1 != 0)
}
