//! JSON grammars for Rust types, and token masks that hold a language model to them.
