//! What the terminal and the web example share: the type they fill, and the model that fills it.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use sconce::{Request, Session, Structured, Updates};

const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// The text that is read when none is given.
pub(crate) const SAMPLE: &str = "These lemon pancakes are an easy breakfast for 4 people, ready in 20 minutes. \
    Whisk 200 g of flour with 2 eggs and 300 ml of milk. Stir in the zest of a lemon. Fry thin rounds in butter \
    until golden, and serve them with honey.";

/// A recipe card.
#[derive(Debug, serde::Deserialize, Structured)]
#[expect(dead_code, reason = "both examples draw from snapshots, and the last snapshot is the whole value")]
pub(crate) struct Recipe {
    /// The name of the dish.
    #[structured(len = 1..=60)]
    pub(crate) title: String,
    /// One sentence about it.
    #[structured(len = 1..=160)]
    pub(crate) summary: String,
    /// How long it takes.
    pub(crate) minutes: u16,
    /// How many people it feeds, if the text says.
    pub(crate) servings: Option<u16>,
    pub(crate) difficulty: Difficulty,
    /// Only those that the text names, each once.
    #[structured(len = 1..=10, item(len = 1..=60))]
    pub(crate) ingredients: Vec<String>,
    /// One short instruction each.
    #[structured(len = 1..=8, item(len = 1..=160))]
    pub(crate) steps: Vec<String>,
}

#[derive(Clone, Copy, Debug, serde::Deserialize, Structured)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Difficulty {
    Easy,
    Medium,
    Hard,
}

/// A real model, or a scripted one that is slowed down so that it can be watched.
#[derive(Clone)]
pub(crate) struct Cook {
    session: Session,
    /// How long to pause after each update.
    pub(crate) pause: Option<Duration>,
}

impl Cook {
    /// Takes `--script FILE`, a JSON answer to replay, or else `--model`, a hub id or a folder.
    pub(crate) fn from_args(args: &mut pico_args::Arguments) -> Result<Self, Box<dyn Error>> {
        if let Some(file) = args.opt_value_from_str::<_, PathBuf>("--script")? {
            let script = std::fs::read_to_string(&file)
                .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
            let session = sconce::testing::scripted(script);
            return Ok(Self { session, pause: Some(Duration::from_millis(15)) });
        }
        let model: String = args.opt_value_from_str("--model")?.unwrap_or_else(|| DEFAULT_MODEL.into());
        #[cfg(feature = "models")]
        return Ok(Self { session: Session::load(model)?, pause: None });
        #[cfg(not(feature = "models"))]
        Err(format!("loading {model} needs the `models` feature; turn it on, or pass `--script FILE`").into())
    }

    pub(crate) fn read(&self, text: &str) -> Updates<Recipe> {
        let request = Request::new(format!("Extract the recipe from this text.\n\n{text}")).max_tokens(1000);
        let updates = self.session.stream(request);
        if self.pause.is_some() { updates.every_pass() } else { updates }
    }
}
