use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Review {
    #[structured(range = 5)]
    stars: u8,
    #[structured(range = 0.5..=2.5)]
    votes: u32,
    #[structured(range = "a"..="z")]
    grade: u8,
}

fn main() {}
