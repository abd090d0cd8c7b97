//! Prints the steps that a paragraph describes.
//!
//! ```sh
//! cargo run --release --example steps
//! cargo run --release --example steps "Loosen the nuts, jack up the car, then swap the wheel."
//! ```

use std::process::ExitCode;

use sconce::{Session, Structured};

const MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
const PARAGRAPH: &str = "To make tea, boil some water. Put a tea bag in a cup and pour the water over it. Let it \
                         steep for four minutes, then take out the bag. Add milk if you like.";

#[derive(Debug, serde::Deserialize, Structured)]
struct Steps {
    /// One short instruction each.
    #[structured(len = 1..=8)]
    steps: Vec<String>,
}

fn print_steps(paragraph: &str) -> sconce::Result<()> {
    let session = Session::load(MODEL)?;
    let Steps { steps } =
        session.infer(format!("Text: \"{paragraph}\"\n\nWhich steps does the text mention?"))?;
    for (number, step) in (1..).zip(steps) {
        println!("{number}. {step}");
    }
    Ok(())
}

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let paragraph = if words.is_empty() { PARAGRAPH.to_owned() } else { words.join(" ") };
    match print_steps(&paragraph) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
