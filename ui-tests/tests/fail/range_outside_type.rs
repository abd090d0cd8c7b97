use sconce::Structured;
use serde::Deserialize;

const MOST: u32 = 70_000;

#[derive(Deserialize, Structured)]
struct Review {
    #[structured(range = 0..=300)]
    stars: u8,
    #[structured(range = -1..)]
    votes: Option<u64>,
    #[structured(range = ..=MOST)]
    words: u16,
    #[structured(range = 0..=9)]
    page: std::num::NonZeroU8,
    #[structured(range = 0.0..=1e39)]
    score: f32,
}

fn main() {}
