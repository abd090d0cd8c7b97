use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(crate = sconce, partial = Draft)]
    name: String,
    #[structured(item(as = String))]
    tags: Vec<String>,
    #[structured(key(atomic))]
    stock: std::collections::BTreeMap<String, u8>,
    #[serde(skip)]
    #[structured(len = 1..)]
    cache: String,
}

#[derive(Deserialize, Structured)]
enum Id {
    #[structured(len = 1..)]
    Name { text: String },
}

#[derive(Deserialize, Structured)]
#[structured(as = String)]
struct Sku(#[structured(len = 1..)] String);

fn main() {}
