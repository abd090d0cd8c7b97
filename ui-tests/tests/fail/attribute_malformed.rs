use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(len)]
    name: String,
    #[structured(pattern = 5)]
    sku: String,
    #[structured(item = 5)]
    tags: Vec<String>,
    #[structured(atomic = true)]
    note: String,
    #[structured(len(min = 1))]
    code: String,
    #[structured("len")]
    title: String,
    #[structured]
    count: u8,
}

fn main() {}
