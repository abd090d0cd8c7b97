//! Times forward passes beside llama.cpp, on SmolLM2-360M at 8 bits with two threads.
//!
//! Each round runs `llama-bench` and then sconce, so that both meet the same noise. Figures are medians
//! over the rounds. The exit status is 1 if a target is missed.

use std::process::{Command, ExitCode};
use std::time::Instant;

use sconce_model::{CacheId, Decoder, Device, LoadOptions, Model, ModelFiles, Pick, Precision, Span};
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: passes LLAMA_BENCH SMOLLM2_360M_Q8_0_GGUF [TOKENS_ALREADY_CACHED [ROUNDS]]";
const MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const PARAMETERS: u64 = 361_821_120;
const THREADS: usize = 2;
const PROMPT_TOKENS: usize = 256;
const DECODE_PASSES: usize = 32;

/// Seconds for each kind of pass.
struct Round {
    their_prompt: f64,
    their_one: f64,
    prompt: f64,
    one: f64,
    /// Six tokens with logits for the last, as when text is forced.
    forced: f64,
    /// Six tokens with logits for all, as when a draft is checked.
    drafted: f64,
}

struct Sconce {
    model: Decoder,
    cache: CacheId,
}

impl Sconce {
    fn load(depth: usize) -> Result<Self> {
        let mut options = LoadOptions::default();
        (options.precision, options.device, options.threads) = (Precision::Int8, Device::Cpu, Some(THREADS));
        ModelFiles::find(MODEL, &options)?;
        let started = Instant::now();
        let mut model = Decoder::load(&ModelFiles::find(MODEL, &options)?, &options)?;
        println!("sconce loaded and quantized the model in {:.2} s", started.elapsed().as_secs_f64());
        let mut sconce = Self { cache: model.create_cache()?, model };
        sconce.pass(0, depth, 0)?;
        Ok(sconce)
    }

    /// Times a pass of `rows` tokens after the first `start`, and a choice among all tokens for each output.
    fn pass(&mut self, start: usize, rows: usize, outputs: usize) -> Result<f64> {
        let tokens: Vec<u32> =
            (start..start + rows).map(|at| (at * 7919 % self.model.vocab_size()) as u32).collect();
        let picks: Vec<Pick> = (0..outputs).map(|row| Pick { row, ..Pick::default() }).collect();
        let started = Instant::now();
        self.model.truncate_cache(self.cache, start)?;
        self.model.forward(&[Span { cache: self.cache, tokens: &tokens, outputs }])?;
        self.model.choose(&picks)?;
        Ok(started.elapsed().as_secs_f64())
    }

    /// The mean time of passes of `rows` tokens, at the positions where llama-bench decodes.
    fn decode(&mut self, depth: usize, rows: usize, outputs: usize) -> Result<f64> {
        let times = (depth..depth + DECODE_PASSES).map(|start| self.pass(start, rows, outputs));
        Ok(times.sum::<Result<f64>>()? / DECODE_PASSES as f64)
    }
}

/// llama.cpp's seconds for the prompt, and for one token.
fn llama_bench(program: &str, gguf: &str, depth: usize) -> Result<(f64, f64)> {
    let mut command = Command::new(program);
    command.args(["-m", gguf, "-o", "json", "-r", "1"]);
    for (flag, value) in [("-t", THREADS), ("-p", PROMPT_TOKENS), ("-n", DECODE_PASSES), ("-d", depth)] {
        command.args([flag, &value.to_string()]);
    }
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    let tests: Vec<Value> = serde_json::from_slice(&output.stdout)?;
    let seconds = |key: &str, tokens: usize| -> Result<f64> {
        let test = tests.iter().find(|test| test[key] == tokens).ok_or("llama-bench skipped a test")?;
        let is_q8 = test["model_type"].as_str().is_some_and(|kind| kind.ends_with("Q8_0"));
        if test["model_n_params"] != PARAMETERS || !is_q8 {
            return Err(format!("{gguf} is not {MODEL} at Q8_0").into());
        }
        Ok(test["avg_ns"].as_f64().ok_or("llama-bench gave no time")? / 1e9)
    };
    Ok((seconds("n_prompt", PROMPT_TOKENS)?, seconds("n_gen", DECODE_PASSES)? / DECODE_PASSES as f64))
}

/// Prints the figures, and returns whether every target is met.
fn report(rounds: &[Round]) -> bool {
    let median = |figure: fn(&Round) -> f64| {
        let mut figures: Vec<f64> = rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    let (their_prompt, prompt) = (median(|round| round.their_prompt), median(|round| round.prompt));
    let (their_one, one) = (median(|round| round.their_one), median(|round| round.one));
    let (forced, drafted) = (median(|round| round.forced), median(|round| round.drafted));
    let rate = |seconds: f64| PROMPT_TOKENS as f64 / seconds;
    println!("{:<28}{:>10}{:>10}", "", "llama.cpp", "sconce");
    println!("{:<28}{:>10.0}{:>10.0}", "prompt, tokens/s", rate(their_prompt), rate(prompt));
    println!("{:<28}{:>10.1}{:>10.1}", "one-token pass, ms", their_one * 1e3, one * 1e3);
    println!("{:<28}{:>10}{:>10.1}", "six forced tokens, ms", "", forced * 1e3);
    println!("{:<28}{:>10}{:>10.1}\n", "six drafted tokens, ms", "", drafted * 1e3);

    let mut all_met = true;
    for (name, ratio, target, bounds) in [
        ("prompt speed-up", their_prompt / prompt, "at least 2.5", 2.5..=f64::INFINITY),
        ("one-token speed-up", their_one / one, "at least 1", 1.0..=f64::INFINITY),
        ("six forced over one", forced / one, "at most 1.3", 0.0..=1.3),
        ("six drafted over one", drafted / one, "at most 1.3", 0.0..=1.3),
    ] {
        let met = bounds.contains(&ratio);
        println!("{name:<28}{ratio:>10.2}  target {target}: {}", if met { "met" } else { "MISSED" });
        all_met &= met;
    }
    all_met
}

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [program, gguf, numbers @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let number =
        |index: usize, default| numbers.get(index).map_or(Ok(default), |text| text.parse().or(Err(USAGE)));
    let (depth, round_count): (usize, usize) = (number(0, 0)?, number(1, 5)?);

    let mut sconce = Sconce::load(depth)?;
    let mut rounds = Vec::new();
    for _ in 0..round_count.max(1) {
        let (their_prompt, their_one) = llama_bench(program, gguf, depth)?;
        // llama-bench warms up with one untimed prompt too.
        sconce.pass(depth, PROMPT_TOKENS, 1)?;
        let prompt = sconce.pass(depth, PROMPT_TOKENS, 1)?;
        let one = sconce.decode(depth, 1, 1)?;
        let (forced, drafted) = (sconce.decode(depth, 6, 1)?, sconce.decode(depth, 6, 6)?);
        rounds.push(Round { their_prompt, their_one, prompt, one, forced, drafted });
    }
    Ok(if report(&rounds) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
