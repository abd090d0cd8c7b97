use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order<'a> {
    name: &'a str,
    #[serde(borrow)]
    note: std::borrow::Cow<'a, str>,
}

fn main() {}
