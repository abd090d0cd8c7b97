//! A constraint that is ready to be matched.

use std::sync::Arc;

use crate::GrammarError;
use crate::json::{Fault, Machine, Program};
use crate::rules::{NodeId, Rules};

/// The whitespace between the parts of a JSON value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// The model picks [`Spaced`](Self::Spaced) or [`Indented`](Self::Indented) in the first non-empty container.
    #[default]
    Auto,
    /// One line, with `", "` and `": "`.
    Spaced,
    /// One item a line, indented by two spaces a level, as `serde_json::to_string_pretty` writes.
    Indented,
    /// No whitespace, as `serde_json::to_string` writes.
    Compact,
    /// Any JSON whitespace inside containers, up to 32 bytes in a row plus 4 for each level of nesting.
    Free,
}

/// A constraint on what a model writes. Clones are cheap and share cached masks.
#[derive(Clone, Debug)]
pub struct Grammar {
    rules: Arc<Rules>,
    root: NodeId,
    program: Arc<Program>,
    layout: Layout,
}

impl Grammar {
    /// The grammar of the values of `root`.
    ///
    /// # Errors
    ///
    /// If some node allows no value, or asks for what masks cannot enforce.
    pub fn from_rules(rules: Rules, root: NodeId) -> Result<Self, GrammarError> {
        match Program::compile(&rules, root) {
            Ok((program, None)) => Ok(Self {
                rules: Arc::new(rules),
                root,
                program: Arc::new(program),
                layout: Layout::default(),
            }),
            Ok((_, Some(Fault { node, reason }))) => {
                Err(GrammarError::NoValue { path: rules.path(root, node), reason })
            }
            Err(Fault { node, reason }) => {
                Err(GrammarError::Unsupported { path: rules.path(root, node), reason })
            }
        }
    }

    /// Whether `text` could be generated, byte for byte, in the grammar's layout.
    pub fn accepts(&self, text: &str) -> bool {
        let mut machine = self.machine();
        machine.push(text.as_bytes()) && machine.is_complete()
    }

    pub(crate) fn machine(&self) -> Machine {
        Machine::new(self.program.clone(), self.layout)
    }

    /// The same values in another layout.
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The layout that values are written in.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The nodes, and the one that stands for the whole value.
    pub fn rules(&self) -> (&Rules, NodeId) {
        (&self.rules, self.root)
    }
}
