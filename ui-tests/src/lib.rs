//! The derive's compile errors, checked with trybuild.
