use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
#[serde(tag = "type")]
enum Event {
    Note(String),
}

fn main() {}
