#![allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_macros)]

mod shadowed {
    #![no_implicit_prelude]

    struct Option;
    struct Some;
    struct None;
    struct Result;
    struct Ok;
    struct Err;
    struct String;
    struct Vec;
    struct Box;
    struct Shape;
    struct Structured;
    struct Clone;
    struct Debug;
    struct Send;
    struct f64;
    struct i128;
    struct u128;
    mod core {}
    mod std {}
    mod sconce {}
    macro_rules! panic {
        () => {};
    }
    const text: () = ();
    const value: () = ();
    const fault: () = ();
    const at: () = ();

    const MOST: u8 = 5;

    fn accept(_: &u8) -> ::core::result::Result<(), &'static str> {
        ::core::result::Result::Ok(())
    }

    #[derive(::serde::Deserialize, ::sconce::Structured)]
    pub struct Ord<T> {
        #[structured(range = 1..=MOST, validate = accept)]
        r#type: u8,
        #[structured(len = 1..=3, item(pattern = "[a-z]+"))]
        tags: ::std::vec::Vec<::std::string::String>,
        #[structured(range = 0..)]
        other: T,
        either: Either,
    }

    #[derive(::serde::Deserialize, ::sconce::Structured)]
    #[serde(untagged)]
    enum Either {
        None,
        Some(u8),
        Ok { r#fn: bool },
    }
}

fn main() {
    sconce::Grammar::of::<shadowed::Ord<i8>>().unwrap();
}
