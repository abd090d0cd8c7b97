//! Reads a type definition into a [`Model`].

mod attributes;
mod bounds;
mod constraints;
mod serde;

use syn::{Data, DeriveInput, parse_quote};

use self::attributes::{Options, Position};
use crate::doc::Doc;
use crate::errors::Errors;
use crate::model::{Body, Model, Partial};

pub(crate) fn model(mut input: DeriveInput, errors: &mut Errors) -> Model {
    serde_derive_internals::replace_receiver(&mut input);
    let options = Options::parse(&input.attrs, Position::Type, errors);
    let mut body = if let Data::Union(union) = &input.data {
        errors.at(union.union_token, "`Structured` cannot be derived for a union: use an enum");
        Body::Refused
    } else {
        serde::body(&input, options.wire, errors)
    };
    for lifetime in input.generics.lifetimes() {
        errors.at(
            lifetime,
            "a `Structured` type owns its data: remove the lifetime, and use `String` or `Vec`",
        );
        body = Body::Refused;
    }
    let mut doc = Doc::of(&input.attrs);
    match &body {
        Body::Struct(fields) => serde::add_unnamed_docs(&mut doc, fields),
        Body::Transparent(field) => doc.append("", &field.doc),
        _ => {}
    }
    let krate = options.krate.unwrap_or_else(|| parse_quote!(::sconce));
    let generics = bounds::bounded(&input, &body, options.bound, &krate);
    let partial = Partial {
        name: options.partial,
        fieldless: matches!(&input.data, Data::Enum(data) if data.variants.iter().all(|v| v.fields.is_empty())),
        non_exhaustive: input.attrs.iter().any(|attribute| attribute.path().is_ident("non_exhaustive")),
    };
    let constraints = options.constraints;
    Model { ident: input.ident, vis: input.vis, generics, krate, doc, constraints, body, partial }
}
