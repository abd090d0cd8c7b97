//! A tiny Llama with seeded random weights, in a temporary folder, for tests.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use candle_core::{DType, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Decoder, Device, LoadOptions, ModelFiles, Precision, Result};

pub(crate) const VOCAB_SIZE: usize = 333;
pub(crate) const CONTEXT_LEN: usize = 700;

pub(crate) struct TinyModel {
    folder: TempDir,
    pub(crate) config: Value,
    pub(crate) tensors: HashMap<String, Tensor>,
}

impl TinyModel {
    /// `changes` override keys of `config.json`. No size is a multiple of a kernel's block.
    pub(crate) fn new(changes: Value) -> Self {
        let (hidden, kv_width, intermediate) = (120, 40, 200);
        let mut config = json!({
            "model_type": "llama", "architectures": ["LlamaForCausalLM"], "hidden_act": "silu",
            "vocab_size": VOCAB_SIZE, "max_position_embeddings": CONTEXT_LEN, "num_hidden_layers": 2,
            "hidden_size": hidden, "intermediate_size": intermediate, "num_attention_heads": 6,
            "num_key_value_heads": 2, "rms_norm_eps": 1e-5, "eos_token_id": 2,
        });
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());

        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut tensors = HashMap::new();
        let mut add = |name: &str, shape: &[usize]| {
            let range = if shape.len() == 1 { 0.5f32..1.5 } else { -0.2..0.2 };
            let values = (0..shape.iter().product()).map(|_| rng.random_range(range.clone())).collect();
            let tensor = Tensor::from_vec(values, shape, &candle_core::Device::Cpu).unwrap();
            tensors.insert(format!("{name}.weight"), tensor);
        };
        add("model.embed_tokens", &[VOCAB_SIZE, hidden]);
        add("model.norm", &[hidden]);
        for layer in 0..2 {
            let mut add = |name: &str, shape: &[usize]| add(&format!("model.layers.{layer}.{name}"), shape);
            add("input_layernorm", &[hidden]);
            add("self_attn.q_proj", &[hidden, hidden]);
            add("self_attn.k_proj", &[kv_width, hidden]);
            add("self_attn.v_proj", &[kv_width, hidden]);
            add("self_attn.o_proj", &[hidden, hidden]);
            add("post_attention_layernorm", &[hidden]);
            add("mlp.gate_proj", &[intermediate, hidden]);
            add("mlp.up_proj", &[intermediate, hidden]);
            add("mlp.down_proj", &[hidden, intermediate]);
        }
        if config["tie_word_embeddings"] != true {
            add("lm_head", &[VOCAB_SIZE, hidden]);
        }

        let model = Self { folder: TempDir::new().unwrap(), config, tensors };
        model.write_json("config.json", &model.config);
        model.write_json("tokenizer.json", &json!({}));
        model.write_json("tokenizer_config.json", &json!({}));
        model.save(DType::F32);
        model
    }

    pub(crate) fn plain() -> Self {
        Self::new(json!({}))
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder().join(file)
    }

    pub(crate) fn write_json(&self, file: &str, value: &Value) {
        std::fs::write(self.path(file), value.to_string()).unwrap();
    }

    /// Writes all the tensors to `model.safetensors`.
    pub(crate) fn save(&self, dtype: DType) {
        self.save_some("model.safetensors", dtype, |_| true);
    }

    /// Replaces `model.safetensors` with `1.safetensors`, `2.safetensors` and their index.
    pub(crate) fn shard(&self) {
        let shard_of = |name: &str| if name.contains("mlp") { "1.safetensors" } else { "2.safetensors" };
        for file in ["1.safetensors", "2.safetensors"] {
            self.save_some(file, DType::F32, |name| shard_of(name) == file);
        }
        let map: HashMap<_, _> = self.tensors.keys().map(|name| (name, shard_of(name))).collect();
        self.write_json("model.safetensors.index.json", &json!({ "weight_map": map }));
        std::fs::remove_file(self.path("model.safetensors")).unwrap();
    }

    fn save_some(&self, file: &str, dtype: DType, keep: impl Fn(&str) -> bool) {
        let kept = self.tensors.iter().filter(|(name, _)| keep(name));
        let tensors = kept.map(|(name, tensor)| (name.clone(), tensor.to_dtype(dtype).unwrap())).collect();
        candle_core::safetensors::save(&tensors, self.path(file)).unwrap();
    }

    pub(crate) fn load(&self, precision: Precision) -> Result<Decoder> {
        let options = on_cpu(precision);
        Decoder::load(&ModelFiles::find(self.folder(), &options)?, &options)
    }
}

pub(crate) fn on_cpu(precision: Precision) -> LoadOptions {
    LoadOptions { precision, device: Device::Cpu, ..LoadOptions::default() }
}

/// Seeded random token ids.
pub(crate) fn tokens(seed: u64, count: usize) -> Vec<u32> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(0..VOCAB_SIZE as u32)).collect()
}
