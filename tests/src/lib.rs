//! Tests of sconce through its public API.

#[cfg(test)]
mod partial;
