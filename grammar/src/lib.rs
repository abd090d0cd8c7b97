//! JSON grammars for Rust types, and token masks that hold a language model to them.

mod table;
pub use table::{State, Table, TableError};

#[cfg(feature = "matcher")]
mod error;
#[cfg(feature = "matcher")]
mod grammar;
#[cfg(feature = "matcher")]
pub mod rules;

#[cfg(feature = "matcher")]
pub use {
    error::{GrammarError, TokenRefused},
    grammar::{Grammar, Layout},
};
