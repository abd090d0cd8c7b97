//! Times masks for Lark, regex and choice grammars beside llguidance, each from a grammar just compiled.
//!
//! ```sh
//! cargo run --release -p sconce-benches -F masks --bin grammars -- LLAMA3_TOKENIZER_MODEL [CASE..]
//! ```

mod sentences;

use std::error::Error;
use std::path::Path;

use llguidance::api::TopLevelGrammar;
use sconce_benches::masks::{Engines, Masker, Times, print_row, timed};
use sconce_grammar::{Grammar, GrammarError};
use sentences::Writer;

const CALCULATOR: &str = include_str!("../../../../examples/calculator.lark");
const SQL: &str = include_str!("../../../../examples/sql.lark");
const JSON: &str = include_str!("../../../grammars/json.lark");
const AMBIGUOUS: &str = r#"
start: e
e: e "+" e | e "*" e | "(" e ")" | NUMBER
%import common.NUMBER
%ignore " "
"#;

const SENTENCES: usize = 20;
const TARGET: Option<f64> = Some(2.0);

enum Constraint {
    Lark(&'static str),
    Regex(&'static str),
    Choice(Vec<String>),
}

impl Constraint {
    fn ours(&self) -> Result<Grammar, GrammarError> {
        match self {
            Self::Lark(source) => Grammar::lark(source),
            Self::Regex(pattern) => Grammar::regex(pattern),
            Self::Choice(options) => Grammar::choice(options),
        }
    }

    fn theirs(&self) -> TopLevelGrammar {
        match self {
            Self::Lark(source) => TopLevelGrammar::from_lark((*source).to_owned()),
            Self::Regex(pattern) => TopLevelGrammar::from_regex(pattern),
            Self::Choice(options) => {
                TopLevelGrammar::from_lark(format!("start: A\nA: \"{}\"", options.join("\" | \"")))
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of Llama 3's tokenizer.model")?;
    let engines = Engines::load(Path::new(&path))?;
    let mut writer = Writer(1);
    let mut sentences = |count, write: &dyn Fn(&mut Writer) -> String| -> Vec<Vec<u32>> {
        (0..count).map(|_| engines.tokenize(&write(&mut writer))).collect()
    };
    let joined = |writer: &mut Writer, count, parts: &[&str]| {
        (0..count).map(|_| writer.pick(parts)).collect::<String>()
    };
    let sum = |writer: &mut Writer| {
        (1..200).fold(writer.number(), |sum, _| sum + writer.pick(&[" + ", " * "]) + &writer.number())
    };
    let letters = |writer: &mut Writer| {
        joined(writer, 200, &["the", "ing", "été", "мир", "a", "Zu"]).chars().take(200).collect()
    };
    let code = |number: usize| format!("part {} of lot {}", number * 7919 % 100_003, number % 97);
    let cases = [
        (
            "calculator",
            Constraint::Lark(CALCULATOR),
            sentences(SENTENCES, &|writer| writer.arithmetic(3)),
            TARGET,
        ),
        ("JSON", Constraint::Lark(JSON), sentences(SENTENCES, &|writer| writer.json(2)), TARGET),
        ("SQL", Constraint::Lark(SQL), sentences(SENTENCES, &|writer| writer.query(2) + ";"), TARGET),
        ("ambiguous sum", Constraint::Lark(AMBIGUOUS), sentences(1, &sum), None),
        (r"\p{L}{1,200}", Constraint::Regex(r"\p{L}{1,200}"), sentences(1, &letters), None),
        (
            "two counts",
            Constraint::Regex(r".{1,80}\n.{1,1000}"),
            sentences(1, &|writer| {
                format!("Title\n{}", joined(writer, 150, &["the ", "parcel ", "was left, ", "été "]))
            }),
            None,
        ),
        (
            "(a|b)*a(a|b){24}",
            Constraint::Regex("(a|b)*a(a|b){24}"),
            sentences(1, &|writer| joined(writer, 125_000, &["a", "b"]) + &"a".repeat(25)),
            None,
        ),
        (
            "50,000 options",
            Constraint::Choice((0..50_000).map(code).collect()),
            sentences(SENTENCES, &|writer| code(writer.below(50_000))),
            None,
        ),
    ];
    let wanted: Vec<String> = std::env::args().skip(2).collect();
    let mut cases =
        cases.iter().filter(|(name, ..)| wanted.is_empty() || wanted.iter().any(|part| name.contains(part)));
    cases.try_for_each(|(name, constraint, sentences, target)| {
        compare(&engines, name, constraint, sentences, *target)
    })
}

fn compare(
    engines: &Engines,
    name: &str,
    constraint: &Constraint,
    sentences: &[Vec<u32>],
    target: Option<f64>,
) -> Result<(), Box<dyn Error>> {
    let resident_before = resident_mib();
    let (matcher, our_start) = timed(|| constraint.ours().map(|grammar| engines.ours(&grammar)));
    let matcher = matcher?;
    let ours =
        follow(&matcher, sentences).map_err(|times| format!("{name}: refused token {}", times.0.len()))?;
    let grown = resident_mib()
        .zip(resident_before)
        .map(|(after, before)| format!(", {:+.0} MiB resident", after - before));
    println!("\n{name}: {} tokens{}", ours.0.len(), grown.unwrap_or_default());

    let (matcher, their_start) = timed(|| engines.theirs(constraint.theirs()));
    let theirs =
        follow(&matcher.ok_or("llguidance refuses the grammar")?, sentences).unwrap_or_else(|times| {
            println!("  llguidance fails at token {}, and its times are of those before", times.0.len());
            times
        });
    print_row("  compile", our_start.as_secs_f64() * 1e6, their_start.as_secs_f64() * 1e6, None);
    if sentences.len() > 1 {
        let first = |times: &Times| Times(times.0.iter().take(sentences[0].len()).copied().collect()).mean();
        print_row("  mean, first sentence", first(&ours), first(&theirs), None);
    }
    print_row("  mean", ours.mean(), theirs.mean(), target);
    print_row("  median", ours.quantile(0.5), theirs.quantile(0.5), None);
    print_row("  p99", ours.quantile(0.99), theirs.quantile(0.99), None);
    Ok(())
}

/// The time of each token. It is an error if one is refused, which is then the last.
fn follow(matcher: &impl Masker, sentences: &[Vec<u32>]) -> Result<Times, Times> {
    let mut times = Times::default();
    if sentences.iter().all(|tokens| matcher.follow(tokens, &mut times)) { Ok(times) } else { Err(times) }
}

/// Only Linux says.
fn resident_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"))?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}
