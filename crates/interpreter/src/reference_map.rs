//! Which slots of an interpreted frame hold references, found by type flow when the collector first asks.
//!
//! A slot counts as a reference only if it is one on every path. Verified code never reads any other as one.

use std::collections::hash_map::Entry;

use davit_classfile::bytecode::{Arithmetic, Instruction, InvokeKind, Kind, decode, instructions};
use davit_classfile::{Code, Constant, ConstantPool, FieldType, MethodDescriptor};
use rustc_hash::{FxHashMap, FxHashSet};

/// For each local and then each operand, whether it is a reference.
pub type ReferenceMap = Vec<bool>;

/// The state before the reachable instruction at `target`. `arguments` has the kind of each, the receiver first.
pub fn compute(code: &Code, pool: &ConstantPool, arguments: impl Iterator<Item = Kind>, target: u32) -> ReferenceMap {
    let mut flow = Flow::new(code, pool, target);
    let mut entry = ReferenceMap::new();
    for kind in arguments {
        push(&mut entry, kind);
    }
    entry.resize(code.max_locals.into(), false);
    flow.merge(0, &entry);
    while let Some(start) = flow.pending.pop() {
        flow.run_block(start);
    }
    flow.states.remove(&target).expect("a frame stands at a reachable instruction")
}

struct Flow<'a> {
    code: &'a Code<'a>,
    pool: &'a ConstantPool<'a>,
    block_starts: FxHashSet<u32>,
    states: FxHashMap<u32, ReferenceMap>,
    pending: Vec<u32>,
}

impl<'a> Flow<'a> {
    fn new(code: &'a Code<'a>, pool: &'a ConstantPool<'a>, target: u32) -> Self {
        let mut block_starts: FxHashSet<u32> =
            code.handlers().flat_map(|handler| [handler.start, handler.target]).chain([target]).collect();
        for (_, instruction) in instructions(code.bytecode) {
            instruction.for_each_target(|start| _ = block_starts.insert(start));
        }
        Self { code, pool, block_starts, states: FxHashMap::default(), pending: Vec::new() }
    }

    fn merge(&mut self, start: u32, incoming: &[bool]) {
        match self.states.entry(start) {
            Entry::Vacant(entry) => _ = entry.insert(incoming.to_vec()),
            Entry::Occupied(entry) => {
                let mut has_changed = false;
                for (known, &incoming) in entry.into_mut().iter_mut().zip(incoming) {
                    has_changed |= *known && !incoming;
                    *known &= incoming;
                }
                if !has_changed {
                    return;
                }
            }
        }
        self.pending.push(start);
    }

    fn run_block(&mut self, mut bci: u32) {
        let mut state = self.states[&bci].clone();
        let mut locals_are_new = true;
        loop {
            if locals_are_new {
                for handler in self.code.handlers().filter(|handler| handler.covers(bci)) {
                    self.merge(handler.target, &[&state[..self.code.max_locals.into()], &[true]].concat());
                }
            }
            let (instruction, next) = decode(self.code.bytecode, bci).expect("the code is verified");
            apply(instruction, self.pool, &mut state);
            instruction.for_each_target(|start| self.merge(start, &state));
            if !instruction.falls_through() {
                return;
            }
            if self.block_starts.contains(&next) {
                return self.merge(next, &state);
            }
            (bci, locals_are_new) = (next, matches!(instruction, Instruction::Store(..)));
        }
    }
}

fn push(state: &mut ReferenceMap, kind: Kind) {
    state.extend(std::iter::repeat_n(kind == Kind::Reference, kind.slots()));
}

fn apply(instruction: Instruction, pool: &ConstantPool, state: &mut ReferenceMap) {
    let top = state.len();
    match instruction {
        Instruction::Dup { slots, under } => {
            state.extend_from_within(top - usize::from(slots)..);
            state[top - usize::from(slots + under)..].rotate_right(slots.into());
        }
        Instruction::Swap => state.swap(top - 1, top - 2),
        Instruction::Store(kind, local) => {
            state.truncate(top - kind.slots());
            state[local.into()..][..kind.slots()].fill(kind == Kind::Reference);
        }
        _ => {
            let (popped, pushed) = stack_effect(instruction, pool);
            state.truncate(top - popped);
            if let Some(kind) = pushed {
                push(state, kind);
            }
        }
    }
}

/// How many slots a verified instruction pops, and what it pushes. `dup` and `swap` count as doing nothing.
pub fn stack_effect(instruction: Instruction, pool: &ConstantPool) -> (usize, Option<Kind>) {
    use Instruction as I;
    use Kind::{Double, Float, Int, Long, Reference};
    let descriptor = |index| pool.descriptor(index).expect("the code is verified");
    let field = |index| FieldType(descriptor(index)).kind();
    match instruction {
        I::Nop | I::Increment { .. } | I::Goto(_) | I::Dup { .. } | I::Swap => (0, None),
        I::Jsr(_) | I::Ret { .. } => unreachable!("linking inlines subroutines"),
        I::Null | I::New(_) => (0, Some(Reference)),
        I::Int(_) => (0, Some(Int)),
        I::Long(_) => (0, Some(Long)),
        I::Float(_) => (0, Some(Float)),
        I::Double(_) => (0, Some(Double)),
        I::Constant(index) | I::WideConstant(index) => match pool.get(index) {
            Some(Constant::Integer(_)) => (0, Some(Int)),
            Some(Constant::Float(_)) => (0, Some(Float)),
            Some(Constant::Long(_)) => (0, Some(Long)),
            Some(Constant::Double(_)) => (0, Some(Double)),
            Some(Constant::Dynamic { .. }) => (0, Some(field(index))),
            _ => (0, Some(Reference)),
        },
        I::Load(kind, _) => (0, Some(kind)),
        I::Store(kind, _) | I::IfZero(kind, ..) => (kind.slots(), None),
        I::ArrayLoad(element) => (2, Some(element.kind())),
        I::ArrayStore(element) => (2 + element.kind().slots(), None),
        I::Pop(slots) => (slots.into(), None),
        I::Arithmetic(kind, Arithmetic::Shl | Arithmetic::Shr | Arithmetic::Ushr) => (kind.slots() + 1, Some(kind)),
        I::Arithmetic(kind, _) => (2 * kind.slots(), Some(kind)),
        I::Negate(kind) => (kind.slots(), Some(kind)),
        I::Convert { from, to } => (from.slots(), Some(to)),
        I::Narrow(_) | I::ArrayLength | I::InstanceOf(_) => (1, Some(Int)),
        I::Compare { kind, .. } => (2 * kind.slots(), Some(Int)),
        I::IfCompare(..) => (2, None),
        I::Switch(_) | I::Throw | I::MonitorEnter | I::MonitorExit => (1, None),
        I::Return(kind) => (kind.map_or(0, Kind::slots), None),
        I::GetStatic(index) => (0, Some(field(index))),
        I::PutStatic(index) => (field(index).slots(), None),
        I::GetField(index) => (1, Some(field(index))),
        I::PutField(index) => (1 + field(index).slots(), None),
        I::Invoke(kind, index) => {
            let method = MethodDescriptor(descriptor(index));
            let receiver = usize::from(!matches!(kind, InvokeKind::Static | InvokeKind::Dynamic));
            (receiver + method.parameter_slots(), method.result().map(FieldType::kind))
        }
        I::NewPrimitiveArray(_) | I::NewReferenceArray(_) | I::CheckCast(_) => (1, Some(Reference)),
        I::NewMultiArray { dimensions, .. } => (dimensions.into(), Some(Reference)),
    }
}
