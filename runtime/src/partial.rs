//! Values that are still being written.

mod fault;
mod lookahead;
mod path;
mod reader;
mod structured;
mod watcher;
mod ways;

pub use fault::Fault;
pub(crate) use fault::deserialize;
pub use path::{Path, Segment};
pub use structured::Structured;
pub(crate) use watcher::Watcher;
