//! What the partial form of each kind of type shows, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use sconce::Structured;
use sconce::partial::{Json, Nullable, State};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::{after, bytewise, json};

#[derive(Debug, PartialEq, Deserialize, Structured)]
#[serde(rename_all = "camelCase")]
struct Post {
    title: String,
    read_count: u32,
    author: Author,
    note: Option<String>,
    tags: Vec<String>,
    r#type: Tone,
}

#[derive(Debug, Default, PartialEq, Deserialize, Structured)]
#[serde(deny_unknown_fields)]
struct Author {
    name: String,
    verified: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Structured)]
enum Tone {
    Calm,
    Calmer,
}

#[test]
fn the_skeleton_has_every_key_and_can_be_walked() {
    let post = after::<Post>("");
    assert_eq!(
        serde_json::to_string(&post).unwrap(),
        r#"{"title":null,"readCount":null,"author":null,"note":null,"tags":null,"type":null}"#
    );
    assert!(post.is_pending() && post.author.name.is_pending() && post.tags.is_empty());
    assert_eq!((post.title.as_str(), *post.read_count, *post.r#type), ("", None, None));
    assert_eq!(json(&after::<Vec<u8>>("")), Value::Null);
}

#[test]
fn each_field_tells_how_far_it_has_come() {
    let post = after::<Post>(r#"{"title": "Tea", "readCount": 12, "author": {"name": "Ad"#);
    let states = [post.title.state(), post.author.state(), post.author.verified.state(), post.tags.state()];
    assert_eq!(states, [State::Done, State::Open, State::Pending, State::Pending]);
    assert_eq!((post.title.value(), post.author.name.value()), (Some("Tea".into()), None));
    assert_eq!(format!("{} by {:>3}", post.title, post.author.name), "Tea by  Ad");
    assert_eq!(json(&post.author), json!({"name": "Ad", "verified": null}));
    assert_eq!(format!("{:?}", post.author), r#"Open {"name": Open "Ad", "verified": Pending}"#);
}

#[test]
fn a_slot_does_not_hide_fields_named_like_its_own_members() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Clash {
        cursor: u8,
        state: u8,
        value: u8,
    }
    let clash = after::<Clash>(r#"{"cursor": 1, "state": 2, "value": 3}"#);
    assert_eq!([*clash.cursor, *clash.state, *clash.value], [Some(1), Some(2), Some(3)]);
}

#[test]
fn scalars_appear_only_when_decided() {
    assert!(after::<Post>(r#"{"readCount": 12"#).read_count.is_pending());
    assert_eq!(*after::<Post>(r#"{"readCount": 12,"#).read_count, Some(12));
    assert!(after::<Post>(r#"{"type": "Calm"#).r#type.is_pending());
    assert_eq!(*after::<Post>(r#"{"type": "Calm""#).r#type, Some(Tone::Calm));
    assert_eq!((*after::<bool>("tru"), *after::<bool>("true")), (None, Some(true)));
    assert_eq!(
        serde_json::to_string(&after::<u128>(&format!("{} ", u128::MAX))).unwrap(),
        u128::MAX.to_string()
    );
    assert_eq!(json(&after::<(f64, Value)>("[1, 1]")), json!([1.0, 1]));
}

#[test]
fn null_differs_from_not_yet_and_from_omitted() {
    assert!(matches!(*after::<Post>(r#"{"note": nul"#).note, Nullable::Pending));
    let null = after::<Post>(r#"{"note": null"#);
    assert_eq!((null.note.is_null(), null.note.state(), null.note.value()), (true, State::Done, Some(None)));
    let omitted = after::<Post>("{}");
    assert_eq!((omitted.note.is_null(), omitted.note.state()), (true, State::Omitted));
    assert_eq!(omitted.note.value(), Some(None));
    assert_eq!(after::<Post>(r#"{"note": "null"#).note.get().unwrap().as_str(), "null");
}

#[test]
fn an_omitted_field_reads_as_its_serde_default() {
    #[derive(Deserialize, Structured)]
    #[serde(default)]
    struct Settings {
        retries: u8,
        #[serde(default = "some_seven")]
        limit: Option<u8>,
        #[serde(default)]
        owner: Author,
    }
    impl Default for Settings {
        fn default() -> Self {
            Self { retries: 3, limit: None, owner: Author { name: "unused".into(), verified: true } }
        }
    }
    fn some_seven() -> Option<u8> {
        Some(7)
    }
    let snapshot = after::<Settings>("{}");
    let Settings { retries, limit, owner } = snapshot.value().unwrap();
    assert_eq!((snapshot.retries.value(), snapshot.limit.value()), (Some(retries), Some(limit)));
    assert_eq!((snapshot.owner.value(), snapshot.owner.name.value()), (Some(owner), None));
}

#[test]
fn collections_and_tuples_show_what_has_started() {
    let lists = after::<Vec<BTreeSet<u8>>>("[[1, 2], [3, 4");
    assert_eq!(lists.iter().map(|set| set.len()).collect::<Vec<_>>(), [2, 1]);
    assert_eq!(lists.get(0).unwrap().value(), Some(BTreeSet::from([1, 2])));
    assert!(lists.last().unwrap().is_open() && lists.get(2).is_none());

    let map = after::<BTreeMap<String, String>>(r#"{"b\n": "one", "a": "tw"#);
    let entries: Vec<_> = map.iter().map(|(key, value)| format!("{key}={value}")).collect();
    assert_eq!(entries, ["b\n=one", "a=tw"]);
    assert!(map.get("a").unwrap().is_open() && map.get("c").is_none());

    let tuple = after::<(char, Ipv4Addr, [u8; 2])>(r#"["é", "10.0"#);
    assert_eq!((*tuple.0, tuple.1.as_str(), tuple.2.state()), (Some('é'), "10.0", State::Pending));

    let any = after::<Value>(r#"{"a": [true, "x"#);
    let Json::Object(object) = &*any else { panic!("{any:?}") };
    assert!(matches!(&*object.get("a").unwrap(), Json::Array(items) if items.len() == 2));
}

macro_rules! shapes {
    ($($test:ident: #[$serde:meta] $label:literal, $circle:literal, $dot:literal, $signed:literal;)*) => {$(
        #[test]
        fn $test() {
            #[derive(Debug, PartialEq, Deserialize, Structured)]
            #[$serde]
            enum Shape {
                Dot,
                Circle { label: String },
                Signed(Author),
            }
            assert!(after::<Shape>($label).is_pending(), "the variant is shown before it is certain");
            let circle = after::<Shape>($circle);
            assert!(matches!(&*circle, Some(ShapePartial::Circle { label }) if label.as_str() == "su"));
            assert!(matches!(*after::<Shape>($dot), Some(ShapePartial::Dot)));
            let signed = after::<Shape>($signed);
            let Some(ShapePartial::Signed(author)) = &*signed else { panic!("{signed:?}") };
            assert_eq!(author.value(), Some(Author { name: "Ada".into(), verified: true }));
            assert_eq!(json(author), json!({"name": "Ada", "verified": true}));
        }
    )*};
}

shapes! {
    external_variants: #[serde(rename_all = "lowercase")]
        r#"{"circle"#, r#"{"circle": {"label": "su"#, r#""dot""#, r#"{"signed": {"name": "Ada", "verified": true}}"#;
    internal_variants: #[serde(tag = "t")]
        r#"{"t": "Circle"#, r#"{"t": "Circle", "label": "su"#, r#"{"t": "Dot""#,
        r#"{"name": "Ada", "t": "Signed", "verified": true}"#;
    adjacent_variants: #[serde(tag = "t", content = "c")]
        r#"{"t": "Circle"#, r#"{"t": "Circle", "c": {"label": "su"#, r#"{"t": "Dot""#,
        r#"{"c": {"name": "Ada", "verified": true}, "t": "Signed"}"#;
    untagged_variants: #[serde(untagged)]
        r#"{"lab"#, r#"{"label": "su"#, "null", r#"{"name": "Ada", "verified": true}"#;
}

#[test]
fn an_untagged_variant_waits_for_the_key_that_decides_it() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    #[serde(untagged)]
    enum Contact {
        Full { name: String, phone: String },
        Short { name: String },
    }
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    enum Entry {
        #[serde(skip)]
        #[expect(dead_code)]
        Cached(Rc<u8>),
        Nobody,
        #[serde(untagged)]
        Known(Contact),
    }
    assert!(after::<Entry>(r#"{"name": "Ada""#).is_pending());
    let full = after::<Entry>(r#"{"name": "Ada", "phone": "5"#);
    let Some(EntryPartial::Known(contact)) = &*full else { panic!("{full:?}") };
    assert!(
        matches!(&**contact, Some(ContactPartial::Full { name, phone }) if name.is_done() && phone.is_open())
    );
    let short = after::<Contact>(r#"{"name": "Ada"}"#);
    assert!(matches!(&*short, Some(ContactPartial::Short { name }) if name.as_str() == "Ada"));
    assert!(matches!(*after::<Entry>(r#""Nobody""#), Some(EntryPartial::Nobody)));
}

#[test]
fn negative_zero_is_shown_in_the_variant_that_serde_takes() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    #[serde(untagged)]
    enum Amount {
        Whole(i32),
        Real(f64),
    }
    let amount = after::<Amount>("-0 ");
    assert_eq!(amount.value(), Some(Amount::Real(-0.0)));
    assert!(matches!(*amount, Some(AmountPartial::Real(_))));
}

#[test]
fn a_unit_under_an_internal_tag_has_its_value() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Ping;
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    #[serde(tag = "t")]
    enum Message {
        Ping(Ping),
    }
    let message = after::<Message>(r#"{"t": "Ping"}"#);
    assert!(matches!(&*message, Some(MessagePartial::Ping(ping)) if ping.value() == Some(Ping)));
}

#[test]
fn wrappers_hold_one_slot_of_the_json_they_are_read_from() {
    mod private {
        #[derive(Debug, PartialEq, serde::Deserialize, sconce::Structured)]
        #[serde(from = "Wire")]
        pub(super) struct Length(pub(super) usize);

        #[derive(serde::Deserialize, sconce::Structured)]
        struct Wire(String);

        impl From<Wire> for Length {
            fn from(Wire(text): Wire) -> Self {
                Self(text.len())
            }
        }

        #[derive(Debug, PartialEq, serde::Deserialize, sconce::Structured)]
        #[serde(transparent)]
        #[structured(partial = Draft)]
        pub(super) struct Name {
            text: String,
        }
    }
    fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_secs)
    }
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Job {
        length: private::Length,
        #[serde(deserialize_with = "seconds")]
        #[structured(as = u64)]
        timeout: Duration,
        name: private::Name,
    }
    let job = after::<Job>(r#"{"length": "abc", "timeout": 5, "name": "ba"#);
    assert_eq!((job.length.value(), *job.timeout), (Some(private::Length(3)), Some(5)));
    let name: &private::Draft = &job.name;
    assert_eq!(name.text.as_str(), "ba");
}

#[test]
fn a_flattened_struct_is_a_slot_with_only_its_own_keys() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Audit {
        by: String,
    }
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Change {
        id: u8,
        #[serde(flatten)]
        audit: Audit,
        why: String,
    }
    let open = after::<Change>(r#"{"id": 1, "by": "Ada", "why": "ty"#);
    assert_eq!((open.audit.by.value(), open.why.as_str()), (Some("Ada".into()), "ty"));
    assert_eq!(json(&open.audit), json!({"by": "Ada"}));
    let done = after::<Change>(r#"{"id": 1, "by": "Ada", "why": "typo"}"#);
    assert_eq!(done.audit.value(), Some(Audit { by: "Ada".into() }));
}

#[test]
fn generic_and_recursive_types_have_partials_that_cross_threads() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Tree<T, Unused = (), const N: usize = 1> {
        #[serde(default)]
        value: Option<T>,
        next: Option<Box<Tree<T, Unused, N>>>,
        #[serde(skip)]
        unused: PhantomData<Unused>,
    }
    // `Rc` is not `Send`, but a snapshot holds no real values.
    let tree = after::<Tree<Rc<str>>>(r#"{"value": "a", "next": {"value": "b"#);
    let deepest = std::thread::spawn(move || tree.next.get().unwrap().value.get().unwrap().to_string());
    assert_eq!(deepest.join().unwrap(), "b");
}

#[test]
fn an_atomic_field_or_item_appears_only_when_whole() {
    #[derive(Debug, PartialEq, Deserialize, Structured)]
    struct Page {
        #[structured(atomic)]
        url: Option<String>,
        #[structured(item(atomic))]
        authors: Vec<Author>,
        body: String,
    }
    let text = r#"{"url": "ab", "authors": [{"name": "Ada", "verified": true}], "body": "x"}"#;
    let mut shown: Vec<_> = bytewise::<Page>(text).iter().map(json).collect();
    shown.dedup();
    let ada = json!([{"name": "Ada", "verified": true}]);
    assert_eq!(
        shown,
        [
            json!({"url": null, "authors": null, "body": null}),
            json!({"url": "ab", "authors": null, "body": null}),
            json!({"url": "ab", "authors": [], "body": null}),
            json!({"url": "ab", "authors": ada, "body": null}),
            json!({"url": "ab", "authors": ada, "body": ""}),
            json!({"url": "ab", "authors": ada, "body": "x"}),
        ]
    );
}
