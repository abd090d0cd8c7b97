//! Finds a model's files, in a folder or on the hub, and reads its configuration and weights.

mod config;
mod files;
#[cfg(feature = "hub")]
mod hub;
#[cfg(test)]
mod tests;
mod weights;

use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;

pub(crate) use config::Config;
pub use files::ModelFiles;
pub(crate) use weights::{Stored, Weights};

use crate::{Error, Result};

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).map_err(|error| unreadable(path, error))?;
    serde_json::from_slice(&bytes).map_err(|error| damaged(path, error))
}

fn unreadable(path: &Path, error: std::io::Error) -> Error {
    Error::Io { path: path.to_owned(), reason: error.to_string() }
}

fn damaged(path: &Path, reason: impl Display) -> Error {
    // The hub's cache holds links, and deleting one would only bring the same bytes back.
    match path.canonicalize().ok().filter(|_| path.is_symlink()).zip(path.file_name()) {
        Some((path, name)) => Error::DamagedFile { path, reason: format!("{}: {reason}", name.display()) },
        None => Error::DamagedFile { path: path.to_owned(), reason: reason.to_string() },
    }
}
