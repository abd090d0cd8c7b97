//! Tests of sconce through its public API.
