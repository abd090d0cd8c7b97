//! The bytes that each of a tokenizer's pieces stands for.

use tokenizers::{DecoderWrapper, Model, ModelWrapper, Tokenizer};

use super::unusable;
use crate::error::Result;

/// SentencePiece writes a space as this.
const SPACE_MARKER: char = '▁';

/// Ids are dense in real tokenizers. This refuses a file that would make a vast, empty table.
const MAX_TOKENS: usize = 1 << 22;

/// How a tokenizer's pieces spell bytes.
#[derive(Default)]
struct Spelling {
    /// Each character stands for one byte, as in GPT-2.
    byte_level: bool,
    /// `<0xC3>` stands for that byte.
    byte_fallback: bool,
    space_marker: Option<char>,
}

/// The bytes of every token, by id. An added token stands for its own text.
pub(super) fn token_bytes(tokenizer: &Tokenizer) -> Result<Vec<Option<Vec<u8>>>> {
    let mut spelling = Spelling::default();
    tokenizer.get_decoder().into_iter().try_for_each(|decoder| spelling.learn(decoder))?;
    if !spelling.byte_level && spelling.space_marker.is_none() {
        return Err(unusable("its decoder is neither byte-level nor SentencePiece"));
    }
    let model = tokenizer.get_model();
    let pieces = model.get_vocab().into_iter().map(|(piece, id)| (id, spelling.bytes(&piece)));
    let added = tokenizer.get_added_tokens_decoder().into_iter();
    let added = added.map(|(id, token)| (id, Some(spelling.text_bytes(&token.content))));

    let mut tokens = Vec::with_capacity(tokenizer.get_vocab_size(false));
    for (id, bytes) in pieces.chain(added) {
        let id = id as usize;
        if id >= MAX_TOKENS {
            return Err(unusable(format!("it has a token with id {id}, and the limit is {MAX_TOKENS}")));
        }
        tokens.resize(tokens.len().max(id + 1), None);
        tokens[id] = bytes.filter(|bytes| !bytes.is_empty());
    }
    if let ModelWrapper::BPE(bpe) = model
        && let Some(unknown) = bpe.get_unk_token().as_ref().and_then(|piece| bpe.token_to_id(piece))
    {
        tokens[unknown as usize] = None;
    }
    Ok(tokens)
}

impl Spelling {
    fn learn(&mut self, decoder: &DecoderWrapper) -> Result<()> {
        match decoder {
            DecoderWrapper::Sequence(steps) => {
                steps.get_decoders().iter().try_for_each(|step| self.learn(step))?
            }
            DecoderWrapper::ByteLevel(_) => self.byte_level = true,
            DecoderWrapper::ByteFallback(_) => self.byte_fallback = true,
            DecoderWrapper::Metaspace(metaspace) => self.space_marker = Some(metaspace.get_replacement()),
            DecoderWrapper::Replace(replace) if replace.content == " " => {
                self.space_marker = Some(SPACE_MARKER)
            }
            // These join pieces, and drop the space that encoding put before the text.
            DecoderWrapper::Fuse(_) | DecoderWrapper::Strip(_) => {}
            _ => return Err(unusable("its decoder rewrites text, so a token has no fixed bytes")),
        }
        Ok(())
    }

    fn bytes(&self, piece: &str) -> Option<Vec<u8>> {
        if self.byte_level {
            piece.chars().map(byte_level_byte).collect()
        } else {
            Some(self.text_bytes(piece))
        }
    }

    fn text_bytes(&self, piece: &str) -> Vec<u8> {
        match (fallback_byte(piece).filter(|_| self.byte_fallback), self.space_marker) {
            (Some(byte), _) => vec![byte],
            (None, Some(marker)) => piece.replace(marker, " ").into_bytes(),
            (None, None) => piece.into(),
        }
    }
}

fn fallback_byte(piece: &str) -> Option<u8> {
    let hex = piece.strip_prefix("<0x")?.strip_suffix('>').filter(|hex| hex.len() == 2)?;
    u8::from_str_radix(hex, 16).ok()
}

/// Printable Latin-1 characters stand for themselves. The other 68 bytes follow in order from U+0100.
fn byte_level_byte(character: char) -> Option<u8> {
    let byte = match u32::from(character) {
        code @ (0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF) => code,
        code @ 0x100..=0x120 => code - 0x100,
        code @ 0x121..=0x142 => code - 0x121 + 0x7F,
        0x143 => 0xAD,
        _ => return None,
    };
    Some(byte as u8)
}
