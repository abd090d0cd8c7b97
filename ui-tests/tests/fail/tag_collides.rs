use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Click {
    kind: String,
}

#[derive(Deserialize, Structured)]
#[serde(tag = "kind")]
enum Event {
    Click(Click),
}

fn main() {}
