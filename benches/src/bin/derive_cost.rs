//! What `derive(Structured)` adds to a debug build, beside what `derive(Deserialize)` adds.
//!
//! It writes a crate of 100 ten-field types with 20 patterns under `target/derive-cost`, outside the workspace
//! so that no profile of ours applies, and times full rebuilds of that crate alone.

use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const TYPES: usize = 100;
const ROUNDS: usize = 3;
/// The most that `Structured` may add, as a multiple of what `Deserialize` adds.
const TARGET: f64 = 2.0;

const PATTERNS: [&str; 20] = [
    r"\d{5}(-\d{4})?",
    r"[A-Z]{3}-\d{4}",
    r"[\w.+-]+@[\w-]+(\.[\w-]+)+",
    r"\+?\d{1,3}[ -]?\(?\d{3}\)?[ -]?\d{3}[ -]?\d{4}",
    r"#[0-9a-fA-F]{6}",
    r"[a-z0-9]+(-[a-z0-9]+)*",
    r"\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?",
    r"https?://[^\s/]+(/\S*)?",
    r"[A-Z]{2}\d{2}[A-Z0-9]{11,30}",
    r"([01]\d|2[0-3]):[0-5]\d",
    r"\d{4}-\d{2}-\d{2}",
    r"[A-Z][a-z]+( [A-Z][a-z]+)*",
    r"\$\d{1,3}(,\d{3})*(\.\d{2})?",
    r"[0-9a-f]{40}",
    r"([0-9A-F]{2}:){5}[0-9A-F]{2}",
    r"[a-z]{2}(-[A-Z]{2})?",
    r"97[89]-\d{1,5}-\d{1,7}-\d{1,6}-\d",
    r"@\w{1,15}",
    r"[^\n]+\?",
    r"(?i)[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}",
];

/// Each field's type and constraint. The last two fields of a type are added by [`source`].
const FIELDS: [(&str, &str); 8] = [
    ("String", "len = 1..=80"),
    ("u32", "range = 1..=500"),
    ("f64", ""),
    ("bool", ""),
    ("Option<String>", ""),
    ("Vec<String>", "len = ..=8"),
    ("Option<i64>", ""),
    ("Vec<u8>", ""),
];

fn source(derives: &str) -> Result<String, std::fmt::Error> {
    let attribute = |text: &str| {
        let applies = derives.contains("Structured") && !text.is_empty();
        if applies { format!("#[structured({text})]") } else { String::new() }
    };
    let mut source = String::new();
    for index in 0..TYPES {
        writeln!(source, "/// A record.\n#[derive({derives})]\npub struct Record{index} {{")?;
        for (field, (ty, constraint)) in FIELDS.iter().enumerate() {
            writeln!(source, "/// A field.\n{} pub field{field}: {ty},", attribute(constraint))?;
        }
        let pattern = PATTERNS.get(index).map(|pattern| format!("pattern = {pattern:?}")).unwrap_or_default();
        writeln!(source, "{} pub code: String,", attribute(&pattern))?;
        writeln!(source, "pub related: Vec<Record{}>,\n}}", index / 2)?;
    }
    Ok(source)
}

fn seconds_to_build(project: &Path, source: &str) -> Result<f64, Box<dyn Error>> {
    fs::write(project.join("lib.rs"), source)?;
    let start = Instant::now();
    let mut cargo = Command::new(env!("CARGO"));
    let status =
        cargo.args(["build", "--quiet"]).current_dir(project).env("CARGO_INCREMENTAL", "0").status()?;
    if status.success() { Ok(start.elapsed().as_secs_f64()) } else { Err("the crate did not build".into()) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let project = workspace.join("target/derive-cost");
    fs::create_dir_all(&project)?;
    fs::copy(workspace.join("Cargo.lock"), project.join("Cargo.lock"))?;
    let manifest = r#"
        workspace = {}
        package = { name = "derive-cost", edition = "2024" }
        lib = { path = "lib.rs" }
        [dependencies]
        sconce = { path = "../../runtime", default-features = false }
        serde = { version = "1", features = ["derive"] }
    "#;
    fs::write(project.join("Cargo.toml"), manifest)?;
    seconds_to_build(&project, "")?;

    let sources =
        [source("")?, source("serde::Deserialize")?, source("serde::Deserialize, sconce::Structured")?];
    let mut fastest = [f64::INFINITY; 3];
    for _ in 0..ROUNDS {
        for (source, fastest) in sources.iter().zip(&mut fastest) {
            *fastest = fastest.min(seconds_to_build(&project, source)?);
        }
    }
    let [bare, with_serde, with_both] = fastest;
    let ratio = (with_both - with_serde) / (with_serde - bare);
    println!("{TYPES} types, {} patterns, fastest of {ROUNDS} debug builds", PATTERNS.len());
    println!("no derives           {bare:.2} s");
    println!("Deserialize adds     {:.2} s", with_serde - bare);
    println!("Structured adds      {:.2} s", with_both - with_serde);
    println!("ratio                {ratio:.2} (target: at most {TARGET})");
    if ratio <= TARGET { Ok(()) } else { Err("the derive costs more than its target".into()) }
}
