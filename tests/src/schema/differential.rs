//! Whatever a grammar generates is valid, and what is valid can be generated. `SCONCE_CASES` sets how many schemas.

use std::sync::LazyLock;
use std::{env, fs};

use jsonschema::Validator;
use rand::prelude::*;
use sconce::Request;
use sconce_grammar::{Grammar, GrammarError, Layout, Vocabulary};
use serde_json::{Value, json};

use super::random::{Generator, orderings};

const EOS: u32 = 256;

static BYTES: LazyLock<Vocabulary> = LazyLock::new(|| {
    Vocabulary::new((0..=u8::MAX).map(|byte| Some(vec![byte])).chain([None]).collect(), &[EOS])
});

fn validator(schema: &Value) -> Option<Validator> {
    jsonschema::options().should_validate_formats(true).build(schema).ok()
}

/// Takes up to `steps` random bytes through the mask, then the shortest way out.
fn walk(grammar: &Grammar, steps: usize, rng: &mut StdRng) -> Result<String, String> {
    let (mut matcher, mut mask) = (BYTES.matcher(grammar), vec![0; BYTES.mask_len()]);
    let stuck = |text: &[u8]| format!("a dead end after {}", String::from_utf8_lossy(text));
    for _ in 0..rng.random_range(0..=steps) {
        matcher.fill_mask(&mut mask);
        let allowed: Vec<u32> =
            (0..=EOS).filter(|token| mask[*token as usize / 32] >> (token % 32) & 1 != 0).collect();
        // Left to chance, a walk would spend its time inside strings.
        let likely: Vec<u32> =
            b"\"\"\"abc,,{[.1".iter().map(|&byte| byte.into()).filter(|t| allowed.contains(t)).collect();
        let pool = if likely.is_empty() || rng.random_bool(0.4) { &allowed } else { &likely };
        match *pool.choose(rng).ok_or_else(|| stuck(matcher.text()))? {
            EOS => break,
            token => matcher.advance(token).unwrap(),
        }
    }
    for token in matcher.closing().ok_or_else(|| stuck(matcher.text()))? {
        matcher.advance(token).unwrap();
    }
    Ok(String::from_utf8(matcher.text().to_vec()).unwrap())
}

fn check_walks(
    grammar: &Grammar,
    validator: &Validator,
    steps: usize,
    rng: &mut StdRng,
) -> Result<(), String> {
    (0..12).try_for_each(|_| {
        let text = walk(grammar, steps, rng)?;
        let value: Value = serde_json::from_str(&text).map_err(|error| format!("{text}: {error}"))?;
        validator.validate(&value).map_err(|error| format!("{error} at {}, in {text}", error.instance_path()))
    })
}

/// Gives how many valid values were tried.
fn compare(seed: u64, exact: bool) -> usize {
    let mut generator = Generator { rng: StdRng::seed_from_u64(seed), exact };
    let schema = generator.schema(2 + u32::from(seed.is_multiple_of(3)));
    let validator = validator(&schema).unwrap();
    let grammar = match Grammar::json_schema(&schema) {
        Ok(grammar) => Some(grammar.with_layout(Layout::Compact)),
        Err(GrammarError::NoValue { .. }) => None,
        Err(GrammarError::Schema { reason, .. }) if !exact || reason.contains("more than") => return 0,
        Err(error) => panic!("seed {seed}: {error}: {schema}"),
    };
    if let Some(grammar) = &grammar {
        assert!(!grammar.describe().is_empty());
        let walked = check_walks(grammar, &validator, 40, &mut generator.rng);
        walked.unwrap_or_else(|fault| panic!("seed {seed}: {fault}\nunder {schema}"));
    }
    let values = (0..60).map(|index| generator.value(1 + u32::from(index % 4 == 0)));
    let check = |value: &Value| {
        let accepts =
            |grammar: &Grammar| orderings(value).iter().any(|value| grammar.accepts(&value.to_string()));
        let (is_accepted, is_valid) = (grammar.as_ref().is_some_and(accepts), validator.is_valid(value));
        assert!(
            is_accepted == is_valid || (is_valid && !exact),
            "seed {seed}: {value} is misjudged under {schema}"
        );
        is_valid
    };
    values.filter(check).count()
}

fn cases() -> u64 {
    env::var("SCONCE_CASES").map_or(300, |cases| cases.parse().unwrap())
}

#[test]
fn random_schemas_generate_only_valid_values() {
    let valid: usize = (0..cases()).map(|seed| compare(seed, false)).sum();
    assert!(valid as u64 > 10 * cases(), "{valid}");
}

#[test]
fn random_schemas_generate_every_valid_value() {
    let valid: usize = (0..cases()).map(|seed| compare(seed, true)).sum();
    assert!(valid as u64 > 10 * cases(), "{valid}");
}

#[test]
fn a_session_returns_valid_values_under_random_schemas() {
    let mut answered = 0;
    for seed in 0..cases() / 3 {
        let schema = Generator { rng: StdRng::seed_from_u64(seed), exact: false }.schema(3);
        let Ok(grammar) = Grammar::json_schema(&schema) else { continue };
        let request = Request::new("").max_tokens(120).allow_clipping();
        let value = sconce::testing::random(seed).constrained(&grammar).json().infer(request);
        let value = value.unwrap_or_else(|error| panic!("seed {seed}: {error} under {schema}"));
        assert!(validator(&schema).unwrap().is_valid(&value), "seed {seed}: {value} under {schema}");
        answered += 1;
    }
    assert!(answered > cases() / 6, "{answered}");
}

#[test]
fn every_format_generates_only_valid_strings() {
    let formats = "date time date-time duration email idn-email hostname idn-hostname ipv4 ipv6 uri uri-reference \
                   iri iri-reference uri-template uuid json-pointer relative-json-pointer regex";
    let mut rng = StdRng::seed_from_u64(0);
    for format in formats.split(' ') {
        for min_len in [0, 4, 7].into_iter().cycle().take(cases() as usize / 30) {
            let schema = json!({"type": "string", "format": format, "minLength": min_len});
            let walked = check_walks(&super::grammar(&schema), &validator(&schema).unwrap(), 60, &mut rng);
            walked.unwrap_or_else(|fault| panic!("{format}: {fault}"));
        }
    }
}

#[test]
#[ignore = "needs a MaskBench-format folder in SCONCE_SCHEMAS"]
fn the_schemas_of_a_folder_generate_only_valid_values() {
    let (mut walked, mut faults) = (0, Vec::new());
    for entry in fs::read_dir(env::var("SCONCE_SCHEMAS").unwrap()).unwrap() {
        let path = entry.unwrap().path();
        let file: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        if let (Ok(grammar), Some(validator)) =
            (Grammar::json_schema(&file["schema"]), validator(&file["schema"]))
        {
            assert!(!grammar.describe().is_empty() && grammar.to_json_schema() == file["schema"]);
            let walks = check_walks(
                &grammar.with_layout(Layout::Compact),
                &validator,
                300,
                &mut StdRng::seed_from_u64(0),
            );
            faults.extend(walks.err().map(|fault| format!("{}: {fault}", path.display())));
            walked += 1;
        }
    }
    println!("walked {walked} schemas");
    assert!(walked > 0 && faults.is_empty(), "{}", faults.join("\n"));
}
