//! Constrains a stock candle-transformers model inside a sampling loop of your own.
//!
//! ```sh
//! cargo run --release -F stock-model --example own_loop "Lyon, in France, has about 520,000 inhabitants."
//! ```

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::generation::LogitsProcessor;
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};
use sconce::{Grammar, Structured};
use sconce_model::{LoadOptions, ModelFiles};
use tokenizers::Tokenizer;

const MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const TEXT: &str = "Lyon, in France, has about 520,000 inhabitants.";
const MAX_TOKENS: usize = 128;

#[derive(Debug, serde::Deserialize, Structured)]
struct City {
    name: String,
    country: String,
    population: u32,
}

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let text = std::env::args().nth(1).unwrap_or_else(|| TEXT.to_owned());
    let files = ModelFiles::find(MODEL, &LoadOptions::default())?;
    let config = serde_json::from_slice::<LlamaConfig>(&std::fs::read(&files.config)?)?.into_config(false);
    let weights = candle_core::safetensors::load(&files.weights[0], &Device::Cpu)?;
    let model = Llama::load(VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu), &config)?;
    let mut cache = Cache::new(true, DType::F32, &config, &Device::Cpu)?;

    // Keep the vocabulary for as long as the model: it caches masks across grammars and outputs.
    let vocabulary = sconce::read_vocabulary(&files.tokenizer, &files.stop_tokens)?;
    let grammar = Grammar::of::<City>()?;
    let mut matcher = vocabulary.matcher(&grammar);

    let system = format!("Reply with JSON of this type:\n{}", grammar.describe());
    let mut input = chat_prompt(Tokenizer::from_file(&files.tokenizer)?, &system, &text)?;
    let mut sampler = LogitsProcessor::new(0, None, None);
    let mut mask = vec![0; config.vocab_size.div_ceil(32)];
    let mut position = 0;
    for _ in 0..MAX_TOKENS {
        let logits =
            model.forward(&Tensor::new(&*input, &Device::Cpu)?.unsqueeze(0)?, position, &mut cache)?;
        position += input.len();

        // Mask before sampling: candle's `sample_f` callback is skipped when it samples greedily.
        let mut logits: Vec<f32> = logits.squeeze(0)?.to_vec1()?;
        matcher.fill_mask(&mut mask);
        for (token, logit) in logits.iter_mut().enumerate() {
            if mask[token / 32] >> (token % 32) & 1 == 0 {
                *logit = f32::NEG_INFINITY;
            }
        }
        let token = sampler.sample(&Tensor::new(logits, &Device::Cpu)?)?;
        matcher.advance(token)?;
        if matcher.is_finished() {
            let City { name, country, population } = serde_json::from_slice(matcher.text())?;
            println!("{name}, {country}: {population}");
            return Ok(());
        }
        input = vec![token];
    }
    Err(format!("no whole value within {MAX_TOKENS} tokens").into())
}

/// SmolLM2's chat format. Only the markers between the messages may be control tokens.
fn chat_prompt(mut tokenizer: Tokenizer, system: &str, user: &str) -> tokenizers::Result<Vec<u32>> {
    let parts = [
        ("<|im_start|>system\n", false),
        (system, true),
        ("<|im_end|>\n<|im_start|>user\n", false),
        (user, true),
        ("<|im_end|>\n<|im_start|>assistant\n", false),
    ];
    let mut tokens = Vec::new();
    for (part, is_text) in parts {
        tokenizer.set_encode_special_tokens(is_text);
        tokens.extend(tokenizer.encode(part, false)?.get_ids());
    }
    Ok(tokens)
}
