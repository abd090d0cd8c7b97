//! ECMA patterns.

use rand::prelude::*;
use serde_json::{Value, json};

use super::grammar;

#[test]
fn patterns_mean_what_they_do_in_javascript() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("b+", &["abba", "é\nb🦀"], &["", "a"]),
        ("^a|b$", &["ax", "xb"], &["xa", "b\n"]),
        (r"^\d\w\s$", &["1_\u{a0}"], &["٣a ", "1é "]),
        ("^.$", &["🦀"], &["\n", "\r", "\u{2028}"]),
        (r"^[\w-.]+[^]$", &["a-.\n"], &["a,b"]),
        (r"^[a[&&]{,2}\/\-$", &["[{,2}/-", "&{,2}/-"], &["a/-"]),
        (r"^\cJ\x41\u0042\u{43}\uD83E\uDD80[\b]\0$", &["\nABC🦀\u{8}\0"], &[""]),
        (r"^[\u0000-\uD800]\p{Lu}(?<n>x)+?$", &["\"Éxx"], &["\u{e000}Éx", "aéx"]),
        ("(?i)^ab[^c]$", &["AbD"], &["abC"]),
        (r"\bcat\b", &["cat", "a cat.", "écat"], &["cats", "scat"]),
        (r"^(?=.*\d)(?=.*[a-z])(?!.* ).{4,}$", &["abc1", "1ABc"], &["ab1", "abcd", "ab 12"]),
        (r"^((?!\.\.).)*$", &["a.b."], &["a..b"]),
        (r"^(?!^admin$)\w+$", &["admins", "adm"], &["admin"]),
        (r"^x\p{L}{2,500}$", &["xéñ"], &["xé", "éñx"]),
    ];
    for (pattern, good, bad) in cases {
        let [matching, others] = [json!({"pattern": pattern}), json!({"not": {"pattern": pattern}})]
            .map(|schema| grammar(&schema));
        for text in good.iter().chain(*bad) {
            let (quoted, matches) = (Value::from(*text).to_string(), good.contains(text));
            assert_eq!(
                [matching.accepts(&quoted), others.accepts(&quoted)],
                [matches, !matches],
                "{pattern}: {quoted}"
            );
        }
    }
}

fn random_pattern(rng: &mut StdRng, depth: u32) -> String {
    let part = |rng: &mut StdRng| match rng.random_range(0..if depth == 0 { 7 } else { 10 }) {
        0 => (*["^", "$"].choose(rng).unwrap()).to_owned(),
        7 => format!("({}{})", ["?=", "?!"].choose(rng).unwrap(), random_pattern(rng, depth - 1)),
        kind => {
            let atom = match kind {
                8.. => format!("(a{}|b{})", random_pattern(rng, depth - 1), random_pattern(rng, depth - 1)),
                _ => (*["a", "b", "é", ".", "[^a]", r"\w"].choose(rng).unwrap()).to_owned(),
            };
            atom + ["", "", "", "?", "*", "+", "{2}", "{1,3}"].choose(rng).unwrap()
        }
    };
    (0..rng.random_range(1..=depth + 1)).map(|_| part(rng)).collect()
}

#[test]
fn random_patterns_agree_with_a_backtracking_matcher() {
    let mut rng = StdRng::seed_from_u64(0);
    for case in 0..400 {
        let inner = random_pattern(&mut rng, 2);
        let schema = json!({"pattern": if case % 2 == 0 { format!("^{inner}$") } else { inner }});
        let (grammar, validator) = (grammar(&schema), jsonschema::validator_for(&schema).unwrap());
        for _ in 0..40 {
            let text: String =
                (0..rng.random_range(0..6)).map(|_| ['a', 'b', 'é', ' '].choose(&mut rng).unwrap()).collect();
            let text = Value::from(text);
            assert_eq!(
                grammar.accepts(&text.to_string()),
                validator.is_valid(&text),
                "{text} under {schema}"
            );
        }
    }
}
