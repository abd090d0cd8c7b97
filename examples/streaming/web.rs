//! Serves a page that takes a text and fills a recipe card over server-sent events.
//!
//! ```sh
//! cargo run --release --example web                                      # then open http://127.0.0.1:3000
//! cargo run --example web -- --script examples/streaming/pancakes.json   # no model
//! ```
//!
//! `--port 0` picks a free port.

mod recipe;

use std::error::Error;
use std::net::Ipv4Addr;
use std::process::ExitCode;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use futures::{Stream, StreamExt};
use recipe::{Cook, SAMPLE};
use serde_json::json;
use tokio::net::TcpListener;

const MAX_BODY_BYTES: usize = 16 * 1024;

#[derive(serde::Deserialize)]
struct Source {
    text: String,
}

/// Sends one event for each delta, or for the error that ends them. When the browser leaves, axum drops the
/// stream, which cancels the request.
async fn fill_card(
    State(cook): State<Cook>,
    Json(source): Json<Source>,
) -> Sse<impl Stream<Item = Result<Event, axum::Error>>> {
    let events = cook.read(&source.text).deltas().then(move |delta| async move {
        if let Some(pause) = cook.pause {
            tokio::time::sleep(pause).await;
        }
        match delta {
            Ok(delta) => Event::default().json_data(delta),
            Err(error) => Event::default().json_data(json!({"op": "error", "message": error.to_string()})),
        }
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}

fn asset(content_type: &'static str, body: &'static str) -> MethodRouter<Cook> {
    let headers =
        [(CONTENT_TYPE, content_type), (CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:")];
    get(async move || (headers, body))
}

#[tokio::main]
async fn serve(cook: Cook, port: u16) -> Result<(), Box<dyn Error>> {
    let app = Router::new()
        .route("/", asset("text/html; charset=utf-8", include_str!("page.html")))
        .route("/page.css", asset("text/css; charset=utf-8", include_str!("page.css")))
        .route("/page.js", asset("text/javascript; charset=utf-8", include_str!("page.js")))
        .route("/sample.txt", asset("text/plain; charset=utf-8", SAMPLE))
        .route("/card", post(fill_card))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(cook);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|error| format!("cannot listen on port {port}: {error}; choose another with `--port`"))?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut args = pico_args::Arguments::from_env();
    let port = args.opt_value_from_str("--port")?.unwrap_or(3000);
    let cook = Cook::from_args(&mut args)?;
    match args.finish().first() {
        Some(extra) => {
            Err(format!("unknown argument {extra:?}; the options are --port, --model and --script").into())
        }
        None => serve(cook, port),
    }
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
