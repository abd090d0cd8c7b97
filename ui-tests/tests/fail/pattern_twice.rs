use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Sku(#[structured(pattern = "[A-Z]+")] String);

#[derive(Deserialize, Structured)]
struct Skus(#[structured(item(pattern = "[A-Z]+"))] Vec<String>);

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(pattern = "A.*")]
    sku: Sku,
    #[structured(item(pattern = "A.*"))]
    others: Skus,
    #[structured(pattern = "2.*", format = "date")]
    day: String,
}

fn main() {}
