use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Review {
    #[structured(range = 5..=1)]
    stars: u8,
    #[structured(range = 3..3)]
    year: i32,
    #[structured(range = 1.0..1.0)]
    score: f64,
    #[structured(range = 0..=0)]
    count: std::num::NonZeroI8,
}

fn main() {}
