//! What is asked of a value, as a conjunction of parts of the schema that are not yet looked into.
//!
//! A document has only so many of these, so lowering a recursive schema comes to an end.

use std::hash::{Hash, Hasher};
use std::ptr;

use rustc_hash::FxHashMap;
use serde_json::Value;

/// A part of the document, compared by its address.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part<'a>(pub(super) &'a Value);

impl PartialEq for Part<'_> {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Part<'_> {}

impl Hash for Part<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self.0, state);
    }
}

/// That a value is valid under a schema or equal to a constant, or that it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Term<'a> {
    pub(super) part: Part<'a>,
    pub(super) is_constant: bool,
    pub(super) holds: bool,
}

impl<'a> Term<'a> {
    pub(super) const TRUE: Self = Self { part: Part(&Value::Bool(true)), is_constant: false, holds: true };
    pub(super) const FALSE: Self = Self { holds: false, ..Self::TRUE };

    pub(super) fn valid(schema: &'a Value) -> Self {
        Self { part: Part(schema), is_constant: false, holds: true }
    }

    pub(super) fn invalid(schema: &'a Value) -> Self {
        Self::valid(schema).negated()
    }

    pub(super) fn equal(constant: &'a Value) -> Self {
        Self { is_constant: true, ..Self::valid(constant) }
    }

    pub(super) fn negated(self) -> Self {
        Self { holds: !self.holds, ..self }
    }

    /// Whether it is true, if that is plainly the same for every value.
    pub(super) fn truth(self) -> Option<bool> {
        match self.part.0 {
            _ if self.is_constant => None,
            Value::Bool(valid) => Some(*valid == self.holds),
            Value::Object(keywords) if keywords.is_empty() => Some(self.holds),
            _ => None,
        }
    }
}

/// Some terms that all hold. Equal lists have equal numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Demand(u32);

impl Demand {
    pub(super) const ANYTHING: Self = Self(0);
    pub(super) const NOTHING: Self = Self(u32::MAX);
}

#[derive(Default)]
pub(super) struct Demands<'a> {
    /// Each demand is an earlier one and one more term.
    links: Vec<(Demand, Term<'a>)>,
    numbers: FxHashMap<(Demand, Term<'a>), Demand>,
    /// Counts the links followed since it was last taken.
    pub(super) work: usize,
}

impl<'a> Demands<'a> {
    pub(super) fn and(&mut self, demand: Demand, term: Term<'a>) -> Demand {
        match term.truth() {
            _ if demand == Demand::NOTHING => return demand,
            Some(true) => return demand,
            Some(false) => return Demand::NOTHING,
            None => {}
        }
        let mut work = 1;
        let is_about_same = |old: &Term<'a>| Term { holds: term.holds, ..*old } == term;
        let earlier = self.last_first(demand).inspect(|_| work += 1).find(is_about_same);
        self.work += work;
        match earlier {
            Some(earlier) if earlier == term => demand,
            Some(_) => Demand::NOTHING,
            None => *self.numbers.entry((demand, term)).or_insert_with(|| {
                self.links.push((demand, term));
                Demand(self.links.len() as u32)
            }),
        }
    }

    pub(super) fn last_first(&self, mut demand: Demand) -> impl Iterator<Item = Term<'a>> {
        std::iter::from_fn(move || {
            let &(earlier, term) = self.links.get(demand.0.checked_sub(1)? as usize)?;
            demand = earlier;
            Some(term)
        })
    }

    /// The schema, if being valid under it is all that is demanded.
    pub(super) fn sole_schema(&self, demand: Demand) -> Option<&'a Value> {
        let mut terms = self.last_first(demand);
        terms
            .next()
            .filter(|term| term.holds && !term.is_constant && terms.next().is_none())
            .map(|term| term.part.0)
    }
}
