//! Writes the const checks, each of which fails at the tokens that are to blame.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};

use super::optional;
use crate::model::{Model, Style, Tagging, Variant};

pub(super) struct Checks<'a> {
    model: &'a Model,
    /// Items that `cargo check` evaluates, each apart from the others.
    pub(super) standalone: Vec<TokenStream>,
    /// Statements that need the type's parameters. They run inside its shape, when an instance is built.
    pub(super) generic: Vec<TokenStream>,
}

impl<'a> Checks<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        Self { model, standalone: Vec::new(), generic: Vec::new() }
    }

    pub(super) fn constraint(&mut self, blamed: &TokenStream, shape: &TokenStream, constraint: &TokenStream) {
        self.add(blamed, quote!(constraint(const { #shape }, const { #constraint })));
    }

    pub(super) fn flattened(&mut self, blamed: impl ToTokens, variant: Option<usize>, field: usize) {
        let (shape, variant) = (self.own_shape(), optional(variant));
        self.add(blamed, quote!(flattened(#shape, #variant, #field)));
    }

    pub(super) fn variant(&mut self, variant: &Variant, index: usize) {
        let Variant { tagging, fields, ident, .. } = variant;
        let holds_a_struct =
            fields.style == Style::Newtype || fields.list.iter().any(|field| field.flatten.is_some());
        if matches!(tagging, Tagging::Untagged)
            || matches!(tagging, Tagging::Internal { .. }) && holds_a_struct
        {
            let shape = self.own_shape();
            self.add(ident, quote!(variant(#shape, #index)));
        }
    }

    fn own_shape(&self) -> TokenStream {
        if self.model.generics.params.is_empty() {
            quote!(<Self as __sconce::Shaped>::SHAPE)
        } else {
            quote!(__shape)
        }
    }

    fn add(&mut self, blamed: impl ToTokens, call: TokenStream) {
        let spans: Vec<Span> = blamed.into_token_stream().into_iter().map(|token| token.span()).collect();
        // An error covers a macro call from its first token to its last.
        let message = quote!("{}", __fault.message(&mut [0; 1024]));
        let mut panic = quote_spanned!(spans[0]=> ::core::panic!);
        panic.extend(quote_spanned!(spans[spans.len() - 1]=> (#message)));
        let check = |call| quote!(if let __sconce::Some(__fault) = __sconce::check::#call { #panic });
        match self.outside_the_impl(call.clone()) {
            Some(call) => {
                let check = check(call);
                self.standalone.push(quote!(const _: () = #check;));
            }
            None => self.generic.push(check(call)),
        }
    }

    /// `tokens` with `Self` spelled out, unless they need the type's parameters.
    fn outside_the_impl(&self, tokens: TokenStream) -> Option<TokenStream> {
        let generics = &self.model.generics;
        let is_parameter = |ident: &syn::Ident| {
            generics.type_params().any(|param| param.ident == *ident)
                || generics.const_params().any(|param| param.ident == *ident)
        };
        let respell = |token| match token {
            TokenTree::Ident(ident) if ident == "Self" => {
                generics.params.is_empty().then(|| self.model.ident.clone().into())
            }
            TokenTree::Ident(ident) if ident == "__shape" || is_parameter(&ident) => None,
            TokenTree::Group(group) => {
                let mut respelled =
                    proc_macro2::Group::new(group.delimiter(), self.outside_the_impl(group.stream())?);
                respelled.set_span(group.span());
                Some(respelled.into())
            }
            other => Some(other),
        };
        if generics.params.is_empty() && !tokens.to_string().contains("Self") {
            return Some(tokens);
        }
        tokens.into_iter().map(respell).collect::<Option<Vec<TokenTree>>>().map(TokenStream::from_iter)
    }
}
