//! The shape of a graph's control flow: block order, predecessors, dominators and loops.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{Block, Graph};

#[derive(Clone, Copy)]
struct Link {
    parent: Block,
    /// A more distant ancestor, chosen so that any ancestor is a logarithmic number of steps away.
    skip: Block,
    depth: u32,
}

/// A dominator tree that grows a leaf at a time, so it can be kept while a graph is being built.
pub struct Dominators(SecondaryMap<Block, Link>);

impl Default for Dominators {
    fn default() -> Self {
        Self(SecondaryMap::with_default(Link { parent: Graph::ENTRY, skip: Graph::ENTRY, depth: 0 }))
    }
}

impl Dominators {
    /// Adds a block that has these predecessors, back edges aside.
    pub fn add(&mut self, block: Block, predecessors: impl IntoIterator<Item = Block>) {
        let Some(parent) = predecessors.into_iter().reduce(|a, b| self.common(a, b)) else { return };
        let near = self.0[parent];
        let far = self.0[near.skip];
        let doubles = near.depth - far.depth == far.depth - self.0[far.skip].depth;
        self.0[block] = Link { parent, skip: if doubles { far.skip } else { parent }, depth: near.depth + 1 };
    }

    pub fn parent(&self, block: Block) -> Block {
        self.0[block].parent
    }

    fn ancestor_at(&self, mut block: Block, depth: u32) -> Block {
        while self.0[block].depth > depth {
            let link = self.0[block];
            block = if self.0[link.skip].depth >= depth { link.skip } else { link.parent };
        }
        block
    }

    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.ancestor_at(block, self.0[dominator].depth) == dominator
    }

    pub fn common(&self, a: Block, b: Block) -> Block {
        let depth = self.0[a].depth.min(self.0[b].depth);
        let (mut a, mut b) = (self.ancestor_at(a, depth), self.ancestor_at(b, depth));
        while a != b {
            (a, b) = (self.parent(a), self.parent(b));
        }
        a
    }
}

pub struct Loop {
    pub header: Block,
    /// The one block outside the loop that jumps to the header.
    pub preheader: Block,
    /// The blocks that jump back to the header.
    pub latches: SmallVec<[Block; 2]>,
    /// All its blocks in order, those of inner loops included.
    pub blocks: Vec<Block>,
    pub parent: Option<usize>,
    pub is_innermost: bool,
}

const UNREACHED: u32 = u32::MAX;

pub struct Cfg {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<Block>,
    rank: SecondaryMap<Block, u32>,
    /// Each block's predecessors in reverse postorder, so a loop header's preheader comes first.
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Self {
        let mut rank = SecondaryMap::with_default(UNREACHED);
        rank.resize(graph.blocks.len());
        let mut order = Vec::with_capacity(graph.blocks.len());
        let mut stack = vec![(Graph::ENTRY, 0)];
        while let Some((block, visited)) = stack.last_mut() {
            // The successor visited last comes first in the order, and that should be the likelier of two.
            let successors = graph[*block].terminator.successors();
            let first_is_likelier = matches!(*successors, [a, b] if graph[a].frequency >= graph[b].frequency);
            let Some(&next) = successors.get(*visited ^ usize::from(first_is_likelier)) else {
                order.push(*block);
                stack.pop();
                continue;
            };
            *visited += 1;
            if std::mem::replace(&mut rank[next], 0) == UNREACHED {
                stack.push((next, 0));
            }
        }
        order.reverse();
        let mut predecessors = SecondaryMap::<_, SmallVec<_>>::with_capacity(graph.blocks.len());
        for (index, &block) in order.iter().enumerate() {
            rank[block] = index as u32;
            for &successor in graph[block].terminator.successors() {
                predecessors[successor].push(block);
            }
        }
        Self { order, rank, predecessors }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != UNREACHED
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.rank[to] <= self.rank[from]
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.predecessors[block].last().is_some_and(|&last| self.is_back_edge(last, block))
    }

    pub fn forward_predecessors(&self, block: Block) -> impl Iterator<Item = Block> + Clone {
        self.predecessors[block].iter().copied().filter(move |&from| !self.is_back_edge(from, block))
    }

    pub fn dominators(&self) -> Dominators {
        let mut dominators = Dominators::default();
        for &block in &self.order {
            dominators.add(block, self.forward_predecessors(block));
        }
        dominators
    }

    pub fn loops(&self) -> Loops {
        let mut loops = Loops { all: Vec::new(), innermost: SecondaryMap::new() };
        for &header in self.order.iter().filter(|&&block| self.is_header(block)) {
            let index = loops.all.len();
            let parent = loops.innermost[header].replace(index);
            let latches: SmallVec<_> = self.predecessors[header][1..].into();
            let (mut blocks, mut work) = (vec![header], latches.to_vec());
            while let Some(block) = work.pop() {
                if loops.innermost[block].replace(index) != Some(index) {
                    blocks.push(block);
                    work.extend(&self.predecessors[block]);
                }
            }
            blocks.sort_unstable_by_key(|&block| self.rank[block]);
            if let Some(parent) = parent {
                loops.all[parent].is_innermost = false;
            }
            let preheader = self.predecessors[header][0];
            loops.all.push(Loop { header, preheader, latches, blocks, parent, is_innermost: true });
        }
        loops
    }
}

pub struct Loops {
    /// Each loop comes before those within it.
    pub all: Vec<Loop>,
    pub innermost: SecondaryMap<Block, Option<usize>>,
}

impl Loops {
    pub fn contains(&self, index: usize, block: Block) -> bool {
        std::iter::successors(self.innermost[block], |&inner| self.all[inner].parent).any(|around| around == index)
    }

    pub fn headed_by(&self, block: Block) -> Option<&Loop> {
        self.innermost[block].map(|index| &self.all[index]).filter(|found| found.header == block)
    }
}
