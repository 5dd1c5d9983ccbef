//! The abstract frames of the method being built and of those inlined into it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use davit_classfile::bytecode::{Instruction, decode};
use davit_layout::profile::{NOT_TAKEN, SWITCH_CASES, SWITCH_DEFAULT, TAKEN, THREW};

use super::Builder;
use super::flow::{BasicBlock, Flow};
use crate::environment::{Body, Handler, MethodInfo};
use crate::op::{Constant, Type};
use crate::state::{Place, Resume, State};
use crate::{Block, Kind, MethodId, Position, Value};

/// A dead local, or the second slot of a wide value, is `None`.
pub type Slots = Vec<Option<Value>>;

#[derive(Clone, Copy, PartialEq)]
pub struct Monitor {
    pub object: Value,
    /// The thread already held it, so no code enters or exits it.
    pub elided: bool,
}

#[derive(Clone, Default)]
pub struct Frame {
    pub locals: Slots,
    pub stack: Slots,
    pub monitors: Vec<Monitor>,
}

impl Frame {
    pub fn slots(&self) -> impl Iterator<Item = Option<Value>> {
        let monitors = self.monitors.iter().map(|monitor| Some(monitor.object));
        self.locals.iter().chain(&self.stack).copied().chain(monitors)
    }

    /// Passes each value, with its index in [`Self::slots`], through `map`.
    pub fn map_values(&mut self, mut map: impl FnMut(usize, Value) -> Value) {
        let monitors = self.monitors.iter_mut().map(|monitor| Some(&mut monitor.object));
        let slots = self.locals.iter_mut().chain(&mut self.stack).map(Option::as_mut).chain(monitors);
        for (index, slot) in slots.enumerate() {
            if let Some(value) = slot {
                *value = map(index, *value);
            }
        }
    }
}

/// A path that has been followed as far as `block`, which has no terminator yet.
pub struct Path {
    pub block: Block,
    pub frame: Frame,
}

/// A loop header of the graph.
pub struct Header {
    /// The block of the bytecode that it stands for.
    pub source: usize,
    pub block: Block,
    pub frame: Frame,
}

/// One activation of a method.
pub struct Scope {
    pub method: MethodId,
    pub info: Rc<MethodInfo>,
    pub body: Rc<Body>,
    pub flow: Rc<Flow>,
    pub caller: Option<Position>,
    /// Turns the profile's counts into frequencies.
    pub scale: f32,
    pub bci: u32,
    pub frame: Frame,
    /// The paths that wait at each block of the bytecode, keyed by when to take them up and by that block.
    /// Of two loops that end together, the inner one goes first.
    pub waiting: BTreeMap<(u32, Reverse<u32>, usize), Vec<Path>>,
    pub headers: Vec<Header>,
    /// Paths that have returned from an inlined method, with their results.
    pub returned: Vec<(Block, Option<Value>)>,
    pub wrote_final_field: bool,
    /// Whether a loop has been peeled, so that the profile's counts are sums over several copies of a block.
    pub has_peeled: bool,
    /// The highest frequency among the method's own loops.
    pub hottest_loop: f32,
}

impl Scope {
    /// The cell at `offset` from the current instruction's first, if the method has a profile.
    pub fn profile(&self, offset: usize) -> Option<u32> {
        self.body.profile.get(self.bci as usize + offset).copied()
    }

    /// How often a block of the bytecode runs, if it ends in a branch or a switch that has been counted.
    pub fn frequency_of(&self, block: &BasicBlock) -> Option<f32> {
        let cells = match decode(&self.body.code, block.last).ok()?.0 {
            Instruction::IfZero(..) | Instruction::IfCompare(..) => TAKEN..NOT_TAKEN + 1,
            Instruction::Switch(switch) => SWITCH_DEFAULT..SWITCH_CASES + switch.cases().count(),
            _ => return None,
        };
        let counts = self.body.profile.get(block.last as usize..)?.get(cells)?;
        Some(counts.iter().map(|&count| count as f32 * self.scale).sum()).filter(|&frequency| frequency > 0.0)
    }

