use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    name: String,
    #[serde(rename = "name")]
    title: String,
}

#[derive(Deserialize, Structured)]
enum Size {
    #[serde(alias = "Large")]
    Small,
    Large,
}

fn main() {}
