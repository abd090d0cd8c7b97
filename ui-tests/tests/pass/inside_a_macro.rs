macro_rules! bounded {
    ($(#[$doc:meta])* $name:ident($ty:ty), $low:expr, $high:literal, $range:expr, $pattern:literal, $check:path) => {
        $(#[$doc])*
        #[derive(serde::Deserialize, sconce::Structured)]
        pub struct $name {
            #[structured(range = $low..=$high, validate = $check)]
            pub value: $ty,
            #[structured(len = $range, pattern = $pattern)]
            pub label: String,
        }
    };
}

fn accept(_: &i64) -> Result<(), String> {
    Ok(())
}

bounded! {
    /// Far below zero.
    Depth(i64), -5_000_000_000, 0, 1..=3, "[a-z]+", accept
}

fn main() {
    #[derive(serde::Deserialize, sconce::Structured)]
    pub struct Local(pub Depth);

    sconce::Grammar::of::<Local>().unwrap();
}
