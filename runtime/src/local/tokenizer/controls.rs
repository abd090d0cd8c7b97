//! Keeps a message's text from turning into control tokens.
//!
//! A tokenizer finds `<|im_end|>` anywhere in a prompt, and cannot tell the template's from a user's. So in a
//! message, the first character of each such spelling is swapped for a private-use one, and swapped back once the
//! tokenizer has marked its control tokens. A message with no such spelling is never touched.

use std::collections::{BTreeSet, HashMap, HashSet};

use aho_corasick::AhoCorasick;
use tokenizers::normalizer::Range;
use tokenizers::{
    AddedToken, NormalizedString, Normalizer, NormalizerWrapper, PreTokenizedString, Tokenizer,
};

use super::unusable;
use crate::error::{Error, Result};
use crate::prompt::Chat;

const PRIVATE_USE: std::ops::RangeInclusive<char> = '\u{F0000}'..='\u{10FFFD}';

/// The tokens that structure a conversation, and are not text.
pub(super) struct Controls {
    spellings: HashMap<u32, String>,
    finder: AhoCorasick,
    /// Whether the tokenizer looks for some of them after it has normalized the text.
    found_when_normalized: bool,
}

/// The character that each stand-in took the place of.
#[derive(Default)]
pub(super) struct Disguises(HashMap<char, char>);

impl Controls {
    pub(super) fn find(tokenizer: &Tokenizer, template: &str, stops: &[u32]) -> Result<Self> {
        let mut added = tokenizer.get_added_tokens_decoder();
        added.retain(|id, token| stops.contains(id) || is_control(token, template));
        let found_when_normalized = added.values().any(|token| token.normalized);
        let mut spellings: HashMap<_, _> = added.into_iter().map(|(id, token)| (id, token.content)).collect();
        for &stop in stops {
            spellings.entry(stop).or_insert_with(|| tokenizer.id_to_token(stop).unwrap_or_default());
        }
        let finder =
            AhoCorasick::new(spellings.values().filter(|spelling| !spelling.is_empty())).map_err(unusable)?;
        Ok(Self { spellings, finder, found_when_normalized })
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = u32> {
        self.spellings.keys().copied()
    }

    pub(super) fn spelling(&self, id: u32) -> Option<&str> {
        self.spellings.get(&id).map(String::as_str)
    }

    /// Breaks every spelling of a control token in the messages.
    pub(super) fn disguise(
        &self,
        chat: &mut Chat,
        normalizer: Option<&NormalizerWrapper>,
    ) -> Result<Disguises> {
        let starts: Vec<_> = chat.texts().map(|text| self.starts(text, normalizer)).collect::<Result<_>>()?;
        if starts.iter().all(BTreeSet::is_empty) {
            return Ok(Disguises::default());
        }
        let taken: HashSet<char> = chat.texts().flat_map(|text| text.chars()).collect();
        let mut free = PRIVATE_USE.filter(|character| !taken.contains(character));
        let mut stand_ins = HashMap::new();
        for (text, starts) in chat.texts_mut().zip(starts) {
            let swap = |(offset, character): (usize, char)| match starts.contains(&offset) {
                true => *stand_ins.entry(character).or_insert_with(|| free.next()),
                false => Some(character),
            };
            *text = text.char_indices().map(swap).collect::<Option<_>>().ok_or(Error::InvalidRequest {
                option: "prompt",
                expected: "text that leaves some private-use characters unused",
            })?;
        }
        Ok(Disguises(
            stand_ins.into_iter().filter_map(|(character, stand_in)| Some((stand_in?, character))).collect(),
        ))
    }

    /// The offsets at which the tokenizer could find a control token in `text`.
    fn starts(&self, text: &str, normalizer: Option<&NormalizerWrapper>) -> Result<BTreeSet<usize>> {
        let mut starts: BTreeSet<_> =
            self.finder.find_overlapping_iter(text).map(|found| found.start()).collect();
        // Normalizing can make a spelling out of other characters, as `<s>` out of `＜s＞`.
        if let Some(normalizer) = normalizer.filter(|_| self.found_when_normalized) {
            let mut normal = NormalizedString::from(text);
            normalizer.normalize(&mut normal).map_err(unusable)?;
            let found = self.finder.find_overlapping_iter(normal.get());
            let originals =
                found.filter_map(|found| normal.convert_offsets(Range::Normalized(found.range())));
            starts.extend(originals.map(|original| original.start));
        }
        Ok(starts)
    }
}

impl Disguises {
    /// Puts the messages' own characters back, in the parts of `text` that are not marked as tokens.
    pub(super) fn remove(&self, text: &mut PreTokenizedString) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let restore = |part: &mut NormalizedString| {
            part.map(|character| self.0.get(&character).copied().unwrap_or(character));
            Ok(())
        };
        text.normalize(restore).map_err(unusable)
    }
}

/// Many tokenizers do not mark all of their control tokens as special: Qwen's `<think>` and DeepSeek's
/// `<｜User｜>` are not. Other added tokens, such as runs of spaces and HTML tags, are text.
fn is_control(token: &AddedToken, template: &str) -> bool {
    let spelling = token.content.as_str();
    token.special
        || spelling.starts_with("<|")
        || spelling.starts_with("<｜")
        || spelling.starts_with(['<', '[']) && spelling.ends_with(['>', ']']) && template.contains(spelling)
}
