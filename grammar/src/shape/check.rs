//! The rules that a shape must keep, as `const fn`s.
//!
//! The derive evaluates them at compile time, where a check that meets a [`Shape::Link`] gives no verdict. The
//! linker runs the same checks again with the links followed.

mod constraints;
mod members;
mod overlap;

use std::fmt;

use super::{Constraint, Enum, Shape, Struct};

/// What is wrong with a shape, and what to write instead.
#[derive(Clone, Copy, Debug)]
pub struct Fault([&'static str; 5]);

impl Fault {
    const fn new<const N: usize>(parts: [&'static str; N]) -> Option<Self> {
        let mut all = [""; 5];
        all.split_at_mut(N).0.copy_from_slice(&parts);
        Some(Self(all))
    }

    /// Joins the message in `buffer`, since const code cannot allocate. Parts that do not fit are left out.
    pub const fn message(self, buffer: &mut [u8; 1024]) -> &str {
        let (mut len, mut index) = (0, 0);
        while index < self.0.len() {
            let part = self.0[index].as_bytes();
            if let Some((room, _)) = buffer.split_at_mut(len).1.split_at_mut_checked(part.len()) {
                room.copy_from_slice(part);
                len += part.len();
            }
            index += 1;
        }
        match str::from_utf8(buffer.split_at(len).0) {
            Ok(message) => message,
            Err(_) => unreachable!(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.concat())
    }
}

/// Checks that `constraint` suits `shape`.
pub const fn constraint(shape: &'static Shape, constraint: &Constraint) -> Option<Fault> {
    let mut checker = Checker::for_rustc();
    let fault = checker.constraint(shape, constraint);
    checker.verdict(fault)
}

/// Checks a flattened field of a derived struct, or of one of a derived enum's variants.
pub const fn flattened(derived: &'static Shape, variant: Option<usize>, field: usize) -> Option<Fault> {
    let mut checker = Checker::for_rustc();
    let owner = match variant {
        Some(variant) => checker.expect_enum(derived).variants[variant].payload.unwrap(),
        None => derived,
    };
    let fields = checker.as_struct(owner).unwrap();
    let fault = checker.flattened(fields, field);
    checker.verdict(fault)
}

/// Checks a variant of a derived enum against its tag, and against the variants before it.
pub const fn variant(derived: &'static Shape, index: usize) -> Option<Fault> {
    let mut checker = Checker::for_rustc();
    let variants = checker.expect_enum(derived).variants;
    let mut fault = checker.tagged(&variants[index]);
    let mut earlier = 0;
    while earlier < index && fault.is_none() {
        checker = Checker::for_rustc();
        fault = checker.ambiguous(&variants[earlier], &variants[index]);
        fault = checker.verdict(fault);
        earlier += 1;
    }
    checker.verdict(fault)
}

/// Runs one check. Const code cannot call a link, so the targets are handed in, in the order they are met.
pub(crate) struct Checker<'a> {
    targets: &'a [&'static Shape],
    /// The first link that had no target. The check's result then means nothing.
    pub(crate) unfollowed: Option<fn() -> &'static Shape>,
    /// How many more forms may be compared. Once it is zero, the check's result means nothing.
    fuel: u64,
}

impl<'a> Checker<'a> {
    pub(crate) const fn new(targets: &'a [&'static Shape]) -> Self {
        Self { targets, unfollowed: None, fuel: u64::MAX }
    }

    /// Const evaluation is slow, so a large comparison is left to the linker.
    const fn for_rustc() -> Self {
        Self { fuel: 500, ..Self::new(&[]) }
    }

    const fn verdict(&self, fault: Option<Fault>) -> Option<Fault> {
        if self.unfollowed.is_some() || self.fuel == 0 { None } else { fault }
    }

    /// What `shape` stands for, if it is only a name, a constraint or a link.
    const fn inner(&mut self, shape: &'static Shape) -> Option<&'static Shape> {
        match shape {
            Shape::Named(named) => Some(named.shape),
            Shape::Constrained(inner, _) => Some(inner),
            Shape::Link(link) => {
                if let [target, later @ ..] = self.targets {
                    self.targets = later;
                    return Some(target);
                }
                if self.unfollowed.is_none() {
                    self.unfollowed = Some(*link);
                }
                None
            }
            _ => None,
        }
    }

    const fn innermost(&mut self, mut shape: &'static Shape) -> &'static Shape {
        while let Some(inner) = self.inner(shape) {
            shape = inner;
        }
        shape
    }

    const fn as_struct(&mut self, shape: &'static Shape) -> Option<&'static Struct> {
        match self.innermost(shape) {
            Shape::Struct(fields) => Some(fields),
            _ => None,
        }
    }

    const fn expect_enum(&mut self, shape: &'static Shape) -> &'static Enum {
        match self.innermost(shape) {
            Shape::Enum(variants) => variants,
            _ => panic!("only an enum has variants"),
        }
    }

    /// Whether serde reads a missing field of this shape as `None`.
    pub(crate) const fn is_option(&mut self, shape: &'static Shape) -> bool {
        match shape {
            Shape::Option(_) => true,
            Shape::Named(named) if !named.transparent => false,
            _ => match self.inner(shape) {
                Some(inner) => self.is_option(inner),
                None => false,
            },
        }
    }
}

const fn same(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b)
        && *x == *y
    {
        (a, b) = (a_rest, b_rest);
    }
    a.is_empty() && b.is_empty()
}

const fn contains(mut names: &[&str], name: &str) -> bool {
    while let [first, rest @ ..] = names {
        if same(first, name) {
            return true;
        }
        names = rest;
    }
    false
}
