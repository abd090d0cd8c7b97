//! Benchmarks of sconce beside its peers.
