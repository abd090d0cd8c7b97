//! The incremental JSON reader: turns a text that is still growing into tokens.
//!
//! A reader holds only a position in the caller's text, so a copy of it can look ahead.

use std::borrow::Cow;
use std::ops::Range;

use sconce_grammar::rules::MAX_DEPTH;

/// What a JSON value is, as its first byte tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// One step through a JSON text. Every value gives an `Open` and a `Close`, with its contents between.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token {
    /// A value starts at this offset.
    Open(Kind, usize),
    /// A whole key, with its quotes.
    Key(Range<usize>),
    /// Characters of the open string that stand for themselves.
    Text(Range<usize>),
    /// A character of the open string that was written as an escape.
    Escaped(char),
    /// The innermost open value ends before this offset.
    Close(usize),
}

/// The text is not JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the text is not JSON: expected {expected} at byte {offset}")]
pub(super) struct Malformed {
    expected: &'static str,
    offset: usize,
}

/// `None` when the reader needs more text.
type Progress<T> = Result<Option<T>, Malformed>;

#[derive(Clone, Copy, Debug, Default)]
enum Expect {
    #[default]
    Value,
    /// Right after `[` or `{`.
    FirstMember,
    /// Right after a value.
    Separator,
    Key,
    RestOfKey(usize),
    Colon,
    RestOfString,
    RestOfNumber(Digits),
    RestOfWord(&'static str),
}

/// Where a number stands.
#[derive(Clone, Copy, Debug)]
enum Digits {
    Start,
    Minus,
    Zero,
    Whole,
    Point,
    Fraction,
    E,
    ExponentSign,
    Exponent,
}

impl Digits {
    fn step(self, byte: u8) -> Option<Self> {
        Some(match (self, byte) {
            (Self::Start, b'-') => Self::Minus,
            (Self::Start | Self::Minus, b'0') => Self::Zero,
            (Self::Start | Self::Minus | Self::Whole, b'0'..=b'9') => Self::Whole,
            (Self::Zero | Self::Whole, b'.') => Self::Point,
            (Self::Point | Self::Fraction, b'0'..=b'9') => Self::Fraction,
            (Self::Zero | Self::Whole | Self::Fraction, b'e' | b'E') => Self::E,
            (Self::E, b'+' | b'-') => Self::ExponentSign,
            (Self::E | Self::ExponentSign | Self::Exponent, b'0'..=b'9') => Self::Exponent,
            _ => return None,
        })
    }

    fn may_end(self) -> bool {
        matches!(self, Self::Zero | Self::Whole | Self::Fraction | Self::Exponent)
    }
}

/// The text so far.
#[derive(Clone, Debug, Default)]
pub(super) struct Input {
    pub(super) text: String,
    /// Whether no more will come. Only a number that stands alone needs this to end.
    pub(super) ended: bool,
}

/// A position in an [`Input`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reader {
    at: usize,
    expect: Expect,
    depth: usize,
    /// One bit for each open container, the innermost lowest: set for an object.
    objects: u128,
}

