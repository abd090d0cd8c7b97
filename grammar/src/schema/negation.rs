//! Takes out of cases what `not`, `oneOf` and `if` deny.
//!
//! Mostly a case can be shown to share no value with the denied schema, and stays as it is. Otherwise it is
//! split, with one part for each way to fail that schema.

use std::rc::Rc;

use serde_json::Value;

use super::case::{Case, Scalar, Types};
use super::demand::{Demand, Part, Term};
use super::keyword::{Clause, Keyword};
use super::objects::{Keys, Witness};
use super::solver::{Cases, Solver, len_of, within_limit};
use super::strings::Strings;
use super::{Lowered, Refusal};
use crate::rules::Count;

/// How many levels into a value a contradiction is looked for.
const MAX_SEARCH_DEPTH: u32 = 4;
/// With more branches than this, a `oneOf` is first sorted by its tags.
const FEW_BRANCHES: usize = 8;
/// A case that splits into more parts than this fails a schema only by lacking a required key, where it can.
const FEW_PARTS: usize = 32;
const AT_LEAST_ONE: Count = Count { min: 1, max: None };

/// The constant that a schema demands of its value, or of the value under one key.
type Tag<'a> = (Option<&'a str>, Scalar<'a>);

impl<'a> Solver<'a> {
    pub(super) fn exactly_one(
        &mut self,
        cases: &[Case<'a>],
        branches: &'a [Value],
        at: &'a Value,
    ) -> Lowered<'a, Cases<'a>> {
        let tag = |branch| if branches.len() > FEW_BRANCHES { self.tag(branch, 2) } else { Ok(None) };
        let tags = branches.iter().map(tag).collect::<Lowered<'a, Vec<_>>>()?;
        self.spend(cases.len() * branches.len().pow(2) / 16, at)?;
        self.branches(cases, branches, at, |case, own| {
            let is_binding = |key| case.types == Types::OBJECT && case.objects.requires(key);
            let tag = tags[own].filter(|(key, _)| key.is_none_or(is_binding));
            let differs =
                |other: &Option<Tag<'_>>| tag.zip(*other).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
            let rivals = (0..branches.len()).filter(|&other| other != own && !differs(&tags[other]));
            case.denied.extend(rivals.map(|other| Term::valid(&branches[other])));
        })
    }

    fn tag(&mut self, schema: &'a Value, depth: u32) -> Lowered<'a, Option<Tag<'a>>> {
        for clause in self.read(schema)?.into_iter().filter(|clause| !clause.is_foreign) {
            match clause.keyword {
                Keyword::Enum([only]) => return Ok(Scalar::of(only).map(|only| (None, only))),
                Keyword::Ref(target, _) if depth > 0 => return self.tag(target, depth - 1),
                Keyword::Properties(properties) if depth > 0 => {
                    for (key, value) in properties {
                        if let Some((None, only)) = self.tag(value, 0)? {
                            return Ok(Some((Some(key), only)));
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// The values of `cases`, as cases that deny nothing and need no witness.
    pub(super) fn settle(&mut self, cases: Cases<'a>) -> Lowered<'a, Cases<'a>> {
        let mut settled = Vec::new();
        for case in self.without_denials(cases)? {
            let at = case.objects.witnesses.first().map_or(self.document.root, |witness| witness.at);
            settled.extend(self.witnessed(case)?);
            within_limit(settled.len(), at)?;
        }
        Ok(settled)
    }

    /// Drops what is impossible already, so that a list of `if`s on one property adds up instead of multiplying.
    pub(super) fn prune(&mut self, cases: Cases<'a>) -> Lowered<'a, Cases<'a>> {
        let mut live = Vec::new();
        for mut case in cases {
            case.types = self.live_types(&mut case)?;
            live.extend((case.types != Types::NONE).then_some(case));
        }
        if self.is_generous { Ok(live) } else { self.without_denials(live) }
    }

    fn without_denials(&mut self, cases: Cases<'a>) -> Lowered<'a, Cases<'a>> {
        let mut all = Vec::new();
        for case in cases {
            let Some(&Term { part: Part(at), .. }) = case.denied.first() else {
                all.push(case);
                continue;
            };
            let (copy, passed) = (self.copy(&case, at)?, case.passed.clone());
            let mut parts = self.split(copy, false)?;
            if parts.is_none() {
                parts = self.split(case, true)?;
            }
            // A keyword that holds inside a negation evaluates nothing.
            all.extend(parts.into_iter().flatten().map(|part| Case { passed: passed.clone(), ..part }));
            within_limit(all.len(), at)?;
        }
        Ok(all)
    }

    /// Gives up past [`FEW_PARTS`], unless it `is_frugal` with the ways to fail.
    fn split(&mut self, case: Case<'a>, is_frugal: bool) -> Lowered<'a, Option<Cases<'a>>> {
        let (mut open, mut settled) = (vec![case], Vec::new());
        while let Some(mut case) = open.pop() {
            if settled.len() > FEW_PARTS && !is_frugal {
                return Ok(None);
            }
            let Some(denied) = case.denied.pop() else {
                settled.push(case);
                continue;
            };
            let (Part(at), shared) = (denied.part, self.shared_types(&case, denied)?);
            if shared != Types::NONE {
                let failures = self.failures(&Case { types: shared, ..case.clone() }, denied, is_frugal)?;
                for mut failure in failures.into_iter().rev() {
                    failure.types = self.live_types(&mut failure)?;
                    open.extend((failure.types != Types::NONE).then_some(failure));
                }
            }
            case.types = case.types & !shared;
            open.extend((case.types != Types::NONE).then_some(case));
            within_limit(open.len() + settled.len(), at)?;
        }
        Ok(Some(settled))
    }

    /// Holds the type of every value of `case` that `term` is true of.
    fn shared_types(&mut self, case: &Case<'a>, term: Term<'a>) -> Lowered<'a, Types> {
        let probe = Case { denied: Vec::new(), ..self.copy(case, term.part.0)? };
        self.is_generous = true;
        let mut shared = Types::NONE;
        for mut both in self.apply(vec![probe], term)? {
            if both.types.meets(!shared) {
                shared = shared | self.live_types(&mut both)?;
            }
        }
        self.is_generous = false;
        Ok(shared)
    }

    /// The types of `case`, less those that a look inside shows to have no value.
    fn live_types(&mut self, case: &mut Case<'a>) -> Lowered<'a, Types> {
        if !case.trim() || case.allowed_options().is_some_and(|mut options| options.next().is_none()) {
            return Ok(Types::NONE);
        }
        let mut types = case.types;
        if types.meets(Types::ARRAY) && self.has_void(case.arrays.required())? {
            types = types & !Types::ARRAY;
        }
        let required = case.objects.members.iter().filter(|member| member.required);
        if types.meets(Types::OBJECT) && self.has_void(required.map(|member| member.value))? {
            types = types & !Types::OBJECT;
        }
        Ok(types)
    }

    fn has_void(&mut self, demands: impl Iterator<Item = Demand>) -> Lowered<'a, bool> {
        for demand in demands {
            // One schema on its own is seldom a contradiction, and would take long to search.
            if self.demands.sole_schema(demand).is_none() && self.is_void(demand)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_void(&mut self, demand: Demand) -> Lowered<'a, bool> {
        let key = (demand, self.is_generous);
        if let Some(&is_void) = self.voids.get(&key) {
            return Ok(is_void);
        }
        if self.search_depth == MAX_SEARCH_DEPTH {
            return Ok(demand == Demand::NOTHING);
        }
        self.voids.insert(key, false);
        self.search_depth += 1;
        let mut is_void = true;
        for mut case in self.expand(demand)? {
            is_void = is_void && self.live_types(&mut case)? == Types::NONE;
        }
        self.search_depth -= 1;
        self.voids.insert(key, is_void);
        Ok(is_void)
    }

    /// The parts of `case` that `term` is false of.
    fn failures(&mut self, case: &Case<'a>, term: Term<'a>, is_frugal: bool) -> Lowered<'a, Cases<'a>> {
        let Part(part) = term.part;
        let mut ways = Ways { solver: self, case, types: case.types, at: part, found: Vec::new() };
        if term.is_constant {
            return ways.differ_from(part).map(|()| ways.found);
        }
        let mut clauses = ways.solver.read(part)?;
        ways.solver.gap =
            ways.solver.gap.or(clauses.iter().find(|clause| clause.is_foreign).map(|clause| clause.at));
        clauses.retain(|clause| !clause.is_foreign);
        clauses.sort_by_key(|clause| !matches!(clause.keyword, Keyword::Required(_)));
        for clause in clauses {
            ways.at = clause.at;
            ways.fail(clause, part)?;
            if is_frugal && matches!(clause.keyword, Keyword::Required(_)) && !ways.found.is_empty() {
                ways.types = ways.types & !Types::OBJECT;
            }
        }
        Ok(ways.found)
    }

    /// `case` with each choice of the entries that stand for its witnesses.
    fn witnessed(&mut self, mut case: Case<'a>) -> Lowered<'a, Cases<'a>> {
        let witnesses = std::mem::take(&mut case.objects.witnesses);
        // With each case, the witnesses that are left to its undeclared entries.
        let mut choices = vec![(case, Vec::new())];
        for witness in &witnesses {
            let name = self.demands.and(Demand::ANYTHING, witness.name);
            let names = self.expand(name)?;
            let is_eligible =
                |key: &&str| witness.keys.contains(key) && names.iter().any(|n| n.allows_text(key));
            let options = names.iter().filter_map(Case::allowed_options).flatten();
            let spelled_out: Vec<_> = options.filter_map(Value::as_str).collect();
            self.gap.get_or_insert(witness.at);
            for (case, mut left) in std::mem::take(&mut choices) {
                let members = case.objects.members.iter().map(|member| member.key);
                let unmentioned = spelled_out.iter().copied().filter(|key| case.objects.find(key).is_none());
                for key in members.chain(unmentioned).filter(is_eligible) {
                    let mut case = self.copy(&case, witness.at)?;
                    case.objects.require(&mut self.demands, key, Some(witness.value));
                    choices
                        .extend((self.live_types(&mut case)? != Types::NONE).then(|| (case, left.clone())));
                }
                left.push(witness);
                choices.push((case, left));
                within_limit(choices.len(), witness.at)?;
            }
        }
        let fill = |(mut case, left): (Case<'a>, Vec<_>)| {
            left.into_iter().for_each(|witness| case.objects.fill_with(&mut self.demands, witness));
            case.trim().then_some(case)
        };
        Ok(choices.into_iter().filter_map(fill).collect())
    }
}

/// Gathers the ways in which the values of one case can fail.
struct Ways<'s, 'a> {
    solver: &'s mut Solver<'a>,
    case: &'s Case<'a>,
    /// The types for which more ways are wanted.
    types: Types,
    at: &'a Value,
    found: Cases<'a>,
}

impl<'a> Ways<'_, 'a> {
    /// Adds the values of the case that have one of `types`, as `narrow` leaves them.
    fn add(&mut self, types: Types, narrow: impl FnOnce(&mut Case<'a>, &mut Solver<'a>)) -> Lowered<'a, ()> {
        if self.types.meets(types) {
            let mut case = Case { types: self.types & types, ..self.solver.copy(self.case, self.at)? };
            narrow(&mut case, self.solver);
            self.found.extend(case.trim().then_some(case));
        }
        within_limit(self.found.len(), self.at)
    }

    fn add_denying(&mut self, schemas: &'a [Value]) -> Lowered<'a, ()> {
        self.add(Types::ALL, |case, _| case.denied.extend(schemas.iter().map(Term::valid)))
    }

    fn add_meeting(&mut self, schemas: &[&'a Value]) -> Lowered<'a, ()> {
        let cases = vec![self.solver.copy(self.case, self.at)?];
        let met =
            schemas.iter().try_fold(cases, |cases, schema| self.solver.apply(cases, Term::valid(schema)));
        self.found.extend(met?);
        within_limit(self.found.len(), self.at)
    }

    fn add_item(&mut self, index: usize, term: Term<'a>) -> Lowered<'a, ()> {
        self.add(Types::ARRAY, |case, solver| case.arrays.require_at(&mut solver.demands, index, term))
    }

    fn add_entry(&mut self, key: &'a str, term: Term<'a>) -> Lowered<'a, ()> {
        self.add(Types::OBJECT, |case, solver| case.objects.require(&mut solver.demands, key, Some(term)))
    }

    /// One way for each of `keys` being the first that is missing, beside the key that is `present`.
    fn add_missing(&mut self, present: Option<&'a str>, keys: &[&'a str]) -> Lowered<'a, ()> {
        (0..keys.len()).try_for_each(|missing| {
            self.add(Types::OBJECT, |case, solver| {
                solver.demands.work += missing;
                for key in present.iter().chain(&keys[..missing]) {
                    case.objects.require(&mut solver.demands, key, None);
                }
                case.objects.forbid(&mut solver.demands, keys[missing]);
            })
        })
    }

    fn add_other_len(&mut self, types: Types, len: Count) -> Lowered<'a, ()> {
        len.outside().try_for_each(|len| self.add(types, |case, _| case.limit_len(types, len)))
    }

    fn fail(&mut self, clause: Clause<'a>, schema: &'a Value) -> Lowered<'a, ()> {
        let at = clause.at;
        let texts = |keys: &'a [Value]| keys.iter().filter_map(Value::as_str).collect::<Vec<_>>();
        match clause.keyword {
            Keyword::Type(types) => self.add(!types, |_, _| ()),
            Keyword::Enum(values) => self.add(Types::ALL, |case, _| {
                case.exclude(values);
                case.denied
                    .extend(values.iter().filter(|value| Scalar::of(value).is_none()).map(Term::equal));
            }),
            Keyword::Bound(bound) => self.add(Types::NUMBER, |case, _| case.numbers.bound(bound.negated())),
            Keyword::MultipleOf(divisor) => {
                self.add(Types::NUMBER, |case, _| case.divide(divisor, false, at))
            }
            Keyword::Len(types, len) => self.add_other_len(types, len),
            Keyword::Pattern(_) | Keyword::Format(_) if self.case.types.meets(Types::STRING) => {
                let valid = self.solver.strings(clause, true)?;
                let parts =
                    self.case.strings.without(&valid, &mut self.solver.budget).map_err(Refusal::of(at))?;
                self.solver.gap =
                    self.solver.gap.or(matches!(clause.keyword, Keyword::Format(_)).then_some(at));
                parts.into_iter().try_for_each(|part| self.add(Types::STRING, |case, _| case.strings = part))
            }
            Keyword::Pattern(_) | Keyword::Format(_) => Ok(()),
            Keyword::PrefixItems(items) => {
                (0..).zip(items).try_for_each(|(index, item)| self.add_item(index, Term::invalid(item)))
            }
            Keyword::Items(first, item) => self.solver.containing(
                self.case,
                (first, Term::invalid(item), AT_LEAST_ONE),
                at,
                &mut self.found,
            ),
            Keyword::Contains(item, wanted) => wanted.outside().try_for_each(|wanted| {
                self.solver.containing(self.case, (0, Term::valid(item), wanted), at, &mut self.found)
            }),
            Keyword::Required(keys) => self.add_missing(None, &texts(keys)),
            Keyword::Properties(properties) => {
                properties.iter().try_for_each(|(key, value)| self.add_entry(key, Term::invalid(value)))
            }
            Keyword::PatternProperties(_) | Keyword::AdditionalProperties(_) => {
                self.solver.key_rules(clause, schema)?.into_iter().try_for_each(|rule| {
                    let witness =
                        Witness { keys: rule.keys, name: Term::TRUE, value: rule.term.negated(), at };
                    self.add(Types::OBJECT, |case, _| case.objects.witnesses.push(witness))
                })
            }
            Keyword::PropertyNames(name) => self.add(Types::OBJECT, |case, _| {
                let keys = Rc::new(Keys::Matching(Strings::ANY));
                case.objects.witnesses.push(Witness {
                    keys,
                    name: Term::invalid(name),
                    value: Term::TRUE,
                    at,
                });
            }),
            Keyword::Dependencies(dependencies) => {
                dependencies.iter().try_for_each(|(key, needed)| match needed {
                    Value::Array(keys) => self.add_missing(Some(key), &texts(keys)),
                    _ => self.add(Types::OBJECT, |case, solver| {
                        case.objects.require(&mut solver.demands, key, None);
                        case.denied.push(Term::valid(needed));
                    }),
                })
            }
            Keyword::Ref(target, _) => self.add_denying(std::slice::from_ref(target)),
            Keyword::AllOf(schemas) => schemas.chunks(1).try_for_each(|schema| self.add_denying(schema)),
            Keyword::AnyOf(branches) => self.add_denying(branches),
            Keyword::OneOf(branches) => {
                self.add_denying(branches)?;
                let mut pairs =
                    (1..branches.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
                pairs.try_for_each(|pair| self.add_meeting(&pair.map(|place| &branches[place])))
            }
            Keyword::Not(schema) => self.add_meeting(&[schema]),
            Keyword::If { condition, then, otherwise } => {
                let cases = vec![self.solver.copy(self.case, at)?];
                let failed = self.solver.either(
                    cases,
                    Term::valid(condition),
                    [then, otherwise].map(Term::invalid),
                    at,
                );
                failed.map(|failed| self.found.extend(failed))
            }
            Keyword::UniqueItems | Keyword::UnevaluatedItems(_) | Keyword::UnevaluatedProperties(_) => {
                self.solver.gap.get_or_insert(at);
                Ok(())
            }
        }
    }

    /// The case has only the type of `constant` left, unless that is a scalar.
    fn differ_from(&mut self, constant: &'a Value) -> Lowered<'a, ()> {
        if Scalar::of(constant).is_some() {
            return self.add(Types::ALL, |case, _| case.exclude(std::slice::from_ref(constant)));
        }
        self.add_other_len(Types::of(constant), Count::exactly(len_of(constant)))?;
        for (index, item) in constant.as_array().into_iter().flatten().enumerate() {
            self.add_item(index, Term::equal(item).negated())?;
        }
        for (key, value) in constant.as_object().into_iter().flatten() {
            self.add_missing(None, &[key])?;
            self.add_entry(key, Term::equal(value).negated())?;
        }
        Ok(())
    }
}
