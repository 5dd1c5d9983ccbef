//! Loop peeling: which iterations are built before their loop, or in its place.

use davit_classfile::bytecode::{Instruction, InvokeKind, decode};

use super::Builder;
use super::flow::{BasicBlock, BytecodeLoop};
use crate::op::{Op, Type};
use crate::{Kind, Value};

/// The highest trip count of a loop that is fully unrolled.
const MAX_TRIP_COUNT: i64 = 4;
/// The most bytecode that the peeled iterations of one loop have together.
const MAX_BYTES: u32 = 400;
/// The most bytecode that one compilation duplicates by peeling.
const BUDGET: u32 = 1000;

impl Builder<'_> {
    /// Whether the current path, which stands at the header `source`, is to make its next iteration outside the loop.
    pub(super) fn peels_iteration(&mut self, source: usize) -> bool {
        let flow = self.scope().flow.clone();
        let (start, headed_loop) =
            (flow.blocks[source].start, flow.blocks[source].headed_loop.as_ref().expect("it is a header"));
        if !self.options.optimizes {
            return false;
        }
        let iterations = match self.iterations_left(start, headed_loop) {
            Some(iterations) => iterations,
            None if self.replaces_entering_object(headed_loop) => 1,
            // The first attempt starts from the first case, and is nearly always the last.
            None if self.is_restarted_switch(&flow.blocks[source]) && !self.scope().has_peeled => 1,
            None => return false,
        };
        let bytes = iterations * headed_loop.bytes;
        if bytes > MAX_BYTES || self.peeled_bytes + bytes > BUDGET || self.peeled_bytes >= BUDGET {
            return false;
        }
        // The final test is charged too, so that peeling ends even if the counter never moves.
        self.peeled_bytes += if iterations == 0 { 8 } else { headed_loop.bytes };
        self.scope_mut().has_peeled = true;
        true
    }

    /// If the header compares a counter with a limit and both are constants here, about how far they are apart.
    /// Without the loop, indices become constants too, and small arrays can be replaced by their elements.
    fn iterations_left(&self, start: u32, headed_loop: &BytecodeLoop) -> Option<u32> {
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
                if !matches!(array.op, Op::NewArray(_)) {
                    return None;
                }
                (graph.as_integer(array.args[0])?, next)
            }
            _ => return None,
        };
        let iterations = (limit - graph.as_integer(local(counter)?)?).abs();
        let is_counted =
            matches!(instruction(next)?.0, Instruction::IfCompare(..)) && headed_loop.written.contains(counter.into());
        (is_counted && iterations <= MAX_TRIP_COUNT).then_some(iterations as u32)
    }

    /// Whether a header is that of a switch on patterns, to which `javac` goes back when a case's guard fails.
    pub(super) fn is_restarted_switch(&self, header: &BasicBlock) -> bool {
        const CALL_BYTES: u32 = 5;
        let code = &self.scope().body.code;
        let instruction = |bci: u32| decode(code, bci).map(|decoded| decoded.0);
        matches!(instruction(header.last), Ok(Instruction::Switch(_)))
            && header.last >= header.start + CALL_BYTES
            && matches!(instruction(header.last - CALL_BYTES), Ok(Instruction::Invoke(InvokeKind::Dynamic, _)))
    }

    /// Whether the loop replaces an object that has come from the interpreter's frame. Escape analysis can remove the
    /// later ones only if the first is new too.
    fn replaces_entering_object(&self, headed_loop: &BytecodeLoop) -> bool {
        if !headed_loop.is_innermost || self.scope().has_peeled {
            return false;
        }
        let is_entering_object = |value: Value| {
            let node = &self.edit.graph[value];
            matches!(node.op, Op::FrameSlot(_)) && node.ty == Type::Reference
        };
        let mut locals = self.scope().frame.locals.iter().enumerate();
        locals.any(|(index, local)| headed_loop.written.contains(index) && local.is_some_and(is_entering_object))
    }
}
