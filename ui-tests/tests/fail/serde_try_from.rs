use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
#[serde(try_from = "u8")]
struct Stars(u8);

impl From<u8> for Stars {
    fn from(stars: u8) -> Self {
        Self(stars)
    }
}

fn main() {}
