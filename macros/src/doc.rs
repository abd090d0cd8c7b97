//! A doc comment, parts of which may come from macros that only rustc can expand.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, ExprLit, Lit, Meta};

/// As tokens, it is a constant `&str`.
#[derive(Default)]
pub(crate) struct Doc(Vec<Piece>);

enum Piece {
    Text(String),
    /// The value of `#[doc = include_str!(..)]` or the like.
    Expanded(TokenStream),
}

impl Doc {
    /// The doc comment among `attributes`, with each written line trimmed.
    pub(crate) fn of(attributes: &[Attribute]) -> Self {
        let mut doc = Self::default();
        for attribute in attributes {
            let Meta::NameValue(pair) = &attribute.meta else { continue };
            if !pair.path.is_ident("doc") {
                continue;
            }
            doc.start_line();
            if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &pair.value {
                doc.push_text(&text.value().lines().map(str::trim).collect::<Vec<_>>().join("\n"));
            } else {
                doc.0.push(Piece::Expanded(pair.value.to_token_stream()));
            }
        }
        doc
    }

    /// Adds `other` on a line that starts with `lead`, unless it is empty.
    pub(crate) fn append(&mut self, lead: &str, other: &Self) {
        if other.0.is_empty() {
            return;
        }
        self.start_line();
        self.push_text(lead);
        for piece in &other.0 {
            match piece {
                Piece::Text(text) => self.push_text(text),
                Piece::Expanded(tokens) => self.0.push(Piece::Expanded(tokens.clone())),
            }
        }
    }

    fn start_line(&mut self) {
        if !self.0.is_empty() {
            self.push_text("\n");
        }
    }

    fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Piece::Text(text.to_owned())),
        }
    }
}

impl ToTokens for Doc {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match &self.0[..] {
            [] => "".to_tokens(tokens),
            [Piece::Text(text)] => text.to_tokens(tokens),
            pieces => tokens.extend(quote!(::core::concat!(#(#pieces),*))),
        }
    }
}

impl ToTokens for Piece {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Text(text) => text.to_tokens(tokens),
            Self::Expanded(call) => call.to_tokens(tokens),
        }
    }
}
