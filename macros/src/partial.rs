//! Writes a type's partial form and its `Structured` impl.
//!
//! The partial form mirrors the type, with a `Slot` for each field. Slots are views of an untyped tree, which does
//! all the reading, serializing and diffing, so one small function per type is all the code there is to compile.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, Member, Type, TypeParam};

use crate::model::{Body, Field, Fields, Model, Style, Tagging, Variant};

/// The partial type, which stands beside the user's so that it can be named, and the impl.
pub(crate) fn expand(model: &Model) -> TokenStream {
    let Model { ident, krate, .. } = model;
    let (parameters, arguments, where_clause) = model.generics.split_for_impl();
    let name = model.partial.name.clone().unwrap_or_else(|| format_ident!("{}Partial", ident.unraw()));
    let writer = Writer { model, name: &name };
    let option = quote!(::core::option::Option);
    let (definition, partial, build) = match &model.body {
        Body::Refused => (quote!(), quote!(()), quote!()),
        Body::Enum(_) if model.partial.fieldless => (quote!(), quote!(#option<Self>), quote!(__at.value())),
        Body::Enum(variants) => writer.enumeration(variants, quote!(#option<#name #arguments>)),
        Body::Struct(fields) if fields.style != Style::Newtype => {
            writer.structure(writer.members(fields, true))
        }
        Body::Struct(fields) => writer.wrapper(&fields.list[0].member, &fields.list[0].wire),
        Body::Transparent(field) => writer.wrapper(&field.member, &field.wire),
        Body::Converted { wire, .. } => writer.wrapper(&Member::from(0), wire),
    };
    quote! {
        #definition

        #[automatically_derived]
        #[allow(deprecated, unused_qualifications, clippy::all, clippy::pedantic)]
        impl #parameters #krate::Structured for #ident #arguments #where_clause {
            type Partial = #partial;

            fn partial(__at: &#krate::partial::Cursor) -> #partial {
                #build
            }
        }
    }
}

/// The definition of the partial type, the `Partial` of the impl, and the expression that builds one from `__at`.
type Output = (TokenStream, TokenStream, TokenStream);

/// The fields of a partial struct or variant.
#[derive(Default)]
struct Members {
    /// Empty for a tuple.
    names: Vec<Ident>,
    /// Each field's attributes and visibility.
    heads: Vec<TokenStream>,
    types: Vec<TokenStream>,
    values: Vec<TokenStream>,
}

impl Members {
    fn declaration(&self) -> TokenStream {
        let Self { names, heads, types, .. } = self;
        match (names.is_empty(), types.is_empty()) {
            (_, true) => quote!(),
            (true, _) => quote!((#(#heads #types),*)),
            (false, _) => quote!({ #(#heads #names: #types),* }),
        }
    }

    fn construction(&self) -> TokenStream {
        let Self { names, values, .. } = self;
        match (names.is_empty(), values.is_empty()) {
            (_, true) => quote!(),
            (true, _) => quote!((#(#values),*)),
            (false, _) => quote!({ #(#names: #values),* }),
        }
    }
}

struct Writer<'a> {
    model: &'a Model,
    name: &'a Ident,
}

impl Writer<'_> {
    fn structure(&self, mut members: Members) -> Output {
        let (name, generics) = (self.name, &self.model.generics);
        let (_, arguments, where_clause) = generics.split_for_impl();
        if let Some(marker) = self.marker() {
            if !members.names.is_empty() {
                members.names.push(format_ident!("__marker"));
            }
            members.heads.push(quote!());
            members.types.push(marker);
            members.values.push(quote!(::core::marker::PhantomData));
        }
        let (head, fields, values) = (self.head(), members.declaration(), members.construction());
        let definition = if members.names.is_empty() {
            quote!(#head struct #name #generics #fields #where_clause;)
        } else {
            quote!(#head struct #name #generics #where_clause #fields)
        };
        (definition, quote!(#name #arguments), quote!(#name #values))
    }

    /// A type whose JSON is that of `wire`. Its one slot is public, or a private field would leave nothing to read.
    fn wrapper(&self, member: &Member, wire: &Type) -> Output {
        let mut members = Members::default();
        self.push(&mut members, member, quote!(pub), wire, quote!(__at.slot()));
        self.structure(members)
    }

    fn enumeration(&self, variants: &[Variant], partial: TokenStream) -> Output {
        let (name, Model { generics, krate, .. }) = (self.name, self.model);
        let (mut declarations, mut arms, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        let mut tagging = quote!(External);
        for (index, variant) in variants.iter().enumerate() {
            let mut members = self.members(&variant.fields, false);
            match &variant.tagging {
                Tagging::External | Tagging::Untagged => {}
                Tagging::Adjacent { tag, content } => {
                    tagging = quote!(Adjacent { tag: #tag, content: #content })
                }
                Tagging::Internal { tag } => {
                    tagging = quote!(Internal { tag: #tag });
                    if variant.fields.style == Style::Newtype {
                        members.values = vec![quote!(__at.flattened())];
                    }
                }
            }
            let label = &variant.names[0];
            labels.push(match variant.tagging {
                Tagging::Untagged => quote!(::core::option::Option::None),
                _ => quote!(::core::option::Option::Some(#label)),
            });
            let (ident, fields, values) = (&variant.ident, members.declaration(), members.construction());
            declarations.push(quote!(#[doc = "The variant of this name."] #ident #fields));
            arms.push(quote!(#index => ::core::option::Option::Some(#name::#ident #values)));
        }
        declarations.extend(self.marker().map(|marker| quote!(#[doc(hidden)] __Marker(#marker))));
        let (head, where_clause) = (self.head(), &generics.where_clause);
        let build = quote! {
            let (__variant, __at) = __at.variant(#krate::partial::Tagging::#tagging, &[#(#labels),*])?;
            match __variant { #(#arms,)* _ => ::core::option::Option::None }
        };
        (quote!(#head enum #name #generics #where_clause { #(#declarations),* }), partial, build)
    }

    fn members(&self, fields: &Fields, in_struct: bool) -> Members {
        let mut members = Members::default();
        for (index, field) in fields.list.iter().enumerate() {
            let value = match fields.style {
                Style::Named if field.flatten.is_some() => quote!(__at.flattened()),
                Style::Named => self.named_field(field, index),
                Style::Tuple => quote!(__at.item(#index)),
                Style::Newtype | Style::Unit => quote!(__at.slot()),
            };
            let vis = in_struct.then_some(&field.vis).into_token_stream();
            self.push(&mut members, &field.member, vis, &field.wire, value);
        }
        members
    }

    fn named_field(&self, field: &Field, index: usize) -> TokenStream {
        let (key, wire) = (&field.keys[0], &field.wire);
        // A generic default may need bounds that only serde's impl has.
        let is_generic = |default: &TokenStream| {
            let tokens = [field.ty.to_token_stream(), default.clone()];
            self.model.generics.type_params().any(|param| tokens.iter().any(|tokens| mentions(tokens, param)))
        };
        match &field.default {
            Some(default) if !is_generic(default) => {
                quote!(__at.field::<#wire>(#key, #index).with_default(|| #default))
            }
            _ => quote!(__at.field(#key, #index)),
        }
    }

    fn push(
        &self,
        members: &mut Members,
        member: &Member,
        vis: TokenStream,
        wire: &Type,
        value: TokenStream,
    ) {
        let krate = &self.model.krate;
        if let Member::Named(name) = member {
            members.names.push(name.clone());
        }
        members.heads.push(quote!(#[doc = "The field so far."] #vis));
        members.types.push(quote!(#krate::partial::Slot<#wire>));
        members.values.push(value);
    }

    /// What comes before `struct` or `enum`. The user's own type already answers for names and visibility.
    fn head(&self) -> TokenStream {
        let Model { ident, vis, partial, .. } = self.model;
        let doc = format!("A `{}` that is still being written.", ident.unraw());
        let non_exhaustive = partial.non_exhaustive.then(|| quote!(#[non_exhaustive]));
        quote! {
            #[doc = #doc]
            #[derive(::core::clone::Clone, ::core::fmt::Debug)]
            #[allow(dead_code, deprecated, nonstandard_style, private_bounds, private_interfaces)]
            #[allow(unreachable_pub, unused_qualifications, clippy::all, clippy::pedantic)]
            #non_exhaustive
            #vis
        }
    }

    /// A type that uses every parameter, if some appear only in what serde skips.
    fn marker(&self) -> Option<TokenStream> {
        let Model { ident, generics, body, .. } = self.model;
        let wires = body.wire_types();
        let arguments = generics.split_for_impl().1;
        let wires = quote!(#(#wires)*);
        let has_unused = generics.type_params().any(|param| !mentions(&wires, param));
        has_unused.then(|| quote!(::core::marker::PhantomData<fn() -> #ident #arguments>))
    }
}

fn mentions(tokens: &TokenStream, param: &TypeParam) -> bool {
    tokens.clone().into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == param.ident || ident == "Self",
        TokenTree::Group(group) => mentions(&group.stream(), param),
        _ => false,
    })
}
