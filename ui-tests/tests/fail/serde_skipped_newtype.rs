use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Cache(#[serde(skip)] u8);

fn main() {}
