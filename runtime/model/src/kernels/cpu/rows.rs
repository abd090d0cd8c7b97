//! Activations in f32.

use super::pool::Disjoint;
use super::quantize::BLOCK;
use super::simd::{CACHE_LINE, MAX_LANES};

/// Rows padded to whole blocks. They start on cache lines, so threads that write different strips
/// share none.
pub(crate) struct Rows {
    memory: Vec<f32>,
    start: usize,
    count: usize,
    stride: usize,
}

impl Rows {
    /// Reuses `memory` as it is. The first `width` numbers of each row are to be overwritten; the rest are zero.
    pub(super) fn new(mut memory: Vec<f32>, count: usize, width: usize) -> Self {
        let stride = width.next_multiple_of(BLOCK);
        let needed = CACHE_LINE + count * stride + MAX_LANES;
        memory.resize(needed.max(memory.len()), 0.0);
        let start = memory.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<f32>();
        let mut rows = Self { memory, start, count, stride };
        (0..count).for_each(|row| rows.row_mut(row)[width..].fill(0.0));
        rows
    }

    pub(super) fn into_memory(self) -> Vec<f32> {
        self.memory
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[f32] {
        &self.row_with_slack(row)[..self.stride]
    }

    /// A row and a vector's worth of whatever follows it.
    #[inline]
    pub(super) fn row_with_slack(&self, row: usize) -> &[f32] {
        &self.memory[self.start + row * self.stride..][..self.stride + MAX_LANES]
    }

    pub(super) fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.memory[self.start + row * self.stride..][..self.stride]
    }

    /// All the rows, for tasks to write.
    pub(super) fn disjoint(&mut self) -> Disjoint<'_, f32> {
        Disjoint::new(&mut self.memory[self.start..][..self.count * self.stride])
    }
}
