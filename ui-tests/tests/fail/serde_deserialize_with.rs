use sconce::Structured;
use serde::Deserialize;

fn read<'de, D: serde::Deserializer<'de>>(json: D) -> Result<u8, D::Error> {
    u8::deserialize(json)
}

#[derive(Deserialize, Structured)]
struct Order {
    #[serde(deserialize_with = "read")]
    count: u8,
}

#[derive(Deserialize, Structured)]
enum Amount {
    #[serde(deserialize_with = "read")]
    Count(u8),
}

fn main() {}
