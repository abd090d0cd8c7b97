//! The trait of types that can be generated, and the partial forms of library types.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::marker::PhantomData;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZero;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use sconce_grammar::shape::Shaped;
use serde_json::Value;

use super::cursor::Cursor;
use super::slot::Slot;
use super::text::Text;
use super::views::{Json, List, Map, Nullable};

/// A type that a model can be asked for. Implement it with [`#[derive(Structured)]`](macro@crate::Structured).
///
/// The [`partial`](crate::partial) module lists each type's partial form.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not `Structured`",
    label = "sconce does not know what this type looks like as JSON",
    note = "add `#[derive(Structured)]` to it",
    note = "for a type from another crate, name a type with the same JSON: `#[structured(as = String)]`"
)]
pub trait Structured: Shaped {
    /// What a [`Slot`] of this type dereferences to, in every state.
    type Partial: Send + Sync + 'static;

    /// Builds the partial form of the value at `at`.
    fn partial(at: &Cursor) -> Self::Partial;
}

/// Gives each type in brackets, with its parameters, one partial form.
macro_rules! partials {
    ($($([$ty:ty $(, $parameter:ident)*])+ => $partial:ty = $build:expr;)*) => {$($(
        impl<$($parameter: 'static),*> Structured for $ty
        where
            Self: Shaped,
        {
            type Partial = $partial;

            fn partial(at: &Cursor) -> Self::Partial {
                $build(at)
            }
        }
    )+)*};
}

partials! {
    [()] [bool] [char] [f32] [f64] => Option<Self> = Cursor::value;
    [String] [Box<str>] [Rc<str>] [Arc<str>] [Cow<'static, str>] [PathBuf] [IpAddr] [Ipv4Addr] [Ipv6Addr]
        => Text = Cursor::text;
    [Option<T>, T] => Nullable<T> = Nullable::new;
    [Vec<T>, T] [VecDeque<T>, T] [LinkedList<T>, T] [BinaryHeap<T>, T] [BTreeSet<T>, T] [HashSet<T, S>, T, S]
    [Box<[T]>, T] [Rc<[T]>, T] [Arc<[T]>, T]
        => List<T> = List::new;
    [BTreeMap<K, V>, K, V] [HashMap<K, V, S>, K, V, S] => Map<V> = Map::new;
    [serde_json::Map<String, Value>] => Map<Value> = Map::new;
    [Value] => Json = Json::new;
}

#[cfg(feature = "chrono")]
partials! {
    [chrono::NaiveDate] [chrono::NaiveTime] [chrono::NaiveDateTime] [chrono::DateTime<chrono::Utc>]
    [chrono::DateTime<chrono::FixedOffset>]
        => Text = Cursor::text;
}

#[cfg(feature = "uuid")]
partials! {
    [uuid::Uuid] => Text = Cursor::text;
}

macro_rules! integers {
    ($($int:ident)*) => {
        partials! { $([$int] [NonZero<$int>])* => Option<Self> = Cursor::value; }
    };
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl<T: ?Sized + 'static> Structured for PhantomData<T> {
    type Partial = Option<()>;

    fn partial(at: &Cursor) -> Option<()> {
        at.value()
    }
}

impl<T: 'static, const N: usize> Structured for [T; N]
where
    Self: Shaped,
{
    type Partial = List<T>;

    fn partial(at: &Cursor) -> List<T> {
        List::new(at)
    }
}

macro_rules! pointers {
    ($($pointer:ident)*) => {$(
        impl<T: Structured> Structured for $pointer<T> {
            type Partial = T::Partial;

            fn partial(at: &Cursor) -> T::Partial {
                T::partial(at)
            }
        }
    )*};
}

pointers!(Box Rc Arc);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Shaped, $($rest: Shaped),*> Structured for ($first, $($rest),*) {
            type Partial = (Slot<$first>, $(Slot<$rest>),*);

            fn partial(at: &Cursor) -> Self::Partial {
                let mut index = 0..;
                let mut next = || Cursor::member(at, index.next().unwrap_or_default());
                (Slot::new(next()), $(Slot::<$rest>::new(next())),*)
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);
