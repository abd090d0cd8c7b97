// `::sconce` is now another crate, so any path that ignores `crate = ..` fails.
extern crate core as sconce;
extern crate sconce as typed;

mod facade {
    pub(crate) use typed as inner;
}

#[derive(serde::Deserialize, typed::Structured)]
#[structured(crate = typed)]
pub struct Order<T> {
    #[structured(pattern = "[A-Z]+", len = 1..=8)]
    pub sku: String,
    pub size: T,
}

#[derive(serde::Deserialize, typed::Structured)]
#[structured(crate = "crate::facade::inner")]
pub enum Size {
    Small,
    Custom { width: u8 },
}

fn main() {
    typed::Grammar::of::<Order<Size>>().unwrap();
}
