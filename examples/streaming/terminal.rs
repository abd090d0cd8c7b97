//! Draws a recipe card in the terminal, and fills it in place while the model writes.
//!
//! ```sh
//! cargo run --release --example terminal
//! cargo run --release --example terminal "Toast two slices of bread and butter them. It takes 3 minutes."
//! cargo run --example terminal -- --script examples/streaming/pancakes.json   # no model
//! ```

mod recipe;

use std::error::Error;
use std::process::ExitCode;

use console::{Term, style, truncate_str};
use recipe::{Cook, Recipe, SAMPLE};
use sconce::Update;
use sconce::partial::{Nullable, Slot, State};

fn card(recipe: &Slot<Recipe>) -> Vec<String> {
    let minutes = recipe.minutes.map_or_else(blank, |minutes| format!("{minutes} min"));
    let difficulty = recipe.difficulty.map_or_else(blank, |difficulty| format!("{difficulty:?}"));
    let servings = match &*recipe.servings {
        Nullable::Pending => blank(),
        Nullable::Null => "servings not given".to_owned(),
        Nullable::Some(count) => count.map_or_else(blank, |count| format!("serves {count}")),
    };
    let mut lines = vec![
        style(text(&recipe.title)).bold().to_string(),
        text(&recipe.summary),
        format!("{minutes} · {servings} · {difficulty}"),
    ];
    lines.extend(section("Ingredients", &recipe.ingredients, |_| "•".to_owned()));
    lines.extend(section("Steps", &recipe.steps, |index| format!("{}.", index + 1)));
    lines
}

fn section(heading: &str, items: &Slot<Vec<String>>, marker: fn(usize) -> String) -> Vec<String> {
    let mut lines = vec![String::new(), style(heading).yellow().to_string()];
    lines
        .extend(items.iter().enumerate().map(|(index, item)| format!("  {} {}", marker(index), text(&item))));
    if items.is_pending() {
        lines.push(format!("  {}", blank()));
    }
    lines
}

fn text(slot: &Slot<String>) -> String {
    // A terminal would obey the control characters that a model writes.
    let printable = slot.replace(char::is_control, " ");
    match slot.state() {
        State::Pending => blank(),
        State::Open => format!("{printable}{}", style("▍").yellow()),
        State::Done | State::Omitted => printable,
    }
}

fn blank() -> String {
    style("░░░░░░░░").dim().to_string()
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut args = pico_args::Arguments::from_env();
    let cook = Cook::from_args(&mut args)?;
    let words: Vec<_> = args.finish().iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let source = if words.is_empty() { SAMPLE.to_owned() } else { words.join(" ") };

    let terminal = Term::buffered_stdout();
    let (mut lines, mut drawn) = (Vec::new(), 0);
    for update in cook.read(&source).blocking() {
        let Update::Partial(recipe) = update? else { break };
        lines = card(&recipe);
        if terminal.is_term() {
            // Only lines that neither wrap nor scroll can be drawn over.
            let (rows, columns) = terminal.size();
            let visible = &lines[lines.len().saturating_sub(usize::from(rows).saturating_sub(1))..];
            terminal.clear_last_lines(drawn)?;
            for line in visible {
                terminal.write_line(&truncate_str(line, columns.into(), "…"))?;
            }
            terminal.flush()?;
            drawn = visible.len();
            std::thread::sleep(cook.pause.unwrap_or_default());
        }
    }
    terminal.clear_last_lines(drawn)?;
    terminal.write_line(&lines.join("\n"))?;
    Ok(terminal.flush()?)
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
