use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(pattern = "[A-Z")]
    sku: String,
    #[structured(pattern = "a(?=b)")]
    code: String,
}

fn main() {}
