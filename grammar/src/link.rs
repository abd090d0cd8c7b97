//! Links the static shape of a type into [`Rules`], once for each type.

mod collections;
mod defaults;
mod objects;
mod scalars;

use std::any::TypeId;
use std::ptr;
use std::sync::{LazyLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::rules::{Array, Count, Label, Literal, Node, NodeId, Rules};
use crate::shape::check::{Checker, Fault};
use crate::shape::{Constraint, Named, Shape, Shaped, Tagging};
use crate::{Grammar, GrammarError};

type Result<T> = std::result::Result<T, GrammarError>;

/// The constraints that reach a shape from the fields and types around it.
type Constraints<'a> = &'a [&'static Constraint];

impl Grammar {
    /// The grammar of `T`. The first call for a type links its static shape; later calls share the result.
    ///
    /// # Errors
    ///
    /// For the mistakes that the derive cannot see, because they lie behind a pointer or in a collection:
    /// a constraint on the wrong kind of item, an unsupported map key, a type with no finite value.
    pub fn of<T: Shaped>() -> Result<Self> {
        cached(TypeId::of::<T>(), T::SHAPE)
    }
}

fn cached(id: TypeId, shape: &'static Shape) -> Result<Grammar> {
    static GRAMMARS: LazyLock<RwLock<FxHashMap<TypeId, Result<Grammar>>>> = LazyLock::new(RwLock::default);
    if let Some(known) = GRAMMARS.read().unwrap_or_else(PoisonError::into_inner).get(&id) {
        return known.clone();
    }
    let linked = link(shape);
    GRAMMARS.write().unwrap_or_else(PoisonError::into_inner).entry(id).or_insert(linked).clone()
}

fn link(shape: &'static Shape) -> Result<Grammar> {
    let mut linker = Linker::default();
    let root = linker.rule(shape, &[])?;
    linker.refuse_unbufferable()?;
    Grammar::from_rules(linker.rules, root)
}

#[derive(Default)]
struct Linker {
    rules: Rules,
    /// The rule of each type under each list of constraints, whether finished or not.
    types: FxHashMap<(TypeId, Vec<*const Constraint>), NodeId>,
    /// The rule of any JSON value.
    any: Option<NodeId>,
    /// Where the linker is, for errors.
    path: String,
    /// The values that serde copies into a buffer before it reads them, with the attribute that makes it.
    buffered: Vec<(NodeId, &'static str)>,
    /// The rules that serde cannot read from its buffer, with their paths and what they are.
    unbufferable: FxHashMap<NodeId, (String, &'static str)>,
}

impl Linker {
    /// Links `shape` under the constraints from around it.
    fn rule(&mut self, shape: &'static Shape, constraints: Constraints) -> Result<NodeId> {
        let node = match shape {
            Shape::Link(link) => return self.rule(self.follow(*link)?, constraints),
            Shape::Named(named) => return self.named(named, constraints),
            Shape::Constrained(inner, constraint) => return self.constrained(inner, constraint, constraints),
            Shape::Integer(integer) => return self.integer(integer, constraints),
            Shape::List(list) => return self.list(list, constraints),
            Shape::Map(map) => return self.map(map, constraints),
            Shape::Any => return Ok(self.any()),
            Shape::Struct(fields) => return self.object(fields),
            Shape::Enum(variants) => return self.variants(variants),
            Shape::Null => choice([Value::Null]),
            Shape::Bool => choice([true.into(), false.into()]),
            Shape::F32 => Node::Number(scalars::float(true, constraints)),
            Shape::F64 => Node::Number(scalars::float(false, constraints)),
            Shape::Text(text) => Node::Text(self.text(*text, constraints)?),
            Shape::Option(inner) => {
                Node::Union(vec![self.rule(inner, constraints)?, self.rule(&Shape::Null, &[])?])
            }
            Shape::Tuple(items) => {
                let link_item =
                    |(index, item): (usize, &&'static Shape)| self.child(&format!("[{index}]"), item, &[]);
                let prefix = items.iter().enumerate().map(link_item).collect::<Result<_>>()?;
                let len = Count::exactly(items.len() as u32);
                Node::Array(Array { prefix, rest: None, len, unique: false })
            }
        };
        Ok(self.rules.add(node))
    }

    /// Links a value inside an array or an object. `step` extends the path.
    fn child(&mut self, step: &str, shape: &'static Shape, constraints: Constraints) -> Result<NodeId> {
        let path_len = self.path.len();
        self.path.push_str(step);
        let id = self.rule(shape, constraints)?;
        self.path.truncate(path_len);
        Ok(id)
    }

    fn constrained(
        &mut self,
        shape: &'static Shape,
        constraint: &'static Constraint,
        outer: Constraints,
    ) -> Result<NodeId> {
        self.enforce(|checker| checker.constraint(shape, constraint))?;
        self.under(&[outer, &[constraint]].concat(), |linker, narrowing| linker.rule(shape, narrowing))
    }

    /// Calls `link` with the constraints that narrow a value, and wraps its rule in those that only mark it.
    fn under(
        &mut self,
        constraints: Constraints,
        link: impl FnOnce(&mut Self, Constraints) -> Result<NodeId>,
    ) -> Result<NodeId> {
        let is_mark =
            |constraint: &&Constraint| matches!(constraint, Constraint::Validate(_) | Constraint::Atomic);
        let (marks, narrowing): (Vec<_>, Vec<_>) = constraints.iter().copied().partition(is_mark);
        let id = link(self, &narrowing)?;
        Ok(marks.into_iter().fold(id, |id, mark| self.marked(id, mark)))
    }

    fn marked(&mut self, id: NodeId, mark: &Constraint) -> NodeId {
        if let Constraint::Validate(check) = mark {
            return self.rules.add(Node::Checked(id, *check));
        }
        let wrapper = self.rules.add(Node::Union(vec![id]));
        self.rules[wrapper].atomic = true;
        wrapper
    }

    /// Every cycle passes through a link, so this is where one with no array or object on it is refused.
    fn follow(&self, link: fn() -> &'static Shape) -> Result<&'static Shape> {
        if starts_with_itself(link(), 0) {
            return Err(self.unsupported(
                "the type contains itself with no array or object in between, so its JSON does not say how deep \
                 it is: tag the enum, or hold the inner value in a named field that is not flattened",
            ));
        }
        Ok(link())
    }

    /// Repeats a const check, with one more link followed each time, until it has met all that it needs.
    fn settle<T>(&self, check: impl Fn(&mut Checker) -> T) -> Result<T> {
        let mut targets = Vec::new();
        loop {
            let mut checker = Checker::new(&targets);
            let answer = check(&mut checker);
            let Some(link) = checker.unfollowed else { return Ok(answer) };
            targets.push(self.follow(link)?);
        }
    }

    fn enforce(&self, check: impl Fn(&mut Checker) -> Option<Fault>) -> Result<()> {
        self.settle(check)?.map_or(Ok(()), |fault| Err(self.unsupported(fault)))
    }

    fn named(&mut self, named: &'static Named, constraints: Constraints) -> Result<NodeId> {
        if self.path.is_empty() {
            self.path.push_str(named.name);
        }
        let key = (named.id, constraints.iter().map(|&constraint| ptr::from_ref(constraint)).collect());
        if let Some(&id) = self.types.get(&key) {
            return Ok(id);
        }
        let id = self.rules.add(Node::Union(Vec::new()));
        self.types.insert(key, id);
        let inner = self.rule(named.shape, constraints)?;
        let rule = self.rules[inner].clone();
        let is_scalar = matches!(rule.node, Node::Choice(_) | Node::Text(_) | Node::Number(_));
        if is_scalar || rule.name.is_none() && rule.doc.is_none() && inner > id {
            self.rules[id] = rule;
        } else {
            self.rules[id].node = Node::Union(vec![inner]);
        }
        let own = &mut self.rules[id];
        own.name = Some(named.name.into());
        own.doc = label(named.doc).or(own.doc.take());
        if let Some(fault) = self.unbufferable.get(&inner).cloned() {
            self.unbufferable.insert(id, fault);
        }
        Ok(id)
    }

    /// serde reads untagged, internally tagged and flattened values from a buffer that lacks some types.
    fn refuse_unbufferable(&self) -> Result<()> {
        let mut seen = vec![false; self.rules.ids().len()];
        let mut pending = self.buffered.clone();
        while let Some((id, attribute)) = pending.pop() {
            if std::mem::replace(&mut seen[id.index()], true) {
                continue;
            }
            if let Some((path, what)) = self.unbufferable.get(&id) {
                let reason = format!("under `#[serde({attribute})]` serde cannot read {what}");
                return Err(GrammarError::Unsupported { path: path.clone(), reason });
            }
            pending.extend(self.rules[id].node.children().map(|child| (child, attribute)));
        }
        Ok(())
    }

    fn mark_unbufferable(&mut self, id: NodeId, what: &'static str) {
        self.unbufferable.insert(id, (self.path.clone(), what));
    }

    fn unsupported(&self, reason: impl ToString) -> GrammarError {
        GrammarError::Unsupported { path: self.path.clone(), reason: reason.to_string() }
    }

    fn no_value(&self, reason: &str) -> GrammarError {
        GrammarError::NoValue { path: self.path.clone(), reason: reason.to_owned() }
    }

    /// One rule for the values of all the `options`.
    fn union(&mut self, options: Vec<NodeId>) -> NodeId {
        match options[..] {
            [only] => only,
            _ => self.rules.add(Node::Union(options)),
        }
    }
}

/// Whether `shape` leads to other shapes without end before it opens an array or an object of its own.
fn starts_with_itself(shape: &Shape, depth: usize) -> bool {
    const MAX_WRAPPERS: usize = 256;
    let leads_on = |inner: &Shape| depth == MAX_WRAPPERS || starts_with_itself(inner, depth + 1);
    match shape {
        Shape::Link(link) => leads_on(link()),
        Shape::Named(Named { shape: inner, .. }) | Shape::Constrained(inner, _) | Shape::Option(inner) => {
            leads_on(inner)
        }
        Shape::Struct(owner) => {
            owner.fields.iter().any(|field| field.keys.is_empty() && leads_on(field.shape))
        }
        Shape::Enum(shape) => shape.variants.iter().any(|variant| {
            matches!(variant.tagging, Tagging::Untagged | Tagging::Internal(_))
                && variant.payload.is_some_and(leads_on)
        }),
        _ => false,
    }
}

fn choice(values: impl IntoIterator<Item = Value>) -> Node {
    Node::Choice(values.into_iter().map(|value| Literal { value, doc: None }).collect())
}

fn label(doc: &'static str) -> Option<Label> {
    let doc = doc.trim();
    (!doc.is_empty()).then_some(doc.into())
}
