use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize)]
struct Address;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(lenn = 1..=8, pattern = "(")]
    name: String,
    #[structured(range = 0..=300)]
    count: u8,
    address: Address,
}

fn main() {}