    pub fn has_thrown(&self) -> Option<bool> {
        self.profile(0).map(|cell| cell & THREW != 0)
    }

    pub fn handlers(&self) -> impl Iterator<Item = Handler> {
        self.body.handlers.iter().copied().filter(|handler| (handler.start..handler.end).contains(&self.bci))
    }

    /// The headers of the loops that the current instruction is in.
    pub fn enclosing_headers(&self) -> impl Iterator<Item = Block> {
        let encloses = |header: &&Header| {
            let (start, rank) = (&self.flow.blocks[header.source], self.flow.blocks[self.flow.block_at(self.bci)].rank);
            start.headed_loop.as_ref().is_some_and(|headed_loop| (start.rank..=headed_loop.last_rank).contains(&rank))
        };
        self.headers.iter().filter(encloses).map(|header| header.block)
    }

    /// Whether an exception at the current instruction needs this frame: for a handler, a monitor, or its visible
    /// locals.
    pub fn catches(&self) -> bool {
        !self.frame.monitors.is_empty() || self.handlers().next().is_some() || self.info.shows_locals
    }
}

impl Builder<'_> {
    pub(super) fn scope(&self) -> &Scope {
        self.scopes.last().expect("the compiled method has a scope")
    }

    pub(super) fn scope_mut(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the compiled method has a scope")
    }

    pub(super) fn frame(&mut self) -> &mut Frame {
        &mut self.scope_mut().frame
    }

    pub(super) fn push(&mut self, value: Value) {
        let is_wide = self.edit.graph[value].ty.is_wide();
        self.frame().stack.push(Some(value));
        if is_wide {
            self.frame().stack.push(None);
        }
    }

    pub(super) fn push_constant(&mut self, constant: Constant) {
        let value = self.edit.graph.constant(constant);
        self.push(value);
    }

    /// The value whose first slot is the `slots`th from the top.
    pub(super) fn peek(&self, slots: usize) -> Value {
        let stack = &self.scope().frame.stack;
        stack[stack.len() - slots].expect("verified code does not split a wide value")
    }

    pub(super) fn drop_slots(&mut self, slots: usize) {
        let stack = &mut self.frame().stack;
        stack.truncate(stack.len() - slots);
    }

    pub(super) fn pop(&mut self, kind: Kind) -> Value {
        let value = self.peek(kind.slots());
        self.drop_slots(kind.slots());
        value
    }

    /// Replaces the top `slots` slots with an instruction's result.
    pub(super) fn replace_operands(&mut self, slots: usize, result: Value) {
        self.drop_slots(slots);
        self.push(result);
    }

    pub(super) fn catches(&self) -> bool {
        self.scopes.iter().any(Scope::catches)
    }

    /// Gives a node the frames as they stand.
    pub(super) fn attach_state(&mut self, node: Value, resume: Resume) {
        let mut entries = Vec::new();
        for (scope, frame) in self.scopes.iter().zip(0..) {
            let Frame { locals, stack, monitors } = &scope.frame;
            let live =
                locals.iter().zip(0..).filter_map(|(value, index)| Some((Place::Local { frame, index }, (*value)?)));
            entries.extend(live);
            entries.extend(
                stack.iter().map(|value| (Place::Stack { frame }, value.unwrap_or_else(|| self.edit.graph.int(0)))),
            );
            entries
                .extend(monitors.iter().map(|monitor| (Place::Lock { frame, elided: monitor.elided }, monitor.object)));
        }
        self.edit.graph[node].state = Some(Box::new(State { resume, catches: self.catches(), entries }));
    }

    /// Appends a node at which the thread may stop or throw. It has a frame state if one could be needed.
    pub(super) fn safepoint(&mut self, op: crate::op::Op, ty: Type, args: &[Value], resume: Resume) -> Value {
        let node = self.edit.append(op, ty, args);
        // Invalidation waits for an allocation to end, rather than have each carry a state.
        if !op.allocates() || self.catches() {
            self.attach_state(node, resume);
        }
        node
    }
}
