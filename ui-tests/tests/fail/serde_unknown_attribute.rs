use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[serde(renam = "n")]
    count: u8,
}

fn main() {}
