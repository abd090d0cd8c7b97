use sconce::Structured;

#[derive(Structured)]
struct Order {
    count: u8,
}

fn main() {}
