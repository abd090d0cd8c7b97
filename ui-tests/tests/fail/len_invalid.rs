use sconce::Structured;
use serde::Deserialize;

#[derive(Deserialize, Structured)]
struct Post {
    #[structured(len = 8..=1)]
    title: String,
    #[structured(len = ..0)]
    body: String,
    #[structured(len = -1..=3)]
    tags: Vec<String>,
    #[structured(len = 1.5)]
    slug: String,
}

fn main() {}
