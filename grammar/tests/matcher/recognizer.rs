//! Random context-free grammars, and a recognizer for them that shares nothing with the parser.
//!
//! It finds where each rule can end from each offset, by iterating until nothing changes.

use rand::prelude::*;

#[derive(Clone)]
enum Expr {
    /// Any one of these bytes.
    Byte(Vec<u8>),
    /// Its spelling in Lark, and what that means. Ignored text may come first.
    Terminal(&'static str, Box<Expr>),
    Rule(usize),
    Sequence(Vec<Expr>),
    Choice(Vec<Expr>),
    Repeat(Box<Expr>, u32, Option<u32>),
}

#[derive(Clone, Copy, PartialEq)]
enum Ignored {
    Nothing,
    Blanks,
    /// And comments from `@` to the end of the line.
    Comments,
}

pub(crate) struct RandomGrammar {
    rules: Vec<Expr>,
    ignored: Ignored,
}

/// Every byte that the grammars treat in some way of its own.
pub(crate) const ALPHABET: &[u8] = b"abcB01[],- \n@\xC3\xA9";

/// Bit `n` stands for offset `n`. The bit after the text's length stands for anywhere past its end.
type Offsets = u128;

fn terminal(rng: &mut StdRng, ignored: Ignored) -> Expr {
    let word = |word: &str| Expr::Sequence(word.bytes().map(|byte| Expr::Byte(vec![byte])).collect());
    let class = |bytes: &str| Expr::Byte(bytes.into());
    let repeat = |item, min, max| Expr::Repeat(Box::new(item), min, max);
    let mut terminals = vec![
        (r#""a""#, word("a")),
        (r#""b""#, word("b")),
        (r#""ab""#, word("ab")),
        (r#""[""#, word("[")),
        (r#""]""#, word("]")),
        (r#"",""#, word(",")),
        (r#""é""#, word("é")),
        (r#""b"i"#, class("bB")),
        (r#""a".."c""#, class("abc")),
        ("/aa*/", repeat(word("a"), 1, None)),
        ("/[ab]+/", repeat(class("ab"), 1, None)),
        ("/(ab)+c?/", Expr::Sequence(vec![repeat(word("ab"), 1, None), repeat(word("c"), 0, Some(1))])),
        (
            "/-?[01]{1,3}/",
            Expr::Sequence(vec![repeat(word("-"), 0, Some(1)), repeat(class("01"), 1, Some(3))]),
        ),
        (r"/\[[a ,@]*\]/", Expr::Sequence(vec![word("["), repeat(class("a ,@"), 0, None), word("]")])),
    ];
    terminals.extend((ignored == Ignored::Nothing).then(|| (r"/[ \n]+/", repeat(class(" \n"), 1, None))));
    let (spelling, meaning) = terminals.swap_remove(rng.random_range(0..terminals.len()));
    Expr::Terminal(spelling, Box::new(meaning))
}

impl RandomGrammar {
    pub(crate) fn new(rng: &mut StdRng) -> Self {
        let ignored = *[Ignored::Nothing, Ignored::Blanks, Ignored::Comments].choose(rng).unwrap();
        let mut grammar = Self { rules: vec![Expr::Rule(0); rng.random_range(1..5)], ignored };
        grammar.rules = grammar.rules.iter().map(|_| grammar.choice(rng, 0)).collect();
        grammar
    }

    fn choice(&self, rng: &mut StdRng, depth: u32) -> Expr {
        let sequence = |rng: &mut StdRng| {
            let len = *[0, 1, 1, 1, 2, 2, 2, 3, 3, 4].choose(rng).unwrap();
            Expr::Sequence((0..len).map(|_| self.item(rng, depth)).collect())
        };
        Expr::Choice((0..rng.random_range(1..4)).map(|_| sequence(rng)).collect())
    }

    fn item(&self, rng: &mut StdRng, depth: u32) -> Expr {
        let atom = match rng.random_range(0..10) {
            0 if depth == 0 => self.choice(rng, 1),
            0..4 => Expr::Rule(rng.random_range(0..self.rules.len())),
            _ => terminal(rng, self.ignored),
        };
        let counts = [(0, Some(1)), (0, None), (1, None), (2, Some(2)), (1, Some(3))];
        match counts.get(rng.random_range(0..20)) {
            Some(&(min, max)) => Expr::Repeat(Box::new(atom), min, max),
            None => atom,
        }
    }

    pub(crate) fn to_lark(&self) -> String {
        let rules = self.rules.iter().enumerate().map(|(index, rule)| format!("r{index}: {}\n", spell(rule)));
        let ignored = match self.ignored {
            Ignored::Nothing => "",
            Ignored::Blanks => "%ignore /[ \\n]/\n",
            Ignored::Comments => "%ignore /[ \\n]+/\n%ignore /@[^\\n]*/\n",
        };
        format!("start: r0\n{}{ignored}", rules.collect::<String>())
    }

    /// Whether `text` starts some sentence, and whether it is one. Comments are not checked for UTF-8.
    pub(crate) fn judge(&self, text: &[u8]) -> (bool, bool) {
        let ends = vec![vec![0; text.len() + 2]; self.rules.len()];
        let mut run = Run { text, ignored: self.ignored, ends };
        loop {
            let from_each = |rule| (0..text.len() + 2).map(|start| run.after(rule, 1 << start)).collect();
            let ends: Vec<Vec<Offsets>> = self.rules.iter().map(from_each).collect();
            if ends == run.ends {
                let ends = run.after_ignored(ends[0][0]) >> text.len();
                return (ends != 0, ends & 1 != 0);
            }
            run.ends = ends;
        }
    }
}

fn spell(expr: &Expr) -> String {
    let joined = |parts: &[Expr], between| parts.iter().map(spell).collect::<Vec<_>>().join(between);
    match expr {
        Expr::Byte(_) => unreachable!("bytes stand only inside terminals"),
        Expr::Terminal(spelling, _) => (*spelling).to_owned(),
        Expr::Rule(index) => format!("r{index}"),
        Expr::Sequence(parts) => joined(parts, " "),
        Expr::Choice(parts) => format!("({})", joined(parts, " | ")),
        Expr::Repeat(item, 0, Some(1)) => format!("[{}]", spell(item)),
        Expr::Repeat(item, min, None) => format!("({}){}", spell(item), if *min == 0 { '*' } else { '+' }),
        Expr::Repeat(item, min, Some(max)) => format!("({})~{min}..{max}", spell(item)),
    }
}

struct Run<'a> {
    text: &'a [u8],
    ignored: Ignored,
    /// For each rule and each start, the ends known so far.
    ends: Vec<Vec<Offsets>>,
}

impl Run<'_> {
    fn map(&self, starts: Offsets, ends_of: impl Fn(usize) -> Offsets) -> Offsets {
        let rest = std::iter::successors(Some(starts), |rest| Some(rest & rest.wrapping_sub(1)));
        rest.take_while(|&rest| rest != 0).fold(0, |all, rest| all | ends_of(rest.trailing_zeros() as usize))
    }

    fn closure(&self, mut reached: Offsets, step: impl Fn(Offsets) -> Offsets) -> Offsets {
        let mut fresh = reached;
        while fresh != 0 {
            fresh = step(fresh) & !reached;
            reached |= fresh;
        }
        reached
    }

    fn after_ignored(&self, starts: Offsets) -> Offsets {
        let ends_of = |start: usize| match (self.text.get(start), self.ignored) {
            (Some(b' ' | b'\n'), Ignored::Blanks | Ignored::Comments) => 2_u128 << start,
            (Some(b'@'), Ignored::Comments) => {
                1 << (start + self.text[start..].iter().take_while(|&&byte| byte != b'\n').count())
            }
            _ => 0,
        };
        self.closure(starts, |starts| self.map(starts, ends_of))
    }

    fn after(&self, expr: &Expr, starts: Offsets) -> Offsets {
        match expr {
            _ if starts == 0 => 0,
            Expr::Byte(bytes) => self.map(starts, |start| match self.text.get(start) {
                Some(byte) => Offsets::from(bytes.contains(byte)) << (start + 1),
                None => 2 << self.text.len(),
            }),
            Expr::Terminal(_, meaning) => self.after(meaning, self.after_ignored(starts)),
            Expr::Rule(rule) => self.map(starts, |start| self.ends[*rule][start]),
            Expr::Sequence(parts) => parts.iter().fold(starts, |at, part| self.after(part, at)),
            Expr::Choice(parts) => parts.iter().fold(0, |all, part| all | self.after(part, starts)),
            Expr::Repeat(item, min, max) => {
                let least = (0..*min).fold(starts, |at, _| self.after(item, at));
                match max {
                    Some(max) => (*min..*max).fold(least, |all, _| all | self.after(item, all)),
                    None => self.closure(least, |at| self.after(item, at)),
                }
            }
        }
    }
}
