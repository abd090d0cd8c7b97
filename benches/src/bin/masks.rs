//! Times masks beside llguidance's, over a folder of MaskBench files and on schemas that are known to be slow.
//!
//! `masks LLAMA3_TOKENIZER_MODEL FOLDER [--slowest]`

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use llguidance::api::TopLevelGrammar;
use sconce::{Grammar, Structured};
use sconce_benches::maskbench::{self, spaced};
use sconce_benches::masks::{Engines, Masker, Times, print_row, timed};
use serde::Deserialize;
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [vocabulary, folder, options @ ..] = &arguments[..] else {
        return Err("usage: masks LLAMA3_TOKENIZER_MODEL FOLDER [--slowest]".into());
    };
    let mut engines = Engines::load(vocabulary)?;
    let [ours, theirs] = engines.set_up.map(|time| time.as_secs_f64() * 1e6);
    print_row("vocabulary set-up", ours, theirs, Some(2.0));
    compare_on_folder(&engines, folder, options.iter().any(|option| option == "--slowest"))?;

    let labels: Vec<String> =
        (0..5000_u64).map(|n| format!("item-{:x}", n * 2_654_435_761 % 1_000_003)).collect();
    let chosen: Vec<&String> = labels.iter().step_by(50).collect();
    let filled = ["The quick brown fox jumps", "over a dog that is asleep", "in the shade of an old oa"];
    compare_on_case(&engines, "5,000-value enum", &json!({"enum": labels}), &json!(chosen))?;
    compare_on_case(
        &engines,
        "maxLength 25, filled",
        &json!({"type": "string", "maxLength": 25}),
        &json!(filled),
    )?;
    time_derived_type(&mut engines)
}

/// What one engine did over a folder.
#[derive(Default)]
struct Tally {
    passed: usize,
    unsound: usize,
    tokens: Times,
    first_masks: Times,
}

impl Tally {
    /// Compiles one file's schema and follows its instances. The times count only once they are kept.
    fn run<M: Masker>(
        &mut self,
        compile: impl FnOnce() -> Option<M>,
        instances: &[(bool, Vec<u32>)],
    ) -> Option<Run> {
        let (matcher, first_mask) = timed(|| {
            let mut matcher = compile()?;
            matcher.allows(0);
            Some(matcher)
        });
        let (matcher, mut tokens) = (matcher?, Times::default());
        let verdicts: Vec<_> =
            instances.iter().map(|(valid, text)| (*valid, matcher.follow(text, &mut tokens))).collect();
        let has_valid = instances.iter().any(|(valid, _)| *valid);
        self.passed += usize::from(has_valid && verdicts.iter().all(|(valid, accepted)| valid == accepted));
        self.unsound += usize::from(verdicts.contains(&(false, true)));
        Some(Run { first_mask, tokens })
    }

    fn keep(&mut self, run: Run) {
        self.first_masks.0.push(run.first_mask);
        self.tokens.0.extend(run.tokens.0);
    }
}

struct Run {
    first_mask: Duration,
    tokens: Times,
}

fn compare_on_folder(engines: &Engines, folder: &Path, list_slowest: bool) -> Result<(), Box<dyn Error>> {
    let (mut ours, mut theirs) = (Tally::default(), Tally::default());
    let (mut with_valid, mut totals) = (0, Vec::new());
    for file in maskbench::read(folder)? {
        let instances: Vec<_> =
            file.instances.iter().map(|(valid, text)| (*valid, engines.tokenize(text))).collect();
        with_valid += usize::from(instances.iter().any(|(valid, _)| *valid));
        let our_run = ours.run(|| Some(engines.ours(&Grammar::json_schema(&file.schema).ok()?)), &instances);
        let their_run =
            theirs.run(|| engines.theirs(TopLevelGrammar::from_json_schema(file.schema)), &instances);
        if let (Some(our_run), Some(their_run)) = (our_run, their_run) {
            totals.push((our_run.tokens.0.iter().sum::<Duration>(), our_run.tokens.0.len(), file.name));
            ours.keep(our_run);
            theirs.keep(their_run);
        }
    }
    println!(
        "{} files compile in both engines; {} and {} tokens timed",
        totals.len(),
        ours.tokens.0.len(),
        theirs.tokens.0.len()
    );
    println!(
        "passing, of {with_valid} files with a valid instance: sconce {}, llguidance {}",
        ours.passed, theirs.passed
    );
    println!(
        "files with an invalid instance accepted: sconce {}, llguidance {}",
        ours.unsound, theirs.unsound
    );
    print_row("mean per token", ours.tokens.mean(), theirs.tokens.mean(), Some(6.0));
    for (what, fraction, target) in [("median", 0.5, None), ("p90", 0.9, None), ("p99", 0.99, Some(8.0))] {
        print_row(
            &format!("{what} per token"),
            ours.tokens.quantile(fraction),
            theirs.tokens.quantile(fraction),
            target,
        );
    }
    for (what, fraction, target) in [("median", 0.5, Some(2.0)), ("p99", 0.99, None)] {
        let [ours, theirs] = [&ours, &theirs].map(|tally| tally.first_masks.quantile(fraction));
        print_row(&format!("{what} time to first mask"), ours, theirs, target);
    }
    if list_slowest {
        totals.sort();
        totals
            .iter()
            .rev()
            .take(15)
            .for_each(|(time, tokens, name)| println!("{time:>12.1?} for {tokens:>5} tokens of {name}"));
    }
    Ok(())
}

