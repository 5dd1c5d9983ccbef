//! What an instruction that is left to the runtime takes from the operand stack, and what it leaves there.

use davit_classfile::bytecode::{Instruction, InvokeKind};
use davit_classfile::{Constant, FieldType, MethodDescriptor};
use davit_ir::environment::StackEffect;
use davit_ir::{Element, Kind};
use davit_loader::{FieldAccess, MethodRef};
use smallvec::smallvec;

use super::sites::instruction_at;

pub fn stack_effect(method: MethodRef, bci: u32) -> StackEffect {
    use Instruction as I;
    let (instruction, pool) = (instruction_at(&method, bci), method.pool());
    let descriptor = |index| pool.descriptor(index).expect("the code is verified");
    if let Some((index, FieldAccess { is_static, is_write })) = FieldAccess::of(instruction) {
        let element = FieldType(descriptor(index)).element();
        let operands = (!is_static).then_some(Kind::Reference).into_iter().chain(is_write.then_some(element.kind()));
        return StackEffect { operands: operands.collect(), result: (!is_write).then_some(element) };
    }
    let (operands, result) = match instruction {
        I::Throw => return StackEffect { operands: smallvec![Kind::Reference], result: None },
        I::Invoke(kind, index) => {
            let (signature, has_receiver) =
                (MethodDescriptor(descriptor(index)), !matches!(kind, InvokeKind::Static | InvokeKind::Dynamic));
            let operands =
                has_receiver.then_some(Kind::Reference).into_iter().chain(signature.parameters().map(FieldType::kind));
            return StackEffect { operands: operands.collect(), result: signature.result().map(FieldType::element) };
        }
        I::Constant(index) | I::WideConstant(index) => match pool.get(index) {
            Some(Constant::Dynamic { .. }) => (smallvec![], FieldType(descriptor(index)).element()),
            _ => (smallvec![], Element::Reference),
        },
        I::NewReferenceArray(_) => (smallvec![Kind::Int], Element::Reference),
        I::NewMultiArray { dimensions, .. } => (smallvec![Kind::Int; dimensions.into()], Element::Reference),
        I::CheckCast(_) => (smallvec![Kind::Reference], Element::Reference),
        I::InstanceOf(_) => (smallvec![Kind::Reference], Element::Boolean),
        _ => (smallvec![], Element::Reference),
    };
    StackEffect { operands, result: Some(result) }
}
