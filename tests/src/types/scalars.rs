//! Numbers, strings and the types that are written as strings.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZero;
use std::path::PathBuf;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use proptest::prelude::*;
use uuid::Uuid;

use super::{Sample, characters, matches, samples};

const LATEST: i32 = 2100;

/// From the second day of year 0 to the last but one of year 9999, so that every zone stays within them.
fn instants() -> impl Strategy<Value = DateTime<Utc>> {
    let nanoseconds = prop_oneof![Just(0), Just(250_000_000), 0..1_000_000_000u32];
    (-62_167_132_800..253_402_214_400i64, nanoseconds)
        .prop_map(|(seconds, nanoseconds)| DateTime::from_timestamp(seconds, nanoseconds).unwrap())
}

fn zoned_instants() -> impl Strategy<Value = DateTime<FixedOffset>> {
    (instants(), -1439..1440)
        .prop_map(|(at, minutes)| at.with_timezone(&FixedOffset::east_opt(minutes * 60).unwrap()))
}

samples! {
    pub(crate) struct Unsigned(u8, u16, u32, u64, u128, usize);

    pub(crate) struct Signed(i8, i16, i32, i64, i128, isize);

    pub(crate) struct NonZeros {
        small: NonZero<u8>,
        signed: NonZero<i8>,
        wide: NonZero<i128>,
        #[structured(range = -2..=2)]
        #[proptest(strategy = "(-2..=2).prop_filter_map(\"zero\", NonZero::new)")]
        near: NonZero<i32>,
    }

    pub(crate) struct IntegerRanges {
        #[structured(range = 3..=17)]
        #[proptest(strategy = "3..=17u8")]
        inclusive: u8,
        #[structured(range = -120..-9)]
        #[proptest(strategy = "-120..-9i16")]
        exclusive: i16,
        #[structured(range = 1900..=LATEST)]
        #[proptest(strategy = "prop::option::of(1900..=LATEST)")]
        year: Option<i32>,
        #[structured(range = (Excluded(250), Unbounded))]
        #[proptest(strategy = "(251..=255u8).prop_map(Box::new)")]
        high: Box<u8>,
    }

    pub(crate) struct WideRanges {
        #[structured(range = u128::MAX - 5..)]
        #[proptest(strategy = "u128::MAX - 5..")]
        top: u128,
        #[structured(range = ..=-170141183460469231731687303715884105720)]
        #[proptest(strategy = "..=i128::MIN + 8")]
        bottom: i128,
    }

    pub(crate) struct Floats(f32, f64);

    pub(crate) struct FloatRanges {
        #[structured(range = 0.0..1.0)]
        #[proptest(strategy = "0.0..1.0f32")]
        share: f32,
        #[structured(range = -0.1..=0.1)]
        #[proptest(strategy = "prop_oneof![Just(0.1), Just(-0.1), -0.1..=0.1f32]")]
        drift: f32,
        #[structured(range = (Excluded(0), Included(1e-3)))]
        #[proptest(strategy = "prop_oneof![Just(5e-324), 1e-9..=1e-3f64]")]
        tiny: f64,
        #[structured(range = -273.15..)]
        #[proptest(strategy = "prop_oneof![Just(f64::MAX), -273.15..1e4f64]")]
        celsius: f64,
    }

    pub(crate) struct Strings {
        #[proptest(strategy = "prop::collection::vec(any::<char>(), 0..12).prop_map(String::from_iter)")]
        any: String,
        letter: char,
        #[proptest(strategy = "any::<String>().prop_map(PathBuf::from)")]
        path: PathBuf,
        flag: bool,
    }

    pub(crate) struct Lengths {
        #[structured(len = 2..=5)]
        #[proptest(regex = "(?s).{2,5}")]
        short: String,
        #[structured(len = 3)]
        #[proptest(regex = r#"["\\\x00é🦀]{3}"#)]
        exact: String,
        #[structured(len = 4..)]
        #[proptest(strategy = "prop::option::of(\".{4,20}\")")]
        long: Option<String>,
    }

    pub(crate) struct Patterns {
        #[structured(pattern = r"^\d{5}(-\d{4})?$")]
        #[proptest(regex = "[0-9]{5}(-[0-9]{4})?")]
        zip: String,
        #[structured(pattern = "a|ab|(é🦀)+")]
        #[proptest(regex = "a|ab|(é🦀)+")]
        prefixes: String,
        #[structured(pattern = r#""[^"\\]*"\\\n"#)]
        #[proptest(regex = r#""[^"\\]*"\\\n"#)]
        escaped: String,
        #[structured(pattern = "[A-F]")]
        #[proptest(strategy = "prop::char::range('A', 'F')")]
        grade: char,
    }

    pub(crate) struct PatternsWithLengths {
        #[structured(pattern = "(abc)+|x+@y", len = 4..=7)]
        #[proptest(regex = "abcabc|x{2,5}@y")]
        gaps: String,
        #[structured(pattern = r"\p{Greek}+!", len = ..4)]
        #[proptest(regex = "[α-ω]{1,2}!")]
        greek: String,
    }

    pub(crate) struct Formats {
        #[structured(format = "email")]
        #[proptest(regex = r"[a-z]{1,9}(\.[a-z+]{1,9})?@[a-z]{1,9}\.org")]
        email: String,
        #[structured(format = "hostname", len = ..=20)]
        #[proptest(regex = r"[a-z]{1,4}(-[0-9])?(\.[a-z]{2,5}){0,2}")]
        host: String,
        #[structured(format = "uri")]
        #[proptest(regex = r"https://[a-z]{1,9}(:80)?(/[a-z]{0,4}%20){0,2}(\?q=1)?")]
        link: String,
        #[structured(format = "duration")]
        #[proptest(regex = "P[0-9]{1,2}D(T[0-9]H)?")]
        wait: String,
        #[structured(format = "time")]
        #[proptest(regex = r"1[0-9]:[0-5]0:00(Z|\+02:00)")]
        at: String,
    }

    pub(crate) struct Addresses {
        four: Ipv4Addr,
        six: Ipv6Addr,
        either: IpAddr,
        #[proptest(strategy = "any::<u128>().prop_map(Uuid::from_u128)")]
        id: Uuid,
    }

    pub(crate) struct Times {
        #[proptest(strategy = "instants().prop_map(|at| at.date_naive())")]
        day: NaiveDate,
        #[proptest(strategy = "instants().prop_map(|at| at.time())")]
        clock: NaiveTime,
        #[proptest(strategy = "instants().prop_map(|at| at.naive_utc())")]
        local: NaiveDateTime,
        #[proptest(strategy = "zoned_instants()")]
        zoned: DateTime<FixedOffset>,
        #[proptest(strategy = "instants()")]
        utc: DateTime<Utc>,
    }
}

