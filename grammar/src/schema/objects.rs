//! Sets of objects: the keys that are named, rules for the others, and the number of entries.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::demand::{Demand, Demands, Term};
use super::keyword::Schemas;
use super::strings::Strings;
use crate::rules::Count;

/// With more members than this, they are found by a map.
const FEW_MEMBERS: usize = 24;

/// A key that the schema names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Member<'a> {
    pub(super) key: &'a str,
    pub(super) value: Demand,
    pub(super) required: bool,
    /// Its place among the keys of `properties`. Keys that are only mentioned elsewhere come after those.
    pub(super) rank: u32,
}

/// A set of keys.
#[derive(Debug)]
pub(super) enum Keys<'a> {
    Matching(Strings),
    /// Those that are neither listed nor matched.
    Other {
        listed: Vec<&'a Schemas>,
        matched: Vec<Strings>,
    },
}

impl Keys<'_> {
    pub(super) fn contains(&self, key: &str) -> bool {
        match self {
            Self::Matching(strings) => strings.contains(key),
            Self::Other { listed, matched } => {
                !listed.iter().any(|keys| keys.contains_key(key)) && !matched.iter().any(|m| m.contains(key))
            }
        }
    }

    pub(super) fn patterns(&self) -> &[Strings] {
        match self {
            Self::Matching(strings) => std::slice::from_ref(strings),
            Self::Other { matched, .. } => matched,
        }
    }
}

/// A term about the values under some keys.
#[derive(Clone, Debug)]
pub(super) struct KeyRule<'a> {
    pub(super) keys: Rc<Keys<'a>>,
    pub(super) term: Term<'a>,
}

/// A term stands in one place of the document, which mostly settles the keys too.
impl PartialEq for KeyRule<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.term == other.term
            && discriminant(&*self.keys) == discriminant(&*other.keys)
            && self.keys.patterns().iter().map(Strings::identity).eq(other
                .keys
                .patterns()
                .iter()
                .map(Strings::identity))
    }
}

/// Some entry must have one of the keys, with `name` true of the key and `value` of its value.
#[derive(Clone, Debug)]
pub(super) struct Witness<'a> {
    pub(super) keys: Rc<Keys<'a>>,
    pub(super) name: Term<'a>,
    pub(super) value: Term<'a>,
    /// The keyword that the entry fails.
    pub(super) at: &'a Value,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Objects<'a> {
    /// Their values meet the `rules` already.
    pub(super) members: Vec<Member<'a>>,
    /// Covers the first members, as many as it has entries.
    places: FxHashMap<&'a str, usize>,
    declared: u32,
    required: u32,
    is_contradicted: bool,
    pub(super) rules: Vec<KeyRule<'a>>,
    pub(super) witnesses: Vec<Witness<'a>>,
    /// What is demanded of every key.
    pub(super) names: Demand,
    pub(super) len: Count,
}

/// Sees only what is left once the witnesses are chosen.
impl PartialEq for Objects<'_> {
    fn eq(&self, other: &Self) -> bool {
        (&self.members, &self.rules, self.names, self.len)
            == (&other.members, &other.rules, other.names, other.len)
    }
}

impl Eq for Objects<'_> {}

impl Hash for Objects<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.members.iter().for_each(|member| (member.value, member.required, member.key.len()).hash(state));
        self.rules.iter().for_each(|rule| rule.term.hash(state));
        (self.names, self.len).hash(state);
    }
}

impl<'a> Objects<'a> {
    pub(super) fn is_any(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.is_contradicted || self.len.and(Count { min: self.required, max: None }).is_empty()
    }

    pub(super) fn weight(&self) -> usize {
        self.members.len() + self.rules.len() + self.witnesses.len()
    }

    pub(super) fn find(&self, key: &str) -> Option<usize> {
        let unmapped =
            || (self.places.len()..self.members.len()).find(|&place| self.members[place].key == key);
        if self.places.is_empty() { unmapped() } else { self.places.get(key).copied().or_else(unmapped) }
    }

