//! SmolLM2-135M, from its download to typed values.

use std::sync::LazyLock;

use sconce::{Error, ModelError, Request, Session, Structured};
use serde::Deserialize;

static SESSION: LazyLock<Session> =
    LazyLock::new(|| Session::load("HuggingFaceTB/SmolLM2-135M-Instruct").unwrap());

#[derive(Debug, PartialEq, Deserialize, Structured)]
struct Person {
    name: String,
    age: u8,
}

const ADA: &str = "Extract the person. Ada Moreno is 36 years old.";

#[test]
fn a_text_becomes_a_struct() {
    let (person, report) = SESSION.submit::<Person>(ADA).with_report().wait().unwrap();
    assert_eq!(person, Person { name: "Ada Moreno".into(), age: 36 });
    assert!(report.usage.passes < report.usage.output_tokens && report.cuts.is_empty(), "{report:?}");
}

#[test]
fn the_layout_does_not_empty_a_list() {
    #[derive(Debug, Deserialize, Structured)]
    struct Menu {
        // So small a model can loop in a list. The bound ends a loop, and still allows an empty list.
        #[structured(len = ..=6)]
        dishes: Vec<String>,
    }
    let menu: Menu = SESSION.infer("List the dishes. We ate soup, risotto, salad and tiramisu.").unwrap();
    assert!(menu.dishes.iter().any(|dish| dish.to_lowercase().contains("risotto")), "{menu:?}");
}

#[test]
fn a_request_gives_the_same_text_alone_or_in_a_batch() {
    let sampled =
        |seed| Request::new("Invent a person.").temperature(1.0).seed(seed).max_tokens(24).allow_clipping();
    let requests = [Request::new(ADA), sampled(1), sampled(2)];
    let submit = |request| SESSION.submit::<Person>(request).with_report();
    let text = |pending: sconce::WithReport<Person>| pending.wait().unwrap().1.text;
    let alone = requests.each_ref().map(|request| text(submit(request)));
    let _other_type =
        SESSION.submit::<Vec<String>>(format!("Name the fruits. {}", "A pear and a plum. ".repeat(50)));
    assert_eq!(requests.each_ref().map(submit).map(text), alone);
    assert_ne!(alone[1], alone[2]);
}

#[test]
fn a_number_too_big_for_its_type_is_an_error() {
    let result = SESSION.infer::<Person>("Extract the person. Ada Moreno is 969 years old.");
    assert!(matches!(&result, Err(Error::Clipped { path, .. }) if *path == "age"), "{result:?}");
}

#[test]
fn a_prompt_longer_than_the_context_is_an_error() {
    for prompt in ["7".repeat(8200), "word ".repeat(1 << 20)] {
        assert!(matches!(SESSION.infer::<bool>(prompt), Err(Error::PromptTooLong { context: 8192, .. })));
    }
}

#[test]
fn a_model_that_cannot_load_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let missing = Session::load(folder.path()).unwrap_err();
    assert!(matches!(missing, Error::Model(ModelError::MissingFile { file, .. }) if file == "config.json"));
    let idle = Session::builder().concurrency(0).load(folder.path()).unwrap_err();
    assert!(matches!(idle, Error::Model(ModelError::InvalidOption { option: "concurrency", .. })));
}
