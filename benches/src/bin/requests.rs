//! Times requests through the public API: the engine's own cost on a test model, then SmolLM2-360M on two threads.
//!
//! Figures are medians over the rounds.

use std::time::Instant;

use sconce::{Report, Request, Result, Session, Structured};
use serde::Deserialize;

const MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const ROUNDS: usize = 3;
const IN_FLIGHT: usize = 8;
const PROMPT: &str =
    "Extract the person. Ada Moreno, 36, is a nurse who lives in Lyon and speaks French and Spanish.";

#[derive(Deserialize, Structured)]
#[expect(dead_code)]
struct Person {
    name: String,
    age: u8,
    job: String,
    city: String,
    languages: Vec<String>,
}

/// The median seconds that `work` takes, and its last result.
fn time<T>(rounds: usize, mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let mut seconds = Vec::new();
    loop {
        let started = Instant::now();
        let result = work()?;
        seconds.push(started.elapsed().as_secs_f64());
        if seconds.len() == rounds {
            seconds.sort_by(f64::total_cmp);
            return Ok((seconds[rounds / 2], result));
        }
    }
}

fn report<T: Structured>(session: &Session, request: &Request) -> Result<Report> {
    Ok(session.submit::<T>(request).with_report().wait()?.1)
}

/// Everything but a real model: masks, sampling, forced text, the reader, and the scripted model itself.
fn engine() -> Result<()> {
    let person =
        r#"{"name": "Ada Moreno", "age": 36, "job": "nurse", "city": "Lyon", "languages": ["French"]}"#;
    for people in [100, 10_000] {
        let script = format!("[{}]", vec![person; people].join(", "));
        let session = sconce::testing::scripted(&script);
        let plain = Request::new(PROMPT).max_tokens(script.len());
        for (name, request) in
            [("by default", &plain), ("with allow_clipping", &plain.clone().allow_clipping())]
        {
            let (seconds, report) = time(ROUNDS, || report::<Vec<Person>>(&session, request))?;
            let each = seconds * 1e6 / report.usage.output_tokens as f64;
            println!("scripted model, {} kB {name}: {each:.2} µs a token", script.len() / 1000);
        }
    }
    Ok(())
}

fn model() -> Result<()> {
    let (seconds, session) = time(ROUNDS, || Session::builder().threads(2).load(MODEL))?;
    println!("load: {seconds:.2} s");

    let request = Request::new(PROMPT);
    let (seconds, Report { usage, .. }) = time(ROUNDS, || report::<Person>(&session, &request))?;
    println!("one value: {seconds:.2} s; {usage:?}");

    let batch = || session.infer_all::<Person>([&request; IN_FLIGHT]).into_iter().collect::<Result<Vec<_>>>();
    let (seconds, _) = time(ROUNDS, batch)?;
    println!("{IN_FLIGHT} in flight: {:.2} s a value", seconds / IN_FLIGHT as f64);

    let long = Request::new(format!("{} Is Ada a nurse?", PROMPT.repeat(80)));
    let (seconds, Report { usage, .. }) = time(ROUNDS, || report::<bool>(&session, &long))?;
    println!(
        "a prompt of {} tokens: {:.0} tokens/s",
        usage.prompt_tokens,
        usage.prompt_tokens as f64 / seconds
    );
    Ok(())
}

fn main() -> Result<()> {
    engine()?;
    model()
}
