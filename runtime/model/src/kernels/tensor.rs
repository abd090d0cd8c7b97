//! The kernels as candle tensor operations: for CUDA, Metal, and floating-point weights on the CPU.

use candle_core::{DType, Device, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::rope_thd;

use super::{Angles, Kernels, Segment};
use crate::load::{Config, Stored};
use crate::{Error, Result};

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Compute(error.to_string())
    }
}

pub(crate) struct TensorKernels {
    config: Config,
    device: Device,
    dtype: DType,
}

/// For each layer, the keys and the values as `[kv_heads, capacity, head_dim]`, written in place.
#[derive(Default)]
pub(crate) struct Cache {
    layers: Vec<[Tensor; 2]>,
    capacity: usize,
}

pub(crate) struct Positions {
    cos: Tensor,
    sin: Tensor,
    /// For each segment of several rows, `[rows, end]`: minus infinity at the positions after a row's own.
    masks: Vec<Option<Tensor>>,
}

impl TensorKernels {
    pub(crate) fn new(config: &Config, device: Device, dtype: DType) -> Self {
        Self { config: config.clone(), device, dtype }
    }

    fn load(&self, stored: &Stored) -> Result<Tensor> {
        let tensor = Tensor::from_raw_buffer(&stored.bytes, stored.dtype, &stored.shape, &self.device)?;
        Ok(tensor.to_dtype(self.dtype)?)
    }

    fn upload(&self, values: Vec<f32>, rows: usize) -> Result<Tensor> {
        Ok(Tensor::from_vec(values, (rows, ()), &self.device)?.to_dtype(self.dtype)?)
    }

    /// A copy of the first `len` positions of `cache`, with room for at least `room`.
    fn copy(&self, cache: &Cache, len: usize, room: usize) -> Result<Cache> {
        let capacity = room.next_power_of_two().max(256).min(self.config.context_len);
        let shape = (self.config.kv_heads, capacity, self.config.head_dim);
        let copy = |layer: usize, side: usize| -> Result<Tensor> {
            let fresh = Tensor::zeros(shape, self.dtype, &self.device)?;
            if len > 0 {
                fresh.slice_set(&cache.layers[layer][side].narrow(1, 0, len)?.contiguous()?, 1, 0)?;
            }
            Ok(fresh)
        };
        let layers = (0..self.config.layers).map(|layer| Ok([copy(layer, 0)?, copy(layer, 1)?]));
        Ok(Cache { layers: layers.collect::<Result<_>>()?, capacity })
    }

    fn causal_mask(&self, start: usize, rows: usize) -> Result<Tensor> {
        let end = start + rows;
        let row = |own| (0..end).map(move |position| if position > own { f32::NEG_INFINITY } else { 0.0 });
        self.upload((start..end).flat_map(row).collect(), rows)
    }

    /// Attention for one sequence: `queries` is `[heads, rows, head_dim]`, and the result `[rows, width]`.
    fn attention(
        &self,
        queries: &Tensor,
        [keys, values]: [Tensor; 2],
        mask: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (heads, rows, head_dim) = queries.dims3()?;
        let kv_heads = self.config.kv_heads;
        // The query heads that share a key head become rows of one product, so keys are never repeated.
        let queries = (queries.reshape((kv_heads, (), head_dim))? * (head_dim as f64).powf(-0.5))?;
        let mut scores = queries.matmul(&keys.t()?)?;
        if let Some(mask) = mask {
            scores = scores.reshape((heads, rows, ()))?.broadcast_add(mask)?.reshape(scores.shape())?;
        }
        let mixed = softmax_last_dim(&scores)?.matmul(&values)?;
        Ok(mixed.reshape((heads, rows, head_dim))?.transpose(0, 1)?.reshape((rows, ()))?)
    }
}

impl Kernels for TensorKernels {
    type Rows = Tensor;
    type Matrix = Tensor;
    type Norm = Tensor;
    type Cache = Cache;
    type Positions = Positions;

    const MAX_ROWS: usize = 512;

    fn matrix(&mut self, parts: &[Stored]) -> Result<Tensor> {
        let parts: Vec<Tensor> = parts.iter().map(|part| self.load(part)).collect::<Result<_>>()?;
        Ok(Tensor::cat(&parts, 0)?)
    }

    fn gated_matrix(&mut self, gate_and_up: &[Stored; 2]) -> Result<Tensor> {
        self.matrix(gate_and_up)
    }

    fn norm(&mut self, weight: &Stored) -> Result<Tensor> {
        self.load(weight)
    }

    fn fork(&mut self, cache: &Cache, len: usize) -> Result<Cache> {
        self.copy(cache, len, len)
    }

