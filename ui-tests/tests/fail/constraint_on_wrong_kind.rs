use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
enum Size {
    Small,
}

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(len = 1..=3)]
    count: u32,
    #[structured(range = 1..=3)]
    name: Option<String>,
    #[structured(range = 1..=3)]
    scores: Vec<u8>,
    #[structured(pattern = "[a-z]+")]
    tags: Vec<String>,
    #[structured(format = "date")]
    paid: bool,
    #[structured(item(len = 1..=3))]
    note: String,
    #[structured(key(len = 1..=3))]
    lines: Vec<String>,
    #[structured(len = 2)]
    corner: [u8; 2],
    #[structured(item(len = 2))]
    sides: [u8; 2],
    #[structured(pattern = "1.*")]
    host: std::net::IpAddr,
    #[structured(len = 5)]
    size: Size,
}

fn main() {}
