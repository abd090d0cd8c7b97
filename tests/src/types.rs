//! Varied types for property tests. Each says in plain Rust what its constraints mean, and can make its own
//! values, so that neither direction of a property depends on the grammar under test.

pub(crate) mod collections;
pub(crate) mod enums;
pub(crate) mod nested;
pub(crate) mod scalars;
pub(crate) mod structs;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Debug;

use proptest::arbitrary::Arbitrary;
use regex::Regex;
use sconce::Structured;
use serde::Serialize;

pub(crate) trait Sample: Structured + Serialize + Arbitrary + Debug {
    /// Whether it has a set whose duplicates no mask can see, so that a run may end in `Error::Invalid`.
    const MAY_REPEAT: bool = false;

    fn meets_constraints(&self) -> bool {
        true
    }
}

/// Derives what a [`Sample`] needs, for each item.
macro_rules! samples {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, sconce::Structured, proptest_derive::Arbitrary)]
        $item
    )*};
}
use samples;

/// Calls `$callback! { name: Type, .. }` with every sample type.
macro_rules! for_each_type {
    ($callback:ident) => {
        $callback! {
            unsigned: $crate::types::scalars::Unsigned,
            signed: $crate::types::scalars::Signed,
            non_zero: $crate::types::scalars::NonZeros,
            integer_ranges: $crate::types::scalars::IntegerRanges,
            wide_ranges: $crate::types::scalars::WideRanges,
            floats: $crate::types::scalars::Floats,
            float_ranges: $crate::types::scalars::FloatRanges,
            strings: $crate::types::scalars::Strings,
            lengths: $crate::types::scalars::Lengths,
            patterns: $crate::types::scalars::Patterns,
            patterns_with_lengths: $crate::types::scalars::PatternsWithLengths,
            formats: $crate::types::scalars::Formats,
            addresses: $crate::types::scalars::Addresses,
            times: $crate::types::scalars::Times,
            bare_number: i16,
            bare_string: String,
            unit: $crate::types::structs::Unit,
            empty: $crate::types::structs::Empty,
            newtype: $crate::types::structs::Sku,
            tuple_struct: $crate::types::structs::Reading,
            transparent: $crate::types::structs::Stars,
            renamed: $crate::types::structs::Renamed,
            optional: $crate::types::structs::Optional,
            defaults: $crate::types::structs::Defaults,
            flattened: $crate::types::structs::Flattened,
            converted: $crate::types::structs::Converted,
            foreign: $crate::types::structs::Foreign,
            labels: $crate::types::enums::Colour,
            external: $crate::types::enums::External,
            internal: $crate::types::enums::Internal,
            adjacent: $crate::types::enums::Adjacent,
            untagged_scalars: $crate::types::enums::Scalar,
            untagged_objects: $crate::types::enums::Contact,
            one_or_many: $crate::types::enums::OneOrMany,
            partly_untagged: $crate::types::enums::Paint,
            buffered: $crate::types::enums::Buffered,
            catch_all: $crate::types::enums::Status,
            lists: $crate::types::collections::Lists,
            bounded_lists: $crate::types::collections::BoundedLists,
            fixed: $crate::types::collections::Fixed,
            pointers: $crate::types::collections::Pointers,
            sets: $crate::types::collections::Sets,
            full_sets: $crate::types::collections::FullSets,
            compared_sets: $crate::types::collections::ComparedSets,
            maps: $crate::types::collections::Maps,
            bounded_maps: $crate::types::collections::BoundedMaps,
            any_json: $crate::types::nested::Payload,
            generic: $crate::types::nested::Page<$crate::types::enums::External, 2>,
            tree: $crate::types::nested::Tree<bool>,
            chain: $crate::types::nested::Chain,
            mutual: $crate::types::nested::Expression,
        }
    };
}
pub(crate) use for_each_type;

impl Sample for i16 {}
impl Sample for String {}

fn characters(text: &str) -> usize {
    text.chars().count()
}

/// Whether the regex crate matches all of `text`.
fn matches(pattern: &'static str, text: &str) -> bool {
    thread_local!(static COMPILED: RefCell<HashMap<&'static str, Regex>> = RefCell::default());
    let compile = || Regex::new(&format!("^(?:{pattern})$")).unwrap();
    COMPILED.with_borrow_mut(|compiled| compiled.entry(pattern).or_insert_with(compile).is_match(text))
}