fn compare_on_case(engines: &Engines, what: &str, item: &Value, items: &Value) -> Result<(), Box<dyn Error>> {
    let schema = json!({"type": "array", "items": item});
    let tokens = engines.tokenize(&spaced(items));
    let (mut ours, mut theirs) = (Times::default(), Times::default());
    let our_matcher = engines.ours(&Grammar::json_schema(&schema)?);
    let their_matcher =
        engines.theirs(TopLevelGrammar::from_json_schema(schema)).ok_or("llguidance refuses it")?;
    if !(our_matcher.follow(&tokens, &mut ours) && their_matcher.follow(&tokens, &mut theirs)) {
        return Err(format!("{what}: a valid value was refused").into());
    }
    print_row(what, ours.mean(), theirs.mean(), None);
    Ok(())
}

#[derive(Deserialize, Structured)]
#[expect(dead_code, reason = "only the grammar is used")]
struct Order {
    #[structured(len = 1..=60)]
    customer: String,
    note: Option<String>,
    priority: Priority,
    #[structured(len = 1..=20)]
    lines: Vec<Line>,
}

#[derive(Deserialize, Structured)]
#[expect(dead_code, reason = "only the grammar is used")]
struct Line {
    #[structured(pattern = r"[A-Z]{3}-\d{4}")]
    sku: String,
    #[structured(range = 1..=999)]
    quantity: u16,
    price: f64,
}

#[derive(Deserialize, Structured)]
enum Priority {
    Normal,
    Urgent,
}

fn order(customer: &str, note: &str, seed: u32) -> Value {
    let line = |n: u32| json!({"sku": format!("KLM-{}", 1000 + n * 37), "quantity": n, "price": f64::from(n) * 1.25});
    let lines: Value = (1..=8).map(|n| line(n * seed)).collect();
    json!({"customer": customer, "note": note, "priority": "Urgent", "lines": lines})
}

/// One use lasts a fraction of a millisecond, so each figure is the median of rounds that start with empty caches.
fn time_derived_type(engines: &mut Engines) -> Result<(), Box<dyn Error>> {
    const ROUNDS: usize = 15;
    let first = order("Harbour Lights Bakery", "Leave it at the side door.", 3);
    let other = order("Northfield Tool Hire", "Ring twice, please.", 7);
    let mut uses =
        [("first use", &first), ("second use, other values", &other), ("those values again", &other)]
            .map(|(which, value)| (which, engines.tokenize(&spaced(value)), Times::default()));
    for _ in 0..ROUNDS {
        engines.forget_masks();
        for (_, tokens, means) in &mut uses {
            let mut times = Times(Vec::with_capacity(tokens.len()));
            if !engines.ours(&Grammar::of::<Order>()?).follow(tokens, &mut times) {
                return Err("a valid order was refused".into());
            }
            means.0.push(times.0.iter().sum::<Duration>() / tokens.len() as u32);
        }
    }
    println!("a derived type (target: under 1 µs a token from the second use on)");
    uses.iter()
        .for_each(|(which, _, means)| println!("  {which:<38} sconce {:>10.2} µs", means.quantile(0.5)));
    Ok(())
}
