//! A trie of tokens in flat arrays. It holds a vocabulary, or what is left of some tokens after a scalar ends.

use std::ops::Range;

use crate::byte_set::ByteSet;

/// A node of a [`Trie`].
pub(crate) type Node = u32;

/// A token, with a count of the characters that it adds to a string.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) token: u32,
    pub(crate) chars: u32,
}

#[derive(Debug)]
pub(crate) struct Trie {
    /// A node's children stand together, in byte order, after the node.
    nodes: Vec<Links>,
    child_sets: Vec<ByteSet>,
    /// In the order of their spellings, so a subtree's entries stand together.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Links {
    byte: u8,
    child_count: u16,
    first_child: Node,
    /// Indexes `child_sets`, for nodes with too many children to try one by one.
    child_set: u32,
    first_entry: u32,
    own_end: u32,
    subtree_end: u32,
}

const FEW_CHILDREN: u16 = 8;

impl Trie {
    pub(crate) const ROOT: Node = 0;

    /// Recursion is as deep as the longest spelling.
    pub(crate) fn new(mut spelled: Vec<(&[u8], Entry)>) -> Self {
        spelled.sort_unstable_by_key(|&(bytes, entry)| (bytes, entry.token));
        let root = Links { subtree_end: spelled.len() as u32, ..Links::default() };
        let entries = spelled.iter().map(|&(_, entry)| entry).collect();
        let mut trie = Self { nodes: vec![root], child_sets: Vec::new(), entries };
        trie.branch(Self::ROOT, 0, &spelled);
        trie
    }

    fn branch(&mut self, node: Node, depth: usize, spelled: &[(&[u8], Entry)]) {
        let mut links = self.nodes[node as usize];
        let below = &spelled[links.first_entry as usize..links.subtree_end as usize];
        let own = below.iter().take_while(|(bytes, _)| bytes.len() == depth).count();
        links.own_end = links.first_entry + own as u32;
        links.first_child = self.nodes.len() as Node;
        let mut first_entry = links.own_end;
        for group in below[own..].chunk_by(|a, b| a.0[depth] == b.0[depth]) {
            let subtree_end = first_entry + group.len() as u32;
            self.nodes.push(Links { byte: group[0].0[depth], first_entry, subtree_end, ..Links::default() });
            first_entry = subtree_end;
            links.child_count += 1;
        }
        if links.child_count > FEW_CHILDREN {
            links.child_set = self.child_sets.len() as u32;
            self.child_sets
                .push(self.nodes[links.first_child as usize..].iter().map(|child| child.byte).collect());
        }
        self.nodes[node as usize] = links;
        for child in self.children(node) {
            self.branch(child, depth + 1, spelled);
        }
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn heap_size(&self) -> usize {
        size_of_val(&*self.nodes) + size_of_val(&*self.child_sets) + size_of_val(&*self.entries)
    }

    /// The byte that leads to `node`.
    #[inline]
    pub(crate) fn byte(&self, node: Node) -> u8 {
        self.nodes[node as usize].byte
    }

    #[inline]
    pub(crate) fn children(&self, node: Node) -> Range<Node> {
        let links = &self.nodes[node as usize];
        links.first_child..links.first_child + Node::from(links.child_count)
    }

    /// Visits the children that the bytes of `live` lead to.
    #[inline]
    pub(crate) fn for_children_in(&self, node: Node, live: ByteSet, mut visit: impl FnMut(u8, Node)) {
        let links = &self.nodes[node as usize];
        if links.child_count > FEW_CHILDREN {
            let set = &self.child_sets[links.child_set as usize];
            (*set & live).into_iter().for_each(|byte| visit(byte, links.first_child + set.rank(byte)));
        } else {
            let children = self.children(node).map(|child| (self.byte(child), child));
            children.filter(|&(byte, _)| live.contains(byte)).for_each(|(byte, child)| visit(byte, child));
        }
    }

    pub(crate) fn child(&self, node: Node, byte: u8) -> Option<Node> {
        let mut found = None;
        self.for_children_in(node, ByteSet::of(&[byte]), |_, child| found = Some(child));
        found
    }

    /// The entries that end at `node`.
    #[inline]
    pub(crate) fn entries(&self, node: Node) -> &[Entry] {
        let links = &self.nodes[node as usize];
        &self.entries[links.first_entry as usize..links.own_end as usize]
    }

    /// The entries that end at or below `node`.
    #[inline]
    pub(crate) fn subtree(&self, node: Node) -> &[Entry] {
        let links = &self.nodes[node as usize];
        &self.entries[links.first_entry as usize..links.subtree_end as usize]
    }
}
