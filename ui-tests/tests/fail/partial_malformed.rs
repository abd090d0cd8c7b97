use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
#[structured(partial = 5)]
struct Line {
    count: u8,
}

fn main() {}
