//! The pattern compiler, checked against the regex crate.

use rand::prelude::*;
use regex::Regex;

use super::*;

/// A piece of a pattern, and the same for the regex crate, whose `\d`, `\w` and `\s` are wider.
const ATOMS: [(&str, &str); 16] = [
    ("a", "a"),
    ("b", "b"),
    ("ab", "ab"),
    ("é", "é"),
    ("🦀", "🦀"),
    (".", "."),
    ("[^a]", "[^a]"),
    (r#"["\\\n]"#, r#"["\\\n]"#),
    ("(?i:A)", "(?i:A)"),
    (r"\p{Greek}", r"\p{Greek}"),
    ("^", "^"),
    ("$", "$"),
    (r"\d", "[0-9]"),
    (r"\W", "[^0-9A-Za-z_]"),
    (r"[\w--\d]", "[A-Za-z_]"),
    (r"\s", r"[\s\u{feff}--\u{85}]"),
];

const CHARACTERS: [char; 14] =
    ['a', 'a', 'b', 'b', 'A', '7', '٣', 'é', 'λ', '🦀', '"', '\n', '\u{85}', '\u{feff}'];

fn random_pattern(rng: &mut StdRng, depth: u32) -> [String; 2] {
    if depth == 0 {
        return <[&str; 2]>::from(*ATOMS.choose(rng).unwrap()).map(String::from);
    }
    let (left, right) = (random_pattern(rng, depth - 1), random_pattern(rng, depth - 1));
    let form = ["LR", "(L|R)", "(L|LR)", "(L)*R", "L(R)+?", "(L)?R", "(L){1,2}", "(L|)"].choose(rng).unwrap();
    let fill = |side: usize| {
        let part = |c: char| match c {
            'L' => left[side].clone(),
            'R' => right[side].clone(),
            _ => c.to_string(),
        };
        form.chars().map(part).collect()
    };
    [fill(0), fill(1)]
}

#[test]
fn tables_agree_with_the_regex_crate() {
    let mut rng = StdRng::seed_from_u64(0);
    let mut matches = 0;
    for round in 0..400 {
        let [pattern, reference] = random_pattern(&mut rng, round % 4);
        let reference = Regex::new(&format!("^(?:{reference})$")).unwrap();
        let table = Table::from_pattern(&pattern);
        assert!(matches!(table, Ok(_) | Err(PatternError::Empty)), "{pattern}: {table:?}");
        for _ in 0..200 {
            let text: String =
                (0..rng.random_range(0..5)).map(|_| CHARACTERS.choose(&mut rng).unwrap()).collect();
            let matched = table.as_ref().is_ok_and(|table| table.matches(text.as_bytes()));
            assert_eq!(matched, reference.is_match(&text), "{pattern} on {text:?}");
            matches += u32::from(matched);
        }
    }
    assert!(matches > 2000, "only {matches} strings matched");
}

#[test]
fn only_valid_utf8_matches() {
    let table = Table::from_pattern("(?s).*").unwrap();
    assert!(table.matches("é🦀".as_bytes()));
    for invalid in [&b"\xc3"[..], b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xff"] {
        assert!(!table.matches(invalid), "{invalid:?}");
    }
    assert!(matches!(Table::from_pattern(r"(?-u:\xff)"), Err(PatternError::Syntax { .. })));
}

#[test]
fn what_cannot_be_tabulated_is_refused() {
    let cases = [
        (r"\bword", PatternError::WordBoundary),
        ("a^b", PatternError::Empty),
        ("[a&&b]", PatternError::Empty),
        ("[01]*1[01]{20}", PatternError::TooLarge),
        ("((a{100}){100}){100}", PatternError::TooLarge),
    ];
    for (pattern, error) in cases {
        assert_eq!(Table::from_pattern(pattern), Err(error), "{pattern}");
    }
    assert!(matches!(Table::from_pattern(&"(".repeat(100_000)), Err(PatternError::Syntax { .. })));
}

#[test]
fn a_syntax_error_says_where() {
    let message = Table::from_pattern("é[z-a]").unwrap_err().to_string();
    assert!(message.ends_with("at `z-a` (character 3)"), "{message}");
}
