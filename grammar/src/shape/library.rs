//! The shapes of types from the standard library, serde_json, chrono and uuid.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZero;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::{Int, Integer, List, Map, Shape, Shaped, Text};
use crate::format;
use crate::rules::{Check, Count};

/// Names the type that `item(validate = ..)` hands to its function.
#[diagnostic::on_unimplemented(
    message = "`item(validate = ..)` needs a list, a set or a map, and `{Self}` is not one",
    note = "write `validate = ..` without `item` to check the whole value"
)]
pub trait Collection {
    /// The items of a list or a set, or the values of a map.
    type Item;
}

macro_rules! shapes {
    ($($($ty:ty),+ => $shape:expr;)*) => {$($(
        impl Shaped for $ty {
            const SHAPE: &'static Shape = &$shape;
        }
    )+)*};
}

shapes! {
    () => Shape::Null;
    bool => Shape::Bool;
    f32 => Shape::F32;
    f64 => Shape::F64;
    char => Shape::Text(Text::Char);
    String, Box<str>, Rc<str>, Arc<str>, Cow<'static, str> => Shape::Text(Text::String);
    PathBuf => Shape::Text(Text::Path);
    Ipv4Addr => Shape::Text(Text::Canonical(&format::IPV4));
    Ipv6Addr => Shape::Text(Text::Parsed(&format::IPV6));
    IpAddr => Shape::Text(Text::Parsed(&format::IP));
    Value => Shape::Any;
    serde_json::Map<String, Value> => Shape::Map(Map {
        key: String::SHAPE,
        value: Value::SHAPE,
        distinct: |text| distinct_keys(text, Self::len),
    });
}

#[cfg(feature = "chrono")]
shapes! {
    chrono::NaiveDate => Shape::Text(Text::Canonical(&format::DATE));
    chrono::NaiveTime => Shape::Text(Text::Parsed(&format::LOCAL_TIME));
    chrono::NaiveDateTime => Shape::Text(Text::Parsed(&format::LOCAL_DATE_TIME));
    chrono::DateTime<chrono::Utc>, chrono::DateTime<chrono::FixedOffset>
        => Shape::Text(Text::Parsed(&format::DATE_TIME));
}

#[cfg(feature = "uuid")]
shapes! {
    uuid::Uuid => Shape::Text(Text::Canonical(&format::LOWERCASE_UUID));
}

macro_rules! integers {
    ($($int:ident)*) => {$(
        integers!($int, stringify!($int), $int::MIN, false);
        integers!(NonZero<$int>, concat!("NonZero<", stringify!($int), ">"), NonZero::<$int>::MIN.get(), true, $int);
    )*};
    ($int:ident, $name:expr, $min:expr, $nonzero:expr) => {
        integers!($int, $name, $min, $nonzero, $int);
    };
    ($ty:ty, $name:expr, $min:expr, $nonzero:expr, $int:ident) => {
        shapes! {
            $ty => Shape::Integer(&Integer {
                name: $name,
                min: Int::signed($min as i128),
                max: Int::unsigned($int::MAX as u128),
                nonzero: $nonzero,
            });
        }
    };
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl<T: ?Sized + 'static> Shaped for PhantomData<T> {
    const SHAPE: &'static Shape = &Shape::Null;
}

impl<T: Shaped> Shaped for Option<T> {
    const SHAPE: &'static Shape = &Shape::Option(T::SHAPE);
}

impl<T: Collection> Collection for Option<T> {
    type Item = T::Item;
}

macro_rules! pointers {
    ($($pointer:ident)*) => {$(
        impl<T: Shaped> Shaped for $pointer<T> {
            const SHAPE: &'static Shape = &Shape::link::<T>();
        }

        impl<T: Collection> Collection for $pointer<T> {
            type Item = T::Item;
        }

        lists!([] $pointer<[T]> => None;);
    )*};
}

macro_rules! lists {
    ($([$($bounds:tt)*] $list:ty $(, $hasher:ident)? => $distinct:expr;)*) => {$(
        impl<T: Shaped + $($bounds)*, $($hasher: BuildHasher + Default + 'static)?> Shaped for $list {
            const SHAPE: &'static Shape = &list(&Shape::link::<T>(), Count::ANY, $distinct);
        }

        impl<T, $($hasher)?> Collection for $list {
            type Item = T;
        }
    )*};
}

pointers!(Box Rc Arc);

lists! {
    [] Vec<T> => None;
    [] VecDeque<T> => None;
    [] LinkedList<T> => None;
    [Ord] BinaryHeap<T> => None;
    [Ord] BTreeSet<T> => Some(|text| distinct_items(text, Self::len));
    [Eq + Hash] HashSet<T, S>, S => Some(|text| distinct_items(text, Self::len));
}

// serde reads arrays of up to 32 items.
impl<T: Shaped, const N: usize> Shaped for [T; N]
where
    Self: DeserializeOwned,
{
    const SHAPE: &'static Shape = &list(T::SHAPE, Count::exactly(N as u32), None);
}

impl<T, const N: usize> Collection for [T; N] {
    type Item = T;
}

const fn list(item: &'static Shape, len: Count, distinct: Option<Check>) -> Shape {
    Shape::List(List { item, len, distinct })
}

macro_rules! maps {
    ($([$($bounds:tt)*] $map:ty $(, $hasher:ident)?;)*) => {$(
        impl<K: Shaped + $($bounds)*, V: Shaped, $($hasher: BuildHasher + Default + 'static)?> Shaped for $map {
            const SHAPE: &'static Shape = &Shape::Map(Map {
                key: &Shape::link::<K>(),
                value: &Shape::link::<V>(),
                distinct: |text| distinct_keys(text, Self::len),
            });
        }

        impl<K, V, $($hasher)?> Collection for $map {
            type Item = V;
        }
    )*};
}

maps! {
    [Ord] BTreeMap<K, V>;
    [Eq + Hash] HashMap<K, V, S>, S;
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Shaped, $($rest: Shaped),*> Shaped for ($first, $($rest),*) {
            const SHAPE: &'static Shape = &Shape::Tuple(&[$first::SHAPE, $($rest::SHAPE),*]);
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);

fn distinct_items<C: DeserializeOwned>(text: &str, len: fn(&C) -> usize) -> Result<(), String> {
    let none_merged = len(&read(text)?) == read::<Vec<IgnoredAny>>(text)?.len();
    none_merged.then_some(()).ok_or_else(|| "two items of the set are equal".to_owned())
}

fn distinct_keys<C: DeserializeOwned>(text: &str, len: fn(&C) -> usize) -> Result<(), String> {
    let none_merged = len(&read(text)?) == read::<BTreeMap<String, IgnoredAny>>(text)?.len();
    none_merged.then_some(()).ok_or_else(|| "two keys of the map are equal".to_owned())
}

fn read<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}
