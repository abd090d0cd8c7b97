//! Generic and recursive types, and free JSON.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use sconce::Structured;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Sample, samples};

fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let objects = btree_map(any::<String>(), inner.clone(), 0..3).prop_map(Value::from_iter);
        prop_oneof![vec(inner, 0..3).prop_map(Value::from), objects]
    })
}

samples! {
    pub(crate) struct Payload {
        #[proptest(strategy = "json()")]
        body: Value,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Structured)]
pub(crate) struct Page<T, const N: usize> {
    #[structured(len = 1..=N)]
    items: Vec<T>,
    pinned: Option<T>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Structured)]
pub(crate) struct Tree<T> {
    value: T,
    #[structured(len = ..=2)]
    children: Vec<Self>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Structured)]
pub(crate) struct Chain {
    next: Option<Box<Chain>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Structured)]
#[serde(tag = "op")]
pub(crate) enum Expression {
    Constant { value: i8 },
    Negate { operand: Box<Expression> },
    Call(Box<Call>),
}

#[derive(Clone, Debug, Serialize, Deserialize, Structured)]
pub(crate) struct Call {
    #[structured(len = 1..=2)]
    arguments: Vec<Expression>,
}

macro_rules! arbitrary {
    ($([$($parameters:tt)*] $ty:ty = $strategy:expr;)*) => {$(
        impl<$($parameters)*> Arbitrary for $ty {
            type Parameters = ();
            type Strategy = BoxedStrategy<Self>;

            fn arbitrary_with((): ()) -> Self::Strategy {
                $strategy.boxed()
            }
        }
    )*};
}

arbitrary! {
    [T: Sample, const N: usize] Page<T, N> =
        (vec(any::<T>(), 1..=N), any::<Option<T>>()).prop_map(|(items, pinned)| Self { items, pinned });
    [] Tree<bool> = any::<bool>().prop_map(|value| Self { value, children: Vec::new() }).prop_recursive(5, 20, 2, |inner| {
        (any::<bool>(), vec(inner, 0..=2)).prop_map(|(value, children)| Self { value, children })
    });
    [] Chain = (0..100).prop_map(|len| (0..len).fold(Self { next: None }, |next, _| Self { next: Some(next.into()) }));
    [] Expression = any::<i8>().prop_map(|value| Self::Constant { value }).prop_recursive(5, 20, 2, |inner| {
        let calls = vec(inner.clone(), 1..=2).prop_map(|arguments| Self::Call(Call { arguments }.into()));
        prop_oneof![calls, inner.prop_map(|operand| Self::Negate { operand: operand.into() })]
    });
}

impl Sample for Payload {}
impl Sample for Chain {}

impl<T: Sample, const N: usize> Sample for Page<T, N> {
    fn meets_constraints(&self) -> bool {
        (1..=N).contains(&self.items.len()) && self.items.iter().chain(&self.pinned).all(T::meets_constraints)
    }
}

impl Sample for Tree<bool> {
    fn meets_constraints(&self) -> bool {
        self.children.len() <= 2 && self.children.iter().all(Self::meets_constraints)
    }
}

impl Sample for Expression {
    fn meets_constraints(&self) -> bool {
        match self {
            Self::Constant { .. } => true,
            Self::Negate { operand } => operand.meets_constraints(),
            Self::Call(call) => {
                (1..=2).contains(&call.arguments.len()) && call.arguments.iter().all(Self::meets_constraints)
            }
        }
    }
}
