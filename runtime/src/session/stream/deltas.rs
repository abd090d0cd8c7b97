//! A stream of the changes between snapshots.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::vec;

use futures::{Stream, StreamExt};

use super::{Update, Updates, blocking};
use crate::error::Result;
use crate::partial::{Delta, Differ, Path, Structured};

/// The [`Delta`]s of one request, from [`Updates::deltas`].
///
/// The first sets the skeleton. The stream ends in the root's [`Delta::Done`] once the value has deserialized, or
/// else in an error. A reader that falls behind gets fewer and larger deltas. Dropping it cancels the request.
#[derive(Debug)]
#[must_use = "dropping it cancels the request"]
pub struct Deltas<T> {
    updates: Updates<T>,
    differ: Differ,
    ready: vec::IntoIter<Delta>,
}

impl<T: Structured> Deltas<T> {
    pub(super) fn new(updates: Updates<T>) -> Self {
        Self { updates, differ: Differ::default(), ready: vec::IntoIter::default() }
    }

    /// The deltas as an iterator that blocks.
    pub fn blocking(self) -> impl Iterator<Item = Result<Delta>> + Send {
        blocking(self)
    }
}

impl<T: Structured> Stream for Deltas<T> {
    type Item = Result<Delta>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            if let Some(delta) = self.ready.next() {
                return Poll::Ready(Some(Ok(delta)));
            }
            match ready!(self.updates.poll_next_unpin(cx)?) {
                Some(Update::Partial(snapshot)) => self.ready = self.differ.advance(&snapshot).into_iter(),
                Some(Update::Done(_)) => return Poll::Ready(Some(Ok(Delta::Done { path: Path::default() }))),
                None => return Poll::Ready(None),
            }
        }
    }
}
