//! The expressions that define the formats, and the test that the stored tables are built from them.

use std::path::Path;
use std::{env, fs};

use crate::pattern::compile;

fn date() -> String {
    let any_year =
        r"(0[13578]|1[02])-(0[1-9]|[12]\d|3[01])|(0[469]|11)-(0[1-9]|[12]\d|30)|02-(0[1-9]|1\d|2[0-8])";
    let fourth = "0[48]|[2468][048]|[13579][26]";
    format!(r"(\d{{4}}-({any_year})|(\d\d({fourth})|(00|{fourth})00)-02-29)")
}

fn duration() -> String {
    let time = r"T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)";
    format!(r"P((\d+D|\d+M(\d+D)?|\d+Y(\d+M(\d+D)?)?)({time})?|{time}|\d+W)").replace(r"\d+", r"\d{1,9}")
}

/// RFC 3986, section 3.2.2.
fn ipv6(ipv4: &str) -> String {
    let group = "[0-9A-Fa-f]{1,4}";
    let last_two = format!("({group}:{group}|{ipv4})");
    let mut forms = vec![format!("({group}:){{6}}{last_two}")];
    for after in 0..=7 {
        let head =
            if after == 7 { String::new() } else { format!("(({group}:){{0,{}}}{group})?", 6 - after) };
        let tail = match after {
            0 => String::new(),
            1 => group.to_owned(),
            _ => format!("({group}:){{{}}}{last_two}", after - 2),
        };
        forms.push(format!("{head}::{tail}"));
    }
    format!("({})", forms.join("|"))
}

/// RFC 3986, section 3, without IP literals in brackets.
fn uri() -> String {
    let character = |extra: &str| format!(r"([\w.~!$&'()*+,;={extra}-]|%[0-9A-Fa-f]{{2}})");
    let (host, user, path, query) = (character(""), character(":"), character(":@"), character(":@/?"));
    let hierarchy = format!(
        r"//({user}*@)?{host}*(:\d{{1,4}}|:[1-5]\d{{4}}|:6[0-4]\d{{3}})?(/{path}*)*|/?({path}+(/{path}*)*)?"
    );
    format!(r"[A-Za-z][A-Za-z0-9+.-]*:({hierarchy})(\?{query}*)?(#{query}*)?")
}

fn definitions() -> Vec<(&'static str, String)> {
    let date = date();
    let clock = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?";
    let offset = r"(Z|[+-]([01]\d|2[0-3]):[0-5]\d)";
    let octet = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
    let ipv4 = format!(r"({octet}\.){{3}}{octet}");
    let ipv6 = ipv6(&ipv4);
    let atom = r"[\w!#$%&'*+/=?^`{|}~-]+";
    let uuid = "H{8}-H{4}-H{4}-H{4}-H{12}";
    let label = "[A-Za-z0-9]+(-[A-Za-z0-9]+)*";
    vec![
        ("time", format!("{clock}{offset}")),
        ("date-time", format!("{date}T{clock}{offset}")),
        ("time-local", clock.to_owned()),
        ("date-time-local", format!("{date}T{clock}")),
        ("date", date),
        ("duration", duration()),
        ("email", format!(r"{atom}(\.{atom})*@{label}(\.{label})+")),
        ("hostname", format!(r"{label}(\.{label})*")),
        ("ip", format!("{ipv4}|{ipv6}")),
        ("ipv4", ipv4),
        ("ipv6", ipv6),
        ("uri", uri()),
        ("uuid", uuid.replace('H', "[0-9A-Fa-f]")),
        ("uuid-lowercase", uuid.replace('H', "[0-9a-f]")),
    ]
}

#[test]
fn stored_tables_are_current() {
    for (name, pattern) in definitions() {
        let table = compile(&pattern, true).unwrap_or_else(|error| panic!("{name}: {error}"));
        let (classes, transitions, accepting) = table.parts();
        let built = [&(accepting.len() as u16).to_le_bytes(), classes, accepting, transitions].concat();
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/format/tables/{name}.bin"));
        if env::var_os("SCONCE_BLESS").is_some() {
            fs::write(&path, &built).unwrap();
        }
        assert!(fs::read(&path).unwrap() == built, "{name} is stale: run this test with SCONCE_BLESS=1");
    }
}
