//! Sets of arrays: what is demanded at each index, and of the length.

use super::demand::{Demand, Demands, Part, Term};
use crate::rules::Count;

/// The items that `contains` asks for must come within this many places after the tuple and the other such items.
const SEARCHED_PLACES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Arrays<'a> {
    pub(super) prefix: Vec<Demand>,
    pub(super) rest: Demand,
    pub(super) len: Count,
    /// The `uniqueItems` that holds.
    pub(super) unique: Option<Part<'a>>,
}

impl<'a> Arrays<'a> {
    fn unroll(&mut self, len: usize) {
        self.prefix.resize(self.prefix.len().max(len), self.rest);
    }

    fn end_before(&mut self, index: usize) {
        self.len = self.len.and(Count { min: 0, max: Some(index as u32) });
    }

    /// If there is an item at `index`, `term` holds of it.
    pub(super) fn demand_at(&mut self, demands: &mut Demands<'a>, index: usize, term: Term<'a>) {
        self.unroll(index + 1);
        self.prefix[index] = demands.and(self.prefix[index], term);
        if self.prefix[index] == Demand::NOTHING {
            self.end_before(index);
        }
    }

    /// There is an item at `index`, and `term` holds of it.
    pub(super) fn require_at(&mut self, demands: &mut Demands<'a>, index: usize, term: Term<'a>) {
        self.len.min = self.len.min.max(index as u32 + 1);
        self.demand_at(demands, index, term);
    }

    /// `term` holds of the items from `first` on.
    pub(super) fn demand_from(&mut self, demands: &mut Demands<'a>, first: usize, term: Term<'a>) {
        self.unroll(first);
        (first..self.prefix.len()).for_each(|index| self.demand_at(demands, index, term));
        self.rest = demands.and(self.rest, term);
        if self.rest == Demand::NOTHING {
            self.end_before(self.prefix.len());
        }
    }

    /// The demands on the items that every array has.
    pub(super) fn required(&self) -> impl Iterator<Item = Demand> {
        self.prefix.iter().copied().chain([self.rest]).take(self.len.min as usize)
    }

    /// Calls `found` for each placing of the items from `first` on that `term` holds of, of which there are `wanted`.
    ///
    /// It is also told the steps taken, with no placing, so that it can end a search that finds none.
    pub(super) fn place<E>(
        &self,
        demands: &mut Demands<'a>,
        (first, term, wanted): (usize, Term<'a>, Count),
        mut found: impl FnMut(Option<Self>, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let end = self.prefix.len().max(first) + (wanted.min as usize).saturating_sub(1) + SEARCHED_PLACES;
        let mut unfinished = vec![(self.clone(), first, 0)];
        while let Some((mut arrays, next, placed)) = unfinished.pop() {
            if placed >= wanted.min && wanted.contains(placed as usize) {
                let mut done = arrays.clone();
                if wanted.max.is_some() {
                    done.demand_from(demands, next, term.negated());
                }
                found(Some(done), 0)?;
            }
            if placed >= wanted.max.unwrap_or(wanted.min) {
                continue;
            }
            for index in next..end.saturating_sub(wanted.min.saturating_sub(placed + 1) as usize) {
                found(None, 32 + 2 * end)?;
                let mut here = arrays.clone();
                here.require_at(demands, index, term);
                unfinished.extend((!here.len.is_empty()).then_some((here, index + 1, placed + 1)));
                if wanted.max.is_some() {
                    arrays.demand_at(demands, index, term.negated());
                }
            }
        }
        Ok(())
    }
}
