//! Lists, arrays, pointers, sets and maps.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::net::Ipv6Addr;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;

use proptest::collection::{btree_map, btree_set, hash_set, vec};
use proptest::prelude::*;

use super::enums::Colour;
use super::structs::Sku;
use super::{Sample, characters, matches, samples};

samples! {
    pub(crate) struct Lists {
        queue: VecDeque<Option<Colour>>,
        linked: LinkedList<bool>,
        heap: BinaryHeap<u8>,
        slice: Box<[i8]>,
    }

    pub(crate) struct BoundedLists {
        #[structured(len = 1..=3, item(len = 1..=4))]
        #[proptest(strategy = "vec(\".{1,4}\", 1..=3)")]
        words: Vec<String>,
        #[structured(len = ..3, item(len = 2, item(range = -1..=1)))]
        #[proptest(strategy = "prop::option::of(vec(vec(prop::option::of(-1..=1i8), 2), 0..3))")]
        grid: Option<Vec<Vec<Option<i8>>>>,
    }

    pub(crate) struct Fixed {
        #[structured(item(range = ..10))]
        #[proptest(strategy = "[..10u8, ..10u8, ..10u8]")]
        digits: [u8; 3],
        none: [bool; 0],
        single: (Colour,),
        mixed: (bool, (char, f32), [Option<bool>; 2]),
    }

    pub(crate) struct Pointers {
        boxed: Box<Colour>,
        counted: Rc<Vec<bool>>,
        shared: Arc<Option<i8>>,
        #[structured(len = ..=2)]
        #[proptest(strategy = "\".{0,2}\".prop_map(Arc::from)")]
        text: Arc<str>,
    }

    pub(crate) struct Sets {
        #[structured(len = 2..)]
        #[proptest(strategy = "btree_set(any::<String>(), 2..5)")]
        words: BTreeSet<String>,
        numbers: HashSet<i64>,
        letters: BTreeSet<char>,
        codes: BTreeSet<Sku>,
    }

    /// Sets that need all, or nearly all, of the values there are.
    pub(crate) struct FullSets {
        #[structured(len = 3)]
        #[proptest(strategy = "hash_set(any::<Colour>(), 3)")]
        colours: HashSet<Colour>,
        #[structured(len = 2)]
        #[proptest(strategy = "btree_set(any::<bool>(), 2)")]
        flags: BTreeSet<bool>,
        #[structured(len = 3.., item(range = -2..=2))]
        #[proptest(strategy = "btree_set((-2..=2i8).prop_filter_map(\"zero\", NonZero::new), 3..=4)")]
        steps: BTreeSet<NonZero<i8>>,
        #[structured(len = 5.., item(pattern = "[a\n]{1,2}"))]
        #[proptest(strategy = "btree_set(\"[a\n]{1,2}\", 5..=6)")]
        words: BTreeSet<String>,
    }

    /// Sets whose items are compared only once they are read.
    pub(crate) struct ComparedSets {
        #[structured(len = 2)]
        #[proptest(strategy = "btree_set(any::<(u8, bool)>(), 2)")]
        pairs: BTreeSet<(u8, bool)>,
        hosts: HashSet<Ipv6Addr>,
    }

    pub(crate) struct Maps {
        by_name: HashMap<String, bool>,
        by_number: BTreeMap<i16, Option<bool>>,
        by_wide_number: BTreeMap<NonZero<u128>, ()>,
        by_colour: BTreeMap<Colour, u8>,
        by_flag: BTreeMap<bool, u8>,
        by_code: BTreeMap<Sku, u8>,
    }

    pub(crate) struct BoundedMaps {
        #[structured(len = 2..=3, key(pattern = "[a-c]"), item(len = 1..))]
        #[proptest(strategy = "btree_map(\"[a-c]\", \".+\", 2..=3)")]
        notes: BTreeMap<String, String>,
        #[structured(len = 3.., key(range = 8..=11))]
        #[proptest(strategy = "btree_map(8..=11u8, any::<bool>(), 3..=4)")]
        hours: BTreeMap<u8, bool>,
    }
}

impl Sample for Lists {}

impl Sample for BoundedLists {
    fn meets_constraints(&self) -> bool {
        let is_row = |row: &Vec<Option<i8>>| {
            row.len() == 2 && row.iter().flatten().all(|cell| (-1..=1).contains(cell))
        };
        (1..=3).contains(&self.words.len())
            && self.words.iter().all(|word| (1..=4).contains(&characters(word)))
            && self.grid.as_ref().is_none_or(|grid| grid.len() < 3 && grid.iter().all(is_row))
    }
}

impl Sample for Fixed {
    fn meets_constraints(&self) -> bool {
        self.digits.iter().all(|&digit| digit < 10)
    }
}

impl Sample for Pointers {
    fn meets_constraints(&self) -> bool {
        characters(&self.text) <= 2
    }
}

impl Sample for Sets {
    fn meets_constraints(&self) -> bool {
        self.words.len() >= 2 && self.codes.iter().all(Sku::meets_constraints)
    }
}

impl Sample for FullSets {
    fn meets_constraints(&self) -> bool {
        self.colours.len() == 3
            && self.flags.len() == 2
            && self.steps.len() >= 3
            && self.steps.iter().all(|step| (-2..=2).contains(&step.get()))
            && self.words.len() >= 5
            && self.words.iter().all(|word| matches("[a\n]{1,2}", word))
    }
}

impl Sample for ComparedSets {
    const MAY_REPEAT: bool = true;

    fn meets_constraints(&self) -> bool {
        self.pairs.len() == 2
    }
}

impl Sample for Maps {
    fn meets_constraints(&self) -> bool {
        self.by_code.keys().all(Sku::meets_constraints)
    }
}

impl Sample for BoundedMaps {
    fn meets_constraints(&self) -> bool {
        (2..=3).contains(&self.notes.len())
            && self.notes.iter().all(|(key, note)| matches("[a-c]", key) && !note.is_empty())
            && self.hours.len() >= 3
            && self.hours.keys().all(|hour| (8..=11).contains(hour))
    }
}
