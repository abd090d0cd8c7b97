//! Models that want what the type forbids, or want it for ever, still give a value of the type.

use std::collections::{BTreeMap, BTreeSet};

use sconce::testing::{random, scripted};
use sconce::{Layout, Request, Structured};
use serde::Deserialize;

#[test]
fn whitespace_is_never_endless() {
    #[derive(Debug, Deserialize, Structured)]
    struct Parcel {
        weight: u32,
    }
    let newlines = "\n".repeat(500);
    for layout in [Layout::Auto, Layout::Spaced, Layout::Indented, Layout::Compact, Layout::Free] {
        let session = scripted(format!("{newlines}{{{newlines}\"weight\":{newlines}7{newlines}}}{newlines}"));
        let parcel: Parcel = session.infer(Request::new("hi").layout(layout).max_tokens(200)).unwrap();
        assert_eq!(parcel.weight, 7, "{layout:?}");
    }
}

#[test]
fn a_range_gives_exactly_its_integers() {
    #[derive(Debug, Deserialize, Structured)]
    struct Age(#[structured(range = 3..=17)] u8);

    let age = |wanted: i32| {
        scripted(wanted.to_string()).infer::<Age>(Request::new("hi").allow_clipping()).unwrap().0
    };
    assert!((3..=17).all(|wanted| i32::from(age(wanted)) == wanted));
    assert!((-5..40).all(|wanted| (3..=17).contains(&age(wanted))));
    assert!(age(1) >= 10, "`1` may go on, but not end");
}

#[test]
fn a_character_may_be_split_over_tokens() {
    #[derive(Debug, Deserialize, Structured)]
    struct Crabs(#[structured(pattern = "🦀{2}")] String);

    for session in [scripted("\"🦀🦀🦀\""), scripted("\"😀\""), random(0)] {
        assert_eq!(session.infer::<Crabs>("hi").unwrap().0, "🦀🦀");
    }
}

#[test]
fn a_pattern_holds() {
    #[derive(Debug, Deserialize, Structured)]
    struct Zip(#[structured(pattern = r"^\d{5}$")] String);

    assert_eq!(scripted("\"1234567\"").infer::<Zip>("hi").unwrap().0, "12345");
    assert_eq!(scripted("\"12ab\"").infer::<Zip>("hi").unwrap().0, "12000");
}

#[test]
fn nested_length_limits_hold() {
    #[derive(Debug, Deserialize, Structured)]
    struct Notes(#[structured(len = ..=20, item(len = ..=250))] Vec<String>);

    let list = serde_json::to_string(&[vec!["x".repeat(260)], vec!["y".into(); 24]].concat()).unwrap();
    let lists: [Notes; 3] = scripted(format!("[{list}, {list}, {list}]")).infer("hi").unwrap();
    for Notes(notes) in lists {
        assert_eq!((notes.len(), notes[0].len()), (20, 250));
    }
}

#[test]
fn any_subset_of_many_optional_fields_has_the_right_commas() {
    macro_rules! sparse {
        ($($field:ident)*) => {
            #[derive(Deserialize, serde::Serialize, Structured)]
            struct Sparse {
                $(#[serde(skip_serializing_if = "Option::is_none")] $field: Option<Vec<String>>,)*
            }
            const FIELDS: [&str; 40] = [$(stringify!($field)),*];
        };
    }
    sparse!(a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9 c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8 d9);

    for subset in [0, 1, 1 << 39, 1 << 39 | 1, 0x55_5555_5555, 0xF0_0F00_F00F, u64::MAX] {
        let present = FIELDS.iter().enumerate().filter(|(index, _)| subset >> index & 1 == 1);
        let value: serde_json::Value = present.map(|(_, field)| (*field, vec![*field])).collect();
        let sparse: Sparse = scripted(format!("{value:#}")).infer("hi").unwrap();
        assert_eq!(serde_json::to_value(sparse).unwrap(), value);
    }
}

#[test]
fn nesting_stops_before_the_parsers_limit() {
    #[derive(Deserialize, Structured)]
    struct Dir {
        subdirs: Vec<Dir>,
    }
    fn depth(dir: &Dir) -> usize {
        1 + dir.subdirs.iter().map(depth).max().unwrap_or(0)
    }
    let nested = |levels| {
        let session = scripted(r#"{"subdirs": ["#.repeat(levels) + &"]}".repeat(levels));
        depth(&session.infer("hi").unwrap())
    };
    assert_eq!(nested(10), 10);
    assert_eq!(nested(500), 63);
}

#[test]
fn items_and_keys_stay_distinct() {
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Structured)]
    #[serde(rename_all = "lowercase")]
    enum Colour {
        Red,
        Green,
        Blue,
    }
    #[derive(Deserialize, Structured)]
    struct Pair(#[structured(len = 2..=2)] BTreeSet<Colour>);

    let Pair(colours) = scripted(r#"["red", "red"]"#).infer("hi").unwrap();
    assert!(colours.len() == 2 && colours.contains(&Colour::Red));
    // A repeated item or key would collapse into the first.
    assert_eq!(scripted(r#"["a", "a", "\u0061"]"#).infer::<BTreeSet<String>>("hi").unwrap().len(), 3);
    assert_eq!(scripted(r#"{"a": 1, "a": 2}"#).infer::<BTreeMap<String, u8>>("hi").unwrap().len(), 2);
}

#[test]
fn keys_come_in_declared_order() {
    #[derive(Deserialize, Structured)]
    struct Verdict {
        why: String,
        answer: bool,
    }
    let pending = scripted(r#"{"answer": true, "why": "so"}"#).submit::<Verdict>("hi");
    let (verdict, report) = pending.with_report().wait().unwrap();
    assert_eq!(report.text, r#"{"why": "so", "answer": true}"#);
    assert!(verdict.answer && verdict.why == "so");
}
