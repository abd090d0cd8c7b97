//! Whether the default that serde gives a missing field is known to meet the field's constraints.
//!
//! Where it is not, the key is required, which is always sound.

use std::any::TypeId;

use rustc_hash::FxHashSet;

use crate::shape::{Constraint, Int, Range, Shape, Text};

/// For the default of the field's type: `None`, zero or empty for library types, and unknown for a user's.
pub(super) fn type_default_is_valid(shape: &Shape) -> bool {
    match shape {
        Shape::Constrained(inner, constraint) => {
            default_meets(inner, constraint) && type_default_is_valid(inner)
        }
        Shape::Link(link) => type_default_is_valid(link()),
        Shape::Tuple(items) => items.iter().all(|item| type_default_is_valid(item)),
        Shape::List(list) => list.len.min == 0 || type_default_is_valid(list.item),
        Shape::Named(_) => any_value_is_valid(shape),
        _ => true,
    }
}

/// For a default that user code makes.
pub(super) fn any_value_is_valid(shape: &Shape) -> bool {
    let (mut pending, mut seen) = (vec![shape], FxHashSet::<TypeId>::default());
    while let Some(shape) = pending.pop() {
        match shape {
            Shape::Constrained(inner, Constraint::Atomic) | Shape::Option(inner) => pending.push(inner),
            Shape::Constrained(..) => return false,
            Shape::Link(link) => pending.push(link()),
            Shape::Named(named) => pending.extend(seen.insert(named.id).then_some(named.shape)),
            Shape::Tuple(items) => pending.extend(*items),
            Shape::List(list) => pending.push(list.item),
            Shape::Map(map) => pending.extend([map.key, map.value]),
            Shape::Struct(owner) => pending.extend(owner.fields.iter().map(|field| field.shape)),
            Shape::Enum(shape) => pending.extend(shape.variants.iter().filter_map(|variant| variant.payload)),
            _ => {}
        }
    }
    true
}

fn default_meets(shape: &Shape, constraint: &Constraint) -> bool {
    let holds_zero = |range: &Range| {
        range.integers(Int::ZERO, Int::ZERO).is_some_and(|(min, max)| (min..=max).contains(&Int::ZERO))
    };
    match (shape, constraint) {
        (Shape::Option(_), _) | (_, Constraint::Atomic) => true,
        (Shape::Constrained(inner, _), _) => default_meets(inner, constraint),
        (Shape::Link(link), _) => default_meets(link(), constraint),
        (Shape::Integer(_), Constraint::Range(range))
        | (Shape::Text(Text::String | Text::Path) | Shape::List(_) | Shape::Map(_), Constraint::Len(range)) => {
            holds_zero(range)
        }
        (Shape::F32 | Shape::F64, Constraint::Range(range)) => {
            let (min, max) = range.floats(matches!(shape, Shape::F32));
            (min..=max).contains(&0.0)
        }
        (Shape::Text(Text::String | Text::Path), Constraint::Pattern(format)) => format.table.matches(b""),
        (Shape::List(list), Constraint::Item(_)) => list.len.min == 0,
        (Shape::Map(_), Constraint::Item(_) | Constraint::Key(_)) => true,
        _ => false,
    }
}
