use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Page<T> {
    #[structured(len = 1..=3)]
    item: T,
}

fn main() {
    let _ = sconce::Grammar::of::<Page<u8>>();
}
