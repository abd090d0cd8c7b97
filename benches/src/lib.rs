//! Benchmarks of sconce beside its peers.

pub mod maskbench;
#[cfg(feature = "masks")]
pub mod masks;
