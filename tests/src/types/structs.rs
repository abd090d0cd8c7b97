//! Each kind of struct, and serde's attributes for structs and fields.

use std::num::Wrapping;
use std::time::Duration;

use proptest::prelude::*;
use serde::{Deserialize, Deserializer, Serializer};

use super::{Sample, matches, samples};

fn twenty() -> u8 {
    20
}

fn read_seconds<'de, D: Deserializer<'de>>(json: D) -> Result<Duration, D::Error> {
    u64::deserialize(json).map(Duration::from_secs)
}

fn write_seconds<S: Serializer>(duration: &Duration, json: S) -> Result<S::Ok, S::Error> {
    json.serialize_u64(duration.as_secs())
}

samples! {
    pub(crate) struct Unit;

    pub(crate) struct Empty {}

    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    #[structured(pattern = "[A-Z]{2}[0-9]")]
    pub(crate) struct Sku(#[proptest(regex = "[A-Z]{2}[0-9]")] String);

    pub(crate) struct Reading(
        /// What was measured.
        Sku,
        #[serde(skip)] (),
        Option<bool>,
        (),
    );

    #[serde(transparent)]
    pub(crate) struct Stars {
        #[structured(range = 1..=5)]
        #[proptest(strategy = "prop::option::of(1..=5u8)")]
        count: Option<u8>,
    }

    #[serde(rename_all = "SCREAMING-KEBAB-CASE", deny_unknown_fields)]
    pub(crate) struct Renamed {
        first_name: bool,
        r#type: bool,
        #[serde(rename = "a \"quoted\"\n\\ key é", alias = "other")]
        awkward: bool,
        #[serde(rename = "")]
        nameless: bool,
    }

    pub(crate) struct Optional {
        #[serde(skip_serializing_if = "Option::is_none")]
        first: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        first_again: Option<Empty>,
        boxed: Box<Option<i8>>,
        stars: Stars,
        #[serde(skip_serializing_if = "Option::is_none")]
        last: Option<Vec<Unit>>,
    }

    pub(crate) struct Defaults {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        #[structured(len = ..=2)]
        #[proptest(strategy = "prop::collection::vec(any::<bool>(), 0..=2)")]
        may_be_empty: Vec<bool>,
        #[serde(default)]
        #[structured(range = 1..)]
        #[proptest(strategy = "1u8..")]
        never_zero: u8,
        #[serde(default = "twenty")]
        #[structured(range = ..10)]
        #[proptest(strategy = "..10u8")]
        never_twenty: u8,
        #[serde(default = "twenty")]
        free: u8,
    }

    pub(crate) struct Audit {
        by: Sku,
        #[serde(flatten)]
        more: Box<Optional>,
    }

    pub(crate) struct Flattened {
        id: u128,
        #[serde(flatten)]
        audit: Audit,
        done: bool,
    }

    #[serde(from = "(u8, bool)", into = "(u8, bool)")]
    pub(crate) struct Converted {
        level: u8,
        is_set: bool,
    }

    pub(crate) struct Foreign {
        #[serde(deserialize_with = "read_seconds", serialize_with = "write_seconds")]
        #[structured(as = u64, range = ..=3600)]
        #[proptest(strategy = "(0..=3600u64).prop_map(Duration::from_secs)")]
        timeout: Duration,
        #[structured(as = Vec<u8>)]
        counters: Vec<Wrapping<u8>>,
    }
}

impl From<(u8, bool)> for Converted {
    fn from((level, is_set): (u8, bool)) -> Self {
        Self { level, is_set }
    }
}

impl From<Converted> for (u8, bool) {
    fn from(value: Converted) -> Self {
        (value.level, value.is_set)
    }
}

impl Sample for Unit {}
impl Sample for Empty {}
impl Sample for Renamed {}
impl Sample for Converted {}

impl Sample for Sku {
    fn meets_constraints(&self) -> bool {
        matches("[A-Z]{2}[0-9]", &self.0)
    }
}

impl Sample for Reading {
    fn meets_constraints(&self) -> bool {
        self.0.meets_constraints()
    }
}

impl Sample for Stars {
    fn meets_constraints(&self) -> bool {
        self.count.is_none_or(|count| (1..=5).contains(&count))
    }
}

impl Sample for Optional {
    fn meets_constraints(&self) -> bool {
        self.stars.meets_constraints()
    }
}

impl Sample for Defaults {
    fn meets_constraints(&self) -> bool {
        self.may_be_empty.len() <= 2 && self.never_zero >= 1 && self.never_twenty < 10
    }
}

impl Sample for Audit {
    fn meets_constraints(&self) -> bool {
        self.by.meets_constraints() && self.more.meets_constraints()
    }
}

impl Sample for Flattened {
    fn meets_constraints(&self) -> bool {
        self.audit.meets_constraints()
    }
}

impl Sample for Foreign {
    fn meets_constraints(&self) -> bool {
        self.timeout.as_secs() <= 3600
    }
}
