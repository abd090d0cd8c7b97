//! Reads ahead through a value that could be several nodes, such as an enum's variants, until one is left.
//!
//! Nothing is shown or validated meanwhile, so no variant is ever retracted. The watcher then reads the
//! same text once more, knowing what it is.

use std::sync::Arc;

use sconce_grammar::rules::{Node, NodeId, Rules};

use super::reader::{Input, Kind, Malformed, Reader, Token, unquote};
use super::ways::{Way, Ways, find_property, fits_scalar, item_rule};

/// The search for the way that one value takes.
#[derive(Debug)]
pub(super) struct Lookahead {
    reader: Reader,
    /// The value, then the open values inside it.
    levels: Vec<Level>,
}

/// What is known of the value's way.
pub(super) enum Verdict {
    Undecided,
    Taken(Arc<Way>),
    NoneFits,
}

#[derive(Debug)]
struct Level {
    start: usize,
    members: usize,
    candidates: Vec<Candidate>,
}

#[derive(Debug)]
struct Candidate {
    /// The rule that a candidate one level up expects here.
    rule: NodeId,
    way: Arc<Way>,
    /// The rule that this candidate expects of the member being read.
    member: Option<NodeId>,
    required_seen: usize,
}

impl Lookahead {
    /// Starts on the value of `rule` whose opening `reader` has just read.
    pub(super) fn new(
        reader: Reader,
        (kind, start): (Kind, usize),
        rule: NodeId,
        rules: &Rules,
        ways: &mut Ways,
    ) -> Self {
        Self { reader, levels: vec![Level::new(&[rule], (kind, start), rules, ways)] }
    }

    pub(super) fn decide(
        &mut self,
        input: &Input,
        rules: &Rules,
        ways: &mut Ways,
    ) -> Result<Verdict, Malformed> {
        while self.levels[0].candidates.len() > 1 {
            let Some(token) = self.reader.next(input)? else { return Ok(Verdict::Undecided) };
            let (level, outer) = self.levels.split_last_mut().expect("the first level is never removed");
            match token {
                Token::Text(_) | Token::Escaped(_) => {}
                Token::Key(quoted) => level.expect_key(&input.text[quoted], rules, ways),
                Token::Open(kind, start) => {
                    let expected = level.expect_member(rules);
                    self.levels.push(Level::new(&expected, (kind, start), rules, ways));
                }
                Token::Close(end) => {
                    level.expect_end(&input.text[level.start..end], rules);
                    let Some(parent) = outer.last_mut() else { break };
                    let fitted = |member| level.candidates.iter().any(|candidate| candidate.rule == member);
                    parent.candidates.retain(|candidate| candidate.member.is_some_and(fitted));
                    self.levels.pop();
                }
            }
        }
        // If several fit to the end, serde takes the first too.
        let first = self.levels[0].candidates.first();
        Ok(first.map_or(Verdict::NoneFits, |candidate| Verdict::Taken(Arc::clone(&candidate.way))))
    }
}

impl Level {
    fn new(expected: &[NodeId], (kind, start): (Kind, usize), rules: &Rules, ways: &mut Ways) -> Self {
        let mut candidates = Vec::new();
        for &rule in expected {
            let candidate =
                |way: &Arc<Way>| Candidate { rule, way: way.clone(), member: None, required_seen: 0 };
            candidates.extend(ways.of(rules, rule, kind).map(candidate));
        }
        Self { start, members: 0, candidates }
    }

    fn expect_key(&mut self, quoted: &str, rules: &Rules, ways: &mut Ways) {
        let key = unquote(quoted);
        self.candidates.retain_mut(|candidate| {
            let Node::Object(object) = &rules[candidate.way.node].node else { return false };
            candidate.member = if let Some(index) = find_property(object, &key, self.members) {
                candidate.required_seen += usize::from(object.properties[index].required);
                Some(object.properties[index].value)
            } else {
                ways.of_key(rules, object, quoted).map(|(_, value)| value)
            };
            candidate.member.is_some()
        });
    }

    /// The rules of the member that opens. Each counts once, so that recursive unions cannot multiply.
    fn expect_member(&mut self, rules: &Rules) -> Vec<NodeId> {
        self.candidates.retain_mut(|candidate| {
            if let Node::Array(array) = &rules[candidate.way.node].node {
                candidate.member = item_rule(array, self.members);
            }
            candidate.member.is_some()
        });
        self.members += 1;
        let mut expected: Vec<_> = self.candidates.iter().filter_map(|candidate| candidate.member).collect();
        expected.sort_unstable();
        expected.dedup();
        expected
    }

    fn expect_end(&mut self, json: &str, rules: &Rules) {
        self.candidates.retain(|candidate| match &rules[candidate.way.node].node {
            Node::Array(array) => array.len.contains(self.members),
            Node::Object(object) => {
                candidate.required_seen
                    >= object.properties.iter().filter(|property| property.required).count()
                    && object.len.contains(self.members)
            }
            scalar => fits_scalar(scalar, json),
        });
    }
}
