//! Enums in serde's four representations.

use super::structs::{Audit, Empty, Renamed, Sku, Unit};
use super::{Sample, characters, samples};

samples! {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
    #[serde(rename_all = "snake_case")]
    pub(crate) enum Colour {
        /// Warm.
        Red,
        RedOrange,
        #[serde(rename = "grün \"2\"", alias = "green")]
        Green,
    }

    #[serde(rename_all_fields = "camelCase")]
    pub(crate) enum External {
        Unit,
        #[structured(range = 10..20)]
        Newtype(#[proptest(strategy = "10..20u8")] u8),
        Tuple(Colour, i128),
        NoItems(),
        /// Has fields.
        Struct { line_width: Option<f32> },
        #[serde(rename_all = "UPPERCASE")]
        Shouting { is_loud: bool },
        Emptied(#[serde(skip)] ()),
    }

    #[serde(tag = "type", rename_all = "lowercase")]
    pub(crate) enum Internal {
        Start,
        Started { colour: Option<Colour>, weight: f32 },
        Closed(Renamed),
        Boxed(Box<Audit>),
        Merged {
            #[serde(flatten)]
            audit: Audit,
            nested: Colour,
        },
    }

    #[serde(tag = "t", content = "c")]
    pub(crate) enum Adjacent {
        Unit,
        Maybe(Option<Sku>),
        Pair(bool, u128),
        Struct { t: bool, c: Vec<Colour> },
    }

    #[serde(untagged)]
    pub(crate) enum Scalar {
        Nothing,
        Flag(bool),
        Whole(i32),
        Real(f64),
        Text(#[structured(len = ..=3)] #[proptest(regex = ".{0,3}")] String),
        Pair(bool, bool),
    }

    #[serde(untagged)]
    pub(crate) enum Contact {
        Long { name: Sku, age: u8 },
        Short { name: Sku },
        Numbered { name: u8 },
        Tagged(Internal),
    }

    #[serde(untagged)]
    pub(crate) enum OneOrMany {
        One(Box<Renamed>),
        Many(Vec<Renamed>),
        Colours(Vec<Colour>),
    }

    pub(crate) enum Paint {
        Clear,
        Mixed(Colour, Colour),
        #[serde(untagged)]
        Code(Sku),
        #[serde(untagged)]
        Grey { level: u8 },
    }

    /// What serde reads from its buffer, once borrowed and once owned.
    #[serde(untagged)]
    pub(crate) enum Buffered {
        Borrowed(Awkward),
        Owned(Box<Carrier>),
        Nothing(),
    }

    #[serde(tag = "carrier")]
    pub(crate) enum Carrier {
        Of { awkward: Awkward },
    }

    pub(crate) enum Awkward {
        NoItems(),
        NoFields {},
        Emptied(#[serde(skip)] ()),
        Units((), Unit, Empty, [bool; 0]),
        Scalars(char, u64, std::net::Ipv4Addr),
        Keyed(std::collections::BTreeMap<Colour, bool>),
    }

    #[serde(tag = "status")]
    pub(crate) enum Status {
        Open,
        #[serde(skip)]
        #[proptest(skip)]
        #[expect(dead_code, reason = "it is here to be left out")]
        Internal,
        #[serde(other)]
        Unknown,
    }
}

impl Sample for Colour {}
impl Sample for OneOrMany {}
impl Sample for Status {}
impl Sample for Buffered {}

impl Sample for External {
    fn meets_constraints(&self) -> bool {
        !matches!(self, Self::Newtype(..10 | 20..))
    }
}

impl Sample for Internal {
    fn meets_constraints(&self) -> bool {
        match self {
            Self::Boxed(audit) => audit.meets_constraints(),
            Self::Merged { audit, .. } => audit.meets_constraints(),
            Self::Started { weight, .. } => weight.is_finite(),
            Self::Start | Self::Closed(_) => true,
        }
    }
}

impl Sample for Adjacent {
    fn meets_constraints(&self) -> bool {
        !matches!(self, Self::Maybe(Some(sku)) if !sku.meets_constraints())
    }
}

impl Sample for Scalar {
    fn meets_constraints(&self) -> bool {
        !matches!(self, Self::Text(text) if characters(text) > 3)
    }
}

impl Sample for Contact {
    fn meets_constraints(&self) -> bool {
        match self {
            Self::Long { name, .. } | Self::Short { name } => name.meets_constraints(),
            Self::Tagged(inner) => inner.meets_constraints(),
            Self::Numbered { .. } => true,
        }
    }
}

impl Sample for Paint {
    fn meets_constraints(&self) -> bool {
        !matches!(self, Self::Code(sku) if !sku.meets_constraints())
    }
}
