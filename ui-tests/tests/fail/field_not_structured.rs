use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize)]
struct Address;

#[derive(Deserialize, Structured)]
struct Order {
    address: Address,
    #[structured(len = 1..)]
    stops: Vec<Address>,
}

fn main() {}