    pub(super) fn requires(&self, key: &str) -> bool {
        self.find(key).is_some_and(|place| self.members[place].required)
    }

    /// The place of `key`, which becomes a member if it is not one.
    pub(super) fn mention(&mut self, demands: &mut Demands<'a>, key: &'a str) -> usize {
        if self.members.len() > self.places.len() + FEW_MEMBERS {
            let unmapped = self.members.iter().enumerate().skip(self.places.len());
            self.places.extend(unmapped.map(|(place, member)| (member.key, place)));
        }
        self.find(key).unwrap_or_else(|| {
            demands.work += self.rules.len();
            let rules = self.rules.iter().filter(|rule| rule.keys.contains(key));
            let value = rules.fold(Demand::ANYTHING, |value, rule| demands.and(value, rule.term));
            self.members.push(Member { key, value, required: false, rank: u32::MAX });
            self.members.len() - 1
        })
    }

    fn update(&mut self, place: usize, value: Demand, required: bool) {
        let member = &mut self.members[place];
        self.required += u32::from(required && !member.required);
        (member.value, member.required) = (value, member.required || required);
        self.is_contradicted |= member.required && value == Demand::NOTHING;
    }

    /// If `key` is present, `term` holds of its value.
    pub(super) fn declare(&mut self, demands: &mut Demands<'a>, key: &'a str, term: Term<'a>) {
        let place = self.mention(demands, key);
        self.update(place, demands.and(self.members[place].value, term), false);
        self.members[place].rank = self.members[place].rank.min(self.declared);
        self.declared += 1;
    }

    /// `key` is present, and `term` holds of its value.
    pub(super) fn require(&mut self, demands: &mut Demands<'a>, key: &'a str, term: Option<Term<'a>>) {
        let place = self.mention(demands, key);
        let value = self.members[place].value;
        self.update(place, term.map_or(value, |term| demands.and(value, term)), true);
    }

    pub(super) fn forbid(&mut self, demands: &mut Demands<'a>, key: &'a str) {
        let place = self.mention(demands, key);
        self.update(place, Demand::NOTHING, false);
    }

    /// The keys that `rule` lists must be members by the time the case is built.
    pub(super) fn add_rule(&mut self, demands: &mut Demands<'a>, rule: KeyRule<'a>) {
        demands.work += self.members.len();
        for place in 0..self.members.len() {
            if rule.keys.contains(self.members[place].key) {
                self.update(place, demands.and(self.members[place].value, rule.term), false);
            }
        }
        self.rules.push(rule);
    }

    /// Asks for an entry beyond the required ones, and makes every such entry stand for `witness`.
    ///
    /// No further key may be required afterwards.
    pub(super) fn fill_with(&mut self, demands: &mut Demands<'a>, witness: &Witness<'a>) {
        let forbidding = |keys| KeyRule { keys: Rc::new(keys), term: Term::FALSE };
        match &*witness.keys {
            Keys::Matching(pattern) => {
                self.rules
                    .push(forbidding(Keys::Other { listed: Vec::new(), matched: vec![pattern.clone()] }));
            }
            Keys::Other { listed, matched } => {
                listed.iter().flat_map(|keys| keys.keys()).for_each(|key| _ = self.mention(demands, key));
                self.rules.extend(matched.iter().cloned().map(Keys::Matching).map(forbidding));
            }
        }
        self.rules.push(KeyRule { keys: witness.keys.clone(), term: witness.value });
        for member in self.members.iter_mut().filter(|member| !member.required) {
            let term = if witness.keys.contains(member.key) { witness.value } else { Term::FALSE };
            member.value = demands.and(member.value, term);
        }
        self.names = demands.and(self.names, witness.name);
        self.len.min = self.len.min.max(self.required + 1);
    }
}
