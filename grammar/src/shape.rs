//! What a Rust type looks like as JSON, as `const` data.
//!
//! The derive writes a [`Shape`] for each type, and rustc composes them. Const code cannot build a cycle, so
//! every pointer and collection holds a [`Shape::Link`], which [`Grammar::of`](crate::Grammar::of) follows.

#[doc(hidden)]
pub mod check;
mod constraint;
mod library;

use std::any::TypeId;

use serde::de::DeserializeOwned;

pub use self::constraint::{Constraint, Int, Range, Scalar};
pub use self::library::Collection;
use crate::Format;
use crate::rules::{Check, Count};

/// A type whose JSON form is known at compile time. `#[derive(Structured)]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Structured`",
    label = "sconce does not know what this type looks like as JSON",
    note = "add `#[derive(Structured)]` to it",
    note = "for a type from another crate, name a type with the same JSON: `#[structured(as = String)]`"
)]
pub trait Shaped: DeserializeOwned + 'static {
    /// The JSON that is generated for the type. All of it must deserialize.
    const SHAPE: &'static Shape;
}

/// A set of JSON values, and how serde reads them.
#[derive(Debug)]
pub enum Shape {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool,
    /// An integer.
    Integer(&'static Integer),
    /// A finite `f32`.
    F32,
    /// A finite `f64`.
    F64,
    /// A string.
    Text(Text),
    /// Any JSON value.
    Any,
    /// The shape, or `null`.
    Option(&'static Shape),
    /// An array with one item for each shape.
    Tuple(&'static [&'static Shape]),
    /// An array of like items.
    List(List),
    /// An object with free keys.
    Map(Map),
    /// An object with declared keys.
    Struct(Struct),
    /// One of several variants.
    Enum(Enum),
    /// The values of the shape that meet the constraint.
    Constrained(&'static Shape, &'static Constraint),
    /// A user's type.
    Named(Named),
    /// A shape that is looked up when the program runs.
    Link(fn() -> &'static Shape),
}

impl Shape {
    /// A link to the shape of `T`, which may be the type being described.
    pub const fn link<T: Shaped>() -> Self {
        Self::Link(|| T::SHAPE)
    }
}

/// An integer type.
#[derive(Debug)]
pub struct Integer {
    /// Its name in Rust.
    pub name: &'static str,
    /// The least value.
    pub min: Int,
    /// The greatest value.
    pub max: Int,
    /// Whether zero is left out.
    pub nonzero: bool,
}

/// A type that is written as a string.
#[derive(Clone, Copy, Debug)]
pub enum Text {
    /// Any string.
    String,
    /// One character.
    Char,
    /// Any string, though different ones may be equal paths.
    Path,
    /// A value parsed from a format that spells each value in one way.
    Canonical(&'static Format),
    /// A value parsed from a format that spells some values in several ways.
    Parsed(&'static Format),
}

/// A sequence, an array or a set.
#[derive(Debug)]
pub struct List {
    /// Each item.
    pub item: &'static Shape,
    /// How many items the type holds.
    pub len: Count,
    /// For a set: fails if two items are equal.
    pub distinct: Option<Check>,
}

/// A map.
#[derive(Debug)]
pub struct Map {
    /// Each key.
    pub key: &'static Shape,
    /// Each value.
    pub value: &'static Shape,
    /// Fails if two keys are equal.
    pub distinct: Check,
}

/// The named fields of a struct or a variant.
#[derive(Debug)]
pub struct Struct {
    /// The fields that serde reads, in order.
    pub fields: &'static [Field],
    /// Whether serde refuses unknown keys.
    pub closed: bool,
}

/// A named field.
#[derive(Debug)]
pub struct Field {
    /// The key that is written, then its aliases. Empty for a flattened field.
    pub keys: &'static [&'static str],
    /// Its doc comment, or nothing.
    pub doc: &'static str,
    /// Its value.
    pub shape: &'static Shape,
    /// What serde does without it.
    pub missing: Missing,
}

/// What serde does when the key of a field is missing.
#[derive(Clone, Copy, Debug)]
pub enum Missing {
    /// Reads an `Option` as `None`, and fails for other types.
    NoneOrFail,
    /// Fails.
    Fail,
    /// Takes the default of the field's type.
    TypeDefault,
    /// Takes a value from user code.
    CustomDefault,
}

/// An enum.
#[derive(Debug)]
pub struct Enum {
    /// The variants that serde reads, in order.
    pub variants: &'static [Variant],
}

/// A variant of an enum.
#[derive(Debug)]
pub struct Variant {
    /// The name that is written, then its aliases.
    pub names: &'static [&'static str],
    /// Its doc comment, or nothing.
    pub doc: &'static str,
    /// Where the name is written.
    pub tagging: Tagging,
    /// What it holds. `None` for a unit variant.
    pub payload: Option<&'static Shape>,
    /// Whether serde reads every unknown name as this variant.
    pub other: bool,
}

/// One of serde's four representations of an enum.
#[derive(Clone, Copy, Debug)]
pub enum Tagging {
    /// `"Name"` or `{"Name": payload}`.
    External,
    /// `{"tag": "Name", ..fields}`, with the tag's key.
    Internal(&'static str),
    /// `{"tag": "Name", "content": payload}`, with both keys.
    Adjacent(&'static str, &'static str),
    /// The payload alone.
    Untagged,
}

/// A user's type. Every cycle of shapes passes through one.
#[derive(Debug)]
pub struct Named {
    /// Tells it from every other type.
    pub id: TypeId,
    /// Its name, without generic arguments.
    pub name: &'static str,
    /// Its doc comment, or nothing.
    pub doc: &'static str,
    /// What it is written as.
    pub shape: &'static Shape,
    /// Whether serde treats it as the inner type even when its key is missing.
    pub transparent: bool,
}
