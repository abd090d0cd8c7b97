use sconce::Structured;

#[derive(Structured)]
union Bits {
    int: u32,
    float: f32,
}

fn main() {}
