use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
enum Never {}

#[derive(Deserialize, Structured)]
enum Hidden {
    #[serde(skip)]
    Only,
}

fn main() {}
