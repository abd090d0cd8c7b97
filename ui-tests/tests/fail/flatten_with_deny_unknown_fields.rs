use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Audit {
    by: String,
}

#[derive(Deserialize, Structured)]
#[serde(deny_unknown_fields)]
struct Order {
    #[serde(flatten)]
    audit: Audit,
}

fn main() {}
