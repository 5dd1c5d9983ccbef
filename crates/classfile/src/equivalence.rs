//! Whether methods of two class files have the same code, however each file numbers its constants.

use std::mem::discriminant;

use rustc_hash::FxHashSet;

use crate::attribute::BootstrapMethod;
use crate::bytecode::{Instruction, instructions};
use crate::{Attributes, Code, Constant, ConstantPool};

pub struct Equivalence<'a> {
    pools: [&'a ConstantPool<'a>; 2],
    bootstrap_methods: [Vec<BootstrapMethod<'a>>; 2],
}

/// An index into each of the two pools.
type Pair = (u16, u16);

impl<'a> Equivalence<'a> {
    /// Takes the constant pool and the attributes of each class.
    pub fn new(classes: [(&'a ConstantPool<'a>, Attributes<'a>); 2]) -> Self {
        let bootstrap_methods = classes.map(|(pool, attributes)| attributes.bootstrap_methods(pool).collect());
        Self { pools: classes.map(|(pool, _)| pool), bootstrap_methods }
    }

    /// Whether both have the same instructions at the same offsets, and the same handlers.
    pub fn same_code(&self, first: Code, second: Code) -> bool {
        if first.bytecode.len() != second.bytecode.len() || first.handlers().len() != second.handlers().len() {
            return false;
        }
        let mut constants = Vec::new();
        for (a, b) in first.handlers().zip(second.handlers()) {
            if (a.start, a.end, a.target) != (b.start, b.end, b.target) {
                return false;
            }
            constants.push((a.catch_type, b.catch_type));
        }
        for ((a_bci, a), (b_bci, b)) in instructions(first.bytecode).zip(instructions(second.bytecode)) {
            let is_same = match (a, b, constant_of(a).zip(constant_of(b))) {
                (_, _, None) => a == b,
                (Instruction::Invoke(a, _), Instruction::Invoke(b, _), _) => a == b,
                (
                    Instruction::NewMultiArray { dimensions: a, .. },
                    Instruction::NewMultiArray { dimensions: b, .. },
                    _,
                ) => a == b,
                _ => discriminant(&a) == discriminant(&b),
            };
            if !is_same || a_bci != b_bci {
                return false;
            }
            constants.extend(constant_of(a).zip(constant_of(b)));
        }
        self.same_constants(constants)
    }

    fn same_constants(&self, mut pending: Vec<Pair>) -> bool {
        // A dynamic constant may be among its own arguments.
        let mut seen = FxHashSet::default();
        while let Some(pair) = pending.pop() {
            if seen.insert(pair) && !self.same_constant(pair, &mut pending) {
                return false;
            }
        }
        true
    }

    /// Leaves the constants that these two refer to in `pending`.
    fn same_constant(&self, (first, second): Pair, pending: &mut Vec<Pair>) -> bool {
        use Constant::*;
        match (self.pools[0].get(first), self.pools[1].get(second)) {
            (Some(Float(a)), Some(Float(b))) => a.to_bits() == b.to_bits(),
            (Some(Double(a)), Some(Double(b))) => a.to_bits() == b.to_bits(),
            (Some(Member(a)), Some(Member(b))) => {
                (a.kind, a.class, a.name, a.descriptor) == (b.kind, b.class, b.name, b.descriptor)
            }
            (Some(MethodHandle { kind, member_index: a }), Some(MethodHandle { kind: other, member_index: b })) => {
                pending.push((a, b));
                kind == other
            }
            (
                Some(Dynamic { bootstrap: a, name, descriptor } | InvokeDynamic { bootstrap: a, name, descriptor }),
                Some(
                    Dynamic { bootstrap: b, name: other_name, descriptor: other_descriptor }
                    | InvokeDynamic { bootstrap: b, name: other_name, descriptor: other_descriptor },
                ),
            ) => (name, descriptor) == (other_name, other_descriptor) && self.same_bootstrap((a, b), pending),
            (a, b) => a == b,
        }
    }

    fn same_bootstrap(&self, (first, second): Pair, pending: &mut Vec<Pair>) -> bool {
        let [firsts, seconds] = &self.bootstrap_methods;
        let Some((a, b)) = firsts.get(usize::from(first)).zip(seconds.get(usize::from(second))) else { return false };
        pending.push((a.handle_index, b.handle_index));
        pending.extend(a.arguments.iter().zip(b.arguments.iter()));
        a.arguments.iter().len() == b.arguments.iter().len()
    }
}

fn constant_of(instruction: Instruction) -> Option<u16> {
    use Instruction::*;
    match instruction {
        Constant(index) | WideConstant(index) | Invoke(_, index) | CheckCast(index) | InstanceOf(index) => Some(index),
        GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) => Some(index),
        New(index) | NewReferenceArray(index) | NewMultiArray { class: index, .. } => Some(index),
        _ => None,
    }
}
