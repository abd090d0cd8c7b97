use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(patern = "[A-Z]+")]
    sku: String,
    #[structured(max_length = 8)]
    name: String,
    #[structured(rename = "n")]
    count: u8,
    #[structured(description = "In cents.")]
    price: u32,
    #[structured(item(colour))]
    tags: Vec<String>,
}

fn main() {}
