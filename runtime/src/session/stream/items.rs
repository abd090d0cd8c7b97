//! A stream of the finished items of one list, as real values.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::{Stream, StreamExt};

use super::{Update, Updates, blocking};
use crate::error::Result;
use crate::partial::{List, Slot, Structured};

/// The items of one list, from [`Updates::items`].
///
/// It ends once the whole value has been accepted, or else in an error, which may come after the last item.
/// Dropping it cancels the request.
#[derive(Debug)]
#[must_use = "dropping it cancels the request"]
pub struct Items<T, I> {
    updates: Updates<T>,
    pick: fn(&Slot<T>) -> &List<I>,
    newest: Option<List<I>>,
    taken: usize,
}

impl<T: Structured, I: Structured> Items<T, I> {
    pub(super) fn new(updates: Updates<T>, pick: fn(&Slot<T>) -> &List<I>) -> Self {
        Self { updates, pick, newest: None, taken: 0 }
    }

    /// The items as an iterator that blocks.
    pub fn blocking(self) -> impl Iterator<Item = Result<I>> + Send {
        blocking(self)
    }
}

impl<T: Structured, I: Structured> Stream for Items<T, I> {
    type Item = Result<I>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            // An item that its `Deserialize` refuses holds back the rest, and then fails the whole value.
            if let Some(item) = self.newest.as_ref().and_then(|list| list.get(self.taken)?.value()) {
                self.taken += 1;
                return Poll::Ready(Some(Ok(item)));
            }
            match ready!(self.updates.poll_next_unpin(cx)?) {
                Some(Update::Partial(snapshot)) => self.newest = Some((self.pick)(&snapshot).clone()),
                Some(Update::Done(_)) | None => return Poll::Ready(None),
            }
        }
    }
}
