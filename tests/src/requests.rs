//! The verbs of a session and the options of a request, on the test models.

use std::rc::Rc;
use std::sync::OnceLock;

use sconce::testing::{random, scripted};
use sconce::{Error, Grammar, Layout, Pending, Request, Session, Structured};
use serde::Deserialize;
use serde_json::json;

#[derive(Debug, PartialEq, Deserialize, Structured)]
struct Town {
    name: String,
    areas: Vec<u32>,
}

const TOWN: &str = r#"{"name": "Åre", "areas": [1, 20]}"#;

fn town() -> Town {
    Town { name: "Åre".into(), areas: vec![1, 20] }
}

fn text_of<T: Structured>(session: &Session, request: impl Into<Request>) -> String {
    session.submit::<T>(request).with_report().wait().unwrap().1.text
}

#[test]
fn a_value_can_be_awaited_on_any_executor_or_waited_for_inside_one() {
    let session = scripted(TOWN);
    assert_eq!(futures::executor::block_on(session.submit("hi")), Ok(town()));
    assert_eq!(futures::executor::block_on(async { session.infer("hi") }), Ok(town()));
    let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_eq!(tokio.block_on(tokio.spawn(session.submit("hi"))).unwrap(), Ok(town()));
}

#[test]
fn handles_cross_threads_even_if_the_value_cannot() {
    fn is_shareable<T: Send + Sync + 'static>(_: &T) {}
    let session = scripted("\"hi\"");
    is_shareable(&session);
    let pending: Pending<Rc<String>> = session.submit("hi");
    assert!(std::thread::spawn(|| *pending.wait().unwrap() == "hi").join().unwrap());
}

#[test]
fn infer_all_keeps_the_order_and_isolates_errors() {
    let session = random(1);
    let mut requests: Vec<Request> = (0..100).map(|index| Request::new(format!("town {index}"))).collect();
    requests[3] = Request::new("short").max_tokens(1);
    let together = session.infer_all::<Town>(&requests);
    let alone: Vec<_> = requests.iter().map(|request| session.infer::<Town>(request)).collect();
    assert_eq!(together, alone);
    assert_eq!(together.iter().filter(|result| result.is_err()).count(), 1);
    assert_eq!(session.infer_all::<Town>(Vec::<String>::new()), []);
}

#[test]
fn rows_share_no_state() {
    let session = random(2);
    let request = |seed| Request::new("hi").temperature(1.0).top_k(40).top_p(0.9).seed(seed);
    let alone = (
        session.infer::<Town>(request(1)),
        session.infer::<Town>(request(2)),
        session.infer::<[i8; 9]>(request(1)),
    );
    assert_ne!(alone.0, alone.1);
    for _ in 0..2 {
        let rows = (session.submit(request(1)), session.submit(request(2)), session.submit(request(1)));
        assert_eq!((rows.0.wait(), rows.1.wait(), rows.2.wait()), alone);
    }
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    let hi = || Request::new("hi");
    let cases = [
        (hi().temperature(-1.0), "temperature"),
        (hi().temperature(f32::NAN), "temperature"),
        (hi().top_p(1.5), "top_p"),
        (hi().schema_at(""), "schema_at"),
    ];
    for (request, name) in cases {
        let result = random(0).infer::<bool>(request);
        assert!(matches!(result, Err(Error::InvalidRequest { option, .. }) if option == name), "{result:?}");
    }
    assert_eq!(
        scripted("true").infer(hi().max_tokens(usize::MAX).top_k(usize::MAX).temperature(1.0)),
        Ok(true)
    );
}

#[test]
fn the_type_is_shown_once_where_the_request_says() {
    // A test model's prompt has a token for each byte, and one to end each message.
    let prompt_tokens = |request: Request| {
        scripted(TOWN)
            .submit::<Town>(request)
            .with_report()
            .wait()
            .map(|(_, report)| report.usage.prompt_tokens)
    };
    let type_len = Grammar::of::<Town>().unwrap().describe().len();
    assert_eq!(prompt_tokens(Request::new("hi").without_schema()), Ok(3));
    assert_eq!(prompt_tokens(Request::new("@ @").schema_at("@")), Ok(type_len + 3));
    assert_eq!(prompt_tokens(Request::new("@").system("@").schema_at("@")), Ok(type_len + 3));
    assert!(prompt_tokens(Request::new("hi")).unwrap() > type_len + 3);
    assert_eq!(
        prompt_tokens(Request::new("hi").schema_at("@")),
        Err(Error::MarkerNotFound { marker: "@".into() })
    );
}

#[test]
fn the_model_picks_the_layout_unless_the_request_does() {
    let value = json!({"name": "Åre", "areas": [1, 20]});
    let layouts = [
        (Layout::Spaced, TOWN.to_owned()),
        (Layout::Indented, format!("{value:#}")),
        (Layout::Compact, value.to_string()),
    ];
    for (_, script) in &layouts {
        for (layout, expected) in &layouts {
            assert_eq!(&text_of::<Town>(&scripted(script), Request::new("hi").layout(*layout)), expected);
        }
        assert_eq!(&text_of::<Town>(&scripted(script), Request::new("hi").layout(Layout::Free)), script);
    }
    assert_eq!(text_of::<Town>(&scripted(TOWN), "hi"), TOWN);
    assert_eq!(text_of::<Town>(&scripted(&layouts[1].1), "hi"), layouts[1].1);
}

