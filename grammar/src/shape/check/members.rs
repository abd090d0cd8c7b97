//! Whether structs can share one object with other keys, as flattening and internal tags make them.

use std::slice;

use super::{Checker, Fault, contains};
use crate::shape::{Field, Shape, Struct, Tagging, Variant};

impl Checker<'_> {
    pub(crate) const fn flattened(&mut self, owner: &'static Struct, index: usize) -> Option<Fault> {
        let Some(flattened) = self.as_struct(owner.fields[index].shape) else {
            return Fault::new([
                "`#[serde(flatten)]` is supported only for structs with named fields: remove it to nest this value",
            ]);
        };
        let mut other = 0;
        while other < owner.fields.len() {
            let field = &owner.fields[other];
            // A clash between two flattened fields is reported once, at the later one.
            if (other < index || !field.keys.is_empty())
                && let Some(key) = self.shared_key(slice::from_ref(field), flattened)
            {
                return Fault::new(["flattening repeats the key `", key, "`: rename one of the two fields"]);
            }
            other += 1;
        }
        None
    }

    pub(crate) const fn tagged(&mut self, variant: &'static Variant) -> Option<Fault> {
        let (Tagging::Internal(tag), Some(payload)) = (variant.tagging, variant.payload) else { return None };
        let payload = self.innermost(payload);
        if matches!(payload, Shape::Null) {
            return None;
        }
        let Shape::Struct(payload) = payload else {
            return Fault::new([
                "the tag `",
                tag,
                "` can only be put into a struct with named fields or none: \
                 name this variant's field, or add `content = \"..\"` beside `tag`",
            ]);
        };
        if self.reads_key(payload, tag) {
            return Fault::new([
                "the tag `",
                tag,
                "` is also a key of this variant: rename the tag or the field",
            ]);
        }
        None
    }

    const fn shared_key(
        &mut self,
        mut fields: &'static [Field],
        other: &'static Struct,
    ) -> Option<&'static str> {
        while let [field, later @ ..] = fields {
            if let Some(inner) = self.flattened_struct(field)
                && let Some(key) = self.shared_key(inner.fields, other)
            {
                return Some(key);
            }
            let mut keys = field.keys;
            while let [key, aliases @ ..] = keys {
                if self.reads_key(other, key) {
                    return Some(key);
                }
                keys = aliases;
            }
            fields = later;
        }
        None
    }

    pub(super) const fn reads_key(&mut self, owner: &'static Struct, key: &str) -> bool {
        self.field_of(owner, key).is_some()
    }

    /// The field that serde reads `key` into.
    pub(super) const fn field_of(&mut self, owner: &'static Struct, key: &str) -> Option<&'static Field> {
        let mut fields = owner.fields;
        while let [field, later @ ..] = fields {
            if contains(field.keys, key) {
                return Some(field);
            }
            if let Some(inner) = self.flattened_struct(field)
                && let Some(found) = self.field_of(inner, key)
            {
                return Some(found);
            }
            fields = later;
        }
        None
    }

    pub(super) const fn flattened_struct(&mut self, field: &'static Field) -> Option<&'static Struct> {
        if field.keys.is_empty() { self.as_struct(field.shape) } else { None }
    }
}
