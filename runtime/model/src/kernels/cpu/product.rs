//! The 8-bit matrix product.
//!
//! Up to six rows share each load of weights. Every output is summed block by block, in order, by the same
//! operations whatever tile it is in, so a row's result does not depend on the other rows.

use super::matrix::{Panel, STRIP};
use super::pool::Disjoint;
use super::quantize::{InputBlock, STEPS};
use super::simd::{Kernel, Simd};

/// Rows in a tile. With two vectors of sums each, they leave four of AVX2's sixteen registers.
pub(super) const TILE_ROWS: usize = 6;

/// How far ahead of a single tile to ask for weights, in bytes.
const PREFETCH_DISTANCE: usize = 4096;

/// Evaluates `$body` with the constant `$rows` set to `$count`, which is from 1 to [`TILE_ROWS`].
macro_rules! with_tile_rows {
    ($count:expr, $rows:ident => $body:expr) => {
        with_tile_rows!($count, $rows => $body; 1 2 3 4 5 6)
    };
    ($count:expr, $rows:ident => $body:expr; $($size:literal)*) => {
        match $count {
            $($size => {
                const $rows: usize = $size;
                $body
            })*
            _ => unreachable!("a tile has 1 to 6 rows"),
        }
    };
}
pub(super) use with_tile_rows;

/// Repeats `$body` for each listed value, where the compiler would find the body too long to unroll.
macro_rules! unrolled {
    ($name:ident in [$($value:literal)*] $body:block) => {$({
        let $name: usize = $value;
        $body
    })*};
}

/// What to do with a strip's sums.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Finish {
    Store,
    Add,
    /// The strip is 16 gates and then their 16 values: store `silu(gate) * value`.
    Gate,
}

impl Finish {
    /// The numbers that one strip gives each row.
    pub(super) fn width(self) -> usize {
        if self == Self::Gate { STRIP / 2 } else { STRIP }
    }
}

/// Multiplies all the rows of `inputs` by one strip.
pub(super) struct Product<'a> {
    pub(super) panels: &'a [Panel],
    pub(super) inputs: &'a [InputBlock],
    pub(super) finish: Finish,
    /// Rows of `stride` numbers. No other task may use this strip's, which start at `column`.
    pub(super) output: &'a Disjoint<'a, f32>,
    pub(super) stride: usize,
    pub(super) column: usize,
}

#[repr(align(64))]
struct Sums<const ROWS: usize>([[f32; STRIP]; ROWS]);

/// The weights to ask for next, and how far to move on for each vector pair that is read.
struct Prefetch {
    next: *const u8,
    step: usize,
}

impl Kernel for Product<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let rows = self.inputs.len() / self.panels.len();
        let tiles = rows.div_ceil(TILE_ROWS);
        // Only the first tile would wait for memory, so all of them share in fetching the next strip.
        let distance = if tiles == 1 { PREFETCH_DISTANCE } else { size_of_val(self.panels) };
        let mut prefetch = Prefetch {
            next: self.panels.as_ptr().cast::<u8>().wrapping_add(distance),
            step: size_of::<Panel>().div_ceil(tiles * STEPS * STRIP / (2 * S::LANES)),
        };
        for tile in 0..tiles {
            let (first, end) = (rows * tile / tiles, rows * (tile + 1) / tiles);
            with_tile_rows!(end - first, ROWS => self.tile::<S, ROWS>(simd, first, &mut prefetch));
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize>(&self, simd: S, first_row: usize, prefetch: &mut Prefetch) {
        let blocks = self.panels.len();
        let inputs = &self.inputs[first_row * blocks..][..ROWS * blocks];
        let mut sums = Sums([[0.0; STRIP]; ROWS]);
        // One flat loop: given a loop over the pairs, the compiler hoists the inputs out of it and spills them.
        let pairs = STRIP / (2 * S::LANES);
        for index in 0..blocks * pairs {
            let (block, first) = (index / pairs, index % pairs * 2 * S::LANES);
            // SAFETY: `inputs` has `ROWS` rows of `blocks` blocks.
            let inputs = std::array::from_fn(|row| unsafe { inputs.get_unchecked(row * blocks + block) });
            accumulate(simd, &self.panels[block], first, inputs, &mut sums, prefetch);
        }
        for (row, sums) in sums.0.iter().enumerate() {
            let start = (first_row + row) * self.stride + self.column;
            // SAFETY: these are this strip's columns.
            finish(simd, self.finish, sums, unsafe { self.output.part(start..start + self.finish.width()) });
        }
    }
}

/// Adds one block's products to the sums of two vectors of outputs, from `first` on.
#[inline(always)]
fn accumulate<S: Simd, const ROWS: usize>(
    simd: S,
    panel: &Panel,
    first: usize,
    inputs: [&InputBlock; ROWS],
    sums: &mut Sums<ROWS>,
    prefetch: &mut Prefetch,
) {
    let mut dots = [[simd.splat_word(0); 2]; ROWS];
    for row in 0..ROWS {
        dots[row] = [simd.splat_word(inputs[row].start); 2];
    }
    unrolled!(step in [0 1 2 3 4 5 6 7] {
        for line in 0..S::LANES.div_ceil(8) {
            simd.prefetch(prefetch.next.wrapping_add(64 * line));
        }
        prefetch.next = prefetch.next.wrapping_add(prefetch.step);
        let words = panel.steps[step][first..][..2 * S::LANES].as_ptr().cast::<f32>();
        // SAFETY: the slice holds two vectors.
        let weights =
            unsafe { [simd.as_words(simd.load(words)), simd.as_words(simd.load(words.add(S::LANES)))] };
        for row in 0..ROWS {
            let input = simd.splat_word(inputs[row].steps[step]);
            dots[row] =
                [simd.dot(dots[row][0], weights[0], input), simd.dot(dots[row][1], weights[1], input)];
        }
    });
    let halves = panel.scales[first..][..2 * S::LANES].as_ptr().cast::<u16>();
    // SAFETY: the slice holds two vectors.
    let scales = unsafe { [simd.load_bf16(halves), simd.load_bf16(halves.add(S::LANES))] };
    for row in 0..ROWS {
        let input_scale = simd.splat(inputs[row].scale);
        for vector in 0..2 {
            let sum = &mut sums.0[row][first + vector * S::LANES..];
            let scaled = simd.mul(simd.sums_to_floats(dots[row][vector]), scales[vector]);
            simd.write(sum, simd.mul_add(scaled, input_scale, simd.read(sum)));
        }
    }
}

#[inline(always)]
fn finish<S: Simd>(simd: S, finish: Finish, sums: &[f32; STRIP], output: &mut [f32]) {
    for (index, output) in output.chunks_exact_mut(S::LANES).enumerate() {
        let sum = simd.read(&sums[index * S::LANES..]);
        let result = match finish {
            Finish::Store => sum,
            Finish::Add => simd.add(sum, simd.read(output)),
            Finish::Gate => {
                let value = simd.read(&sums[STRIP / 2 + index * S::LANES..]);
                let divisor = simd.add(simd.splat(1.0), simd.exp(simd.sub(simd.splat(0.0), sum)));
                simd.div(simd.mul(sum, value), divisor)
            }
        };
        simd.write(output, result);
    }
}
