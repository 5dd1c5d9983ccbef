//! What the passes over loops share: the walk over loops, counted loops, guards at a loop's entry, and main loops.
//!
//! Invariants: a loop has one preheader, and its poll, if it has one, is the first node of its header until
//! `late-polls`. Only an innermost loop gets new blocks.
//!
//! It may use the graph and the editor, and no pass.

mod counted;
mod main_loop;

use cranelift_entity::EntitySet;

pub use counted::{Bound, Counted, MAX_STEP};
pub use main_loop::{MainLoop, remainder_of};

use super::Context;
use crate::cfg::{Cfg, Dominators, Loop};
use crate::edit::{Decision, Editor, range_of};
use crate::op::{Condition, Failure, Op, Reason, Type};
use crate::state::State;
use crate::{Block, Graph, Position, Value};

/// In a loop with more nodes than this, the cost of a poll is negligible.
const SMALL_LOOP: usize = 120;
/// A copy of this many elements costs no more than a few other nodes.
const SHORT_COPY: i64 = 32;

/// A loop that is being changed. Its editor appends to the preheader.
pub struct LoopContext<'a> {
    pub edit: Editor<'a>,
    speculates: bool,
    pub shape: &'a Loop,
    pub dominators: &'a Dominators,
    pub members: EntitySet<Block>,
}

/// The frame state with which a guard before a loop has the interpreter begin that loop.
pub struct EntryState {
    pub position: Position,
    pub state: Box<State>,
    pub reason: Reason,
}

/// Calls `change` on each loop, inner ones first, and returns whether any call returned true.
pub(super) fn for_each_loop(graph: &mut Graph, context: Context, change: impl Fn(&mut LoopContext) -> bool) -> bool {
    let cfg = Cfg::new(graph);
    let mut loops = cfg.loops();
    if loops.all.is_empty() {
        return false;
    }
    let (dominators, mut has_changed) = (cfg.dominators(), false);
    for index in (0..loops.all.len()).rev() {
        let (shape, known_blocks) = (&loops.all[index], graph.blocks.len());
        let mut edit = Editor::new(graph, context.env);
        edit.block = shape.preheader;
        let mut members = EntitySet::new();
        members.extend(shape.blocks.iter().copied());
        let speculates = context.choices.speculates;
        has_changed |= change(&mut LoopContext { edit, speculates, shape, dominators: &dominators, members });
        // The new blocks belong to every enclosing loop.
        let mut around = loops.all[index].parent;
        while let Some(outer) = around {
            loops.all[outer].blocks.extend(graph.blocks.keys().skip(known_blocks));
            around = loops.all[outer].parent;
        }
    }
    has_changed
}

impl LoopContext<'_> {
    pub fn is_invariant(&self, value: Value) -> bool {
        let node = &self.edit.graph[value];
        node.op.is_floating() || !self.members.contains(node.block)
    }

    pub fn nodes(&self) -> impl Iterator<Item = Value> {
        self.shape.blocks.iter().flat_map(|&block| &self.edit.graph[block].nodes).copied()
    }

    pub fn runs_every_iteration(&self, block: Block) -> bool {
        self.shape.latches.iter().all(|&latch| self.dominators.dominates(block, latch))
    }

    /// Whether each iteration takes a short, bounded time, so that many of them may run between two polls. A thread
    /// that waits for a lock holds no safepoint up.
    pub fn has_bounded_iteration_cost(&self) -> bool {
        let graph = &*self.edit.graph;
        let is_unbounded = |value: Value| match graph[value].op {
            Op::CopyElements(_) => *range_of(graph, graph[value].args[4]).end() > SHORT_COPY,
            op => matches!(op, Op::Call { .. } | Op::Leaf(_) | Op::NewArray(_)),
        };
        self.shape.is_innermost && self.nodes().count() <= SMALL_LOOP && !self.nodes().any(is_unbounded)
    }

    /// The average number of iterations for each entry to the loop, by the profile.
    pub fn average_trip_count(&self) -> f32 {
        self.edit.graph[self.shape.header].frequency
            / self.edit.graph[self.shape.preheader].frequency.max(f32::MIN_POSITIVE)
    }

    /// The value that a parameter of the header starts with. Any other value is itself.
    pub fn initial(&self, value: Value) -> Value {
        let index = self.edit.graph[self.shape.header].params.iter().position(|&param| param == value);
        index.map_or(value, |index| self.edit.graph[self.shape.preheader].terminator.uses()[index])
    }

    pub fn poll(&self) -> Option<Value> {
        let first = *self.edit.graph[self.shape.header].nodes.first()?;
        matches!(self.edit.graph[first].op, Op::Poll { .. }).then_some(first)
    }

    /// The state for guards before the loop. `None` if the code may not speculate, or such guards keep failing.
    pub fn entry_state(&self, reason: Reason) -> Option<EntryState> {
        if !self.speculates {
            return None;
        }
        let poll = &self.edit.graph[self.poll()?];
        let (position, mut state) = (poll.position, poll.state.clone()?);
        for entry in &mut state.entries {
            entry.1 = self.initial(entry.1);
        }
        let at = self.edit.graph[position];
        if self.edit.env.keeps_failing(at.method, at.bci, reason) {
            return None;
        }
        Some(EntryState { position, state, reason })
    }

    /// Appends a guard that deoptimizes to the loop's entry unless the condition holds.
    pub fn guard_entry(&mut self, entry: &EntryState, condition: Condition) {
        let condition = match self.edit.decide(condition) {
            Decision::Always(true) => return,
            Decision::Always(false) => condition,
            Decision::Depends(simplest) => simplest,
        };
        self.edit.position = entry.position;
        let guard =
            self.edit.append(Op::Guard(condition.test, Failure::Deoptimize(entry.reason)), Type::Void, &condition.args);
        self.edit.graph[guard].state = Some(entry.state.clone());
        self.edit.learn(condition);
    }

    /// A new block that `parent` dominates, as far as the editor is concerned.
    pub fn add_block(&mut self, parent: Block, frequency: f32) -> Block {
        let block = self.edit.graph.add_block(frequency);
        self.edit.dominators.add(block, [parent]);
        block
    }
}
