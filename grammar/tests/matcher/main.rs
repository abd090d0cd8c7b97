//! The matcher and its masks, on rules built by hand and at random.

mod build;
mod cases;
mod oracle;
mod walks;
