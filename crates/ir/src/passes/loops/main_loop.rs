//! Main loops, which unrolling and vectorization put before a counted loop to do several of its iterations at once.

use super::{Bound, Counted, LoopContext};
use crate::op::{Binary, Condition, Op, Relation, Type, Unary};
use crate::{Block, Terminator, Value};

/// A loop that is being built before the original one, which becomes its post loop.
#[derive(Clone, Copy)]
pub struct MainLoop {
    pub header: Block,
    pub body: Block,
    /// Leads to the post loop.
    pub exit: Block,
    iterations: i64,
}

/// How many iterations a scalar loop is taken to make beside one that does so many at once. They are too few to unroll.
pub fn remainder_of(iterations: i64) -> f32 {
    ((iterations - 1) as f32 / 2.0).min(6.0)
}

impl LoopContext<'_> {
    /// The loop, if it is counted, has only its test in its header, and has no other exit. Its only safepoints are
    /// locks, which `locks` can merge once the loop is unrolled.
    pub fn as_simple(&self) -> Option<Counted> {
        let counted = self.counted().filter(|counted| counted.test_offset == 0 && counted.bound != Bound::Exact)?;
        let (graph, shape) = (&self.edit.graph, self.shape);
        let mut successors = shape.blocks[1..].iter().flat_map(|&block| graph[block].terminator.successors());
        let is_plain = shape.is_innermost && shape.latches.len() == 1 && graph[shape.header].nodes.is_empty();
        let is_closed = successors.all(|&successor| self.members.contains(successor));
        (is_plain
            && is_closed
            && self.nodes().map(|value| graph[value].op).all(|op| !op.is_safepoint() || op == Op::Lock))
        .then_some(counted)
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

    /// The blocks of a main loop that does so many iterations at once. Nothing leads to them yet.
    pub fn add_main_loop(&mut self, before: Block, iterations: i64) -> MainLoop {
        let (own, preheader) = (self.shape.header, self.shape.preheader);
        let (entries, runs) =
            (self.edit.graph[preheader].frequency, self.edit.graph[own].frequency / iterations as f32);
        let header = self.add_block(before, runs + entries);
        MainLoop { header, body: self.add_block(header, runs), exit: self.add_block(header, entries), iterations }
    }

    /// Has a main loop run until its `counter` reaches `stop`, and leaves this loop the rest.
    pub fn yield_to(&mut self, main_loop: &MainLoop, counted: &Counted, counter: Value, stop: Value) {
        let graph = &mut *self.edit.graph;
        let [low, high] = if counted.step > 0 { [counter, stop] } else { [stop, counter] };
        graph[main_loop.header].terminator =
            Terminator::Branch(Condition::new(Relation::Less, low, high), [main_loop.body, main_loop.exit]);
        let remainder = graph[self.shape.preheader].frequency * remainder_of(main_loop.iterations);
        let share = remainder / graph[counted.body].frequency.max(f32::MIN_POSITIVE);
        for &block in &self.shape.blocks[1..] {
            graph[block].frequency *= share;
        }
        graph[self.shape.header].frequency = graph[self.shape.preheader].frequency + remainder;
    }
}
