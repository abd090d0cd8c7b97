//! Moves a count out of a pattern, so that `[a-z]{1,64}` needs the states of `[a-z]*` and a counter.

use regex_syntax::hir::{Hir, HirKind, Repetition};

use crate::rules::Count;

/// A pattern without the count, and the number of characters that makes it match the same whole strings.
///
/// That is possible when one part repeats a single character and every other part has a fixed length.
pub(crate) fn hoist_count(pattern: &Hir) -> Option<(Hir, Count)> {
    let mut parts = Vec::new();
    flatten(pattern, &mut parts);
    let varying = parts.iter().position(|part| fixed_len(part).is_none());
    // A fixed count is worth hoisting only if nothing else is left to count.
    let only = || {
        let mut sized = (0..parts.len()).filter(|&place| fixed_len(parts[place]) != Some(0));
        sized.next().filter(|_| sized.next().is_none())
    };
    let place = varying.or_else(only)?;
    let HirKind::Repetition(repetition) = parts[place].kind() else { return None };
    if fixed_len(&repetition.sub) != Some(1) || repetition.max.unwrap_or(repetition.min) <= 1 {
        return None;
    }
    let others = sum(parts[..place].iter().chain(&parts[place + 1..]).copied())?;
    let max = match repetition.max {
        Some(max) => Some(max.checked_add(others)?),
        None => None,
    };
    let len = Count { min: repetition.min.checked_add(others)?, max };
    let mut parts: Vec<Hir> = parts.into_iter().cloned().collect();
    parts[place] = Hir::repetition(Repetition { min: 0, max: None, ..repetition.clone() });
    Some((Hir::concat(parts), len))
}

fn flatten<'a>(pattern: &'a Hir, parts: &mut Vec<&'a Hir>) {
    match pattern.kind() {
        HirKind::Concat(inner) => inner.iter().for_each(|part| flatten(part, parts)),
        HirKind::Capture(group) if fixed_len(&group.sub) != Some(0) => flatten(&group.sub, parts),
        _ => parts.push(pattern),
    }
}

/// How many characters every match has.
fn fixed_len(pattern: &Hir) -> Option<u32> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => Some(0),
        HirKind::Literal(literal) => str::from_utf8(&literal.0).ok()?.chars().count().try_into().ok(),
        HirKind::Class(_) => Some(1),
        HirKind::Capture(group) => fixed_len(&group.sub),
        HirKind::Repetition(Repetition { min, max, sub, .. }) if Some(*min) == *max => {
            fixed_len(sub)?.checked_mul(*min)
        }
        HirKind::Repetition(_) => None,
        HirKind::Concat(parts) => sum(parts.iter()),
        HirKind::Alternation(options) => {
            let len = fixed_len(options.first()?)?;
            options[1..].iter().all(|option| fixed_len(option) == Some(len)).then_some(len)
        }
    }
}

fn sum<'a>(mut parts: impl Iterator<Item = &'a Hir>) -> Option<u32> {
    parts.try_fold(0_u32, |total, part| total.checked_add(fixed_len(part)?))
}
