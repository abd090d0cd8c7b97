//! The expressions that define the formats, and tests of the tables that are stored for them.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::{env, fs};

use rand::prelude::*;

use super::*;
use crate::pattern::compile;

fn date() -> String {
    let days = [r"(0[13578]|1[02])-31", r"(0[13-9]|1[0-2])-(29|30)", r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])"];
    let fourth = "0[48]|[2468][048]|[13579][26]";
    format!(r"(\d{{4}}-({})|(\d\d({fourth})|(00|{fourth})00)-02-29)", days.join("|"))
}

/// RFC 3339, appendix A.
fn duration() -> String {
    let time = "T(#H(#M(#S)?)?|#M(#S)?|#S)";
    format!("P((#D|#M(#D)?|#Y(#M(#D)?)?)({time})?|{time}|#W)").replace('#', r"\d{1,9}")
}

/// RFC 3986, section 3.2.2.
fn ipv6(ipv4: &str) -> String {
    let last_two = format!("(#:#|{ipv4})");
    let mut forms = vec![format!("(#:){{6}}{last_two}"), format!("::(#:){{5}}{last_two}")];
    for after in 0..=6 {
        let tail = match after {
            0 => String::new(),
            1 => "#".to_owned(),
            _ => format!("(#:){{{}}}{last_two}", after - 2),
        };
        forms.push(format!("((#:){{0,{}}}#)?::{tail}", 6 - after));
    }
    format!("({})", forms.join("|")).replace('#', "[0-9A-Fa-f]{1,4}")
}

/// The characters beyond ASCII that RFC 3987 allows, in the first three planes.
const INTERNATIONAL: &str =
    r"\x{A0}-\x{D7FF}\x{F900}-\x{FDCF}\x{FDF0}-\x{FFEF}\x{10000}-\x{1FFFD}\x{20000}-\x{2FFFD}";

/// RFC 3986, sections 3 and 4.1: a URI and a reference to one. `more` are further unreserved characters.
fn uri(ipv6: &str, more: &str) -> (String, String) {
    let character = |extra: &str| format!(r"([\w.~!$&'()*+,;={more}{extra}-]|%[0-9A-Fa-f]{{2}})");
    let [name, user, first, path, query] = ["", ":", "@", ":@", ":@/?"].map(character);
    let authority = format!(r"({user}*@)?({name}*|\[{ipv6}\])(:\d{{0,5}})?");
    let rooted = format!("//{authority}(/{path}*)*|/({path}+(/{path}*)*)?");
    let ending = format!(r"(\?{query}*)?(#{query}*)?");
    let uri = format!("[A-Za-z][A-Za-z0-9+.-]*:({rooted}|{path}+(/{path}*)*)?{ending}");
    let reference = format!("{uri}|({rooted}|{first}+(/{path}*)*)?{ending}");
    (uri, reference)
}

/// RFC 6570, section 2.
fn uri_template() -> String {
    let (literal, name) = (format!(r"[\w!#$&(-;=?@\[\]~{INTERNATIONAL}]|§"), r"(\w|§)+");
    let variable = format!(r"{name}(\.{name})*(:[1-9]\d{{0,3}}|\*)?");
    format!(r"({literal}|\{{[+#./;?&]?{variable}(,{variable})*\}})*").replace('§', "%[0-9A-Fa-f]{2}")
}

/// The everyday part of ECMA-262's patterns, with groups three deep: no table can count brackets.
fn regex() -> String {
    let escape = r"\\[dDwWsSnrt^$\\.*+?()\[\]{}|/]";
    let class =
        format!(r"\[\^?([a-z]-z|a-[a-y]|[A-Z]-Z|A-[A-Y]|\d-9|[01]-[1-8]|[^\\\[\]^&~-]|{escape}|\\-)+-?\]");
    let ranges: Vec<_> = (0..=9).map(|min| format!("{min},[{min}-9]")).collect();
    let count = format!(r"([*+?]|\{{(\d{{1,3}},?|{}|\d,[1-9]\d\d?)\}})\??", ranges.join("|"));
    let sequence =
        |group: &str| format!(r"([|^$]|([^\\^$.*+?()\[\]{{}}|]|\.|{escape}|{class}{group})({count})?)*");
    (0..3).fold(sequence(""), |inner, _| sequence(&format!(r"|\((\?:)?{inner}\)")))
}

/// Up to 63 characters. Hyphens in third and fourth place would announce Punycode, which no table can check.
fn label() -> String {
    "(@(#{0,2}@|#(@#|-@)#{0,58}@)?)".replace('@', "[A-Za-z0-9]").replace('#', "[A-Za-z0-9-]")
}

/// A pattern cannot also count the characters before the `@`, of which there may be 64.
fn with_short_mailbox(email: &Table) -> Table {
    let step = |&(state, mailbox): &(_, Option<u8>), byte| {
        let mailbox = mailbox.filter(|_| byte != b'@').map(|len| len + 1);
        email.step(state, byte).filter(|_| mailbox <= Some(64)).map(|next| (next, mailbox))
    };
    let classes = email.parts().0.try_into().unwrap();
    Table::explore(classes, (Table::START, Some(0)), step, |&(state, _)| email.accepts(state), 1 << 16)
        .unwrap()
}

