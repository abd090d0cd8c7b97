use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(pattern = r"\bsku\b")]
    sku: String,
}

fn main() {}
