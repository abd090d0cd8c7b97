use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
#[serde(field_identifier)]
enum Key {
    Name,
}

fn main() {}
