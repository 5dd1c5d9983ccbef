//! Where paths meet: merges and loop headers.

use davit_classfile::bytecode::{Instruction, decode};
use smallvec::SmallVec;

use super::Builder;
use super::frame::{Frame, Header, Path};
use crate::graph::{Args, Known, PositionData};
use crate::op::{Op, Reason, Type};
use crate::state::Resume;
use crate::{Block, Kind, Terminator, Value};

/// The trip count that is assumed for a loop when the profile does not say.
const ASSUMED_TRIP_COUNT: f32 = 10.0;
/// How often one compilation keeps two paths apart for the sake of their objects, and how often both must run.
const MAX_SPLITS: u32 = 2;
const MIN_SPLIT_FREQUENCY: f32 = 0.1;
/// The same for one path and its constant, and the share of the runs that it must have.
const MAX_LONE_PATHS: u32 = 8;
const MIN_LONE_SHARE: f32 = 0.8;

impl Builder<'_> {
    pub(super) fn move_to(&mut self, bci: u32) {
        self.scope_mut().bci = bci;
        let scope = self.scope();
        let position = PositionData { method: scope.method, bci, caller: scope.caller };
        self.edit.position = self.edit.graph.positions.push(position);
    }

    /// Ends the current path at the block of the bytecode that starts at `target`.
    pub(super) fn jump(&mut self, target: u32) {
        let flow = self.scope().flow.clone();
        let source = flow.block_at(target);
        let block = &flow.blocks[source];
        let mut frame = std::mem::take(self.frame());
        for (index, local) in frame.locals.iter_mut().enumerate() {
            if !block.live.contains(index) {
                *local = None;
            }
        }
        let leads_back = block.rank <= flow.blocks[flow.block_at(self.scope().bci)].rank;
        let priority = match &block.headed_loop {
            Some(_) if leads_back && self.close_loop(source, &frame) => return,
            // The rest of the loop goes first, so that all its paths meet in the new header.
            Some(headed_loop) if leads_back && self.scope().bci != 0 => headed_loop.last_rank * 2 + 1,
            _ => block.rank * 2,
        };
        let path = Path { block: self.edit.block, frame };
        self.scope_mut().waiting.entry((priority, std::cmp::Reverse(block.rank), source)).or_default().push(path);
    }

    /// Jumps back to a header that dominates this path, if there is one whose frame fits.
    fn close_loop(&mut self, source: usize, frame: &Frame) -> bool {
        let dominates =
            |header: &&Header| header.source == source && self.edit.dominators.dominates(header.block, self.edit.block);
        let Some(header) = self.scope().headers.iter().rev().find(dominates) else { return false };
        let (target, params) = (header.block, &self.edit.graph[header.block].params);
        if !have_same_monitors(&header.frame, frame) {
            return false;
        }
        let mut args = Args::new();
        for (expected, found) in header.frame.slots().zip(frame.slots()) {
            match (expected, found) {
                (Some(param), Some(found)) if params.get(args.len()) == Some(&param) => {
                    let class = self.edit.graph[param].known.class;
                    if class.is_some() && self.vector_class(found) != class {
                        return false;
                    }
                    args.push(found);
                }
                (Some(_), _) if expected != found => return false,
                _ => {}
            }
        }
        self.edit.graph[self.edit.block].terminator = Terminator::Jump(target, args);
        true
    }

    /// Builds the current scope until every path has ended.
    pub(super) fn build_waiting_paths(&mut self) {
        while let Some(((_, _, source), paths)) = self.scope_mut().waiting.pop_first() {
            if self.is_too_large() {
                return;
            }
            let flow = self.scope().flow.clone();
            let block = &flow.blocks[source];
            if block.headed_loop.is_some() {
                self.merge(paths, block.start);
                if !self.peels_iteration(source) {
                    self.open_loop(source);
                }
                self.run_from(block.start);
            } else if self.arrive(paths, block.start) {
                self.run_from(block.start);
            }
        }
    }

    /// Brings paths together before the instruction at `bci`, and says whether any go on from there.
    ///
    /// A test is duplicated into each path that decides its outcome (jump threading). So a condition that was turned
    /// into a boolean or into null, and is then tested, becomes a single branch again.
    pub(super) fn arrive(&mut self, mut paths: Vec<Path>, bci: u32) -> bool {
        let body = self.scope().body.clone();
        let is_inlined = self.scopes.len() > 1 && !self.scope().info.is_synchronized;
        if paths.len() > 1 {
            let instruction = decode(&body.code, bci).expect("verified code decodes").0;
            let keeps_apart = self.are_better_apart(&paths);
            let test = test_of_top(&body.code, bci).filter(|&test| self.options.optimizes || test == instruction);
            let is_null_test = self.options.optimizes && matches!(test, Some(Instruction::IfZero(Kind::Reference, ..)));
            let lone = self.path_with_own_constant(&paths);
            for path in std::mem::take(&mut paths) {
                let top = path.frame.stack.last().copied().flatten();
                let decides = |top: Value| {
                    self.edit.graph[top].op.is_floating()
                        || is_null_test && self.edit.known_in(path.block, top).non_null
                };
                let is_duplicated = match instruction {
                    Instruction::Return(_) => is_inlined,
                    _ => keeps_apart || lone == Some(path.block) || test.is_some() && top.is_some_and(decides),
                };
                if is_duplicated {
                    self.resume(path);
                    self.run_from(bci);
                } else {
                    paths.push(path);
                }
            }
        }
        let continues = !paths.is_empty();
        if continues {
            self.merge(paths, bci);
        }
        continues
    }

    /// Whether to build the rest of the block once for each of two paths that have objects of different classes on top.
    /// Merged, a new one would have to be allocated, and every call on it would need a test.
    fn are_better_apart(&mut self, paths: &[Path]) -> bool {
        let class_on_top = |path: &Path| {
            let top = (*path.frame.stack.last()?)?;
            let is_frequent = self.edit.graph[path.block].frequency >= MIN_SPLIT_FREQUENCY;
            let class = self.edit.known_in(path.block, top).exact_class().filter(|_| is_frequent)?;
            matches!(self.edit.graph[top].op, Op::New(_)).then_some(class)
        };
        let [first, second] = paths else { return false };
        let differ = class_on_top(first).zip(class_on_top(second)).is_some_and(|(first, second)| first != second);
        let splits = differ && self.options.optimizes && self.splits < MAX_SPLITS;
        self.splits += u32::from(splits);
        splits
    }

    /// The path that most runs take, if it has a constant on top whose class the others lack. On its own, it can call that
    /// object with no test.
    fn path_with_own_constant(&mut self, paths: &[Path]) -> Option<Block> {
        let frequency = |path: &Path| self.edit.graph[path.block].frequency;
        let least = (paths.iter().map(frequency).sum::<f32>() * MIN_LONE_SHARE).max(MIN_SPLIT_FREQUENCY);
        let usual = paths.iter().find(|path| self.options.optimizes && frequency(path) >= least)?;
        let class_on_top = |path: &Path| {
            let object = self.edit.graph.as_object((*path.frame.stack.last()?)?)?;
            Some(self.env.class_of(object))
        };
        let class = class_on_top(usual)?;
        let differs = paths.iter().filter_map(class_on_top).any(|other| other != class);
        let splits = differs && self.lone_paths < MAX_LONE_PATHS;
        self.lone_paths += u32::from(splits);
        splits.then_some(usual.block)
    }

    pub(super) fn resume(&mut self, path: Path) {
        self.edit.block = path.block;
        *self.frame() = path.frame;
    }

    /// A new block that these will jump to.
    pub(super) fn join(&mut self, blocks: impl Iterator<Item = Block> + Clone) -> Block {
        let frequency = blocks.clone().map(|block| self.edit.graph[block].frequency).sum();
        let merged = self.edit.graph.add_block(frequency);
        self.edit.dominators.add(merged, blocks.clone());
        for block in blocks {
            self.edit.graph[block].terminator = Terminator::Jump(merged, Args::new());
        }
        merged
    }

    fn merge(&mut self, mut paths: Vec<Path>, bci: u32) {
        while let Some(odd) = paths.iter().position(|path| !have_same_monitors(&path.frame, &paths[0].frame)) {
            self.resume(paths.remove(odd));
            self.move_to(bci);
            self.deoptimize(Reason::UnstructuredLocking);
        }
        if paths.len() == 1 {
            return self.resume(paths.remove(0));
        }
        let block = self.join(paths.iter().map(|path| path.block));
        let slots: Vec<Vec<_>> = paths.iter().map(|path| path.frame.slots().collect()).collect();
        let mut frame = paths[0].frame.clone();
        for (index, local) in frame.locals.iter_mut().enumerate() {
            if slots.iter().any(|slots| slots[index].is_none()) {
                *local = None;
            }
        }
        frame.map_values(|index, first| {
            let incoming = paths.iter().zip(&slots).filter_map(|(path, slots)| Some((path.block, slots[index]?)));
            self.merge_values(block, first, incoming)
        });
        self.resume(Path { block, frame });
    }

    /// The one value that comes in, or else a new parameter of `block`.
    pub(super) fn merge_values(
        &mut self,
        block: Block,
        first: Value,
        incoming: impl Iterator<Item = (Block, Value)> + Clone,
    ) -> Value {
        let ty = self.edit.graph[first].ty;
        let known = (ty == Type::Reference).then(|| self.edit.known_of_merge(incoming.clone()));
        if incoming.clone().all(|(_, value)| value == first) {
            if let Some(known) = known {
                self.edit.block = block;
                self.edit.refine(first, known);
            }
            return first;
        }
        for (from, value) in incoming {
            self.edit.graph[from].terminator.jump_args().push(value);
        }
        let param = self.edit.graph.add_param(block, ty);
        self.edit.graph[param].known = known.unwrap_or_default();
        param
    }

    /// Gives the chosen locals that hold vectors objects of their own, which escape analysis can carry through a loop.
    fn repack_locals(&mut self, bci: u32, is_chosen: impl Fn(usize) -> bool) {
        for index in (0..self.frame().locals.len()).filter(|&index| is_chosen(index)) {
            if let Some(value) = self.frame().locals[index].filter(|&value| self.vector_class(value).is_some()) {
                self.move_to(bci);
                self.frame().locals[index] = self.repack(value).or(Some(value));
            }
        }
    }

    fn open_loop(&mut self, source: usize) {
        let flow = self.scope().flow.clone();
        let start = &flow.blocks[source];
        let written = &start.headed_loop.as_ref().expect("a header has a cycle").written;
        // A vector that the loop carries is taken to keep its class. If it does not, the loop is built again.
        let keeps_classes = self.scope().headers.iter().all(|header| header.source != source);
        if keeps_classes {
            self.repack_locals(start.start, |index| written.contains(index));
        }
        let (preheader, entries) = (self.edit.block, self.frequency());
        let block = self.join(std::iter::once(preheader));
        self.move_to(start.last);
        self.edit.graph[block].frequency = match self.scope().frequency_of(start) {
            _ if self.is_restarted_switch(start) => entries,
            Some(counted) => counted.max(entries),
            None => entries * ASSUMED_TRIP_COUNT,
        };

        let mut frame = std::mem::take(self.frame());
        let (locals, operands) = (frame.locals.len(), frame.stack.len());
        frame.map_values(|index, value| {
            let is_monitor = index >= locals + operands;
            if is_monitor || index < locals && !written.contains(index) {
                return value;
            }
            self.edit.graph[preheader].terminator.jump_args().push(value);
            let param = self.edit.graph.add_param(block, self.edit.graph[value].ty);
            if let Some(class) = self.vector_class(value).filter(|_| keeps_classes) {
                self.edit.graph[param].known = Known::exactly(class);
            }
            param
        });
        self.scope_mut().headers.push(Header { source, block, frame: frame.clone() });
        self.resume(Path { block, frame });
        self.move_to(start.start);
        self.safepoint(Op::Poll { counts: self.options.profiles }, Type::Void, &[], Resume::At);
    }
}

/// The instruction with which the code at `bci` compares the top operand with a constant, having at most cast it and
/// kept it in a local.
fn test_of_top(code: &[u8], bci: u32) -> Option<Instruction<'_>> {
    use Instruction as I;
    let following = std::iter::successors(decode(code, bci).ok(), |&(_, next)| decode(code, next).ok());
    let following: SmallVec<[_; 5]> = following.take(5).map(|(instruction, _)| instruction).collect();
    let after_cast = if let [I::CheckCast(_), rest @ ..] = &following[..] { rest } else { &following[..] };
    let after_store = match after_cast {
        [I::Store(_, stored), I::Load(_, loaded), rest @ ..] if stored == loaded => rest,
        [I::Dup { slots: 1, under: 0 }, I::Store(..), rest @ ..] => rest,
        rest => rest,
    };
    match *after_store {
        [test @ (I::IfZero(..) | I::Switch(_)), ..] | [I::Int(_), test @ I::IfCompare(..), ..] => Some(test),
        _ => None,
    }
}

fn have_same_monitors(a: &Frame, b: &Frame) -> bool {
    a.monitors.iter().map(|monitor| monitor.elided).eq(b.monitors.iter().map(|monitor| monitor.elided))
}
