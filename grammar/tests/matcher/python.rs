//! Compares verdicts with Python's Lark. `.ci/lark` installs it and runs this.

use std::io::Write;
use std::process::{Command, Stdio};

use rand::prelude::*;
use sconce_grammar::Grammar;
use serde_json::{Value, json};

use crate::lark::CASES;
use crate::recognizer::RandomGrammar;
use crate::text_walks::walk;

/// Random sentences, and texts one edit away from them, which try the other direction.
fn texts_near(grammar: &Grammar, known: &[&str], rng: &mut StdRng) -> Vec<String> {
    let mut texts: Vec<String> = (0..12).map(|steps| walk(grammar, rng, 2 * steps, |_, _| {})).collect();
    texts.extend(known.iter().map(|&text| text.to_owned()));
    let letters: Vec<char> = texts.concat().chars().chain("ab0 \n".chars()).collect();
    for text in texts.clone().iter().cycle().take(40) {
        let mut chars: Vec<char> = text.chars().collect();
        let start = rng.random_range(0..=chars.len());
        let end = rng.random_range(start..=chars.len().min(start + 2));
        chars.splice(start..end, letters.choose(rng).copied().filter(|_| rng.random_bool(0.6)));
        texts.push(chars.into_iter().collect());
    }
    texts.sort();
    texts.dedup();
    texts
}

/// For each case, whether each text parses, or `None` if Lark refuses the grammar.
fn python_verdicts(cases: &Value) -> Vec<Option<Vec<bool>>> {
    let python = std::env::var("SCONCE_PYTHON").expect("SCONCE_PYTHON names a Python that has lark");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/lark_verdicts.py");
    let mut child =
        Command::new(python).arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(cases.to_string().as_bytes()).unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs Python's lark: run .ci/lark"]
fn a_text_is_accepted_exactly_if_pythons_lark_parses_it() {
    let mut rng = StdRng::seed_from_u64(0);
    let written =
        CASES.iter().map(|&(source, taken, refused)| (source.to_owned(), [taken, refused].concat()));
    let random: Vec<_> = (0..150).map(|_| (RandomGrammar::new(&mut rng).to_lark(), Vec::new())).collect();
    let cases = written.chain(random).filter_map(|(source, known)| {
        let grammar = Grammar::lark(&source).ok()?;
        Some((texts_near(&grammar, &known, &mut rng), grammar))
    });
    let cases: Vec<_> = cases.collect();
    let verdicts =
        python_verdicts(&cases.iter().map(|(texts, grammar)| json!([grammar.describe(), texts])).collect());
    assert!(verdicts[..CASES.len()].iter().all(Option::is_some));
    let (mut agreed, mut disagreed) = ([0; 2], Vec::new());
    for ((texts, grammar), verdicts) in cases.iter().zip(&verdicts) {
        for (text, &parses) in texts.iter().zip(verdicts.iter().flatten()) {
            if grammar.accepts(text) == parses {
                agreed[usize::from(parses)] += 1;
            } else {
                disagreed.push(format!("Python says {parses} of {text:?} under\n{}", grammar.describe()));
            }
        }
    }
    let grammars = verdicts.iter().flatten().count();
    println!("{grammars} grammars: both accept {} texts and both refuse {}", agreed[1], agreed[0]);
    assert!(disagreed.is_empty(), "{}", disagreed.join("\n"));
    assert!(agreed.iter().all(|&count| count > 1000));
}
