use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(pattern = "[01]*1[01]{20}")]
    bits: String,
}

fn main() {}
