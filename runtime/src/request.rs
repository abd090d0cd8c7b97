//! A prompt and the options that go with it.

use sconce_grammar::Layout;
use sconce_model::{Error as ModelError, Sampling};

use crate::error::{Error, Result};

/// A prompt and its options. Wherever one is expected, a `&str` or a `String` will do.
///
/// A setting that is out of range fails the request with [`Error::InvalidRequest`].
///
/// ```
/// let request = sconce::Request::new("How do I make tea?")
///     .system("You are a patient cook.")
///     .max_tokens(200)
///     .temperature(0.7)
///     .seed(1);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Request {
    pub(crate) prompt: String,
    pub(crate) system: Option<String>,
    pub(crate) schema: SchemaPlace,
    pub(crate) layout: Option<Layout>,
    pub(crate) max_tokens: usize,
    pub(crate) sampling: Sampling,
    pub(crate) allow_clipping: bool,
}

/// Where the model is shown the type.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SchemaPlace {
    System,
    Marker(String),
    Nowhere,
}

impl Request {
    /// The token limit of a request that sets none.
    pub const DEFAULT_MAX_TOKENS: usize = 2048;

    /// A request with `prompt` as the user's message, decoded greedily.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self {
            prompt: prompt.into(),
            system: None,
            schema: SchemaPlace::System,
            layout: None,
            max_tokens: Self::DEFAULT_MAX_TOKENS,
            sampling: Sampling::default(),
            allow_clipping: false,
        }
    }

    /// Starts the system message with `text`. The type follows it.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        self.system = Some(text.into());
        self
    }

    /// Limits the value to this many tokens, forced ones included. Reaching it gives [`Error::Clipped`].
    pub fn max_tokens(mut self, tokens: usize) -> Self {
        self.max_tokens = tokens;
        self
    }

    /// Samples at this temperature. The default, 0, always takes the best token that the grammar allows.
    pub fn temperature(mut self, temperature: f32) -> Self {
        self.sampling.temperature = temperature;
        self
    }

    /// Samples from only the `k` best allowed tokens. The default, 0, means all of them.
    pub fn top_k(mut self, k: usize) -> Self {
        self.sampling.top_k = k;
        self
    }

    /// Samples from only the best allowed tokens that hold this share of the probability. The default is 1.
    pub fn top_p(mut self, share: f32) -> Self {
        self.sampling.top_p = share;
        self
    }

    /// Decides every random draw. The default is 0, so vary it to get different samples of one prompt.
    pub fn seed(mut self, seed: u64) -> Self {
        self.sampling.seed = seed;
        self
    }

    /// Shows the type in place of `marker`, and adds nothing to the system message.
    ///
    /// Only the first occurrence is replaced, looking in the system message and then in the prompt.
    /// With none, the request fails with [`Error::MarkerNotFound`].
    pub fn schema_at(mut self, marker: impl Into<String>) -> Self {
        self.schema = SchemaPlace::Marker(marker.into());
        self
    }

    /// Does not show the type to the model. The grammar holds all the same, but answers tend to be worse.
    pub fn without_schema(mut self) -> Self {
        self.schema = SchemaPlace::Nowhere;
        self
    }

    /// Fixes the whitespace of the JSON. By default the model picks one line or indentation.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = Some(layout);
        self
    }

    /// Accepts a shortened value in place of [`Error::Clipped`].
    ///
    /// Enough tokens are kept in reserve to close the value, and the [`Report`](crate::Report) lists what was cut.
    pub fn allow_clipping(mut self) -> Self {
        self.allow_clipping = true;
        self
    }

    /// Refuses settings that are out of range.
    pub(crate) fn validate(&self) -> Result<()> {
        if matches!(&self.schema, SchemaPlace::Marker(marker) if marker.is_empty()) {
            return Err(Error::InvalidRequest {
                option: "schema_at",
                expected: "a marker that is not empty",
            });
        }
        self.sampling.validate().map_err(|error| match error {
            ModelError::InvalidOption { option, expected } => Error::InvalidRequest { option, expected },
            other => other.into(),
        })
    }
}

impl From<&str> for Request {
    fn from(prompt: &str) -> Self {
        Self::new(prompt)
    }
}

impl From<String> for Request {
    fn from(prompt: String) -> Self {
        Self::new(prompt)
    }
}

impl From<&String> for Request {
    fn from(prompt: &String) -> Self {
        Self::new(prompt)
    }
}

/// For the items of a borrowed list of prompts.
impl From<&&str> for Request {
    fn from(prompt: &&str) -> Self {
        Self::new(*prompt)
    }
}

impl From<&Request> for Request {
    fn from(request: &Request) -> Self {
        request.clone()
    }
}
