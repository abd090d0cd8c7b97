//! Weights in the 8-bit format, laid out in the order that a product reads them.
//!
//! A matrix is a run of strips of 32 outputs, and a strip is a run of [`Panel`]s, one for each block of
//! inputs. So a product reads memory straight through, and each lane of a vector sums for its own output.

use std::sync::Arc;

use candle_core::DType;
use half::bf16;
use memmap2::{MmapOptions, MmapRaw};

use super::pool::{Disjoint, Pool};
use super::quantize::{BLOCK, Blocks, STEPS, gather, quantize, restore};
use super::simd::{Isa, Kernel, MAX_LANES, Simd};

/// Outputs in a strip: as many as there are tokens in one word of a mask.
pub(super) const STRIP: usize = 32;

/// One block of weights for each output of a strip.
#[repr(C, align(64))]
pub(super) struct Panel {
    pub(super) steps: [[u32; STRIP]; STEPS],
    pub(super) scales: [bf16; STRIP],
}

/// The weights of one output, as a file holds them.
#[derive(Clone, Copy)]
pub(super) struct FloatRow<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) dtype: DType,
}

/// Hands out memory for matrices from large slabs, which the system can back with huge pages. Those
/// make both loading and reading the weights faster.
#[derive(Default)]
pub(super) struct Arena {
    slab: Option<Arc<MmapRaw>>,
    used: usize,
}

impl Arena {
    /// Only the pages that get written take up memory.
    const SLAB_BYTES: usize = 128 << 20;

    /// A slab, and the offset in it of `bytes` zeroed bytes that nothing else uses.
    fn allocate(&mut self, bytes: usize) -> std::io::Result<(Arc<MmapRaw>, usize)> {
        let slab = match self.slab.take().filter(|slab| self.used + bytes <= slab.len()) {
            Some(slab) => slab,
            None => {
                let slab = MmapOptions::new().len(bytes.max(Self::SLAB_BYTES)).map_anon()?;
                // Only a hint: without huge pages the slab works all the same.
                #[cfg(target_os = "linux")]
                drop(slab.advise(memmap2::Advice::HugePage));
                self.used = 0;
                Arc::new(slab.into())
            }
        };
        self.used += bytes;
        Ok((Arc::clone(self.slab.insert(slab)), self.used - bytes))
    }
}

pub(crate) struct Matrix {
    slab: Arc<MmapRaw>,
    offset: usize,
    pub(super) strips: usize,
    /// Panels in a strip.
    pub(super) blocks: usize,
}

impl Matrix {
    /// Quantizes `strips` strips of outputs with `inputs` weights each. `row` gives an output's weights, or
    /// `None` for padding, which is zero.
    pub(super) fn quantize<'a>(
        (isa, pool, arena): (Isa, &mut Pool, &mut Arena),
        strips: usize,
        inputs: usize,
        row: &(dyn Fn(usize) -> Option<FloatRow<'a>> + Sync),
    ) -> std::io::Result<Self> {
        let blocks = inputs.div_ceil(BLOCK);
        let (slab, offset) = arena.allocate(strips * blocks * size_of::<Panel>())?;
        let matrix = Self { slab, offset, strips, blocks };
        // SAFETY: see `first_panel`; nothing else can reach the matrix yet.
        let panels =
            Disjoint::new(unsafe { std::slice::from_raw_parts_mut(matrix.first_panel(), strips * blocks) });
        pool.run(strips, &|strip, floats| {
            floats.clear();
            floats.resize(blocks * BLOCK + MAX_LANES, 0.0);
            // SAFETY: each task has its own strip.
            let panels = unsafe { panels.part(strip * blocks..(strip + 1) * blocks) };
            for output in 0..STRIP {
                // The slab's zeros are scales of zero, so padding needs no writing.
                if let Some(row) = row(strip * STRIP + output) {
                    isa.run(Widen { row, floats });
                    isa.run(QuantizeOutput { floats, panels, output });
                }
            }
        });
        Ok(matrix)
    }

    /// The start of the `strips * blocks` panels that the arena set aside for this matrix alone. They are
    /// aligned, as a slab starts on a page and holds only panels, and any bytes are a valid panel.
    fn first_panel(&self) -> *mut Panel {
        self.slab.as_mut_ptr().wrapping_add(self.offset).cast()
    }

    pub(super) fn strip(&self, index: usize) -> &[Panel] {
        // SAFETY: see `first_panel`; the panels are not written after `quantize` returns.
        let panels = unsafe { std::slice::from_raw_parts(self.first_panel(), self.strips * self.blocks) };
        &panels[index * self.blocks..][..self.blocks]
    }

    /// Writes the weights of `output` to the start of `floats`.
    pub(super) fn read_row(&self, output: usize, floats: &mut [f32]) {
        let lane = output % STRIP;
        for (block, panel) in self.strip(output / STRIP).iter().enumerate() {
            let numbers = restore(panel.steps.each_ref().map(|step| step[lane]), panel.scales[lane].to_f32());
            floats[block..]
                .iter_mut()
                .step_by(self.blocks)
                .zip(numbers)
                .for_each(|(to, number)| *to = number);
        }
    }
}

/// Converts a row to f32. `floats` must have [`MAX_LANES`] to spare after it, which may be set to zero.
pub(super) struct Widen<'a> {
    pub(super) row: FloatRow<'a>,
    pub(super) floats: &'a mut [f32],
}

impl Kernel for Widen<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let FloatRow { bytes, dtype } = self.row;
        let vectors = bytes.chunks_exact(S::LANES * dtype.size_in_bytes());
        let mut padded = [0; MAX_LANES * size_of::<f32>()];
        padded[..vectors.remainder().len()].copy_from_slice(vectors.remainder());
        for (vector, floats) in vectors.chain([&padded[..]]).zip(self.floats.chunks_exact_mut(S::LANES)) {
            // SAFETY: `vector` holds at least `LANES` numbers of this type.
            let widened = unsafe {
                match dtype {
                    DType::BF16 => simd.load_bf16(vector.as_ptr().cast()),
                    DType::F16 => simd.load_f16(vector.as_ptr().cast()),
                    DType::F32 => simd.load(vector.as_ptr().cast()),
                    _ => unreachable!("other types are refused when the tensor is read"),
                }
            };
            simd.write(floats, widened);
        }
    }
}

/// Quantizes the weights of one output into its lane of a strip.
struct QuantizeOutput<'a> {
    floats: &'a [f32],
    panels: &'a mut [Panel],
    output: usize,
}

impl Kernel for QuantizeOutput<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (count, output) = (self.panels.len(), self.output % STRIP);
        for (group, panels) in self.panels.chunks_mut(S::LANES).enumerate() {
            let mut numbers = gather(simd, self.floats, count, group * S::LANES);
            let Blocks { steps, scales } = quantize::<S, false>(simd, &mut numbers);
            let mut words = [[0.0; MAX_LANES]; STEPS];
            for (lanes, step) in words.iter_mut().zip(steps) {
                simd.write(lanes, simd.as_floats(step));
            }
            let scales = simd.lanes(scales);
            for (lane, panel) in panels.iter_mut().enumerate() {
                for (step, lanes) in panel.steps.iter_mut().zip(&words) {
                    step[output] = lanes[lane].to_bits();
                }
                panel.scales[output] = bf16::from_bits((scales[lane].to_bits() >> 16) as u16);
            }
        }
    }
}
