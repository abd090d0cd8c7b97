//! The derive's output raises no lint, and allows none that a crate may forbid.

#![deny(warnings, missing_docs, missing_debug_implementations, unreachable_pub, unused_results)]
#![deny(clippy::pedantic, clippy::nursery)]
#![forbid(unsafe_code, trivial_casts, trivial_numeric_casts, unused_lifetimes, clippy::as_conversions)]

use std::collections::BTreeMap;

use sconce::{Grammar, GrammarError, Structured};
use serde::Deserialize;

const MOST: u64 = 9;
const HALF: f64 = 0.5;

fn is_trimmed(text: &str) -> Result<(), &'static str> {
    if text.trim() == text { Ok(()) } else { Err("has spaces around it") }
}

/// Every constraint.
#[derive(Debug, Deserialize, Structured)]
pub struct Order<T, const N: usize> {
    /// A code.
    #[structured(pattern = "[A-Z]+", len = 1..=N, validate = is_trimmed)]
    pub sku: String,
    /// A count.
    #[structured(range = 1..=MOST)]
    pub count: u64,
    /// A share.
    #[structured(range = -HALF..1_000_000.5)]
    pub share: Option<f32>,
    /// Dates by name.
    #[structured(key(len = 2), item(format = "date", validate = is_trimmed), atomic)]
    pub days: BTreeMap<String, String>,
    /// A note.
    #[structured(validate = is_trimmed)]
    pub note: Box<str>,
    /// An angle.
    #[structured(range = 0.0..=3.141_592_653_589_793)]
    pub angle: f64,
    /// Anything.
    #[structured(len = ..=3)]
    pub extras: Vec<T>,
    /// More keys.
    #[serde(flatten)]
    pub audit: Audit,
}

/// A struct.
#[derive(Debug, Deserialize, Structured)]
pub struct Audit {
    /// A field that is going away.
    #[deprecated]
    #[serde(skip)]
    pub by: String,
    /// A tuple struct.
    pub at: Point,
}

/// A tuple struct.
#[derive(Debug, Deserialize, Structured)]
pub struct Point(pub u8, pub Unit);

/// A unit struct.
#[derive(Debug, Deserialize, Structured)]
pub struct Unit;

/// A type that is going away.
#[deprecated]
#[derive(Debug, Deserialize, Structured)]
pub struct Old {
    /// A count.
    #[structured(range = 1..)]
    pub count: u8,
}

/// An enum.
#[derive(Debug, Deserialize, Structured)]
#[serde(tag = "type")]
pub enum Event {
    /// A unit.
    Start,
    /// A newtype.
    Audit(Audit),
    /// Fields.
    Move {
        /// Where.
        to: Point,
    },
    /// No tag.
    #[serde(untagged)]
    Count(u8),
}

fn main() -> Result<(), GrammarError> {
    Grammar::of::<Order<Event, 4>>().map(drop)
}
