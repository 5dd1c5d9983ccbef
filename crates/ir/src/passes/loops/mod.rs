//! The passes over loops, and what they share.

mod counted;
mod counters;
mod hoist;
mod polls;
mod range_checks;
mod unroll;
mod vectorize;

pub(super) use counters::run as bound_counters;
pub(super) use hoist::run as hoist;
pub(super) use polls::run as thin_out_polls;
pub(super) use range_checks::run as predicate_range_checks;
pub(super) use unroll::run as unroll;
pub(super) use vectorize::run as vectorize;

use cranelift_entity::EntitySet;

use super::Context;
use crate::cfg::{Cfg, Dominators, Loop};
use crate::edit::{Decision, Editor};
use crate::op::{Condition, Failure, Op, Reason, Type};
use crate::state::State;
use crate::{Block, Graph, Position, Value};

/// A loop that is being changed. Whatever is appended through its editor comes before it.
struct Site<'a> {
    edit: Editor<'a>,
    context: Context<'a>,
    shape: &'a Loop,
    dominators: &'a Dominators,
    members: EntitySet<Block>,
}

/// How the interpreter would begin a loop.
struct Entry {
    position: Position,
    state: Box<State>,
    reason: Reason,
}

/// Offers each loop to `change`, inner ones first. That may add blocks around an innermost loop, but only there.
fn for_each_loop(graph: &mut Graph, context: Context, change: impl Fn(&mut Site) -> Option<()>) -> bool {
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
        has_changed |= change(&mut Site { edit, context, shape, dominators: &dominators, members }).is_some();
        // The loops around it have grown.
        let mut around = loops.all[index].parent;
        while let Some(outer) = around {
            loops.all[outer].blocks.extend(graph.blocks.keys().skip(known_blocks));
            around = loops.all[outer].parent;
        }
    }
    has_changed
}

impl Site<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        let node = &self.edit.graph[value];
        node.op.is_floating() || !self.members.contains(node.block)
    }

    fn nodes(&self) -> impl Iterator<Item = Value> {
        self.shape.blocks.iter().flat_map(|&block| &self.edit.graph[block].nodes).copied()
    }

    fn runs_every_turn(&self, block: Block) -> bool {
        self.shape.latches.iter().all(|&latch| self.dominators.dominates(block, latch))
    }

    /// The turns that it makes each time that it is entered.
    fn usual_turns(&self) -> f32 {
        self.edit.graph[self.shape.header].frequency
            / self.edit.graph[self.shape.preheader].frequency.max(f32::MIN_POSITIVE)
    }

    /// The value that a parameter of the header starts with. Any other value is itself.
    fn initial(&self, value: Value) -> Value {
        let index = self.edit.graph[self.shape.header].params.iter().position(|&param| param == value);
        index.map_or(value, |index| self.edit.graph[self.shape.preheader].terminator.uses()[index])
    }

    fn poll(&self) -> Option<Value> {
        let first = *self.edit.graph[self.shape.header].nodes.first()?;
        matches!(self.edit.graph[first].op, Op::Poll { .. }).then_some(first)
    }

    /// What guards before the loop fall back on, unless such guards have failed.
    fn entry(&self, reason: Reason) -> Option<Entry> {
        let poll = &self.edit.graph[self.poll().filter(|_| self.context.choices.speculates)?];
        let (position, mut state) = (poll.position, poll.state.clone()?);
        state.entries.iter_mut().for_each(|entry| entry.1 = self.initial(entry.1));
        let at = self.edit.graph[position];
        (!self.context.env.keeps_failing(at.method, at.bci, reason)).then_some(Entry { position, state, reason })
    }

    fn require(&mut self, entry: &Entry, condition: Condition) {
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
    fn add_block(&mut self, parent: Block, frequency: f32) -> Block {
        let block = self.edit.graph.add_block(frequency);
        self.edit.dominators.add(block, [parent]);
        block
    }
}