    fn begin(&mut self, segments: &mut [Segment<'_, Cache>], angles: Angles) -> Result<Positions> {
        let mut masks = Vec::with_capacity(segments.len());
        for Segment { cache, start, rows } in segments.iter_mut() {
            if cache.capacity < *start + *rows {
                **cache = self.copy(cache, *start, *start + *rows)?;
            }
            masks.push((*rows > 1).then(|| self.causal_mask(*start, *rows)).transpose()?);
        }
        let rows = segments.iter().map(|segment| segment.rows).sum();
        Ok(Positions { cos: self.upload(angles.cos, rows)?, sin: self.upload(angles.sin, rows)?, masks })
    }

    fn embed(&mut self, table: &Tensor, tokens: &[u32]) -> Result<Tensor> {
        Ok(table.index_select(&Tensor::new(tokens, &self.device)?, 0)?)
    }

    fn project(&mut self, x: &Tensor, norm: &Tensor, matrix: &Tensor) -> Result<Tensor> {
        Ok(rms_norm(x, norm, self.config.norm_eps)?.matmul(&matrix.t()?)?)
    }

    fn gate(&mut self, x: &Tensor, norm: &Tensor, gated: &Tensor) -> Result<Tensor> {
        let halves = self.project(x, norm, gated)?.chunk(2, 1)?;
        Ok((halves[0].silu()? * &halves[1])?)
    }

    fn accumulate(&mut self, residual: &mut Tensor, matrix: &Tensor, x: Tensor) -> Result<()> {
        *residual = (&*residual + x.matmul(&matrix.t()?)?)?;
        Ok(())
    }

    fn attend(
        &mut self,
        qkv: Tensor,
        layer: usize,
        segments: &mut [Segment<'_, Cache>],
        positions: &Positions,
    ) -> Result<Tensor> {
        let Config { heads, kv_heads, head_dim, .. } = self.config;
        let qkv = qkv.reshape((1, (), heads + 2 * kv_heads, head_dim))?;
        let unrotated = qkv.narrow(2, 0, heads + kv_heads)?.contiguous()?;
        let rotated = rope_thd(&unrotated, &positions.cos, &positions.sin)?;
        let mut attended = Vec::with_capacity(segments.len());
        let mut first_row = 0;
        for (Segment { cache, start, rows }, mask) in segments.iter().zip(&positions.masks) {
            let by_head = |all: &Tensor, first_head, count| {
                let own = all.squeeze(0)?.narrow(0, first_row, *rows)?;
                own.narrow(1, first_head, count)?.transpose(0, 1)?.contiguous()
            };
            let [keys, values] = &cache.layers[layer];
            keys.slice_set(&by_head(&rotated, heads, kv_heads)?, 1, *start)?;
            values.slice_set(&by_head(&qkv, heads + kv_heads, kv_heads)?, 1, *start)?;
            let so_far = [keys.narrow(1, 0, start + rows)?, values.narrow(1, 0, start + rows)?];
            attended.push(self.attention(&by_head(&rotated, 0, heads)?, so_far, mask.as_ref())?);
            first_row += rows;
        }
        Ok(Tensor::cat(&attended, 0)?)
    }

    fn select(&mut self, parts: &[Tensor], rows: &[usize]) -> Result<Tensor> {
        let rows = Tensor::from_iter(rows.iter().map(|&row| row as u32), &self.device)?;
        Ok(Tensor::cat(parts, 0)?.index_select(&rows, 0)?)
    }

    fn logits(
        &mut self,
        x: Tensor,
        norm: &Tensor,
        head: &Tensor,
        needed: Option<&[u32]>,
        read: &mut dyn FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let vocab_size = self.config.vocab_size;
        let Some(tokens) = needed.and_then(|mask| few_tokens(mask, vocab_size)) else {
            let rows = self.project(&x, norm, head)?.to_dtype(DType::F32)?.to_vec2()?;
            return rows.iter().try_for_each(|row| read(row));
        };
        let head = self.embed(head, &tokens)?;
        let mut logits = vec![0.0; vocab_size];
        for row in self.project(&x, norm, &head)?.to_dtype(DType::F32)?.to_vec2()? {
            tokens.iter().zip(row).for_each(|(&token, logit)| logits[token as usize] = logit);
            read(&logits)?;
        }
        Ok(())
    }
}

/// The tokens of `mask`, if copying their rows of the head costs less than reading all of it.
fn few_tokens(mask: &[u32], vocab_size: usize) -> Option<Vec<u32>> {
    let count: u32 = mask.iter().map(|word| word.count_ones()).sum();
    if count as usize > vocab_size / 8 {
        return None;
    }
    let ids = 0..vocab_size.min(mask.len() * 32) as u32;
    let tokens: Vec<u32> = ids.filter(|id| mask[*id as usize / 32] >> (id % 32) & 1 == 1).collect();
    (!tokens.is_empty()).then_some(tokens)
}
