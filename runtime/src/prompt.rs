//! Turns a request and a grammar into the messages that the model reads.

#[cfg(feature = "local")]
mod template;

use sconce_grammar::{Grammar, Source};
#[cfg(feature = "local")]
pub(crate) use template::ChatTemplate;

use crate::error::{Error, Result};
use crate::request::{Request, SchemaPlace};

/// Introduces the grammar in the system message.
fn instruction(grammar: &Grammar) -> &'static str {
    match grammar.source() {
        Source::Json => "Answer with JSON of this type:",
        Source::Regex(_) => "Answer with text that matches this regular expression:",
        Source::Choice(_) => "Answer with exactly one of these:",
        _ => "Answer with text in this grammar:",
    }
}

/// The messages of one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chat {
    /// With none, the model's template may supply its own.
    pub(crate) system: Option<String>,
    pub(crate) user: String,
}

impl Chat {
    /// The request's texts, with the type shown where the request asks.
    pub(crate) fn new(request: &Request, grammar: &Grammar) -> Result<Self> {
        let mut chat = Self { system: request.system.clone(), user: request.prompt.clone() };
        match &request.schema {
            SchemaPlace::Nowhere => {}
            SchemaPlace::System => {
                let lead = chat.system.map(|system| system + "\n\n").unwrap_or_default();
                chat.system = Some(format!("{lead}{}\n{}", instruction(grammar), grammar.describe()));
            }
            SchemaPlace::Marker(marker) => {
                let found = chat.texts_mut().find_map(|text| Some((text.find(marker)?, text)));
                let (start, text) = found.ok_or_else(|| Error::MarkerNotFound { marker: marker.clone() })?;
                text.replace_range(start..start + marker.len(), &grammar.describe());
            }
        }
        Ok(chat)
    }

    /// The text of each message, in order.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        self.system.iter().chain([&self.user])
    }

    /// The text of each message, in order, to change.
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.system.iter_mut().chain([&mut self.user])
    }
}
