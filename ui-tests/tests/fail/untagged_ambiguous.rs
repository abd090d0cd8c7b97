use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
#[serde(untagged)]
enum Text {
    Name(String),
    Note(String),
}

#[derive(Deserialize, Structured)]
#[serde(untagged)]
enum Amount {
    Float(f64),
    Whole(i64),
}

#[derive(Deserialize, Structured)]
#[serde(untagged)]
enum Bounded {
    Stars(#[structured(range = 1..=5)] u8),
    Score(f64),
}

#[derive(Deserialize, Structured)]
#[serde(untagged)]
enum Person {
    Short { name: String },
    Long { name: String, age: u8 },
}

#[derive(Deserialize, Structured)]
struct Point {
    x: u8,
    y: u8,
}

#[derive(Deserialize, Structured)]
#[serde(untagged)]
enum Place {
    Named(Point),
    Pair(u8, u8),
}

#[derive(Deserialize, Structured)]
enum Colour {
    Red,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize, Structured)]
#[serde(untagged)]
enum Paint {
    Known(Colour),
    Custom(String),
}

fn main() {}
