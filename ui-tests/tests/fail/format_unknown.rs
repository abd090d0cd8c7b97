use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(format = "datetime")]
    placed: String,
    #[structured(format = "telephone")]
    phone: String,
}

fn main() {}
