//! Analysis of a method's bytecode: its basic blocks, their order, its loops, and where each local is live.

use davit_classfile::bytecode::{Instruction, decode, instructions};
use smallvec::{SmallVec, smallvec};

use super::assignment;
use crate::Kind;
use crate::environment::{Body, MethodInfo};

/// A set of locals.
#[derive(Clone, PartialEq)]
pub struct Locals(SmallVec<[u64; 2]>);

impl Locals {
    fn none(count: u16) -> Self {
        Self(smallvec![0; usize::from(count).div_ceil(64)])
    }

    pub fn contains(&self, local: usize) -> bool {
        self.0[local / 64] >> (local % 64) & 1 != 0
    }

    fn set(&mut self, local: u16, present: bool) {
        let (word, bit) = (&mut self.0[usize::from(local / 64)], 1 << (local % 64));
        *word = if present { *word | bit } else { *word & !bit };
    }

    fn add_all(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }
}

/// What an instruction does to a local.
#[derive(Clone, Copy)]
struct LocalUse {
    bci: u32,
    local: u16,
    reads: Option<Kind>,
    writes: bool,
}

pub struct BasicBlock {
    pub start: u32,
    /// The offset of its last instruction.
    pub last: u32,
    /// Its place in reverse postorder.
    pub rank: u32,
    pub live: Locals,
    /// If some edge leads back to it, the loop that it heads.
    pub headed_loop: Option<BytecodeLoop>,
    pub successors: SmallVec<[usize; 2]>,
    pub handlers: SmallVec<[usize; 2]>,
    uses: SmallVec<[LocalUse; 4]>,
}

pub struct BytecodeLoop {
    pub written: Locals,
    /// The highest rank among its blocks.
    pub last_rank: u32,
    /// About how much bytecode it has.
    pub bytes: u32,
    /// Whether it has no other loop within it.
    pub is_innermost: bool,
}

pub struct Flow {
    pub blocks: Vec<BasicBlock>,
    /// For each offset, whether a block starts there.
    starts: Vec<bool>,
    /// For each instruction that uses a local, whether the local is dead afterwards.
    ends_local: Vec<bool>,
    /// For each block, the kind of each local as it starts. Empty unless locals are kept.
    assigned: Vec<assignment::Kinds>,
}

const UNVISITED: u32 = u32::MAX;

impl Flow {
    pub fn new(body: &Body) -> Self {
        let (starts, ends_local) = (block_starts(body), vec![false; body.code.len()]);
        let mut flow = Self { blocks: Vec::new(), starts, ends_local, assigned: Vec::new() };
        flow.find_blocks(body);
        let postorder = flow.rank_blocks();
        while flow.propagate_liveness(&postorder, body.max_locals) {}
        flow.find_loops(&postorder, body.max_locals);
        flow
    }

    /// Like [`Self::new`], but a local counts as live wherever it has been assigned, whether or not it is read again.
    pub fn keeping_locals(body: &Body, info: &MethodInfo) -> Self {
        let mut flow = Self::new(body);
        flow.ends_local.fill(false);
        flow.assigned = assignment::at_block_starts(&flow, body, info);
        for (block, kinds) in flow.blocks.iter_mut().zip(&flow.assigned) {
            for (kind, local) in kinds.iter().zip(0..) {
                block.live.set(local, kind.is_some());
            }
        }
        flow
    }

    pub fn starts_block(&self, bci: u32) -> bool {
        self.starts[bci as usize]
    }

    pub fn ends_local(&self, bci: u32) -> bool {
        self.ends_local[bci as usize]
    }

    /// The index of the block that holds this offset.
    pub fn block_at(&self, bci: u32) -> usize {
        self.blocks.partition_point(|block| block.start <= bci) - 1
    }

    /// The type with which a local that is live at the start of a block is next read.
    pub fn kind_of_local(&self, block: usize, local: u16) -> Option<Kind> {
        if let Some(kinds) = self.assigned.get(block) {
            return *kinds.get(usize::from(local))?;
        }
        let (mut seen, mut work) = (vec![false; self.blocks.len()], vec![block]);
        while let Some(index) = work.pop() {
            let block = &self.blocks[index];
            if std::mem::replace(&mut seen[index], true) || !block.live.contains(local.into()) {
                continue;
            }
            work.extend(&block.handlers);
            match block.uses.iter().find(|used| used.local == local) {
                Some(LocalUse { reads: Some(kind), .. }) => return Some(*kind),
                Some(_) => {}
                None => work.extend(&block.successors),
            }
        }
        None
    }

