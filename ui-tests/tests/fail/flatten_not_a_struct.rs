use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[serde(flatten)]
    extra: std::collections::BTreeMap<String, u8>,
    #[serde(flatten)]
    audit: Option<Audit>,
}

#[derive(Deserialize, Structured)]
struct Audit {
    by: String,
}

fn main() {}
