use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(pattern = "a^b")]
    sku: String,
}

fn main() {}
