use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(len = 1.., len = ..=8)]
    name: String,
}

fn main() {}
