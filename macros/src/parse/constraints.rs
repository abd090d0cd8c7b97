//! Reads the values of `len`, `range`, `pattern` and `format`.

use std::ops::Bound;

use sconce_grammar::{Format, PatternError, Table};
use syn::{Expr, Lit, LitStr, RangeLimits};

use crate::errors::suggestion;
use crate::model::{Kind, Range};

/// A range, or one exact length.
pub(super) fn len(value: Expr) -> syn::Result<Range> {
    let exact = || [Bound::Included(Box::new(value.clone())), Bound::Included(Box::new(value.clone()))];
    numeric(ends(&value).unwrap_or_else(exact), "len = 1..=8")
}

pub(super) fn range(value: Expr) -> syn::Result<Range> {
    let message = "`range` takes a range: write `0..=100`, `0.0..1.0` or `(Excluded(0.0), Included(1.0))`";
    numeric(ends(&value).ok_or_else(|| syn::Error::new_spanned(&value, message))?, "range = 0..=100")
}

pub(super) fn pattern(literal: &LitStr) -> syn::Result<Kind> {
    const SYNTAX: &str = r": write the regex crate's syntax, with `\` before a symbol that stands for itself";
    let source = literal.value();
    let table = Table::from_pattern(&source).map_err(|error| {
        let remedy = if matches!(error, PatternError::Syntax { .. }) { SYNTAX } else { "" };
        syn::Error::new(literal.span(), format!("{error}{remedy}"))
    })?;
    Ok(Kind::Pattern { source, table })
}

pub(super) fn format(literal: &LitStr) -> syn::Result<Kind> {
    let name = literal.value();
    let known: Vec<_> = Format::NAMED.iter().map(|format| format.source).collect();
    known.iter().position(|known| *known == name).map(Kind::Format).ok_or_else(|| {
        syn::Error::new(literal.span(), format!("unknown format `{name}`: {}", suggestion(&name, &known)))
    })
}

/// Rust has no syntax for an excluded start, so a pair of `Bound`s is a range too.
fn ends(value: &Expr) -> Option<Range> {
    match value {
        Expr::Range(range) => {
            let end = if matches!(range.limits, RangeLimits::Closed(_)) {
                Bound::Included
            } else {
                Bound::Excluded
            };
            let start = range.start.clone().map_or(Bound::Unbounded, Bound::Included);
            Some([start, range.end.clone().map_or(Bound::Unbounded, end)])
        }
        Expr::Tuple(pair) if pair.elems.len() == 2 => Some([bound(&pair.elems[0])?, bound(&pair.elems[1])?]),
        Expr::Group(group) => ends(&group.expr),
        Expr::Paren(parenthesized) => ends(&parenthesized.expr),
        _ => None,
    }
}

fn bound(value: &Expr) -> Option<Bound<Box<Expr>>> {
    let is_named = |path: &Expr, name: &str| matches!(path, Expr::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name));
    match value {
        Expr::Call(call) if call.args.len() == 1 && is_named(&call.func, "Included") => {
            Some(Bound::Included(Box::new(call.args[0].clone())))
        }
        Expr::Call(call) if call.args.len() == 1 && is_named(&call.func, "Excluded") => {
            Some(Bound::Excluded(Box::new(call.args[0].clone())))
        }
        _ => is_named(value, "Unbounded").then_some(Bound::Unbounded),
    }
}

fn numeric(range: Range, example: &str) -> syn::Result<Range> {
    for end in &range {
        if let Bound::Included(end) | Bound::Excluded(end) = end
            && let Expr::Lit(literal) = &**end
            && !matches!(literal.lit, Lit::Int(_) | Lit::Float(_))
        {
            return Err(syn::Error::new_spanned(literal, format!("expected a number, as in `{example}`")));
        }
    }
    Ok(range)
}
