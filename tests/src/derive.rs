//! What the derive makes of particular types. The general properties are in `properties`.

#![expect(dead_code, reason = "most types here are only asked for their grammar")]

mod constraints;
mod refusals;
mod serde_attributes;
mod validators;

use sconce::{Grammar, Layout, Structured};

/// Derives `Deserialize` and `Structured` for each item.
macro_rules! structured {
    ($($item:item)*) => {$(
        #[derive(Debug, serde::Deserialize, sconce::Structured)]
        $item
    )*};
}
use structured;

/// Each of `good` can be generated and deserializes, and none of `bad` can. They are written compactly, with `'`
/// for `"`.
#[track_caller]
fn check<T: Structured>(good: &[&str], bad: &[&str]) {
    let grammar = Grammar::of::<T>().unwrap().with_layout(Layout::Compact);
    for text in good.iter().map(|text| text.replace('\'', "\"")) {
        assert!(grammar.accepts(&text), "refuses {text}");
        assert_eq!(serde_json::from_str::<T>(&text).err().map(|error| error.to_string()), None, "{text}");
    }
    for text in bad.iter().map(|text| text.replace('\'', "\"")) {
        assert!(!grammar.accepts(&text), "accepts {text}");
    }
}
