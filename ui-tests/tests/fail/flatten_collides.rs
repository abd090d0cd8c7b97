use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Audit {
    name: String,
}

#[derive(Deserialize, Structured)]
struct Order {
    name: String,
    #[serde(flatten)]
    audit: Audit,
}

fn main() {}
