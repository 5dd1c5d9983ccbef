//! Which turns of a loop are built by themselves, before the loop or in its place.

use davit_classfile::bytecode::{Instruction, decode};

use super::Builder;
use super::flow::Cycle;
use crate::Kind;
use crate::op::Op;

/// A loop is built turn by turn if it makes no more turns than this, and they have no more bytecode.
const MOST_TURNS: i64 = 4;
const MOST_BYTES: u32 = 400;
/// The bytecode that one compilation builds again.
const BUDGET: u32 = 1000;

impl Builder<'_> {
    /// Whether the current path, which stands at the header `source`, is to make its next turn outside the loop.
    pub(super) fn peels_turn(&mut self, source: usize) -> bool {
        let flow = self.scope().flow.clone();
        let (start, cycle) = (flow.blocks[source].start, flow.blocks[source].cycle.as_ref().expect("it is a header"));
        if !self.options.optimizes {
            return false;
        }
        let turns = self.turns_left(start, cycle).or_else(|| self.replaces_entering_object(cycle).then_some(1));
        let bytes = turns.map(|turns| turns * cycle.bytes);
        let is_worthwhile = bytes.is_some_and(|bytes| bytes <= MOST_BYTES && self.peeled_bytes + bytes <= BUDGET);
        // Even the last test counts, so that a counter that does not move cannot keep this up.
        let peels = is_worthwhile && self.peeled_bytes < BUDGET;
        if peels {
            self.peeled_bytes += if turns == Some(0) { 8 } else { cycle.bytes };
            self.scope_mut().has_peeled = true;
        }
        peels
    }

    /// If the header compares a counter with a limit and both are constants here, about how far they are apart.
    /// Without the loop, indices become constants too, and small arrays can be replaced by their elements.
    fn turns_left(&self, start: u32, cycle: &Cycle) -> Option<u32> {
        let (scope, graph) = (self.scope(), &*self.edit.graph);
        let instruction = |bci| decode(&scope.body.code, bci).ok();
        let local = |index: u16| scope.frame.locals[usize::from(index)];
        let (Instruction::Load(Kind::Int, counter), next) = instruction(start)? else { return None };
        let (limit, next) = match instruction(next)? {
            (Instruction::Int(limit), next) => (limit.into(), next),
            (Instruction::Load(Kind::Int, limit), next) => (graph.as_integer(local(limit)?)?, next),
            (Instruction::Load(Kind::Reference, array), next) => {
                let (array, (Instruction::ArrayLength, next)) = (&graph[local(array)?], instruction(next)?) else {
                    return None;
                };
                (matches!(array.op, Op::NewArray(_)).then(|| graph.as_integer(array.args[0]))??, next)
            }
            _ => return None,
        };
        let turns = (limit - graph.as_integer(local(counter)?)?).abs();
        let is_counted =
            matches!(instruction(next)?.0, Instruction::IfCompare(..)) && cycle.written.contains(counter.into());
        (is_counted && turns <= MOST_TURNS).then_some(turns as u32)
    }

    /// Whether the loop replaces an object that has come from the interpreter's frame. Escape analysis can remove the
    /// later ones only if the first is new too.
    fn replaces_entering_object(&self, cycle: &Cycle) -> bool {
        let mut locals = self.scope().frame.locals.iter().enumerate();
        cycle.is_innermost
            && !self.scope().has_peeled
            && locals.any(|(index, value)| {
                let node = value.filter(|_| cycle.written.contains(index)).map(|value| &self.edit.graph[value]);
                node.is_some_and(|node| matches!(node.op, Op::FrameSlot(_)) && node.ty == Kind::Reference.into())
            })
    }
}
