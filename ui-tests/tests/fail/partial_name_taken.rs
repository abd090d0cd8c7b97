use sconce::Structured;
use serde::Deserialize;

struct OrderPartial;

#[derive(Deserialize, Structured)]
struct Order {
    count: u8,
}

#[derive(Deserialize, Structured)]
#[structured(partial = 5)]
struct Line {
    count: u8,
}

fn main() {}
