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
    /// The most characters. A table that counted them would be large.
    pub max_len: Option<u32>,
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

    /// A pattern, with the table that was compiled from it.
    pub const fn pattern(source: &'static str, table: Table) -> Self {
        Self { source, named: false, table, max_len: None }
    }

    /// A file holds the number of states as a little-endian `u16`, then the classes, accept flags and transitions.
    const fn stored(source: &'static str, file: &'static [u8], max_len: Option<u32>) -> Self {
        let (states, file) = file.split_first_chunk().unwrap();
        let (classes, file) = file.split_first_chunk().unwrap();
        let (accepting, transitions) = file.split_at(u16::from_le_bytes(*states) as usize);
        Self { source, named: true, table: Table::from_parts(classes, transitions, accepting), max_len }
    }
}

macro_rules! formats {
    ($($format:ident = $name:literal, $max_len:expr;)*) => {$(
        pub(crate) static $format: Format =
            Format::stored($name, include_bytes!(concat!("format/tables/", $name, ".bin")), $max_len);
    )*};
}

formats! {
    DATE = "date", None;
    TIME = "time", None;
    DATE_TIME = "date-time", None;
    LOCAL_TIME = "time-local", None;
    LOCAL_DATE_TIME = "date-time-local", None;
    DURATION = "duration", None;
    EMAIL = "email", Some(254);
    HOSTNAME = "hostname", Some(253);
    IPV4 = "ipv4", None;
    IPV6 = "ipv6", None;
    IP = "ip", None;
    URI = "uri", None;
    UUID = "uuid", None;
}

// The other formats of JSON Schema.
#[cfg(feature = "matcher")]
formats! {
    URI_REFERENCE = "uri-reference", None;
    IRI = "iri", None;
    IRI_REFERENCE = "iri-reference", None;
    URI_TEMPLATE = "uri-template", None;
    JSON_POINTER = "json-pointer", None;
    RELATIVE_JSON_POINTER = "relative-json-pointer", None;
    REGEX = "regex", None;
}

/// One spelling for each value, so that masks can keep the items of a set apart.
#[cfg(feature = "uuid")]
pub(crate) static LOWERCASE_UUID: Format =
    Format::stored("uuid", include_bytes!("format/tables/uuid-lowercase.bin"), None);
