//! Languages of strings as static data: the named formats, and the patterns that the derive embeds.
//!
//! The tables in `format/tables` are built from the expressions in `format/tests.rs`. To rebuild them, run
//! `SCONCE_BLESS=1 cargo test -p sconce-grammar format`.

#[cfg(test)]
mod tests;

use crate::Table;

/// A regular language of strings that is ready when the program starts.
#[derive(Debug)]
pub struct Format {
    /// The name of a format, or the text of a pattern.
    pub source: &'static str,
    /// Whether `source` is the name of a format.
    pub named: bool,
    /// Runs over the decoded string.
    pub table: Table,
}

impl Format {
    /// The formats that `#[structured(format = "..")]` may name.
    pub const NAMED: &[&Self] = &[
        &DATE,
        &TIME,
        &DATE_TIME,
        &LOCAL_TIME,
        &LOCAL_DATE_TIME,
        &DURATION,
        &EMAIL,
        &HOSTNAME,
        &IPV4,
        &IPV6,
        &IP,
        &URI,
        &UUID,
    ];

    /// A file holds the number of states as a little-endian `u16`, then the classes, accept flags and transitions.
    const fn stored(name: &'static str, file: &'static [u8]) -> Self {
        let (states, file) = file.split_first_chunk().unwrap();
        let (classes, file) = file.split_first_chunk().unwrap();
        let (accepting, transitions) = file.split_at(u16::from_le_bytes(*states) as usize);
        Self { source: name, named: true, table: Table::from_parts(classes, transitions, accepting) }
    }
}

macro_rules! formats {
    ($($(#[$attribute:meta])* $format:ident = $name:literal in $file:literal;)*) => {$(
        $(#[$attribute])*
        pub(crate) static $format: Format =
            Format::stored($name, include_bytes!(concat!("format/tables/", $file, ".bin")));
    )*};
}

formats! {
    DATE = "date" in "date";
    TIME = "time" in "time";
    DATE_TIME = "date-time" in "date-time";
    LOCAL_TIME = "time-local" in "time-local";
    LOCAL_DATE_TIME = "date-time-local" in "date-time-local";
    DURATION = "duration" in "duration";
    EMAIL = "email" in "email";
    HOSTNAME = "hostname" in "hostname";
    IPV4 = "ipv4" in "ipv4";
    IPV6 = "ipv6" in "ipv6";
    IP = "ip" in "ip";
    URI = "uri" in "uri";
    UUID = "uuid" in "uuid";
    #[cfg(feature = "uuid")]
    LOWERCASE_UUID = "uuid" in "uuid-lowercase";
}
