//! Counted loops: those whose header compares an `int` that moves in constant steps with a bound that does not move.

use super::LoopContext;
use crate::graph::Args;
use crate::op::{Binary, Condition, Failure, Op, Relation, Type, Unary};
use crate::{Block, Terminator, Value};

/// Larger steps are too few to matter, and would make the arithmetic here overflow.
pub const MAX_STEP: i64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    Exclusive,
    Inclusive,
    /// The loop ends when the counter is exactly at the limit.
    Exact,
}

#[derive(Clone, Copy)]
pub struct Counted {
    /// A parameter of the header.
    pub counter: Value,
    pub step: i64,
    /// The header compares the counter plus this.
    pub test_offset: i64,
    pub limit: Value,
    pub bound: Bound,
    /// The header's successor in the loop.
    pub body: Block,
}

impl LoopContext<'_> {
    /// `value` as another plus a constant.
    pub fn split(&self, value: Value) -> (Value, i64) {
        self.edit.as_binary_with_constant(Binary::Add, value).unwrap_or((value, 0))
    }

    /// What each iteration adds to a parameter of the header, if that is constant.
    pub fn step_of(&self, param: Value) -> Option<i64> {
        let graph = &self.edit.graph;
        let index =
            graph[self.shape.header].params.iter().position(|&own| own == param && graph[own].ty == Type::Int)?;
        let mut updates = self.shape.latches.iter().map(|&latch| self.split(graph[latch].terminator.uses()[index]));
        let first = updates.next().filter(|&(base, step)| base == param && step != 0 && step.abs() <= MAX_STEP)?;
        updates.all(|update| update == first).then_some(first.1)
    }

    fn counted_by(&self, stays: Condition, body: Block) -> Option<Counted> {
        let [left, right] = stays.args;
        let is_left = self.is_invariant(right);
        let (tested, limit) = if is_left { (left, right) } else { (right, left) };
        let (counter, test_offset) = self.split(tested);
        let step = self.step_of(counter)?;
        if !self.is_invariant(limit) || test_offset.abs() > MAX_STEP {
            return None;
        }
        let bound = match (stays.test.relation, stays.test.negated) {
            (Relation::Equal, true) if step.abs() == 1 => Bound::Exact,
            (Relation::Less, false) if is_left == (step > 0) => Bound::Exclusive,
            (Relation::Less, true) if is_left != (step > 0) => Bound::Inclusive,
            _ => return None,
        };
        Some(Counted { counter, step, test_offset, limit, bound, body })
    }

    /// If a block may leave the loop, the condition on which it does not, and where it goes then.
    pub fn continue_condition(&self, block: Block) -> Option<(Condition, Block)> {
        let Terminator::Branch(condition, [yes, no]) = self.edit.graph[block].terminator else { return None };
        let stays = self.members.contains(yes);
        (stays != self.members.contains(no)).then_some((condition.negated_if(!stays), if stays { yes } else { no }))
    }

    pub fn counted(&self) -> Option<Counted> {
        self.continue_condition(self.shape.header).and_then(|(stays, body)| self.counted_by(stays, body))
    }

    /// A loop that has never ended has a guard where its exit would be. This turns the guard into a branch, so that the
    /// loop is counted, and returns whether it did.
    pub fn expose_exit(&mut self) -> bool {
        if self.counted().is_some() {
            return false;
        }
        let header = self.shape.header;
        let nodes = &self.edit.graph[header].nodes;
        let is_exit = |&value: &Value| {
            let node = &self.edit.graph[value];
            matches!(node.op, Op::Guard(_, Failure::Deoptimize(_)))
                && node.condition().and_then(|it| self.counted_by(it, header)).is_some()
        };
        let Some(index) = nodes.iter().position(is_exit) else { return false };
        let graph = &mut *self.edit.graph;
        let (guard, rest) = (graph[header].nodes[index], graph[header].nodes.split_off(index + 1));
        let (Some(condition), Op::Guard(_, Failure::Deoptimize(reason))) = (graph[guard].condition(), graph[guard].op)
        else {
            unreachable!("the exit is a guard that deoptimizes")
        };
        let (body, exit) = (graph.add_block(graph[header].frequency), graph.add_block(0.0));
        for &value in &rest {
            graph[value].block = body;
        }
        graph[header].nodes.pop();
        (graph[guard].op, graph[guard].args, graph[guard].block) = (Op::Deoptimize(reason), Args::new(), exit);
        (graph[body].nodes, graph[exit].nodes) = (rest, vec![guard]);
        graph[body].terminator =
            std::mem::replace(&mut graph[header].terminator, Terminator::Branch(condition, [body, exit]));
        true
    }

    pub fn widen(&mut self, value: Value) -> Value {
        self.edit.unary(Unary::Convert, Type::Long, value)
    }

    /// How far the counter has to go, as a `Long`. The loop makes no iteration unless that is positive.
    pub fn distance(&mut self, counted: &Counted) -> Value {
        let first = self.edit.binary_with(Binary::Add, self.initial(counted.counter), counted.test_offset);
        let (first, limit) = (self.widen(first), self.widen(counted.limit));
        let (low, high) = if counted.step > 0 { (first, limit) } else { (limit, first) };
        let gap = self.edit.binary(Binary::Sub, high, low);
        self.edit.binary_with(Binary::Add, gap, (counted.bound == Bound::Inclusive).into())
    }

    /// Whether the counter is certain to stop without wrapping around.
    pub fn cannot_wrap(&self, counted: &Counted) -> bool {
        let (low, high) = crate::edit::range_of(self.edit.graph, counted.limit).into_inner();
        let overshoot = counted.step.abs() - i64::from(counted.bound == Bound::Exclusive);
        counted.bound != Bound::Exact
            && i32::try_from(if counted.step > 0 { high + overshoot } else { low - overshoot }).is_ok()
    }
}
