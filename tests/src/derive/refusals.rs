//! The mistakes that const code cannot see, which `Grammar::of` refuses before any decoding.

use std::collections::{BTreeMap, BTreeSet};

use sconce::{Error, Grammar, Structured};

use super::structured;

#[track_caller]
fn refused<T: Structured>(path: &str, reason: &str) {
    let message = Grammar::of::<T>().expect_err("the type was accepted").to_string();
    assert!(message.contains(&format!("`{path}`")) && message.contains(reason), "{message}");
    assert!(matches!(sconce::testing::random(0).infer::<T>(""), Err(Error::Grammar(_))));
}

#[test]
fn a_constraint_that_does_not_suit_what_a_pointer_or_collection_holds() {
    structured! {
        struct Order { lines: Vec<Line> }
        struct Line { #[structured(item(pattern = "a"))] counts: Vec<u8> }
        struct Boxed { #[structured(range = 0..=300)] count: Box<u8> }
        struct Keyed { #[structured(key(range = 0..5))] stock: BTreeMap<String, u8> }
        struct Empty { #[structured(item(len = 3..1))] names: Vec<String> }
    }
    refused::<Order>("Order.lines[].counts", "`pattern` is for strings, and this is a number");
    refused::<Boxed>("Boxed.count", "goes outside `u8`");
    refused::<Keyed>("Keyed.stock", "`range` is for numbers");
    refused::<Empty>("Empty.names", "is empty");
}

#[test]
fn constraints_that_leave_no_value() {
    structured! {
        struct Low(#[structured(range = ..5)] u8);
        struct High { #[structured(range = 5..)] a: Low }
        struct Small(#[structured(range = ..0.5)] f32);
        struct Large { #[structured(range = 0.5..)] a: Small }
        struct Long(#[structured(len = 5..)] String);
        struct Short { #[structured(len = ..5)] a: Long }
        struct Odd { #[structured(pattern = "(ab)+", len = 3)] a: String }
        struct Flags { #[structured(len = 3)] a: BTreeSet<bool> }
        struct Endless { next: Box<Endless> }
    }
    refused::<High>("High.a", "no value");
    refused::<Large>("Large.a", "no value");
    refused::<Short>("Short.a", "no value");
    refused::<Odd>("Odd.a", "no value");
    refused::<Flags>("Flags.a", "no value");
    refused::<Endless>("Endless", "no value");
}

#[test]
fn a_map_key_that_json_cannot_hold() {
    structured! {
        struct Pairs { a: BTreeMap<(u8, u8), u8> }
        struct Optional { a: BTreeMap<Option<String>, u8> }
    }
    refused::<Pairs>("Pairs.a", "a map key must be");
    refused::<Optional>("Optional.a", "a map key must be");
}

#[test]
fn what_serde_cannot_read_from_its_buffer() {
    structured! {
        struct Wide { ids: Vec<u128> }
        struct Keyed { stock: BTreeMap<u8, u8> }
        struct Flat { #[serde(flatten)] wide: Wide }
        #[serde(tag = "t")]
        enum Tagged { A { keyed: Keyed } }
        enum Partly { A(i128), #[serde(untagged)] B(bool) }
    }
    refused::<Flat>("Flat.ids[]", "under `#[serde(flatten)]` serde cannot read 128-bit integers");
    refused::<Tagged>(
        "Tagged::A.keyed.stock",
        "under `#[serde(tag)]` serde cannot read integers or booleans",
    );
    refused::<Partly>("Partly::A", "under `#[serde(untagged)]`");
}

#[test]
fn a_clash_behind_a_pointer() {
    structured! {
        struct Named { name: String }
        struct Flat { name: String, #[serde(flatten)] named: Box<Named> }
        #[serde(tag = "name")]
        enum Tagged { A(Box<Named>) }
        #[serde(tag = "t")]
        enum Scalar { A(Box<u8>) }
        #[serde(untagged)]
        enum Lists { Real(Vec<f32>), Whole(Vec<u8>) }
        #[serde(untagged)]
        enum FromArray { One(Named), Many(Vec<String>) }
        #[serde(untagged)]
        enum NonEmpty { Flags(#[structured(len = 1..)] Vec<bool>), Names(Box<[String; 0]>) }
    }
    refused::<Flat>("Flat", "repeats the key `name`");
    refused::<Tagged>("Tagged::A", "is also a key");
    refused::<Scalar>("Scalar::A", "can only be put into a struct");
    refused::<Lists>("Lists::Whole", "as `Real`");
    refused::<FromArray>("FromArray::Many", "as `One`");
    refused::<NonEmpty>("NonEmpty::Names", "as `Flags`");
}

#[test]
fn a_type_that_starts_with_itself() {
    structured! {
        struct Wrapper(Option<Box<Wrapper>>);
        #[serde(untagged)]
        enum Either { List(Vec<Either>), Again(Box<Either>) }
        struct Flat { a: u8, #[serde(flatten)] rest: Box<Flat> }
    }
    refused::<Wrapper>("Wrapper", "contains itself");
    refused::<Either>("Either::List[]", "contains itself");
    refused::<Flat>("Flat", "contains itself");
}
