//! The layers of a Llama-family decoder, over any set of kernels.

use crate::Result;
use crate::kernels::{Angles, Kernels, Segment};
use crate::load::{Config, Weights};

pub(super) struct Network<K: Kernels> {
    pub(super) config: Config,
    pub(super) kernels: K,
    embedding: K::Matrix,
    layers: Vec<Layer<K>>,
    final_norm: K::Norm,
    /// `None` if the embedding is also the head.
    head: Option<K::Matrix>,
}

struct Layer<K: Kernels> {
    attention_norm: K::Norm,
    qkv: K::Matrix,
    attention_out: K::Matrix,
    mlp_norm: K::Norm,
    gate_and_up: K::Matrix,
    down: K::Matrix,
}

impl<K: Kernels> Layer<K> {
    fn load(index: usize, config: &Config, kernels: &mut K, weights: &mut Weights) -> Result<Self> {
        let Config { hidden, intermediate, heads, kv_heads, head_dim, .. } = *config;
        let mut take =
            |name: &str, shape: &[usize]| weights.take(&format!("model.layers.{index}.{name}.weight"), shape);
        Ok(Self {
            attention_norm: kernels.norm(&take("input_layernorm", &[hidden])?)?,
            qkv: kernels.matrix(&[
                take("self_attn.q_proj", &[heads * head_dim, hidden])?,
                take("self_attn.k_proj", &[kv_heads * head_dim, hidden])?,
                take("self_attn.v_proj", &[kv_heads * head_dim, hidden])?,
            ])?,
            attention_out: kernels.matrix(&[take("self_attn.o_proj", &[hidden, heads * head_dim])?])?,
            mlp_norm: kernels.norm(&take("post_attention_layernorm", &[hidden])?)?,
            gate_and_up: kernels.gated_matrix(&[
                take("mlp.gate_proj", &[intermediate, hidden])?,
                take("mlp.up_proj", &[intermediate, hidden])?,
            ])?,
            down: kernels.matrix(&[take("mlp.down_proj", &[hidden, intermediate])?])?,
        })
    }
}

impl<K: Kernels> Network<K> {
    pub(super) fn load(config: Config, mut kernels: K, mut weights: Weights) -> Result<Self> {
        let mut table = |name| kernels.matrix(&[weights.take(name, &[config.vocab_size, config.hidden])?]);
        let embedding = table("model.embed_tokens.weight")?;
        let head = (!config.tied_head).then(|| table("lm_head.weight")).transpose()?;
        let layers = (0..config.layers).map(|index| Layer::load(index, &config, &mut kernels, &mut weights));
        let layers = layers.collect::<Result<_>>()?;
        let final_norm = kernels.norm(&weights.take("model.norm.weight", &[config.hidden])?)?;
        weights.finish()?;
        Ok(Self { config, kernels, embedding, layers, final_norm, head })
    }

    /// Runs `tokens`, which `segments` divide among sequences. Returns the last hidden state of the rows
    /// listed in `outputs`, if there are any.
    pub(super) fn run(
        &mut self,
        tokens: &[u32],
        segments: &mut [Segment<'_, K::Cache>],
        outputs: &[usize],
    ) -> Result<Option<K::Rows>> {
        let kernels = &mut self.kernels;
        let angles = angles(&self.config.rope_frequencies, segments);
        let positions = kernels.begin(segments, angles)?;
        let mut x = kernels.embed(&self.embedding, tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let qkv = kernels.project(&x, &layer.attention_norm, &layer.qkv)?;
            let mut attended = kernels.attend(qkv, index, segments, &positions)?;
            // Once the last keys and values are stored, only the output rows matter.
            if index + 1 == self.layers.len() && outputs.len() < tokens.len() {
                if outputs.is_empty() {
                    return Ok(None);
                }
                x = kernels.select(&[x], outputs)?;
                attended = kernels.select(&[attended], outputs)?;
            }
            kernels.accumulate(&mut x, &layer.attention_out, attended)?;
            let gated = kernels.gate(&x, &layer.mlp_norm, &layer.gate_and_up)?;
            kernels.accumulate(&mut x, &layer.down, gated)?;
        }
        Ok(Some(x))
    }

    /// Applies the head to hidden states. See [`Kernels::logits`].
    pub(super) fn logits(
        &mut self,
        x: K::Rows,
        needed: Option<&[u32]>,
        read: &mut dyn FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        self.kernels.logits(x, &self.final_norm, self.head.as_ref().unwrap_or(&self.embedding), needed, read)
    }
}

fn angles<Cache>(frequencies: &[f32], segments: &[Segment<'_, Cache>]) -> Angles {
    let positions = segments.iter().flat_map(|segment| segment.start..segment.start + segment.rows);
    let radians = positions.flat_map(|at| frequencies.iter().map(move |frequency| at as f32 * frequency));
    let (sin, cos) = radians.map(f32::sin_cos).unzip();
    Angles { cos, sin }
}
