//! The trait of the types that a model can be asked for.

use sconce_grammar::shape::Shaped;

/// A type that a model can be asked for. Implement it with [`#[derive(Structured)]`](macro@crate::Structured).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Structured`",
    label = "sconce does not know what this type looks like as JSON",
    note = "add `#[derive(Structured)]` to it",
    note = "for a type from another crate, name a type with the same JSON: `#[structured(as = String)]`"
)]
pub trait Structured: Shaped {}

impl<T: Shaped> Structured for T {}
