//! Counts the schemas of a MaskBench-format folder that pass, and sorts the others by how they fail.
//!
//! `cargo run --release -p sconce-benches --bin schema_coverage -- FOLDER [--list]`

use std::collections::BTreeMap;
use std::env;
use std::error::Error;
use std::time::{Duration, Instant};

use sconce_benches::maskbench::{self, File};
use sconce_grammar::{Grammar, GrammarError};

const ACCEPTED_INVALID: &str = "invalid instance accepted";

/// The kind of failure, and what to show for it.
type Failure = (String, String);

fn main() -> Result<(), Box<dyn Error>> {
    let folder = env::args().nth(1).ok_or("usage: schema_coverage FOLDER [--list]")?;
    let files = maskbench::read(folder.as_ref())?;
    let (mut counted, mut passed, mut unsound) = (0, 0, 0);
    let (mut failures, mut times) = (BTreeMap::<String, Vec<String>>::new(), Vec::new());
    for File { name, schema, instances } in &files {
        let start = Instant::now();
        let grammar = Grammar::json_schema(schema);
        times.push((start.elapsed(), name.clone()));
        let failure =
            grammar.map_or_else(|error| Some(refusal(&error)), |grammar| misjudged(&grammar, instances));
        // A file with no valid instance would pass by rejecting everything.
        let counts = instances.iter().any(|(valid, _)| *valid);
        let is_unsound = failure.as_ref().is_some_and(|(kind, _)| kind == ACCEPTED_INVALID);
        counted += usize::from(counts);
        passed += usize::from(counts && failure.is_none());
        unsound += usize::from(is_unsound);
        if let Some((kind, detail)) = failure.filter(|_| counts || is_unsound) {
            failures.entry(kind).or_default().push(format!("{name}: {detail}"));
        }
    }
    let percent = 100.0 * passed as f64 / counted as f64;
    println!("{passed} of {counted} files with a valid instance pass ({percent:.1}%)");
    println!("{unsound} of {} files have an invalid instance accepted", files.len());
    print_times(times);
    for (kind, files) in &failures {
        println!("{:5} {kind}", files.len());
        if env::args().any(|argument| argument == "--list") {
            files.iter().for_each(|file| println!("        {file}"));
        }
    }
    Ok(())
}

fn print_times(mut times: Vec<(Duration, String)>) {
    times.sort();
    if let Some((longest, name)) = times.last() {
        let [median, p90, p99] = [50, 90, 99].map(|percent| times[times.len() * percent / 100].0);
        println!(
            "schema to grammar: median {median:.1?}, p90 {p90:.1?}, p99 {p99:.1?}, longest {longest:.1?} ({name})"
        );
    }
}

fn refusal(error: &GrammarError) -> Failure {
    let kind = match error {
        GrammarError::Schema { keyword, .. } => format!("refused: {keyword}"),
        _ => "refused: no value".to_owned(),
    };
    (kind, error.to_string())
}

/// Accepting an invalid instance outweighs rejecting a valid one.
fn misjudged(grammar: &Grammar, instances: &[(bool, String)]) -> Option<Failure> {
    let wrong = |valid: bool| {
        let mut texts = instances.iter().filter(|instance| instance.0 == valid).map(|(_, text)| text);
        texts.find(|text| grammar.accepts(text) != valid).cloned()
    };
    let accepted = wrong(false).map(|text| (ACCEPTED_INVALID.to_owned(), text));
    accepted.or_else(|| {
        wrong(true).map(|text| ("valid instance rejected".to_owned(), text.chars().take(200).collect()))
    })
}
