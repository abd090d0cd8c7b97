use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
#[serde(remote = "std::ops::Range<u8>")]
struct Span {
    start: u8,
    end: u8,
}

fn main() {}