impl Sample for Unsigned {}
impl Sample for Signed {}
impl Sample for Strings {}
impl Sample for Addresses {}
impl Sample for Times {}

impl Sample for NonZeros {
    fn meets_constraints(&self) -> bool {
        (-2..=2).contains(&self.near.get())
    }
}

impl Sample for IntegerRanges {
    fn meets_constraints(&self) -> bool {
        (3..=17).contains(&self.inclusive)
            && (-120..-9).contains(&self.exclusive)
            && self.year.is_none_or(|year| (1900..=LATEST).contains(&year))
            && *self.high > 250
    }
}

impl Sample for WideRanges {
    fn meets_constraints(&self) -> bool {
        self.top >= u128::MAX - 5 && self.bottom <= i128::MIN + 8
    }
}

impl Sample for Floats {
    fn meets_constraints(&self) -> bool {
        self.0.is_finite() && self.1.is_finite()
    }
}

impl Sample for FloatRanges {
    fn meets_constraints(&self) -> bool {
        (0.0..1.0).contains(&self.share)
            && (-0.1..=0.1).contains(&self.drift)
            && self.tiny > 0.0
            && self.tiny <= 1e-3
            && (-273.15..=f64::MAX).contains(&self.celsius)
    }
}

impl Sample for Lengths {
    fn meets_constraints(&self) -> bool {
        (2..=5).contains(&characters(&self.short))
            && characters(&self.exact) == 3
            && self.long.as_ref().is_none_or(|long| characters(long) >= 4)
    }
}

impl Sample for Patterns {
    fn meets_constraints(&self) -> bool {
        matches("[0-9]{5}(-[0-9]{4})?", &self.zip)
            && matches("a|ab|(é🦀)+", &self.prefixes)
            && matches(r#""[^"\\]*"\\\n"#, &self.escaped)
            && ('A'..='F').contains(&self.grade)
    }
}

impl Sample for PatternsWithLengths {
    fn meets_constraints(&self) -> bool {
        matches("abcabc|x{2,5}@y", &self.gaps) && matches(r"\p{Greek}{1,2}!", &self.greek)
    }
}

// The JSON Schema validator judges the formats themselves.
impl Sample for Formats {
    fn meets_constraints(&self) -> bool {
        self.host.len() <= 20
    }
}
