//! Main loops, which unrolling and vectorization put before a counted loop to do several of its iterations at once.

use super::{Bound, Counted, LoopContext};
use crate::graph::Args;
use crate::op::{Binary, Condition, Relation, Type, Unary};
use crate::{Block, Terminator, Value};

/// A loop that is being built before the original one, which becomes its post loop.
pub struct MainLoop {
    pub header: Block,
    pub body: Block,
    /// Leads to the post loop.
    pub exit: Block,
}

impl LoopContext<'_> {
    /// The loop, if it is counted, has only its test in its header, and has no safepoint and no other exit.
    pub fn as_simple(&self) -> Option<Counted> {
        let counted = self.counted().filter(|counted| counted.test_offset == 0 && counted.bound != Bound::Exact)?;
        let (graph, shape) = (&self.edit.graph, self.shape);
        let mut successors = shape.blocks[1..].iter().flat_map(|&block| graph[block].terminator.successors());
        let is_plain = shape.is_innermost && shape.latches.len() == 1 && graph[shape.header].nodes.is_empty();
        let is_closed = successors.all(|&successor| self.members.contains(successor));
        (is_plain && is_closed && !self.nodes().any(|value| graph[value].op.is_safepoint())).then_some(counted)
    }

    /// A [simple](Self::as_simple) loop with no branch in its body.
    pub fn as_straight_line(&self) -> Option<Counted> {
        if self.shape.blocks.len() == 2 { self.as_simple() } else { None }
    }

    /// The counter's value from which on fewer iterations are left than the main loop does at once.
    pub fn stop_before(&mut self, counted: &Counted, iterations: i64) -> Value {
        let slack =
            (iterations - 1) * counted.step - if counted.bound == Bound::Inclusive { counted.step.signum() } else { 0 };
        let limit = self.widen(counted.limit);
        let exact = self.edit.binary_with(Binary::Sub, limit, slack);
        let (clamp, end) = if counted.step > 0 { (Binary::Max, i32::MIN) } else { (Binary::Min, i32::MAX) };
        let clamped = self.edit.binary_with(clamp, exact, end.into());
        self.edit.unary(Unary::Convert, Type::Int, clamped)
    }

    /// Starts a main loop that does several iterations at once. It runs from `initial` until the counter reaches `stop`.
    pub fn insert_main_loop(&mut self, counted: &Counted, iterations: i64, initial: Args, stop: Value) -> MainLoop {
        let (own, preheader) = (self.shape.header, self.shape.preheader);
        let (entries, runs) =
            (self.edit.graph[preheader].frequency, self.edit.graph[own].frequency / iterations as f32);
        let header = self.add_block(preheader, runs + entries);
        let (body, exit) = (self.add_block(header, runs), self.add_block(header, entries));
        let graph = &mut *self.edit.graph;
        let params: Args = initial.iter().map(|&value| graph.add_param(header, graph[value].ty)).collect();
        let counter =
            params[graph[own].params.iter().position(|&param| param == counted.counter).expect("a parameter")];
        let [low, high] = if counted.step > 0 { [counter, stop] } else { [stop, counter] };
        graph[preheader].terminator = Terminator::Jump(header, initial);
        graph[header].terminator = Terminator::Branch(Condition::new(Relation::Less, low, high), [body, exit]);
        graph[exit].terminator = Terminator::Jump(own, params);
        // The post loop makes few iterations, and these frequencies keep later passes from optimizing it.
        (graph[own].frequency, graph[counted.body].frequency) = (entries * 2.5, entries * 1.5);
        self.edit.block = body;
        MainLoop { header, body, exit }
    }
}
