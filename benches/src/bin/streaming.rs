//! The reader's work for each token of a stream, and how its time and memory grow with the output.
//!
//! ```sh
//! cargo run --release -p sconce-benches --bin streaming
//! ```
//!
//! Exits with an error if a token takes 2 µs or more, or if a token of the 1 MB output takes over three times
//! the time or the memory of one of the 10 KB output. Quadratic work would take a hundred times.

use std::alloc::System;
use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use sconce::partial::{Parser, Slot};
use sconce::{Request, Structured, Update};
use serde::{Deserialize, Serialize};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const TOKEN_BYTES: usize = 4;
const SIZES: [usize; 2] = [10_000, 1_000_000];
const RUNS: usize = 5;
const MAX_NANOS: f64 = 2_000.0;
const MAX_GROWTH: f64 = 3.0;

#[derive(Default, Deserialize, Serialize, Structured)]
struct Ledger {
    story: String,
    orders: Vec<Order>,
    events: Vec<Event>,
}

#[derive(Deserialize, Serialize, Structured)]
struct Order {
    customer: String,
    quantity: u32,
    price: f64,
    note: Option<String>,
    tags: Vec<String>,
}

#[derive(Deserialize, Serialize, Structured)]
#[serde(tag = "type")]
enum Event {
    Opened { by: String },
    Paid { cents: u64 },
    Closed,
}

/// Adds a little more to a ledger.
type Workload = fn(&mut Ledger, u32);

const WORKLOADS: [(&str, Workload); 3] = [
    ("one string", |ledger, _| ledger.story.push_str("The café's \"quick\" fox jumps over the lazy dog.\n")),
    ("list of structs", |ledger, n| {
        ledger.orders.push(Order {
            customer: format!("Customer number {n}"),
            quantity: n,
            price: f64::from(n) * 0.25,
            note: n.is_multiple_of(2).then(|| "Leave it at the door".into()),
            tags: vec!["fragile".into(), "gift".into()],
        });
    }),
    ("list of enums", |ledger, n| {
        ledger.events.extend([
            Event::Opened { by: format!("Clerk {n}") },
            Event::Paid { cents: n.into() },
            Event::Closed,
        ]);
    }),
];

#[derive(Clone, Copy, Debug)]
enum Reader {
    /// Keeps every snapshot.
    Keeps,
    /// Reads the newest part of every snapshot through its typed fields, and keeps it.
    ReadsAndKeeps,
    /// Keeps every delta.
    Deltas,
}

#[derive(Clone, Copy)]
struct PerToken {
    nanos: f64,
    bytes: f64,
}

fn json(workload: Workload, size: usize) -> serde_json::Result<String> {
    let with = |rounds: u32| {
        let mut ledger = Ledger::default();
        (0..rounds).for_each(|n| workload(&mut ledger, n));
        serde_json::to_string(&ledger)
    };
    with((size * 100 / with(100)?.len()) as u32)
}

fn read_newest(ledger: &Slot<Ledger>) {
    black_box(ledger.story.chars().next_back());
    black_box(ledger.orders.last().map(|order| order.customer.len()));
    black_box(ledger.events.last().map(|event| event.is_some()));
}

/// The median time, with the bytes allocated in all: nothing freed is subtracted.
fn median(mut run: impl FnMut() -> Result<PerToken, Box<dyn Error>>) -> Result<PerToken, Box<dyn Error>> {
    let mut runs = (0..RUNS).map(|_| run()).collect::<Result<Vec<_>, _>>()?;
    runs.sort_by(|a, b| a.nanos.total_cmp(&b.nanos));
    Ok(runs[RUNS / 2])
}

/// Measures `work`, which gives its number of tokens.
fn per_token(work: impl FnOnce() -> Result<usize, Box<dyn Error>>) -> Result<PerToken, Box<dyn Error>> {
    let (region, start) = (Region::new(ALLOCATOR), Instant::now());
    let tokens = work()? as f64;
    let nanos = start.elapsed().as_nanos() as f64 / tokens;
    Ok(PerToken { nanos, bytes: region.change().bytes_allocated as f64 / tokens })
}

/// Reads `json` a token at a time. The final value and dropping what was kept are part of the work.
fn parse(json: &str, reader: Reader) -> Result<PerToken, Box<dyn Error>> {
    per_token(|| {
        let mut parser = Parser::<Ledger>::new()?;
        let (mut snapshots, mut deltas) = (Vec::new(), Vec::new());
        for token in json.as_bytes().chunks(TOKEN_BYTES) {
            if !parser.feed(token)? {
                continue;
            }
            match reader {
                Reader::Keeps => snapshots.push(parser.snapshot()),
                Reader::ReadsAndKeeps => {
                    snapshots.extend(Some(parser.snapshot()).into_iter().inspect(read_newest))
                }
                Reader::Deltas => deltas.extend(parser.take_deltas()),
            }
        }
        black_box((parser.finish()?, snapshots, deltas));
        Ok(json.len().div_ceil(TOKEN_BYTES))
    })
}

/// Drains a real stream whose model has already finished, so that only the reader's side is timed.
fn drain_session(json: &str) -> Result<PerToken, Box<dyn Error>> {
    let session = sconce::testing::scripted(json);
    let request = Request::new("").max_tokens(2 * json.len());
    let updates = session.stream::<Ledger>(request.clone()).every_pass();
    let (_, report) = session.submit::<Ledger>(request).with_report().wait()?;
    per_token(|| {
        let kept: Vec<Update<Ledger>> = updates.blocking().collect::<Result<_, _>>()?;
        black_box(kept);
        Ok(report.usage.output_tokens)
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut met = true;
    println!(
        "| output | reader | ns a token, 10 KB | 1 MB | bytes a token, 10 KB | 1 MB |\n|---|---|---|---|---|---|"
    );
    for (name, workload) in WORKLOADS {
        let (small_json, large_json) = (json(workload, SIZES[0])?, json(workload, SIZES[1])?);
        for reader in [Reader::Keeps, Reader::ReadsAndKeeps, Reader::Deltas] {
            let (small, large) =
                (median(|| parse(&small_json, reader))?, median(|| parse(&large_json, reader))?);
            println!(
                "| {name} | {reader:?} | {:.0} | {:.0} | {:.0} | {:.0} |",
                small.nanos, large.nanos, small.bytes, large.bytes
            );
            met &= small.nanos.max(large.nanos) < MAX_NANOS;
            met &= large.nanos < MAX_GROWTH * small.nanos && large.bytes < MAX_GROWTH * small.bytes;
        }
        let session = median(|| drain_session(&small_json))?;
        println!("| {name} | Keeps, through a session | {:.0} | | {:.0} | |", session.nanos, session.bytes);
        met &= session.nanos < MAX_NANOS;
    }
    if met { Ok(()) } else { Err("a target was missed".into()) }
}
