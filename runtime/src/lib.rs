//! Typed generation: derive a grammar from a Rust type and get that type back from a language model.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod backend;
mod error;
pub mod partial;
mod report;
mod request;

pub use error::{Error, Result};
pub use partial::{Path, Structured};
pub use report::{Cause, Cut, Report, Usage};
pub use request::Request;
pub use sconce_grammar::{Grammar, GrammarError, Layout};
pub use sconce_macros::Structured;
pub use sconce_model::{Device, Error as ModelError, Precision};
