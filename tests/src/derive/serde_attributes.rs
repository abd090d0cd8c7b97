//! The JSON that each of serde's attributes leads to.

use std::collections::HashSet;
use std::hash::Hash;
use std::marker::PhantomData;

use sconce::Structured;
use serde::Deserialize;

use super::{check, structured};

#[test]
fn only_the_name_for_deserializing_is_written() {
    structured! {
        #[serde(rename_all(serialize = "UPPERCASE", deserialize = "camelCase"), tag = "kind")]
        struct Person {
            #[serde(alias = "name")]
            first_name: bool,
            #[serde(rename(serialize = "out", deserialize = "in"), skip_serializing)]
            r#type: bool,
            #[serde(skip_deserializing)]
            cache: std::cell::Cell<u8>,
        }
    }
    let bad = ["{'name':true,'in':true}", "{'in':true,'firstName':true}", "{'firstName':true,'out':true}"];
    check::<Person>(&["{'firstName':true,'in':true}"], &bad);
    check::<Person>(
        &[],
        &["{'firstName':true,'in':true,'cache':1}", "{'kind':'Person','firstName':true,'in':true}"],
    );
}

#[test]
fn a_key_may_be_left_out_exactly_when_serde_allows_it() {
    fn read<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<u8>, D::Error> {
        Option::deserialize(json)
    }
    structured! {
        struct Newtype(Option<u8>);
        #[serde(transparent)]
        struct Transparent(Option<u8>);
        struct Holder<T> { a: T }
        struct Custom {
            #[serde(deserialize_with = "read")]
            #[structured(as = Option<u8>)]
            a: Option<u8>,
        }
        #[derive(Default)]
        #[serde(default)]
        struct AllDefault { a: u8, b: bool }
    }
    check::<Holder<Box<Option<u8>>>>(&["{}", "{'a':null}"], &[]);
    check::<Holder<Transparent>>(&["{}"], &[]);
    check::<Holder<Newtype>>(&["{'a':null}"], &["{}"]);
    check::<Holder<serde_json::Value>>(&["{'a':null}"], &["{}"]);
    check::<Holder<()>>(&["{'a':null}"], &["{}"]);
    check::<Custom>(&["{'a':null}"], &["{}"]);
    check::<AllDefault>(&["{}", "{'b':true}"], &["{'a':null}"]);
}

#[test]
fn a_default_that_may_break_a_constraint_is_never_taken() {
    structured! {
        struct Low { #[serde(default)] #[structured(range = 0..=5)] a: u8 }
        struct High { #[serde(default)] #[structured(range = 1..=5)] a: u8 }
        struct Any { #[serde(default)] #[structured(pattern = "a*", len = ..=3)] a: String }
        struct Some { #[serde(default)] #[structured(pattern = "a+", len = ..=3)] a: String }
        #[derive(Default)]
        struct Code(#[structured(len = 3)] String);
        struct Typed { #[serde(default)] a: (Code, u8) }
        struct Listed { #[serde(default)] a: Vec<Code> }
        struct Maybe { #[serde(default)] #[structured(len = 1..)] a: Option<String> }
    }
    check::<Low>(&["{}"], &[]);
    check::<High>(&["{'a':1}"], &["{}"]);
    check::<Any>(&["{}"], &[]);
    check::<Some>(&["{'a':'a'}"], &["{}"]);
    check::<Typed>(&["{'a':['abc',0]}"], &["{}"]);
    check::<Listed>(&["{}"], &[]);
    check::<Maybe>(&["{}"], &[]);
}

#[test]
fn each_representation_puts_the_tag_first_and_closes_it() {
    structured! {
        enum External { Unit, #[serde(skip)] Hidden, Pair(u8, #[serde(skip)] u8) }
        #[serde(tag = "t")]
        enum Internal { Move { x: u8 }, Ping(Ping), #[serde(other)] Unknown }
        #[serde(tag = "t", content = "c")]
        enum Adjacent { Unit, Count(u8), Emptied(#[serde(skip)] u8) }
        struct Ping;
    }
    check::<External>(&["'Unit'", "{'Pair':[1]}"], &["'Hidden'", "{'Unit':null}", "{'Pair':1}", "'Pair'"]);
    check::<Internal>(&["{'t':'Move','x':1}", "{'t':'Unknown'}"], &["{'x':1,'t':'Move'}", "{'t':'Else'}"]);
    check::<Internal>(&["{'t':'Ping'}"], &[]);
    check::<Adjacent>(&["{'t':'Emptied','c':null}"], &["{'t':'Emptied'}"]);
    check::<Adjacent>(&["{'t':'Unit'}", "{'t':'Count','c':1}"], &["{'t':'Count'}", "{'c':1,'t':'Count'}"]);
}

#[test]
fn untagged_variants_may_overlap_where_the_earlier_one_would_be_right() {
    structured! {
        #[serde(untagged)]
        enum Host { Address(std::net::IpAddr), Name(String) }
        enum Colour { Red, #[serde(untagged)] Other(String) }
        #[serde(untagged, deny_unknown_fields)]
        enum Closed { Short { a: u8 }, Long { a: u8, b: u8 } }
        #[serde(untagged)]
        enum Json { Leaf(u8), List(Vec<Json>), Map(std::collections::BTreeMap<String, Json>) }
    }
    check::<Host>(&["'::1'", "'example.org'"], &[]);
    check::<Colour>(&["'Red'", "'teal'"], &[]);
    check::<Closed>(&["{'a':1}", "{'a':1,'b':2}"], &[]);
    check::<Json>(&["[1,{'a':[[]]}]"], &["[256]"]);
}

#[test]
fn only_generated_parameters_are_bounded() {
    struct Opaque;
    trait Source {
        type Item;
    }
    impl Source for Opaque {
        type Item = u8;
    }
    #[derive(Deserialize, Structured)]
    struct Id<T, S: Source> {
        item: S::Item,
        marker: PhantomData<T>,
    }
    #[derive(Deserialize, Structured)]
    #[serde(bound = "T: Deserialize<'de> + Eq + Hash")]
    #[structured(bound = "T: Structured + Eq + Hash")]
    struct Bag<T>(HashSet<T>);

    check::<Id<Opaque, Opaque>>(&["{'item':1,'marker':null}"], &["{'item':'a','marker':null}"]);
    check::<Bag<u8>>(&["[1,2]"], &["[1,1]"]);
}

#[test]
fn an_attribute_may_be_the_argument_of_a_macro() {
    macro_rules! outer {
        ($option:meta) => {
            #[derive(Deserialize, Structured)]
            struct Outer {
                #[serde($option)]
                inner: Inner,
            }
        };
    }
    outer!(flatten);
    structured! {
        struct Inner { a: u8 }
    }
    check::<Outer>(&["{'a':1}"], &["{'inner':{'a':1}}"]);
}
