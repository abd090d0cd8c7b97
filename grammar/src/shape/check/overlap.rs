//! Whether serde could read the JSON of an untagged variant as an earlier variant.
//!
//! serde takes the first variant that parses. It ignores unknown keys, reads structs from arrays and integers as
//! floats, and knows nothing of constraints, so the value it returns could break the earlier variant's.
//! In doubt, the answer here is yes.

use super::{Checker, Fault, contains, same};
use crate::rules::Count;
use crate::shape::{Constraint, Field, List, Missing, Shape, Struct, Tagging, Text, Variant};

/// How many arrays and objects deep two forms are compared.
const MAX_DEPTH: u8 = 4;

/// A set of JSON values.
#[derive(Clone, Copy)]
enum Form {
    Shape(&'static Shape),
    Variant(&'static Variant),
    /// The name of a variant, as a string.
    Label(&'static Variant),
    /// The fields of an untagged variant, which serde does not read from an array.
    Fields(&'static Struct),
}

/// Where a comparison stands.
#[derive(Clone, Copy)]
struct Place {
    depth: u8,
    /// Whether a value may fall to the earlier form because it is just what that form would have generated.
    lenient: bool,
}

impl Checker<'_> {
    pub(crate) const fn ambiguous(
        &mut self,
        earlier: &'static Variant,
        later: &'static Variant,
    ) -> Option<Fault> {
        let top = Place { depth: 0, lenient: true };
        if !matches!(later.tagging, Tagging::Untagged)
            || !self.captures(Form::Variant(earlier), Form::Variant(later), top)
        {
            return None;
        }
        Fault::new([
            "the untagged variant `",
            later.names[0],
            "` is ambiguous: serde would read some of its values as `",
            earlier.names[0],
            "`, which comes first. Tag the enum, put the narrower variant first, \
             or give the earlier one a required key that this one lacks",
        ])
    }

    /// Whether serde may read, as `earlier`, some JSON that is generated for `later`.
    const fn captures(&mut self, earlier: Form, later: Form, mut place: Place) -> bool {
        if self.fuel == 0 {
            return true;
        }
        self.fuel -= 1;
        if let Some(later) = self.unwrapped(later) {
            return self.captures(earlier, later, place);
        }
        if let Form::Shape(Shape::Constrained(_, constraint)) = earlier {
            place.lenient &=
                matches!(constraint, Constraint::Atomic | Constraint::Item(_) | Constraint::Key(_));
        }
        if let Some(earlier) = self.unwrapped(earlier) {
            return self.captures(earlier, later, place);
        }
        let mut index = 0;
        if alternative(later, 0).is_some() {
            while let Some(later) = alternative(later, index) {
                if self.captures(earlier, later, place) {
                    return true;
                }
                index += 1;
            }
        } else if alternative(earlier, 0).is_some() {
            while let Some(earlier) = alternative(earlier, index) {
                if self.captures(earlier, later, place) {
                    return true;
                }
                index += 1;
            }
        } else {
            return self.captures_plain(earlier, later, place);
        }
        false
    }

    const fn captures_inside(&mut self, earlier: Form, later: Form, place: Place) -> bool {
        place.depth == MAX_DEPTH
            || self.captures(earlier, later, Place { depth: place.depth + 1, lenient: false })
    }

    const fn unwrapped(&mut self, form: Form) -> Option<Form> {
        match form {
            Form::Shape(shape) => match self.inner(shape) {
                Some(inner) => Some(Form::Shape(inner)),
                None => None,
            },
            Form::Variant(variant) => match (variant.tagging, variant.payload) {
                (Tagging::Untagged, Some(Shape::Struct(fields))) => Some(Form::Fields(fields)),
                (Tagging::Untagged, _) => Some(payload(variant)),
                (Tagging::External, None) => Some(Form::Label(variant)),
                _ => None,
            },
            _ => None,
        }
    }

    const fn captures_plain(&mut self, earlier: Form, later: Form, place: Place) -> bool {
        match (earlier, later) {
            (Form::Shape(Shape::Any), _) | (_, Form::Shape(Shape::Any)) => true,
            (_, Form::Shape(Shape::List(_) | Shape::Tuple(_))) => self.captures_array(earlier, later, place),
            (_, Form::Shape(Shape::Struct(_) | Shape::Map(_)) | Form::Fields(_) | Form::Variant(_)) => {
                self.captures_object(earlier, later, place)
            }
            _ => captures_scalar(earlier, later, place),
        }
    }

    const fn captures_array(&mut self, earlier: Form, later: Form, place: Place) -> bool {
        let len = array_len(later);
        let (min, max) = match earlier {
            Form::Shape(Shape::List(_) | Shape::Tuple(_)) => (array_len(earlier).min, array_len(earlier).max),
            Form::Shape(Shape::Struct(owner)) => {
                (required_prefix(owner.fields), Some(owner.fields.len() as u32))
            }
            Form::Variant(variant) if !matches!(variant.tagging, Tagging::External) => (1, None),
            _ => return false,
        };
        let mut shortest = if min < len.min { len.min } else { min };
        if place.lenient && shortest == 0 && matches!(earlier, Form::Shape(Shape::List(_))) {
            shortest = 1;
        }
        if matches!(max, Some(max) if max < shortest) || matches!(len.max, Some(max) if max < shortest) {
            return false;
        }
        let mut index = 0;
        while index < shortest as usize {
            if !self.captures_inside(item(earlier, index), item(later, index), place) {
                return false;
            }
            index += 1;
        }
        true
    }

    const fn captures_object(&mut self, earlier: Form, later: Form, place: Place) -> bool {
        match earlier {
            Form::Shape(Shape::Map(map)) => match later {
                Form::Shape(Shape::Map(other)) if place.lenient => {
                    self.captures_inside(Form::Shape(map.value), Form::Shape(other.value), place)
                }
                _ => true,
            },
            Form::Shape(Shape::Struct(owner)) | Form::Fields(owner) => {
                !(owner.closed && self.has_unknown_key(owner, later))
                    && self.finds_fields(owner, later, place)
            }
            Form::Variant(variant) | Form::Label(variant) => match (earlier, variant.tagging) {
                (Form::Variant(_), Tagging::Internal(tag) | Tagging::Adjacent(tag, _)) => {
                    self.finds(&[tag], Form::Label(variant), later, place)
                }
                _ => variant.other || self.finds(variant.names, payload(variant), later, place),
            },
            Form::Shape(_) => false,
        }
    }

    /// Whether `object` may hold every field that `owner` requires.
    const fn finds_fields(&mut self, owner: &'static Struct, object: Form, place: Place) -> bool {
        let mut fields = owner.fields;
        while let [field, later @ ..] = fields {
            let found = match self.flattened_struct(field) {
                Some(inner) => self.finds_fields(inner, object, place),
                None => {
                    self.finds(field.keys, Form::Shape(field.shape), object, place)
                        || !self.is_required(field)
                }
            };
            if !found {
                return false;
            }
            fields = later;
        }
        true
    }

    /// Whether `object` may hold one of `keys`, with a value that serde reads as `value`.
    const fn finds(&mut self, mut keys: &[&str], value: Form, object: Form, place: Place) -> bool {
        while let [key, aliases @ ..] = keys {
            if let Some(written) = self.written_at(object, key)
                && self.captures_inside(value, written, place)
            {
                return true;
            }
            keys = aliases;
        }
        false
    }

    const fn written_at(&mut self, object: Form, key: &str) -> Option<Form> {
        match object {
            Form::Shape(Shape::Map(map)) => Some(Form::Shape(map.value)),
            Form::Shape(Shape::Struct(owner)) | Form::Fields(owner) => match self.field_of(owner, key) {
                Some(field) if same(field.keys[0], key) => Some(Form::Shape(field.shape)),
                _ => None,
            },
            Form::Variant(variant) => match (variant.tagging, variant.payload) {
                (Tagging::Internal(tag) | Tagging::Adjacent(tag, _), _) if same(tag, key) => {
                    Some(Form::Label(variant))
                }
                (Tagging::Internal(_), Some(fields)) => {
                    let fields = self.innermost(fields);
                    self.written_at(Form::Shape(fields), key)
                }
                (Tagging::Adjacent(_, content), Some(value)) if same(content, key) => {
                    Some(Form::Shape(value))
                }
                (Tagging::External, Some(value)) if same(variant.names[0], key) => Some(Form::Shape(value)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether `object` always has a key that `owner` does not read.
    const fn has_unknown_key(&mut self, owner: &'static Struct, object: Form) -> bool {
        let (Form::Shape(Shape::Struct(other)) | Form::Fields(other)) = object else { return false };
        let mut fields = other.fields;
        while let [field, later @ ..] = fields {
            if !field.keys.is_empty() && !self.reads_key(owner, field.keys[0]) && self.is_required(field) {
                return true;
            }
            fields = later;
        }
        false
    }

    const fn is_required(&mut self, field: &'static Field) -> bool {
        match field.missing {
            Missing::Fail => true,
            Missing::NoneOrFail => !self.is_option(field.shape),
            Missing::TypeDefault | Missing::CustomDefault => false,
        }
    }
}

const fn captures_scalar(earlier: Form, later: Form, place: Place) -> bool {
    match (earlier, later) {
        (Form::Label(earlier), Form::Label(later)) => {
            earlier.other || contains(earlier.names, later.names[0])
        }
        (Form::Label(earlier), Form::Shape(Shape::Text(_))) => earlier.other || !place.lenient,
        // A tag may also be the number of its variant.
        (Form::Label(earlier), Form::Shape(Shape::Integer(_) | Shape::F32 | Shape::F64)) => {
            !matches!(earlier.tagging, Tagging::External)
        }
        (Form::Shape(Shape::Text(earlier)), Form::Label(_)) => captures_text(*earlier, Text::String, place),
        (Form::Shape(earlier), Form::Shape(later)) => match (earlier, later) {
            (Shape::Text(earlier), Shape::Text(later)) => captures_text(*earlier, *later, place),
            (Shape::Integer(_), Shape::F32 | Shape::F64) => !place.lenient,
            (Shape::Integer(_) | Shape::F32 | Shape::F64, Shape::Integer(_) | Shape::F32 | Shape::F64)
            | (Shape::Null, Shape::Null)
            | (Shape::Bool, Shape::Bool) => true,
            _ => false,
        },
        _ => false,
    }
}

const fn captures_text(earlier: Text, later: Text, place: Place) -> bool {
    match (earlier, later) {
        (Text::String | Text::Path, _) | (Text::Char, Text::Char) => true,
        (Text::Canonical(a) | Text::Parsed(a), Text::Canonical(b) | Text::Parsed(b))
            if same(a.source, b.source) =>
        {
            true
        }
        _ => !place.lenient,
    }
}

/// One of the forms that `form` is a choice between.
const fn alternative(form: Form, index: usize) -> Option<Form> {
    match (form, index) {
        (Form::Shape(Shape::Option(_)), 0) => Some(Form::Shape(&Shape::Null)),
        (Form::Shape(Shape::Option(inner)), 1) => Some(Form::Shape(inner)),
        (Form::Shape(Shape::Enum(shape)), _) if index < shape.variants.len() => {
            Some(Form::Variant(&shape.variants[index]))
        }
        _ => None,
    }
}

const fn payload(variant: &Variant) -> Form {
    Form::Shape(if let Some(payload) = variant.payload { payload } else { &Shape::Null })
}

const fn array_len(array: Form) -> Count {
    match array {
        Form::Shape(Shape::List(List { len, .. })) => *len,
        Form::Shape(Shape::Tuple(items)) => Count::exactly(items.len() as u32),
        _ => Count::ANY,
    }
}

/// An item of a form that is written as, or read from, an array.
const fn item(array: Form, index: usize) -> Form {
    match array {
        Form::Shape(Shape::List(list)) => Form::Shape(list.item),
        Form::Shape(Shape::Tuple(items)) => Form::Shape(items[index]),
        Form::Shape(Shape::Struct(owner)) => Form::Shape(owner.fields[index].shape),
        Form::Variant(variant) if index == 0 => Form::Label(variant),
        _ => Form::Shape(&Shape::Any),
    }
}

/// How many items an array needs for serde to read it as these fields. Only a default stands in for one.
const fn required_prefix(mut fields: &[Field]) -> u32 {
    while let [earlier @ .., last] = fields
        && matches!(last.missing, Missing::TypeDefault | Missing::CustomDefault)
    {
        fields = earlier;
    }
    fields.len() as u32
}
