//! Writes the impls for a [`Model`]: its shape as `const` data, the tables of its patterns, and the const checks.

mod checks;
mod constraints;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Type, parse_quote};

use self::checks::Checks;
use self::constraints::Subject;
use crate::model::{Body, Field, Fields, Missing, Model, Style, Tagging, Variant};

pub(crate) fn derive(model: &Model) -> TokenStream {
    let mut writer = Writer { model, patterns: Vec::new(), checks: Checks::new(model) };
    let shape = writer.named();
    let Writer { patterns, checks: Checks { standalone, generic, .. }, .. } = writer;
    let shape = if generic.is_empty() {
        shape
    } else {
        quote!({
            let __shape: &'static __sconce::Shape = const { #shape };
            #(#generic)*
            __shape
        })
    };
    let Model { ident, krate, .. } = model;
    let (parameters, arguments, where_clause) = model.generics.split_for_impl();
    quote! {
        #[allow(deprecated)]
        const _: () = {
            use #krate::__private as __sconce;

            #(#patterns)*

            #[automatically_derived]
            impl #parameters __sconce::Shaped for #ident #arguments #where_clause {
                const SHAPE: &'static __sconce::Shape = #shape;
            }

            #(#standalone)*
        };
    }
}

struct Writer<'a> {
    model: &'a Model,
    /// One `static` for each pattern, shared by every instance of a generic type.
    patterns: Vec<TokenStream>,
    checks: Checks<'a>,
}

/// Each method gives an expression of type `&'static Shape`.
impl Writer<'_> {
    fn named(&mut self) -> TokenStream {
        let model = self.model;
        let (body, transparent) = match &model.body {
            Body::Struct(fields) => {
                (self.fields(fields, None).unwrap_or(quote!(&__sconce::Shape::Null)), false)
            }
            Body::Transparent(field) => (self.field(field), field.deserialize_with.is_none()),
            Body::Enum(variants) => {
                let variants =
                    variants.iter().enumerate().map(|(index, variant)| self.variant(variant, index));
                (quote!(&__sconce::Shape::Enum(__sconce::Enum { variants: &[#(#variants),*] })), false)
            }
            Body::Converted { wire, by_serde } => (shape_of(wire), *by_serde),
            Body::Refused => {
                return quote!(&__sconce::Shape::Struct(__sconce::Struct { fields: &[], closed: false }));
            }
        };
        let ty = &parse_quote!(Self);
        let collection = if let [inner] = model.body.wire_types()[..] { inner } else { ty };
        let subject = Subject { ty, collection, deserialize_with: None };
        let shape = self.constrained(body, &model.constraints, subject);
        let (name, doc) = (model.ident.unraw().to_string(), &model.doc);
        quote!(&__sconce::Shape::Named(__sconce::Named {
            id: __sconce::TypeId::of::<Self>(),
            name: #name,
            doc: #doc,
            shape: #shape,
            transparent: #transparent,
        }))
    }

    /// The fields of the struct, or of the variant at the given index. `None` for a unit.
    fn fields(&mut self, fields: &Fields, variant: Option<usize>) -> Option<TokenStream> {
        let Fields { style, list, closed } = fields;
        Some(match style {
            Style::Unit => return None,
            Style::Newtype => self.field(&list[0]),
            Style::Tuple => {
                let items = list.iter().map(|field| self.field(field));
                quote!(&__sconce::Shape::Tuple(&[#(#items),*]))
            }
            Style::Named => {
                let list = list.iter().enumerate().map(|(index, field)| {
                    if let Some(flatten) = &field.flatten {
                        self.checks.flattened(flatten, variant, index);
                    }
                    self.named_field(field)
                });
                quote!(&__sconce::Shape::Struct(__sconce::Struct { fields: &[#(#list),*], closed: #closed }))
            }
        })
    }

    fn named_field(&mut self, field: &Field) -> TokenStream {
        let keys = if field.flatten.is_some() { &[] } else { &field.keys[..] };
        let (doc, shape) = (&field.doc, self.field(field));
        let missing = match field.missing {
            Missing::NoneOrFail => "NoneOrFail",
            Missing::Fail => "Fail",
            Missing::TypeDefault => "TypeDefault",
            Missing::CustomDefault => "CustomDefault",
        };
        let missing = Ident::new(missing, Span::call_site());
        quote!(__sconce::Field { keys: &[#(#keys),*], doc: #doc, shape: #shape, missing: __sconce::Missing::#missing })
    }

    fn field(&mut self, field: &Field) -> TokenStream {
        self.constrained(shape_of(&field.wire), &field.constraints, Subject::of(field))
    }

    fn variant(&mut self, variant: &Variant, index: usize) -> TokenStream {
        let Variant { names, doc, other, .. } = variant;
        let payload = self.fields(&variant.fields, Some(index));
        let payload = optional(payload.or(variant.null_content.then(|| quote!(&__sconce::Shape::Null))));
        let tagging = match &variant.tagging {
            Tagging::External => quote!(External),
            Tagging::Internal { tag } => quote!(Internal(#tag)),
            Tagging::Adjacent { tag, content } => quote!(Adjacent(#tag, #content)),
            Tagging::Untagged => quote!(Untagged),
        };
        self.checks.variant(variant, index);
        quote!(__sconce::Variant {
            names: &[#(#names),*],
            doc: #doc,
            tagging: __sconce::Tagging::#tagging,
            payload: #payload,
            other: #other,
        })
    }
}

/// If `ty` is not `Structured`, the error points at it.
fn shape_of(ty: &Type) -> TokenStream {
    let private = quote!(__sconce);
    quote_spanned!(ty.span()=> #private::shape::<#ty>())
}

fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(quote!(__sconce::None), |value| quote!(__sconce::Some(#value)))
}
