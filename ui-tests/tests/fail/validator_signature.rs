use sconce::Structured;
use serde::Deserialize;

fn takes_a_number(_: &u32) -> Result<(), String> {
    Ok(())
}

fn gives_a_bool(_: &str) -> bool {
    true
}

#[derive(Deserialize, Structured)]
struct Order {
    #[structured(validate = takes_a_number)]
    name: String,
    #[structured(validate = gives_a_bool)]
    sku: String,
    #[structured(item(validate = takes_a_number))]
    count: u32,
}

fn main() {}
