//! Applies serde's attributes, as serde's own parser reads them, and refuses those that cannot be honoured.
//!
//! serde_derive_internals calls itself unstable, so this is the only module that reads its types.

use std::collections::HashSet;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use serde_derive_internals::attr::{self, TagType};
use serde_derive_internals::name::{MultiName, Name};
use serde_derive_internals::{Ctxt, Derive, ast};
use syn::{Attribute, DeriveInput, Ident, Member, Type};

use super::attributes::{self, Options, Position};
use crate::doc::Doc;
use crate::errors::Errors;
use crate::model::{Body, Field, Fields, Missing, Style, Tagging, Variant};

/// `wire` is the type that `#[structured(as = ..)]` names.
pub(super) fn body(input: &DeriveInput, wire: Option<Type>, errors: &mut Errors) -> Body {
    let context = Ctxt::new();
    let private = Ident::new("__private", Span::call_site());
    let container = ast::Container::from_ast(&context, input, Derive::Deserialize, &private);
    // These errors equal those of `derive(Deserialize)`, so rustc shows each once.
    let (Some(()), Some(container)) = (errors.keep(context.check()), container) else { return Body::Refused };
    let mut reader = Reader { container: &container.attrs, errors };
    if reader.refuses_container(&input.attrs, wire.is_some()) {
        return Body::Refused;
    }
    let from = container.attrs.type_from();
    if let Some(ty) = wire.as_ref().or(from) {
        let variants = if let ast::Data::Enum(variants) = &container.data { &variants[..] } else { &[] };
        let fields = container.data.all_fields().map(|field| &field.original.attrs);
        for attributes in variants.iter().map(|variant| &variant.original.attrs).chain(fields) {
            reader.refuse_options(attributes, "the JSON is that of another type: move it up to the type");
        }
        return Body::Converted { wire: Box::new(ty.clone()), by_serde: wire.is_none() };
    }
    match &container.data {
        ast::Data::Enum(variants) => reader.variants(variants, &input.ident),
        ast::Data::Struct(_, fields) if container.attrs.transparent() => reader.transparent(fields),
        ast::Data::Struct(ast::Style::Newtype, fields) if fields[0].attrs.skip_deserializing() => {
            let message =
                "serde does not skip the only field of a newtype: use a unit struct, or remove `skip`";
            reader.errors.at(fields[0].original, message);
            Body::Refused
        }
        ast::Data::Struct(style, fields) => Body::Struct(reader.fields(*style, fields, &[])),
    }
}

/// Unnamed fields have no key to carry their doc comments, so their owner does.
pub(super) fn add_unnamed_docs(doc: &mut Doc, fields: &Fields) {
    for (index, field) in fields.list.iter().enumerate() {
        match fields.style {
            Style::Newtype => doc.append("", &field.doc),
            Style::Tuple => doc.append(&format!("[{index}]: "), &field.doc),
            Style::Named | Style::Unit => {}
        }
    }
}

struct Reader<'a> {
    container: &'a attr::Container,
    errors: &'a mut Errors,
}

