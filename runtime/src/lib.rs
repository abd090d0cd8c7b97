//! Typed generation: derive a grammar from a Rust type and get that type back from a language model.