fn definitions() -> Vec<(&'static str, String)> {
    let (date, label) = (date(), label());
    let clock = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?";
    let offset = r"(Z|[+-]([01]\d|2[0-3]):[0-5]\d)";
    let octet = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
    let ipv4 = format!(r"({octet}\.){{3}}{octet}");
    let ipv6 = ipv6(&ipv4);
    let atom = r"[\w!#$%&'*+/=?^`{|}~-]+";
    let ((uri, uri_reference), (iri, iri_reference)) = (uri(&ipv6, ""), uri(&ipv6, INTERNATIONAL));
    let pointer = "(/([^~/]|~[01])*)*";
    let uuid = "#{8}-#{4}-#{4}-#{4}-#{12}";
    vec![
        ("time", format!("{clock}{offset}")),
        ("date-time", format!("{date}T{clock}{offset}")),
        ("time-local", clock.to_owned()),
        ("date-time-local", format!("{date}T{clock}")),
        ("date", date),
        ("duration", duration()),
        ("email", format!(r"{atom}(\.{atom})*@{label}(\.{label})+")),
        ("hostname", format!(r"{label}(\.{label})*")),
        ("uri", uri),
        ("uri-reference", uri_reference),
        ("iri", iri),
        ("iri-reference", iri_reference),
        ("uri-template", uri_template()),
        ("json-pointer", pointer.to_owned()),
        ("relative-json-pointer", format!(r"(0|[1-9]\d{{0,8}})(#|{pointer})")),
        ("regex", regex()),
        ("ip", format!("{ipv4}|{ipv6}")),
        ("ipv4", ipv4),
        ("ipv6", ipv6),
        ("uuid", uuid.replace('#', "[0-9A-Fa-f]")),
        ("uuid-lowercase", uuid.replace('#', "[0-9a-f]")),
    ]
}

#[test]
fn stored_tables_are_current() {
    for (name, pattern) in definitions() {
        let table = compile(&pattern, true).unwrap_or_else(|error| panic!("{name}: {error}"));
        let table = if name == "email" { with_short_mailbox(&table) } else { table };
        let (classes, transitions, accepting) = table.parts();
        let built = [&(accepting.len() as u16).to_le_bytes(), classes, accepting, transitions].concat();
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/format/tables/{name}.bin"));
        if env::var_os("SCONCE_BLESS").is_some() {
            fs::write(&path, &built).unwrap();
        }
        assert!(fs::read(&path).unwrap() == built, "{name} is stale: run this test with SCONCE_BLESS=1");
    }
}

#[test]
fn dates_are_exactly_those_of_the_calendar() {
    let ordinary = (0..=13).flat_map(|month| (0..=32).map(move |day| (2023, month, day)));
    for (year, month, day) in ordinary.chain((0..=9999).map(|year| (year, 2, 29))) {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let days = [0, 31, 28 + u32::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0][month];
        let date = format!("{year:04}-{month:02}-{day:02}");
        assert_eq!(DATE.table.matches(date.as_bytes()), (1..=days).contains(&day), "{date}");
    }
}

#[test]
fn addresses_are_exactly_those_that_std_parses() {
    let pieces = ["0", "1", "01", "255", "256", "aB", "ffff", "12345", "1.2.3.4", ""];
    let mut rng = StdRng::seed_from_u64(0);
    let mut valid = [0, 0];
    for _ in 0..50_000 {
        let parts: Vec<_> = (0..rng.random_range(2..=9)).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
        let text = parts.join([".", ":"].choose(&mut rng).unwrap());
        let (is_v4, is_v6) = (text.parse::<Ipv4Addr>().is_ok(), text.parse::<Ipv6Addr>().is_ok());
        let matched = [&IPV4, &IPV6, &IP].map(|format| format.table.matches(text.as_bytes()));
        assert_eq!(matched, [is_v4, is_v6, is_v4 || is_v6], "{text}");
        valid = [valid[0] + u32::from(is_v4), valid[1] + u32::from(is_v6)];
    }
    assert!(valid.iter().all(|&count| count > 10), "{valid:?}");
}

#[test]
fn everyday_values_match_and_near_misses_do_not() {
    let long = "a".repeat(64);
    let (longest_mailbox, overlong_mailbox) = (format!("{long}@a.b"), format!("a{long}@a.b"));
    let cases: [(&Format, &[&str], &[&str]); 7] = [
        (&TIME, &["23:59:59Z", "00:00:00.123+05:30"], &["24:00:00Z", "12:00:00", "12:00Z"]),
        (&LOCAL_DATE_TIME, &["2024-02-29T08:30:00"], &["2024-02-29T08:30:00Z", "2023-02-29T08:30:00"]),
        (&DURATION, &["P3DT4H", "PT90S", "P2W", "P1Y2M3D"], &["P", "PT", "P1W2D", "3D"]),
        (
            &EMAIL,
            &["a.b+c@mail.example.org", &longest_mailbox],
            &["a..b@example.org", "a@example", "@example.org", &overlong_mailbox],
        ),
        (&HOSTNAME, &["localhost", "a-b.example", &long[1..]], &["-a", "a-", "a..b", "ab--c", &long]),
        (&URI, &["https://[::1]:80/a%20b?q=1#top", "urn:isbn:0451450523"], &["/relative", "http://a b"]),
        (&UUID, &["123e4567-E89B-12d3-a456-426614174000"], &["123e4567e89b12d3a456426614174000"]),
    ];
    for (format, good, bad) in cases {
        for text in good.iter().chain(bad) {
            assert_eq!(
                format.table.matches(text.as_bytes()),
                good.contains(text),
                "{}: {text}",
                format.source
            );
        }
    }
}
