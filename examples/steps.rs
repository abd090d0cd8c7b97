//! Prints the steps of a paragraph.

fn main() {}
