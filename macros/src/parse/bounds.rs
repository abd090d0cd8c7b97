//! Works out the where clause of the generated impls.
//!
//! Type parameters are bounded, never field types: a bound on a recursive field type makes the impl unusable.

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{DeriveInput, Generics, Path, Token, TypePath, WherePredicate, parse_quote};

use crate::model::Body;

/// The type's generics, bounded by `custom` or else by `Structured` on each parameter that is generated.
pub(super) fn bounded(
    input: &DeriveInput,
    body: &Body,
    custom: Option<Punctuated<WherePredicate, Token![,]>>,
    krate: &Path,
) -> Generics {
    let mut generics = input.generics.clone();
    let predicates = &mut generics.make_where_clause().predicates;
    if let Some(custom) = custom {
        predicates.extend(custom);
    } else {
        let mut uses = Uses { generics: &input.generics, found: Vec::new() };
        body.wire_types().into_iter().for_each(|ty| uses.visit_type(ty));
        predicates
            .extend(uses.found.iter().map(|ty| -> WherePredicate { parse_quote!(#ty: #krate::Structured) }));
    }
    let (ident, arguments) = (&input.ident, input.generics.split_for_impl().1);
    if matches!(body, Body::Refused) {
        // The binder defers the bound, so a type that serde refuses too gets no further error.
        predicates
            .push(parse_quote!(for<'__a> #ident #arguments: #krate::__private::DeserializeOwned + 'static));
    } else if !input.generics.params.is_empty() {
        predicates.push(parse_quote!(#ident #arguments: #krate::__private::DeserializeOwned + 'static));
    }
    generics
}

/// Finds `T`, `T::Item` and `<T as Trait>::Item` for each type parameter `T`.
struct Uses<'a> {
    generics: &'a Generics,
    found: Vec<&'a TypePath>,
}

impl Uses<'_> {
    fn starts_with_parameter(&self, ty: &TypePath) -> bool {
        match &ty.qself {
            Some(qself) => matches!(&*qself.ty, syn::Type::Path(inner) if self.starts_with_parameter(inner)),
            None => {
                let first = &ty.path.segments[0].ident;
                ty.path.leading_colon.is_none()
                    && self.generics.type_params().any(|param| param.ident == *first)
            }
        }
    }
}

impl<'a> Visit<'a> for Uses<'a> {
    fn visit_type_path(&mut self, ty: &'a TypePath) {
        if self.starts_with_parameter(ty) {
            self.found.push(ty);
        } else if ty.path.segments.last().is_none_or(|last| last.ident != "PhantomData") {
            visit::visit_type_path(self, ty);
        }
    }
}