#[test]
fn a_grammar_gives_text_or_json_in_its_own_layout() {
    let towns = scripted(TOWN).constrained(&Grammar::of::<Town>().unwrap().with_layout(Layout::Compact));
    assert_eq!(towns.infer("hi").unwrap(), TOWN.replace(' ', ""));
    let value = json!({"name": "Åre", "areas": [1, 20]});
    assert_eq!(towns.json().infer_all(["a", "b"]), [Ok(value.clone()), Ok(value)]);
}

#[test]
fn each_request_may_have_its_own_grammar() {
    let grammars = [Grammar::regex(".*"), Grammar::regex("[a-z]+"), Grammar::choice(["no", "yes, sir"])]
        .map(Result::unwrap);
    let texts = scripted("yes, and \"more").infer_each(grammars.iter().map(|grammar| ("hi", grammar)));
    assert_eq!(texts, ["yes, and \"more", "yes", "yes, sir"].map(|text| Ok(text.to_owned())));
}

#[test]
fn a_validator_may_use_the_session_or_panic() {
    static SESSION: OnceLock<Session> = OnceLock::new();
    #[derive(Debug, Deserialize, Structured)]
    struct Judged(#[structured(validate = ask)] bool);
    fn ask(value: &bool) -> Result<(), String> {
        assert!(value, "a false one");
        SESSION.wait().infer::<bool>("Is it so?").map(drop).map_err(|error| error.to_string())
    }
    assert!(SESSION.get_or_init(|| scripted("true")).infer::<Judged>("hi").unwrap().0);
    let results = scripted("false").infer_all::<Judged>(["a", "b"]);
    assert!(results.iter().all(
        |result| matches!(result, Err(Error::Invalid { message, .. }) if message.contains("a false one"))
    ));
}

#[test]
fn a_script_is_taken_up_again_after_the_mask_refuses_it() {
    #[derive(Debug, PartialEq, Deserialize, serde::Serialize, Structured)]
    struct Form {
        #[structured(len = ..=3)]
        word: String,
        #[structured(len = ..=2)]
        list: Vec<u8>,
        flag: bool,
        last: u8,
    }
    let scripts = [
        r#"{"word": "abcdef", "list": [1, 2, 3, 4], "flag": false, "last": 9}"#,
        r#"{"last": 9, "extra": {"word": "no"}, "list": [1, 2], "word": "abc"}"#,
        r#"{"word":"abc","list":[1,2],"flag":"maybe","last":9} and some chatter"#,
    ];
    for script in scripts {
        let form: Form = scripted(script).infer("hi").unwrap();
        assert_eq!(json!(form), json!({"word": "abc", "list": [1, 2], "flag": false, "last": 9}), "{script}");
    }
    for script in ["", "I cannot help with that.", "]]}}\"\\"] {
        let form: Form = scripted(script).infer("hi").unwrap();
        assert_eq!(json!(form), json!({"word": "", "list": [], "flag": false, "last": 0}), "{script}");
    }
}

#[test]
fn random_values_are_varied_and_come_to_an_end() {
    #[derive(Debug, Deserialize, Structured)]
    enum Kind {
        Plain,
        Plainer,
        Sized(i64),
        Named { names: Vec<String>, flag: Option<bool> },
    }
    let all = random(0).infer_all::<Vec<Kind>>((0..300).map(|index| index.to_string()));
    let lists: Vec<Vec<Kind>> = all.into_iter().collect::<Result<_, _>>().unwrap();
    assert!(lists.iter().any(Vec::is_empty) && lists.iter().any(|list| list.len() > 3));
    let cases: [fn(&Kind) -> bool; 8] = [
        |kind| matches!(kind, Kind::Plain),
        |kind| matches!(kind, Kind::Plainer),
        |kind| matches!(kind, Kind::Sized(-9..0)),
        |kind| matches!(kind, Kind::Sized(1_000_000_000..)),
        |kind| matches!(kind, Kind::Named { flag: None, .. }),
        |kind| matches!(kind, Kind::Named { flag: Some(true), .. }),
        |kind| matches!(kind, Kind::Named { names, .. } if names.iter().any(String::is_empty)),
        |kind| matches!(kind, Kind::Named { names, .. } if names.iter().any(|name| !name.is_ascii())),
    ];
    for (index, case) in cases.into_iter().enumerate() {
        assert!(lists.iter().flatten().any(case), "case {index} was never reached");
    }
}

#[test]
fn a_label_that_extends_another_is_reached_often() {
    #[derive(PartialEq, Deserialize, Structured)]
    enum Phase {
        Start,
        Started,
    }
    let all = random(0).infer_all::<Phase>((0..200).map(|index| index.to_string()));
    let longer = all.into_iter().filter(|phase| *phase.as_ref().unwrap() == Phase::Started).count();
    assert!((50..150).contains(&longer), "{longer} of 200");
}
