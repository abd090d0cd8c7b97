//! The 8-bit number format, which weights and activations share.
//!
//! A vector is cut into blocks of 32 numbers, each stored as 32 bytes and a scale. Two things set it apart
//! from the usual Q8_0:
//!
//! - A block is first rotated by a Hadamard transform. Dot products are unchanged, but one large number no
//!   longer costs its neighbours their precision, which is the main error of 8-bit activations.
//! - With `n` blocks, block `b` holds the elements `b`, `b + n`, `b + 2n` and so on. Each lane of a vector
//!   then works on its own block, and no step needs a shuffle.

use super::simd::{Kernel, MAX_LANES, Portable, Simd};

/// Numbers in a block.
pub(super) const BLOCK: usize = 32;
/// Words in a block, each of four numbers.
pub(super) const STEPS: usize = BLOCK / 4;
/// Four zeros as weights are stored, plus 128.
pub(super) const ZERO_WEIGHTS: u32 = 0x8080_8080;

/// With [`Simd::NARROW_SUMS`], a 16-bit sum gathers 16 products, so it is at most the product of the
/// Euclidean lengths of 16 weights and 16 inputs. Rounding adds up to 2 to each length.
const MAX_WEIGHT_LENGTH: f32 = 179.0;
const MAX_INPUT_LENGTH: f32 = 179.0;
const _: () = assert!((MAX_WEIGHT_LENGTH + 2.001) * (MAX_INPUT_LENGTH + 2.001) <= i16::MAX as f32);

/// A block of activations.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub(super) struct InputBlock {
    pub(super) steps: [u32; STEPS],
    /// The sums that a dot product starts from, to cancel the 128 added to each weight.
    pub(super) start: u32,
    pub(super) scale: f32,
}

/// One block in each lane.
pub(super) struct Blocks<S: Simd> {
    /// The numbers plus 128.
    pub(super) steps: [S::Words; STEPS],
    /// Each is exactly a bf16.
    pub(super) scales: S::Floats,
}

/// The blocks of `vector` from `first` on, one in each lane. `vector` holds `count` blocks and then
/// [`MAX_LANES`] more numbers, which spare lanes read.
#[inline(always)]
pub(super) fn gather<S: Simd>(simd: S, vector: &[f32], count: usize, first: usize) -> [S::Floats; BLOCK] {
    assert!(first < count && count * BLOCK + MAX_LANES <= vector.len());
    let mut numbers = [simd.splat(0.0); BLOCK];
    for (index, number) in numbers.iter_mut().enumerate() {
        // SAFETY: the load starts within the blocks, and the assertion leaves a vector's room after them.
        *number = unsafe { simd.load(vector.as_ptr().add(index * count + first)) };
    }
    numbers
}

/// The Hadamard transform. Applied twice, it multiplies by [`BLOCK`].
#[inline(always)]
fn rotate<S: Simd>(simd: S, numbers: &mut [S::Floats; BLOCK]) {
    // Two sweeps, each on as many vectors as stay in registers.
    for first in [0, 8, 16, 24] {
        butterflies::<S, 8>(simd, numbers, first, 1);
    }
    for first in 0..8 {
        butterflies::<S, 4>(simd, numbers, first, 8);
    }
}

/// The Hadamard transform of `N` numbers that lie `stride` apart.
#[inline(always)]
fn butterflies<S: Simd, const N: usize>(
    simd: S,
    numbers: &mut [S::Floats; BLOCK],
    first: usize,
    stride: usize,
) {
    for round in 0..N.ilog2() {
        for low in 0..N {
            if low >> round & 1 == 0 {
                let (a, b) = (first + low * stride, first + (low | 1 << round) * stride);
                (numbers[a], numbers[b]) =
                    (simd.add(numbers[a], numbers[b]), simd.sub(numbers[a], numbers[b]));
            }
        }
    }
}

/// The smallest scale that keeps every number within a byte, and every sum of [`Simd::dot`] exact.
#[inline(always)]
fn smallest_scale<S: Simd, const INPUT: bool>(simd: S, numbers: &[S::Floats; BLOCK]) -> S::Floats {
    let mut largest = [simd.splat(1e-25); 2];
    let mut squares = [simd.splat(0.0); 2];
    for step in numbers.as_chunks::<4>().0 {
        for (half, &[a, b]) in step.as_chunks::<2>().0.iter().enumerate() {
            let mut pair = simd.max(simd.abs(a), simd.abs(b));
            if S::NARROW_SUMS && INPUT {
                // Two inputs that sum to at most 128 cannot saturate, even against weights of 255.
                pair = simd.max(pair, simd.abs(simd.add(a, b)));
            }
            largest[half] = simd.max(largest[half], pair);
            squares[half] = simd.add(squares[half], simd.mul_add(a, a, simd.mul(b, b)));
        }
    }
    let scale = simd.mul(simd.max(largest[0], largest[1]), simd.splat(1.0 / 127.0));
    if !S::NARROW_SUMS {
        return scale;
    }
    let limit = if INPUT { MAX_INPUT_LENGTH } else { MAX_WEIGHT_LENGTH };
    simd.max(scale, simd.mul(simd.sqrt(simd.max(squares[0], squares[1])), simd.splat(1.0 / limit)))
}