    fn find_blocks(&mut self, body: &Body) {
        for (bci, instruction) in instructions(&body.code) {
            if self.starts_block(bci) {
                let (live, uses) = (Locals::none(body.max_locals), SmallVec::new());
                let (successors, handlers) = Default::default();
                self.blocks.push(BasicBlock {
                    start: bci,
                    last: bci,
                    rank: UNVISITED,
                    live,
                    headed_loop: None,
                    successors,
                    handlers,
                    uses,
                });
            }
            let block = self.blocks.last_mut().expect("a block starts at zero");
            block.last = bci;
            block.uses.extend(match instruction {
                Instruction::Load(kind, local) => Some(LocalUse { bci, local, reads: Some(kind), writes: false }),
                Instruction::Store(_, local) => Some(LocalUse { bci, local, reads: None, writes: true }),
                Instruction::Increment { local, .. } => {
                    Some(LocalUse { bci, local, reads: Some(Kind::Int), writes: true })
                }
                _ => None,
            });
        }
        for index in 0..self.blocks.len() {
            let last = self.blocks[index].last;
            let (instruction, _) = decode(&body.code, last).expect("decoded above");
            let mut successors = SmallVec::<[usize; 2]>::new();
            if instruction.falls_through() && index + 1 < self.blocks.len() {
                successors.push(index + 1);
            }
            instruction.for_each_target(|target| successors.push(self.block_at(target)));
            successors.sort_unstable();
            successors.dedup();
            let covering = body.handlers.iter().filter(|handler| (handler.start..handler.end).contains(&last));
            self.blocks[index].handlers = covering.map(|handler| self.block_at(handler.target)).collect();
            self.blocks[index].successors = successors;
        }
    }

    fn edges(&self, block: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.blocks[block].successors.iter().chain(&self.blocks[block].handlers).copied()
    }

    /// Gives the reachable blocks in postorder. Later code is visited first, so that ranks tend to follow offsets.
    fn rank_blocks(&mut self) -> Vec<usize> {
        let (mut postorder, mut stack) = (Vec::with_capacity(self.blocks.len()), vec![(0, 0)]);
        self.blocks[0].rank = 0;
        while let Some((block, visited)) = stack.pop() {
            let Some(next) = self.edges(block).nth_back(visited) else {
                postorder.push(block);
                continue;
            };
            stack.push((block, visited + 1));
            if std::mem::replace(&mut self.blocks[next].rank, 0) == UNVISITED {
                stack.push((next, 0));
            }
        }
        for (&block, rank) in postorder.iter().rev().zip(0..) {
            self.blocks[block].rank = rank;
        }
        postorder
    }

    /// One backward pass; says whether anything changed.
    fn propagate_liveness(&mut self, postorder: &[usize], max_locals: u16) -> bool {
        let mut changed = false;
        for &index in postorder {
            let block = &self.blocks[index];
            let mut in_handlers = Locals::none(max_locals);
            for &handler in &block.handlers {
                in_handlers.add_all(&self.blocks[handler].live);
            }
            let mut live = in_handlers.clone();
            for &successor in &block.successors {
                live.add_all(&self.blocks[successor].live);
            }
            for used in block.uses.iter().rev() {
                self.ends_local[used.bci as usize] = !live.contains(used.local.into());
                live.set(used.local, used.reads.is_some() || in_handlers.contains(used.local.into()));
            }
            changed |= live != block.live;
            self.blocks[index].live = live;
        }
        changed
    }

    fn find_loops(&mut self, postorder: &[usize], max_locals: u16) {
        let mut predecessors = vec![SmallVec::<[usize; 2]>::new(); self.blocks.len()];
        for &block in postorder {
            for successor in self.edges(block) {
                predecessors[successor].push(block);
            }
        }
        for &header in postorder {
            let rank = |block: usize| self.blocks[block].rank;
            let mut work: Vec<_> =
                predecessors[header].iter().copied().filter(|&from| rank(from) >= rank(header)).collect();
            if work.is_empty() {
                continue;
            }
            let (mut written, mut seen) = (Locals::none(max_locals), vec![false; self.blocks.len()]);
            work.push(header);
            while let Some(block) = work.pop() {
                if !std::mem::replace(&mut seen[block], true) {
                    for used in &self.blocks[block].uses {
                        if used.writes {
                            written.set(used.local, true);
                        }
                    }
                    if block != header {
                        work.extend(&predecessors[block]);
                    }
                }
            }
            let last_rank = (0..seen.len()).filter(|&block| seen[block]).map(rank).max().unwrap_or_default();
            let members = || self.blocks.iter().zip(&seen).filter(|member| *member.1).map(|member| member.0);
            let bytes = members().map(|block| block.last + 1 - block.start).sum();
            // In postorder the inner loops have been found already.
            let is_innermost = members().all(|block| block.headed_loop.is_none());
            self.blocks[header].headed_loop = Some(BytecodeLoop { written, last_rank, bytes, is_innermost });
        }
    }
}

fn block_starts(body: &Body) -> Vec<bool> {
    let mut starts = vec![false; body.code.len() + 1];
    let mut ended = true;
    for (bci, instruction) in instructions(&body.code) {
        starts[bci as usize] |= ended;
        ended = !instruction.falls_through();
        instruction.for_each_target(|target| (starts[target as usize], ended) = (true, true));
    }
    for handler in &body.handlers {
        for bci in [handler.start, handler.end, handler.target] {
            starts[bci as usize] = true;
        }
    }
    starts
}
