//! Partial values, read from text with no model.

mod faults;
pub(crate) mod properties;
mod views;

use sconce::Structured;
use sconce::partial::{Parser, Slot};

/// The snapshot after `text`.
fn after<T: Structured>(text: &str) -> Slot<T> {
    let mut parser = Parser::new().unwrap();
    parser.feed(text.as_bytes()).unwrap();
    parser.snapshot()
}

/// The snapshot before `text`, and the one after each of its bytes.
fn bytewise<T: Structured>(text: &str) -> Vec<Slot<T>> {
    let mut parser = Parser::new().unwrap();
    let mut snapshots = vec![parser.snapshot()];
    for byte in text.bytes() {
        parser.feed(&[byte]).unwrap();
        snapshots.push(parser.snapshot());
    }
    snapshots
}

fn json(value: &impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(value).unwrap()
}