/// Rotates and rounds blocks of activations (`INPUT`) or of weights.
#[inline(always)]
pub(super) fn quantize<S: Simd, const INPUT: bool>(simd: S, numbers: &mut [S::Floats; BLOCK]) -> Blocks<S> {
    /// Adding 2²³ rounds a small number to an integer, and leaves that in the low bits.
    const ROUNDER: f32 = 8_388_608.0;
    rotate(simd, numbers);
    let scales = simd.as_words(smallest_scale::<S, INPUT>(simd, numbers));
    let rounded_up = simd.add_words(scales, simd.splat_word(0xffff));
    let scales = simd.as_floats(simd.and(rounded_up, simd.splat_word(0xffff_0000)));
    let inverse = simd.div(simd.splat(1.0), scales);
    // The rounder's own bits survive only from the byte that is not shifted.
    let mut steps = [simd.splat_word(ROUNDER.to_bits().wrapping_neg()); STEPS];
    for (word, four) in steps.iter_mut().zip(numbers.as_chunks::<4>().0) {
        for (byte, &number) in four.iter().enumerate() {
            let rounded = simd.as_words(simd.mul_add(number, inverse, simd.splat(ROUNDER + 128.0)));
            *word = simd.add_words(*word, simd.shift_left(rounded, 8 * byte as i32));
        }
    }
    Blocks { steps, scales }
}

/// Undoes [`quantize`] for one block of weights.
pub(super) fn restore(steps: [u32; STEPS], scale: f32) -> [f32; BLOCK] {
    let byte = |index: usize| steps[index / 4].to_le_bytes()[index % 4];
    let mut numbers = std::array::from_fn(|index| [f32::from(byte(index)) - 128.0]);
    rotate(Portable::<1>, &mut numbers);
    numbers.map(|[number]| number * scale / BLOCK as f32)
}

/// An RMS norm's weights, laid out like the vectors that [`gather`] reads.
pub(crate) struct Norm {
    pub(super) gains: Vec<f32>,
    pub(super) width: usize,
    pub(super) eps: f32,
}

/// Quantizes one row of activations, after its norm if it has one.
pub(super) struct QuantizeRow<'a> {
    pub(super) row: &'a [f32],
    pub(super) norm: Option<&'a Norm>,
    pub(super) blocks: &'a mut [InputBlock],
}

impl Kernel for QuantizeRow<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let count = self.blocks.len();
        // The scales also undo the growth from rotating both sides of the product.
        let mut factor = 1.0 / BLOCK as f32;
        if let Some(norm) = self.norm {
            factor /=
                (sum_of_squares(simd, &self.row[..count * BLOCK]) / norm.width as f32 + norm.eps).sqrt();
        }
        for (group, blocks) in self.blocks.chunks_mut(S::LANES).enumerate() {
            let mut numbers = gather(simd, self.row, count, group * S::LANES);
            if let Some(norm) = self.norm {
                let gains = gather(simd, &norm.gains, count, group * S::LANES);
                for (number, &gain) in numbers.iter_mut().zip(&gains) {
                    *number = simd.mul(*number, gain);
                }
            }
            let Blocks { steps, scales } = quantize::<S, true>(simd, &mut numbers);
            let mut excess = simd.splat_word(0);
            let mut words = [[0.0; MAX_LANES]; STEPS];
            for (lanes, step) in words.iter_mut().zip(steps) {
                let signed = simd.xor(step, simd.splat_word(ZERO_WEIGHTS));
                excess = simd.dot(excess, simd.splat_word(ZERO_WEIGHTS), signed);
                simd.write(lanes, simd.as_floats(signed));
            }
            let starts = simd.lanes(simd.as_floats(simd.negate_sums(excess)));
            let scales = simd.lanes(simd.mul(scales, simd.splat(factor)));
            for (lane, block) in blocks.iter_mut().enumerate() {
                let steps = std::array::from_fn(|step| words[step][lane].to_bits());
                *block = InputBlock { steps, start: starts[lane].to_bits(), scale: scales[lane] };
            }
        }
    }
}

#[inline(always)]
fn sum_of_squares<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let mut sums = [simd.splat(0.0); 2];
    for pair in row.chunks_exact(2 * S::LANES) {
        for (half, sum) in sums.iter_mut().enumerate() {
            let numbers = simd.read(&pair[half * S::LANES..]);
            *sum = simd.mul_add(numbers, numbers, *sum);
        }
    }
    simd.sum_lanes(simd.add(sums[0], sums[1]))
}