impl Reader<'_> {
    fn refuses_container(&mut self, attributes: &[Attribute], has_wire: bool) -> bool {
        let remote = "put `#[structured(as = ..)]` on the fields of that type instead";
        let identifier = "remove it to generate the variants' names";
        let mut refused = self.refuse(attributes, &["remote"], remote);
        refused |= self.refuse(attributes, &["field_identifier", "variant_identifier"], identifier);
        if !has_wire {
            let remedy = "the conversion may reject a generated value. \
                          To accept `Error::Invalid` when it does, add `#[structured(as = ..)]` with the same type";
            refused |= self.refuse(attributes, &["try_from"], remedy);
        }
        refused
    }

    fn transparent(&mut self, fields: &[ast::Field]) -> Body {
        let mut body = Body::Refused;
        for field in fields {
            if field.attrs.transparent() {
                body = Body::Transparent(Box::new(self.field(field, &[])));
            } else {
                self.refuse_options(&field.original.attrs, SKIPPED);
            }
        }
        body
    }

    fn variants(&mut self, variants: &[ast::Variant], ident: &Ident) -> Body {
        let mut list = Vec::new();
        let mut taken = HashSet::new();
        for variant in variants {
            let attributes = &variant.original.attrs;
            if variant.attrs.skip_deserializing() {
                self.refuse_options(attributes, SKIPPED);
                variant.fields.iter().for_each(|field| self.refuse_options(&field.original.attrs, SKIPPED));
                continue;
            }
            let remedy = "move it to the variant's field, beside `#[structured(as = ..)]`";
            self.refuse(attributes, &["with", "deserialize_with"], remedy);
            self.refuse(attributes, &["borrow"], OWNED);
            let names = names(variant.attrs.name(), variant.attrs.aliases());
            let tagging = match self.container.tag() {
                _ if variant.attrs.untagged() => Tagging::Untagged,
                TagType::External => Tagging::External,
                TagType::Internal { tag } => Tagging::Internal { tag: tag.clone() },
                TagType::Adjacent { tag, content } => {
                    Tagging::Adjacent { tag: tag.clone(), content: content.clone() }
                }
                TagType::None => Tagging::Untagged,
            };
            if !matches!(tagging, Tagging::Untagged) {
                self.claim(&mut taken, &names, &variant.ident, "variant");
            }
            let inherited = match (variant.style, &variant.fields[..]) {
                (ast::Style::Newtype, [only]) if !only.attrs.skip_deserializing() => &attributes[..],
                _ => {
                    self.refuse_options(
                        attributes,
                        "only a variant that wraps one value takes constraints: put them on a field",
                    );
                    &[]
                }
            };
            let fields = self.fields(variant.style, &variant.fields, inherited);
            let mut doc = Doc::of(attributes);
            add_unnamed_docs(&mut doc, &fields);
            let is_emptied = matches!(variant.style, ast::Style::Newtype) && fields.list.is_empty();
            list.push(Variant {
                null_content: is_emptied && matches!(tagging, Tagging::Adjacent { .. }),
                ident: variant.ident.clone(),
                names,
                tagging,
                other: variant.attrs.other(),
                doc,
                fields,
            });
        }
        if list.is_empty() {
            self.errors.at(
                ident,
                "this enum has no variant that could be generated: add one that serde does not skip",
            );
            return Body::Refused;
        }
        Body::Enum(list)
    }

    /// `inherited` are the attributes of a newtype variant, which count as those of its field.
    fn fields(&mut self, style: ast::Style, fields: &[ast::Field], inherited: &[Attribute]) -> Fields {
        let closed = self.container.deny_unknown_fields();
        let mut list = Vec::new();
        let mut taken = HashSet::new();
        for original in fields {
            if original.attrs.skip_deserializing() {
                self.refuse_options(&original.original.attrs, SKIPPED);
                continue;
            }
            let field = self.field(original, inherited);
            match (&field.flatten, &field.member) {
                (Some(flatten), _) if closed => {
                    self.errors.at(
                        flatten,
                        "serde does not support `flatten` with `deny_unknown_fields`: remove one",
                    );
                }
                (None, Member::Named(ident)) => self.claim(&mut taken, &field.keys, ident, "field"),
                _ => {}
            }
            list.push(field);
        }
        let style = match style {
            ast::Style::Struct => Style::Named,
            ast::Style::Tuple => Style::Tuple,
            ast::Style::Newtype if !list.is_empty() => Style::Newtype,
            ast::Style::Newtype | ast::Style::Unit => Style::Unit,
        };
        Fields { style, list, closed }
    }

    fn field(&mut self, field: &ast::Field, inherited: &[Attribute]) -> Field {
        let attributes = &field.original.attrs;
        let options = Options::parse(&[inherited, attributes].concat(), Position::Field, self.errors);
        self.refuse(attributes, &["borrow"], OWNED);
        let has_wire = options.wire.is_some();
        let mut wire = options.wire.unwrap_or_else(|| field.ty.clone());
        let remedy = "sconce cannot see what JSON the function reads. \
                      Name a type with that JSON, as in `#[structured(as = String)]`";
        if !has_wire && self.refuse(attributes, &["with", "deserialize_with"], remedy) {
            // The declared type may well not be `Structured`, and one error is enough.
            wire = syn::parse_quote!(());
        }
        let missing = match (field.attrs.default(), self.container.default()) {
            (attr::Default::Default, _) if !has_wire => Missing::TypeDefault,
            (attr::Default::None, attr::Default::None) if field.attrs.deserialize_with().is_some() => {
                Missing::Fail
            }
            (attr::Default::None, attr::Default::None) => Missing::NoneOrFail,
            _ => Missing::CustomDefault,
        };
        let member = &field.member;
        let default = match (field.attrs.default(), self.container.default()) {
            (attr::Default::Default, _) => Some(quote!(::core::default::Default::default())),
            (attr::Default::Path(path), _) => Some(quote!(#path())),
            (_, attr::Default::Default) => {
                Some(quote!(<Self as ::core::default::Default>::default().#member))
            }
            (_, attr::Default::Path(path)) => Some(quote!({ let __whole: Self = #path(); __whole.#member })),
            (attr::Default::None, attr::Default::None) => None,
        };
        Field {
            member: member.clone(),
            vis: field.original.vis.clone(),
            ty: field.ty.clone(),
            wire,
            deserialize_with: find(attributes, &["with", "deserialize_with"])
                .and(field.attrs.deserialize_with().cloned()),
            keys: names(field.attrs.name(), field.attrs.aliases()),
            flatten: find(attributes, &["flatten"]).map(Into::into),
            missing,
            default: default.filter(|_| !has_wire && field.attrs.deserialize_with().is_none()),
            doc: Doc::of(attributes),
            constraints: options.constraints,
        }
    }

    /// Refuses a name that an earlier field or variant already answers to.
    fn claim(&mut self, taken: &mut HashSet<String>, names: &[String], owner: impl ToTokens, what: &str) {
        for name in names.iter().filter(|&name| !taken.insert(name.clone())) {
            self.errors
                .at(&owner, format!("an earlier {what} is also called `{name}` in JSON: rename one of them"));
        }
    }

    /// Refuses the serde attributes called `names`, and says whether there was one.
    fn refuse(&mut self, attributes: &[Attribute], names: &[&str], remedy: &str) -> bool {
        let found = find(attributes, names);
        if let Some(name) = &found {
            self.errors.at(name, format!("`Structured` does not support `#[serde({name})]`: {remedy}"));
        }
        found.is_some()
    }

    fn refuse_options(&mut self, attributes: &[Attribute], reason: &str) {
        for attribute in attributes::ours(attributes) {
            self.errors.at(attribute, format!("this attribute would have no effect, because {reason}"));
        }
    }
}

const SKIPPED: &str = "serde does not read this: remove it";
const OWNED: &str = "generated values own their data, so remove it";

/// The name that is written, then the other names that serde reads.
fn names<'a>(name: &MultiName, aliases: impl IntoIterator<Item = &'a Name>) -> Vec<String> {
    let written = name.deserialize_name();
    let others = aliases.into_iter().filter(|&alias| alias != written);
    [written.value.clone()].into_iter().chain(others.map(|alias| alias.value.clone())).collect()
}

/// Where one of `names` stands in `#[serde(..)]`, which serde's parser does not record. Values are in quotes.
fn find(attributes: &[Attribute], names: &[&str]) -> Option<Ident> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident("serde"));
    let mut lists = lists.filter_map(|attribute| attribute.meta.require_list().ok());
    lists.find_map(|list| find_among(list.tokens.clone(), names))
}

fn find_among(tokens: TokenStream, names: &[&str]) -> Option<Ident> {
    tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(ident) if names.iter().any(|name| ident == name) => Some(ident),
        // A `$option:meta` of `macro_rules` arrives in an invisible group.
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => find_among(group.stream(), names),
        _ => None,
    })
}
