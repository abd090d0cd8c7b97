//! Reads `config.json` into the decoder's shape, and refuses by name what the decoder would get wrong.

use std::f32::consts::TAU;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::read_json;
use crate::{Error, Result};

/// Far above any real model's sizes, and low enough that products of them cannot overflow.
const MAX_SIZE: usize = 1 << 24;

/// The shape of a decoder.
#[derive(Debug, Clone)]
pub(crate) struct Config {
    pub(crate) vocab_size: usize,
    pub(crate) context_len: usize,
    pub(crate) layers: usize,
    pub(crate) hidden: usize,
    pub(crate) intermediate: usize,
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    pub(crate) head_dim: usize,
    pub(crate) norm_eps: f32,
    pub(crate) tied_head: bool,
    /// Radians per position, for each of a head's `head_dim / 2` rotated pairs.
    pub(crate) rope_frequencies: Vec<f32>,
}

/// The keys of a Llama `config.json`. Those that may be absent have transformers' defaults.
#[derive(Deserialize)]
struct Llama {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: Option<f32>,
    tie_word_embeddings: Option<bool>,
}

#[derive(Deserialize)]
struct Llama3Scaling {
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: f32,
}

impl Config {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let json: Value = read_json(path)?;
        check_architecture(&json, path)?;
        check_features(&json)?;
        let llama = Llama::deserialize(&json).map_err(|error| Error::damaged(path, error))?;
        let heads = llama.num_attention_heads;
        let mut config = Self {
            vocab_size: llama.vocab_size,
            context_len: llama.max_position_embeddings.unwrap_or(2048),
            layers: llama.num_hidden_layers,
            hidden: llama.hidden_size,
            intermediate: llama.intermediate_size,
            heads,
            kv_heads: llama.num_key_value_heads.unwrap_or(heads),
            head_dim: llama.head_dim.unwrap_or(llama.hidden_size / heads.max(1)),
            norm_eps: llama.rms_norm_eps.unwrap_or(1e-6),
            tied_head: llama.tie_word_embeddings.unwrap_or(false),
            rope_frequencies: Vec::new(),
        };
        config.check_sizes().map_err(|reason| Error::damaged(path, reason))?;
        config.rope_frequencies = rope_frequencies(&json, config.head_dim, path)?;
        Ok(config)
    }

    fn check_sizes(&self) -> Result<(), String> {
        let sizes = [
            ("vocab_size", self.vocab_size),
            ("max_position_embeddings", self.context_len),
            ("num_hidden_layers", self.layers),
            ("hidden_size", self.hidden),
            ("intermediate_size", self.intermediate),
            ("num_attention_heads", self.heads),
            ("num_key_value_heads", self.kv_heads),
            ("head_dim", self.head_dim),
        ];
        if let Some((key, size)) = sizes.iter().find(|(_, size)| !(1..=MAX_SIZE).contains(size)) {
            return Err(format!("`{key}` is {size}"));
        }
        if !self.heads.is_multiple_of(self.kv_heads) {
            return Err("`num_key_value_heads` does not divide `num_attention_heads`".into());
        }
        if !self.head_dim.is_multiple_of(2) {
            return Err("`head_dim` is odd".into());
        }
        Ok(())
    }
}

fn check_architecture(json: &Value, path: &Path) -> Result<()> {
    let model_type =
        json["model_type"].as_str().ok_or_else(|| Error::damaged(path, "it has no `model_type`"))?;
    let class = json["architectures"][0].as_str();
    if model_type == "llama" && class.is_none_or(|class| class.eq_ignore_ascii_case("LlamaForCausalLM")) {
        return Ok(());
    }
    Err(Error::UnsupportedArchitecture { architecture: class.unwrap_or(model_type).to_owned() })
}

/// Each of these keys changes the arithmetic, so it must be absent or have the one value implemented.
fn check_features(json: &Value) -> Result<()> {
    let implemented = [
        ("hidden_act", json!("silu")),
        ("attention_bias", json!(false)),
        ("mlp_bias", json!(false)),
        ("rope_interleaved", json!(false)),
        ("partial_rotary_factor", json!(1.0)),
        ("sliding_window", Value::Null),
        ("quantization_config", Value::Null),
        ("auto_map", Value::Null),
    ];
    for (key, expected) in implemented {
        for value in [&json[key], &json["rope_parameters"][key]] {
            let same_number = value.is_number() && value.as_f64() == expected.as_f64();
            if !value.is_null() && *value != expected && !same_number {
                return Err(unsupported(key, value));
            }
        }
    }
    Ok(())
}

fn unsupported(key: &str, value: &Value) -> Error {
    let feature = if value.is_object() { format!("`{key}`") } else { format!("`{key}: {value}`") };
    Error::UnsupportedFeature { feature }
}

/// transformers 4 writes `rope_theta` and `rope_scaling`; transformers 5 puts both in `rope_parameters`.
fn rope_frequencies(json: &Value, head_dim: usize, path: &Path) -> Result<Vec<f32>> {
    let theta = either(&json["rope_parameters"]["rope_theta"], &json["rope_theta"]);
    let theta =
        Option::<f32>::deserialize(theta).map_err(|error| Error::damaged(path, error))?.unwrap_or(1e4);
    let plain = (0..head_dim).step_by(2).map(|dim| theta.powf(dim as f32 / head_dim as f32).recip());
    let scaling = either(&json["rope_scaling"], &json["rope_parameters"]);
    let kind = either(&scaling["rope_type"], &scaling["type"]);
    let frequencies: Vec<f32> = if kind.is_null() || kind == "default" {
        plain.collect()
    } else if kind == "llama3" {
        let scaling = Llama3Scaling::deserialize(scaling).map_err(|error| Error::damaged(path, error))?;
        plain.map(|frequency| scaling.apply(frequency)).collect()
    } else {
        return Err(unsupported("rope_type", kind));
    };
    if !frequencies.iter().all(|frequency| frequency.is_finite()) {
        return Err(Error::damaged(path, "its rope settings are out of range"));
    }
    Ok(frequencies)
}

fn either<'a>(first: &'a Value, second: &'a Value) -> &'a Value {
    if first.is_null() { second } else { first }
}

impl Llama3Scaling {
    /// Slows the pairs that turn only a few times within the original context, and leaves the fast ones.
    fn apply(&self, frequency: f32) -> f32 {
        let turns = self.original_max_position_embeddings * frequency / TAU;
        let blend = (turns - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor);
        let kept = blend.clamp(0.0, 1.0);
        (1.0 - kept) * frequency / self.factor + kept * frequency
    }
}
