//! Links structs and enums.

use super::{Linker, Result, choice, defaults, label};
use crate::rules::{Count, Label, Literal, Node, NodeId, Object, Property};
use crate::shape::{Constraint, Enum, Field, Missing, Shape, Struct, Tagging, Variant};

/// An object being put together from a struct and those flattened into it.
#[derive(Default)]
struct Members {
    properties: Vec<Property>,
    /// The validators and `atomic` marks of the merged structs, innermost first.
    marks: Vec<&'static Constraint>,
}

impl Linker {
    pub(super) fn object(&mut self, fields: &'static Struct) -> Result<NodeId> {
        let mut members = Members::default();
        self.add_fields(&mut members, fields)?;
        Ok(self.finish(members))
    }

    fn add_fields(&mut self, members: &mut Members, fields: &'static Struct) -> Result<()> {
        for (index, field) in fields.fields.iter().enumerate() {
            let Some(&key) = field.keys.first() else {
                self.enforce(|checker| checker.flattened(fields, index))?;
                let first = members.properties.len();
                self.merge(members, field.shape, "flatten")?;
                if let Some(first) = members.properties.get_mut(first) {
                    first.doc = joined(merged_doc(field.doc, field.shape), first.doc.take());
                }
                continue;
            };
            let value = self.child(&format!(".{key}"), field.shape, &[])?;
            let required = !self.may_be_omitted(field)?;
            members.properties.push(Property { key: key.into(), value, required, doc: label(field.doc) });
        }
        Ok(())
    }

    /// Adds the fields of the struct that `shape` stands for. serde buffers them because of `attribute`.
    fn merge(&mut self, members: &mut Members, shape: &'static Shape, attribute: &'static str) -> Result<()> {
        match shape {
            Shape::Link(link) => self.merge(members, self.follow(*link)?, attribute)?,
            Shape::Named(named) => self.merge(members, named.shape, attribute)?,
            Shape::Constrained(inner, mark) => {
                self.enforce(|checker| checker.constraint(inner, mark))?;
                self.merge(members, inner, attribute)?;
                members.marks.push(mark);
            }
            Shape::Struct(fields) => {
                let first = members.properties.len();
                self.add_fields(members, fields)?;
                self.buffered
                    .extend(members.properties[first..].iter().map(|added| (added.value, attribute)));
            }
            Shape::Null => {}
            _ => unreachable!("the checks allow only structs to be merged"),
        }
        Ok(())
    }

    fn finish(&mut self, Members { properties, marks }: Members) -> NodeId {
        let object =
            self.rules.add(Node::Object(Object { properties, entries: Vec::new(), len: Count::ANY }));
        marks.into_iter().fold(object, |id, mark| self.marked(id, mark))
    }

    pub(super) fn variants(&mut self, shape: &Enum) -> Result<NodeId> {
        let mut options = Vec::new();
        let mut labels = Vec::new();
        for (index, variant) in shape.variants.iter().enumerate() {
            if let (Tagging::External, None) = (variant.tagging, variant.payload) {
                labels.push(Literal { value: variant.names[0].into(), doc: label(variant.doc) });
                continue;
            }
            let path_len = self.path.len();
            self.path.extend(["::", variant.names[0]]);
            for earlier in &shape.variants[..index] {
                self.enforce(|checker| checker.ambiguous(earlier, variant))?;
            }
            let id = self.variant(variant, index)?;
            self.rules[id].doc = match (variant.tagging, variant.payload) {
                (Tagging::Internal(_), Some(payload)) => merged_doc(variant.doc, payload),
                _ => label(variant.doc),
            };
            options.push(id);
            self.path.truncate(path_len);
        }
        if !labels.is_empty() {
            options.insert(0, self.rules.add(Node::Choice(labels)));
        }
        let id = self.union(options);
        if shape.variants.iter().any(|variant| matches!(variant.tagging, Tagging::Untagged)) {
            self.buffered.push((id, "untagged"));
        }
        Ok(id)
    }

    /// Gives a rule of the variant's own, never one that it shares with a type.
    fn variant(&mut self, variant: &'static Variant, index: usize) -> Result<NodeId> {
        self.enforce(|checker| checker.tagged(variant))?;
        let name = variant.names[0];
        let required =
            |key: &'static str, value| Property { key: key.into(), value, required: true, doc: None };
        let mut members = Members::default();
        if let Tagging::Internal(tag) | Tagging::Adjacent(tag, _) = variant.tagging {
            members.properties.push(required(tag, self.rules.add(choice([name.into()]))));
        }
        match (variant.tagging, variant.payload) {
            (Tagging::Untagged, payload) => {
                let inner = self.rule(payload.unwrap_or(&Shape::Null), &[])?;
                let id = self.rules.add(Node::Union(vec![inner]));
                self.rules[id].variant = Some(index as u32);
                return Ok(id);
            }
            (_, None) => {}
            (Tagging::Internal(_), Some(payload)) => self.merge(&mut members, payload, "tag")?,
            (Tagging::External, Some(payload)) => {
                members.properties.push(required(name, self.child("", payload, &[])?))
            }
            (Tagging::Adjacent(_, content), Some(payload)) => {
                members.properties.push(required(content, self.child("", payload, &[])?));
            }
        }
        Ok(self.finish(members))
    }

    /// Whether serde fills the field in, with a value that is known to meet the field's constraints.
    fn may_be_omitted(&self, field: &Field) -> Result<bool> {
        Ok(match field.missing {
            Missing::Fail => false,
            Missing::NoneOrFail => self.settle(|checker| checker.is_option(field.shape))?,
            Missing::TypeDefault => defaults::type_default_is_valid(field.shape),
            Missing::CustomDefault => defaults::any_value_is_valid(field.shape),
        })
    }
}

/// `doc`, then the docs of the struct that `shape` stands for, which has no rule of its own once it is merged.
fn merged_doc(doc: &'static str, shape: &Shape) -> Option<Label> {
    match shape {
        Shape::Link(link) => merged_doc(doc, link()),
        Shape::Constrained(inner, _) => merged_doc(doc, inner),
        Shape::Named(named) => joined(label(doc), merged_doc(named.doc, named.shape)),
        _ => label(doc),
    }
}

fn joined(first: Option<Label>, second: Option<Label>) -> Option<Label> {
    first.into_iter().chain(second).reduce(|first, second| format!("{first}\n{second}").into())
}
