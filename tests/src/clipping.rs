//! No value is quietly cut short: by the token limit, by a number's bounds, or by a declared length.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use sconce::testing::{random, scripted};
use sconce::{Cause, Error, Layout, Report, Request, Structured};
use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize, Structured)]
struct Tale {
    story: String,
    ok: bool,
}

fn clipping(script: &str, max_tokens: usize) -> (sconce::Session, Request) {
    (scripted(script), Request::new("hi").max_tokens(max_tokens).allow_clipping())
}

fn clipped<T: Structured>(script: &str) -> (T, Vec<(String, Cause)>) {
    let (session, request) = clipping(script, Request::DEFAULT_MAX_TOKENS);
    let (value, report) = session.submit(request).with_report().wait().unwrap();
    (value, cuts(&report))
}

fn cuts(report: &Report) -> Vec<(String, Cause)> {
    report.cuts.iter().map(|cut| (cut.path.to_string(), cut.cause)).collect()
}

/// The path at which a number is clipped.
fn number_clip<T: Structured + Debug>(script: &str) -> String {
    match scripted(script).infer::<T>("hi") {
        Err(Error::Clipped { path, cause: Cause::NumberBound, .. }) => path.to_string(),
        other => panic!("{script} gave {other:?}"),
    }
}

#[test]
fn the_token_limit_is_an_error_that_names_the_field() {
    let script = format!(r#"{{"story": "{}"#, "x".repeat(100));
    let error = scripted(&script).infer::<Tale>(Request::new("hi").max_tokens(24)).unwrap_err();
    assert!(
        ["`story`", "max_tokens", "allow_clipping"].iter().all(|word| error.to_string().contains(word)),
        "{error}"
    );
    let Error::Clipped { path, text, cause, .. } = error else { panic!("{error}") };
    assert_eq!((path.to_string().as_str(), cause), ("story", Cause::TokenLimit));
    assert!(script.starts_with(&text) && text.ends_with("xxx"));
}

#[test]
fn allow_clipping_closes_the_value_within_the_limit() {
    let (session, request) = clipping(&format!(r#"{{"story": "{}"#, "x".repeat(100)), 24);
    let (tale, report) = session.submit::<Tale>(request).with_report().wait().unwrap();
    assert!(tale.story.starts_with("xxxxx"), "{tale:?}");
    assert_eq!(report.usage.output_tokens, 24);
    assert_eq!(cuts(&report), [("story".into(), Cause::TokenLimit)]);
    assert!(report.is_clipped());
}

#[test]
fn a_value_that_just_fits_is_not_clipped() {
    fn check<T: Structured + PartialEq + Debug>(script: &str) {
        let session = scripted(script);
        let (value, report) = session.submit::<T>("hi").with_report().wait().unwrap();
        let limited = |tokens| Request::new("hi").max_tokens(tokens);
        let exact = report.usage.output_tokens;
        for request in [limited(exact), limited(exact).allow_clipping()] {
            let (again, report) = session.submit::<T>(request).with_report().wait().unwrap();
            assert_eq!((&again, report.cuts), (&value, vec![]));
        }
        assert!(matches!(session.infer::<T>(limited(exact - 1)), Err(Error::Clipped { .. })));
    }
    check::<Tale>(r#"{"story": "a short one", "ok": true}"#);
    check::<u32>("4747");
}

#[test]
fn a_limit_below_the_shortest_value_is_refused() {
    for request in [Request::new("hi"), Request::new("hi").allow_clipping()] {
        let Err(Error::BudgetTooSmall { max_tokens: 0, needed }) =
            random(0).infer::<Tale>(request.clone().max_tokens(0))
        else {
            panic!("no tokens were enough");
        };
        assert!(matches!(
            random(0).infer::<Tale>(request.clone().max_tokens(needed - 1)),
            Err(Error::BudgetTooSmall { .. })
        ));
        assert!(random(0).infer::<Tale>(request.max_tokens(needed).allow_clipping()).is_ok());
    }
}

#[test]
fn every_sufficient_limit_gives_a_value() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Mixed {
        #[structured(len = 2..)]
        words: BTreeSet<String>,
        nested: Option<Box<Mixed>>,
        #[structured(pattern = "a|b[0-9]{12}|🦀+")]
        code: String,
        numbers: BTreeMap<String, f32>,
    }
    let mut clipped = 0;
    for (seed, layout) in
        (0..8).zip([Layout::Auto, Layout::Indented, Layout::Compact, Layout::Free].iter().cycle())
    {
        let session = random(seed);
        let request = Request::new("hi").without_schema().layout(*layout).allow_clipping();
        let (_, report) = session.submit::<Mixed>(&request).with_report().wait().unwrap();
        let Err(Error::BudgetTooSmall { needed, .. }) = session.infer::<Mixed>(request.clone().max_tokens(0))
        else {
            panic!("no tokens were enough");
        };
        for limit in (needed..=report.usage.output_tokens.min(needed + 80)).step_by(5) {
            let pending = session.submit::<Mixed>(request.clone().max_tokens(limit));
            let (value, cut) = pending.with_report().wait().unwrap();
            assert!(cut.usage.output_tokens <= limit && value.words.len() >= 2, "{}", cut.text);
            clipped += usize::from(cut.is_clipped());
        }
    }
    assert!(clipped > 30, "only {clipped} values met the limit");
}

#[test]
fn a_value_is_reported_as_clipped_exactly_when_the_limit_changed_it() {
    type Value = (Vec<Tale>, Option<u32>, BTreeMap<String, bool>);
    let script =
        r#"[[{"story": "one", "ok": false}, {"story": "", "ok": true}], 747, {"a": true, "b": true}]"#;
    let whole: Value = serde_json::from_str(script).unwrap();
    for limit in 12..70 {
        let (session, request) = clipping(script, limit);
        let (value, report) = session.submit::<Value>(request).with_report().wait().unwrap();
        assert_eq!(report.is_clipped(), value != whole, "in {limit} tokens: {}", report.text);
    }
}

#[test]
fn a_cut_never_splits_a_character() {
    for limit in 3..16 {
        let (session, request) = clipping("\"🦀🦀🦀🦀🦀🦀\"", limit);
        let crabs = session.infer::<String>(request).unwrap();
        assert_eq!(crabs, "🦀".repeat((limit - 2) / 3));
    }
}

#[test]
fn digits_are_never_endless() {
    let nines = "9".repeat(400);
    for path in [number_clip::<u8>(&nines), number_clip::<i64>(&nines), number_clip::<u64>(&nines)] {
        assert_eq!(path, "");
    }
    assert_eq!(number_clip::<Vec<i64>>(&format!("[1, -{nines}]")), "[1]");
    assert_eq!(clipped::<u8>(&nines), (99, vec![(String::new(), Cause::NumberBound)]));
    assert_eq!(clipped::<i64>(&nines).0, 999_999_999_999_999_999);
    assert_eq!(clipped::<u64>(&nines).0, 9_999_999_999_999_999_999);
    assert!(clipped::<f32>(&nines).0.is_finite());
    assert!(clipped::<f64>(&format!("0.{nines}")).0 <= 1.0);
}

#[test]
fn a_number_beyond_its_type_is_clipped_whatever_its_tokens() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Pixel {
        red: u8,
        green: u8,
    }
    let pixel = |red: u32| format!(r#"{{"red": {red}, "green": 7}}"#);
    for red in 0..=255 {
        assert_eq!(scripted(pixel(red)).infer("hi"), Ok(Pixel { red: red as u8, green: 7 }));
    }
    for red in (256..=310).chain([999, 1000, 2550]) {
        assert_eq!(number_clip::<Pixel>(&pixel(red)), "red");
        let (Pixel { green, .. }, cuts) = clipped(&pixel(red));
        assert_eq!((green, cuts), (7, vec![("red".into(), Cause::NumberBound)]));
    }
}

#[test]
fn an_end_at_a_declared_length_is_reported_and_no_error() {
    #[derive(Debug, Deserialize, Structured)]
    struct Tags {
        #[structured(len = 1..=2, item(len = ..=3))]
        tags: Vec<String>,
    }
    let pending = scripted(r#"{"tags": ["a", "bcdef", "g"]}"#).submit::<Tags>("hi");
    let (Tags { tags }, report) = pending.with_report().wait().unwrap();
    assert_eq!(tags, ["a", "bcd"]);
    assert_eq!(cuts(&report), [("tags[1]".into(), Cause::DeclaredLen), ("tags".into(), Cause::DeclaredLen)]);
    assert!(!report.is_clipped());
}