impl Reader {
    /// The next token, or `None` until there is more text.
    pub(super) fn next(&mut self, input: &Input) -> Progress<Token> {
        let bytes = input.text.as_bytes();
        loop {
            match self.expect {
                Expect::RestOfString => return self.string(bytes),
                Expect::RestOfKey(start) => return self.key(bytes, start),
                Expect::RestOfNumber(digits) => return self.number(input, digits),
                Expect::RestOfWord(word) => return self.word(bytes, word),
                _ => {}
            }
            let Some(&byte) = bytes.get(self.at) else { return Ok(None) };
            if matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                self.at += 1;
            } else if let Some(token) = self.punctuation(byte)? {
                return Ok(Some(token));
            }
        }
    }

    /// Whether one whole value has been read.
    pub(super) fn is_done(&self) -> bool {
        self.depth == 0 && matches!(self.expect, Expect::Separator)
    }

    fn punctuation(&mut self, byte: u8) -> Progress<Token> {
        let in_object = self.objects & 1 == 1;
        let (closer, member) = if in_object { (b'}', Expect::Key) } else { (b']', Expect::Value) };
        let (length, next) = match (self.expect, byte) {
            _ if self.is_done() => return Err(self.expected("the end of the text")),
            (Expect::FirstMember | Expect::Separator, _) if byte == closer => {
                self.depth -= 1;
                self.objects >>= 1;
                return Ok(Some(self.close(1)));
            }
            (Expect::FirstMember, _) => (0, member),
            (Expect::Separator, b',') => (1, member),
            (Expect::Separator, _) => return Err(self.expected("a comma or a closing bracket")),
            (Expect::Key, b'"') => (1, Expect::RestOfKey(self.at)),
            (Expect::Key, _) => return Err(self.expected("a key")),
            (Expect::Colon, b':') => (1, Expect::Value),
            (Expect::Colon, _) => return Err(self.expected("a colon")),
            _ => return self.open(byte).map(Some),
        };
        self.at += length;
        self.expect = next;
        Ok(None)
    }

    fn open(&mut self, byte: u8) -> Result<Token, Malformed> {
        let (kind, length, next) = match byte {
            b'{' | b'[' if self.depth == MAX_DEPTH => return Err(self.expected("no deeper nesting")),
            b'{' => (Kind::Object, 1, Expect::FirstMember),
            b'[' => (Kind::Array, 1, Expect::FirstMember),
            b'"' => (Kind::String, 1, Expect::RestOfString),
            b'-' | b'0'..=b'9' => (Kind::Number, 0, Expect::RestOfNumber(Digits::Start)),
            b't' => (Kind::Bool, 0, Expect::RestOfWord("true")),
            b'f' => (Kind::Bool, 0, Expect::RestOfWord("false")),
            b'n' => (Kind::Null, 0, Expect::RestOfWord("null")),
            _ => return Err(self.expected("a value")),
        };
        if matches!(kind, Kind::Object | Kind::Array) {
            self.depth += 1;
            self.objects = self.objects << 1 | u128::from(kind == Kind::Object);
        }
        let start = self.at;
        self.at += length;
        self.expect = next;
        Ok(Token::Open(kind, start))
    }

    fn close(&mut self, length: usize) -> Token {
        self.at += length;
        self.expect = Expect::Separator;
        Token::Close(self.at)
    }

    fn word(&mut self, bytes: &[u8], word: &'static str) -> Progress<Token> {
        match &bytes[self.at..] {
            rest if rest.starts_with(word.as_bytes()) => Ok(Some(self.close(word.len()))),
            rest if word.as_bytes().starts_with(rest) => Ok(None),
            _ => Err(self.expected(word)),
        }
    }

    fn number(&mut self, input: &Input, mut digits: Digits) -> Progress<Token> {
        let bytes = input.text.as_bytes();
        while let Some(next) = bytes.get(self.at).and_then(|&byte| digits.step(byte)) {
            digits = next;
            self.at += 1;
        }
        self.expect = Expect::RestOfNumber(digits);
        if self.at == bytes.len() && !(input.ended && self.depth == 0) {
            Ok(None)
        } else if digits.may_end() {
            Ok(Some(self.close(0)))
        } else {
            Err(self.expected("a digit"))
        }
    }

    fn key(&mut self, bytes: &[u8], start: usize) -> Progress<Token> {
        while let Some(token) = self.string(bytes)? {
            if let Token::Close(end) = token {
                self.expect = Expect::Colon;
                return Ok(Some(Token::Key(start..end)));
            }
        }
        Ok(None)
    }

    fn string(&mut self, bytes: &[u8]) -> Progress<Token> {
        let rest = &bytes[self.at..];
        let plain = rest.iter().take_while(|&&byte| byte >= b' ' && byte != b'"' && byte != b'\\').count();
        if plain > 0 {
            self.at += plain;
            return Ok(Some(Token::Text(self.at - plain..self.at)));
        }
        let (escaped, length) = match rest {
            [] | [b'\\'] => return Ok(None),
            [b'"', ..] => return Ok(Some(self.close(1))),
            [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (char::from(*byte), 2),
            [b'\\', b'b', ..] => ('\u{8}', 2),
            [b'\\', b'f', ..] => ('\u{c}', 2),
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b't', ..] => ('\t', 2),
            [b'\\', b'u', ..] => match self.unicode_escape(rest)? {
                Some(escape) => escape,
                None => return Ok(None),
            },
            _ => return Err(self.expected("a printable character or an escape")),
        };
        self.at += length;
        Ok(Some(Token::Escaped(escaped)))
    }

    /// The character and length of a `\u` escape, which may be a surrogate pair.
    fn unicode_escape(&self, rest: &[u8]) -> Progress<(char, usize)> {
        let Some(first) = self.code_unit(rest)? else { return Ok(None) };
        if let Some(character) = char::from_u32(first.into()) {
            return Ok(Some((character, 6)));
        }
        let Some(second) = self.code_unit(&rest[6..])? else { return Ok(None) };
        match char::decode_utf16([first, second]).next() {
            Some(Ok(character)) => Ok(Some((character, 12))),
            _ => Err(self.expected("a whole surrogate pair")),
        }
    }

    fn code_unit(&self, escape: &[u8]) -> Progress<u16> {
        let mut unit = 0;
        for (position, &byte) in escape.iter().take(6).enumerate() {
            match (position, byte, char::from(byte).to_digit(16)) {
                (0, b'\\', _) | (1, b'u', _) => {}
                (2.., _, Some(digit)) => unit = unit << 4 | digit as u16,
                _ => return Err(self.expected("a whole `\\u` escape")),
            }
        }
        Ok((escape.len() >= 6).then_some(unit))
    }

    fn expected(&self, expected: &'static str) -> Malformed {
        Malformed { expected, offset: self.at }
    }
}

/// The contents of a string or key that a [`Reader`] has accepted.
pub(super) fn unquote(quoted: &str) -> Cow<'_, str> {
    if quoted.contains('\\') {
        Cow::Owned(serde_json::from_str(quoted).expect("the reader checked the escapes"))
    } else {
        Cow::Borrowed(&quoted[1..quoted.len() - 1])
    }
}
