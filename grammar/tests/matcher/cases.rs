//! What the matcher does at particular points.

use sconce_grammar::rules::*;
use sconce_grammar::{Grammar, GrammarError, Layout, Vocabulary};
use serde_json::json;

use crate::build::*;

fn person() -> Grammar {
    grammar(|rules| {
        let (name, age) = (rules.add(text(None, Count::ANY)), rules.add(number(true, 0, 255)));
        let tags = rules.add(list(name, Count::ANY, false));
        object(&[("name", name), ("age", age), ("tags?", tags)], vec![], Count::ANY)
    })
    .unwrap()
}

fn next_bytes(grammar: &Grammar, text: &str) -> String {
    allowed(&mut after(grammar, text))
        .into_iter()
        .filter_map(|token| u8::try_from(token).ok())
        .map(char::from)
        .collect()
}

#[test]
fn each_layout_has_one_spelling() {
    let spaced = r#"{"name": "a", "age": 1, "tags": ["b", "c"]}"#;
    let value: serde_json::Value = serde_json::from_str(spaced).unwrap();
    let mixed = "{\n  \"name\": \"a\", \"age\": 1\n}";
    let texts = [spaced, &format!("{value:#}"), &value.to_string(), mixed];
    for (layout, expected) in [
        (Layout::Auto, [true, true, false, false]),
        (Layout::Spaced, [true, false, false, false]),
        (Layout::Indented, [false, true, false, false]),
        (Layout::Compact, [false, false, true, false]),
        (Layout::Free, [true; 4]),
    ] {
        assert_eq!(texts.map(|text| person().with_layout(layout).accepts(text)), expected, "{layout:?}");
    }
    assert_eq!(next_bytes(&person().with_layout(Layout::Free), &format!("{{{}", "\n".repeat(36))), "\"");
}

#[test]
fn structure_is_forced_once_the_layout_is_chosen() {
    assert_eq!(after(&person(), "").forced_bytes(), b"{");
    assert_eq!(after(&person(), "{\n").forced_bytes(), b"  \"name\": \"");
    assert_eq!(after(&person(), r#"{"name": "a""#).forced_bytes(), b", \"age\": ");
}

#[test]
fn a_digit_past_a_bound_clips_the_number() {
    let clips = |age: &str, next: u8| {
        after(&person(), &format!(r#"{{"name": "", "age": {age}"#)).clips_number(next.into())
    };
    assert!(clips("30", b'0') && clips("25", b'6'));
    assert!(!clips("25", b'5') && !clips("30", b'x') && !clips("", b'-'));
    let fraction = grammar(|_| number(false, 0, 1)).unwrap();
    assert!(!after(&fraction, &format!("0.{}", "1".repeat(24))).clips_number(b'1'.into()));
}

#[test]
fn only_whole_characters_and_surrogate_pairs_are_allowed() {
    let one_char = grammar(|_| text(None, Count::exactly(1))).unwrap();
    for good in [r#""é""#, r#""\u00E9""#, r#""\ud83e\udd80""#, r#""\/""#, r#""🦀""#] {
        assert!(one_char.accepts(good), "{good}");
    }
    for bad in [r#""\ud83e""#, r#""\udd80""#, r#""\ud83e\u0041""#, "\"\n\"", r#""\x""#, r#""ab""#, r#""""#] {
        assert!(!one_char.accepts(bad), "{bad}");
    }
}

#[test]
fn a_pattern_with_a_length_has_no_dead_ends() {
    let grammar = grammar(|_| text(Some("a(bb)*|cd{5,}|e"), count(2, 4))).unwrap();
    assert_eq!(next_bytes(&grammar, "\""), "a");
    assert_eq!(after(&grammar, "").forced_bytes(), b"\"abb\"");
}

#[test]
fn a_set_runs_out_of_items() {
    let set = grammar(|rules| list(rules.add(number(true, 9, 11)), Count::ANY, true)).unwrap();
    assert_eq!(next_bytes(&set, "[10, 11, "), "9");
    assert_eq!(next_bytes(&set, "[10, 11, 9"), "]");
    let strings = grammar(|rules| list(rules.add(text(None, Count::ANY)), Count::ANY, true)).unwrap();
    assert!(
        strings.accepts(r#"["a", "ab"]"#)
            && !strings.accepts(r#"["a", "a"]"#)
            && !strings.accepts(r#"["a", "\u0061"]"#)
    );
}

#[test]
fn rollback_forgets_what_a_set_held() {
    let set = grammar(|rules| list(rules.add(choice(json!(["a", "b"]))), Count::ANY, true)).unwrap();
    let mut matcher = after(&set, r#"["a"]"#);
    matcher.advance(EOS).unwrap();
    matcher.rollback(4);
    r#"b", "a"]"#.bytes().for_each(|byte| matcher.advance(byte.into()).unwrap());
    assert!(matcher.is_finished());
}

#[test]
fn nesting_stops_where_serde_json_does() {
    let nested = grammar(|rules| list(root(rules), Count::ANY, false)).unwrap();
    let deepest = "[".repeat(MAX_DEPTH);
    assert_eq!(next_bytes(&nested, &deepest), "]");
    assert!(serde_json::from_str::<serde_json::Value>(&(deepest + &"]".repeat(MAX_DEPTH))).is_ok());
}

#[test]
fn overlapping_recursive_unions_stay_cheap() {
    // Without shared readings there would be 8 to the 100th of them.
    let ambiguous = grammar(|rules| {
        Node::Union((1..=8).map(|max| rules.add(list(root(rules), count(0, max), false))).collect())
    });
    let mut matcher = after(&ambiguous.unwrap(), &"[".repeat(100));
    assert!(allowed(&mut matcher).contains(&b']'.into()));
    assert!(matcher.closing().is_some());
}

#[test]
fn impossible_rules_are_refused_with_their_path() {
    let path = |build: fn(&mut Rules) -> Node| {
        let built = grammar(|rules| {
            let field = build(rules);
            let field = rules.add(field);
            object(&[("field", field)], vec![], Count::ANY)
        });
        match built {
            Err(GrammarError::NoValue { path, .. }) => path,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(path(|_| text(Some("(ab)+"), Count::exactly(3))), ".field");
    assert_eq!(path(|rules| list(rules.add(number(true, 3, 1)), Count::ANY, false)), ".field[]");
    assert_eq!(path(|rules| list(rules.add(choice(json!([true, false]))), count(3, None), true)), ".field");
    assert_eq!(path(|rules| list(root(rules), count(1, None), false)), ".field");
}

#[test]
fn a_token_that_could_merge_with_free_text_is_held_back() {
    let tokens = ["{", "\"", "a", "\":", " ", " \"", " \"x", "\"}"].map(|token| Some(token.into()));
    let vocabulary = Vocabulary::new(tokens.to_vec(), &[99]);
    let grammar =
        grammar(|rules| object(&[("a", rules.add(text(None, Count::ANY)))], vec![], Count::ANY)).unwrap();
    let mut matcher = vocabulary.matcher(&grammar.with_layout(Layout::Spaced));
    let forced = matcher.forced_bytes();
    assert_eq!(forced, b"{\"a\": \"");
    assert!(matcher.could_extend(&forced, 5) && !matcher.could_extend(&forced, 3));
    assert_eq!(matcher.closing(), Some(vec![0, 1, 2, 3, 5, 7]));
}
