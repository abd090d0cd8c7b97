//! The model side of sconce: the [`Model`] trait that the decode loop drives, the sampler, and a
//! Llama-family decoder on candle. This crate knows nothing about grammars or tokenizers: a constraint
//! reaches it as a bit mask over token ids.
//!
//! | feature | adds |
//! |---|---|
//! | none | [`Model`] and [`Pick`], without candle |
//! | `decoder` | `Decoder`, and `ModelFiles` for a folder |
//! | `hub` (default) | downloads from the Hugging Face Hub |
//! | `cuda`, `metal` | the GPU |

mod error;
mod model;
mod options;
mod sampler;

pub use error::{Error, Result};
pub use model::{CacheId, Caches, Model, Span};
pub use options::{Device, LoadOptions, Precision};
pub use sampler::{Choice, Pick, Sampling};
