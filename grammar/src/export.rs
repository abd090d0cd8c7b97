//! A grammar in other notations: JSON Schema for programs, and a type for the model to read.

mod describe;
mod schema;
mod text;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::rules::{Node, NodeId, Rules};

/// A choice with more options than this is worth a definition if it is used twice.
const FEW_OPTIONS: usize = 4;

/// The nodes that are written once under a name, because they recur or are used in several places.
struct Definitions {
    /// In the order they are first met.
    nodes: Vec<NodeId>,
    names: FxHashMap<NodeId, String>,
}

impl Definitions {
    fn find(rules: &Rules, root: NodeId) -> Self {
        let mut search = Search { rules, met: Vec::new(), uses: FxHashMap::default(), path: Vec::new() };
        search.visit(root);
        let nodes: Vec<_> = search.met.into_iter().filter(|node| search.uses[node] > 1).collect();
        let mut used = FxHashSet::default();
        let mut name = |node: NodeId| {
            let base = rules[node].name.as_deref().unwrap_or("Value");
            let base = base.replace(|c: char| !c.is_alphanumeric(), "_");
            let numbered =
                (1..).map(|number| if number == 1 { base.clone() } else { format!("{base}{number}") });
            numbered.into_iter().find(|name| used.insert(name.clone())).unwrap_or(base)
        };
        Self { names: nodes.iter().map(|&node| (node, name(node))).collect(), nodes }
    }
}

struct Search<'a> {
    rules: &'a Rules,
    met: Vec<NodeId>,
    uses: FxHashMap<NodeId, u32>,
    /// The nameless lists and unions entered since the last node that can be defined.
    path: Vec<NodeId>,
}

impl Search<'_> {
    fn visit(&mut self, node: NodeId) {
        let rule = &self.rules[node];
        let can_be_defined = match &rule.node {
            Node::Text(_) | Node::Number(_) => false,
            Node::Choice(options) => options.len() > FEW_OPTIONS,
            Node::Object(object) if !object.properties.is_empty() => true,
            _ => rule.name.is_some() || self.path.contains(&node) || self.uses.contains_key(&node),
        };
        if !can_be_defined {
            self.path.push(node);
            rule.node.children().for_each(|child| self.visit(child));
            self.path.pop();
            return;
        }
        let uses = self.uses.entry(node).or_default();
        *uses += 1;
        if *uses == 1 {
            self.met.push(node);
            let outer = std::mem::take(&mut self.path);
            rule.node.children().for_each(|child| self.visit(child));
            self.path = outer;
        }
    }
}
