//! A method's bytecode as text.

use davit_classfile::bytecode::opcode::{BIPUSH, ILOAD_0, ISTORE_0, SIPUSH, mnemonic};
use davit_classfile::bytecode::{Instruction, instructions};
use davit_classfile::{Constant, ConstantPool};
use davit_loader::MethodRef;

/// Each instruction with its offset, after a line with no offset wherever a source line begins.
pub fn listing(method: MethodRef) -> Vec<(Option<u32>, String)> {
    let (code, pool) = (method.bytecode(), method.pool());
    let (mut lines, mut source_line) = (Vec::new(), None);
    for (bci, instruction) in instructions(code) {
        if std::mem::replace(&mut source_line, method.line_at(bci)) != source_line {
            lines.extend(source_line.map(|number| (None, format!("line {number}"))));
        }
        let opcode = code[bci as usize];
        let (name, operands) = (mnemonic(opcode).unwrap_or_default(), operands(pool, opcode, instruction));
        lines.push((Some(bci), format!("{bci:5}: {name} {operands}")));
    }
    lines
}

fn operands(pool: &ConstantPool, opcode: u8, instruction: Instruction) -> String {
    use Instruction as I;
    let names_its_local = |first: u8| (first..first + 20).contains(&opcode);
    match instruction {
        I::Int(value) if matches!(opcode, BIPUSH | SIPUSH) => value.to_string(),
        I::Load(_, local) if !names_its_local(ILOAD_0) => local.to_string(),
        I::Store(_, local) if !names_its_local(ISTORE_0) => local.to_string(),
        I::Increment { local, by } => format!("{local}, {by}"),
        I::IfZero(.., target) | I::IfCompare(.., target) | I::Goto(target) => target.to_string(),
        I::Switch(switch) => {
            let cases: String = switch.cases().map(|(key, target)| format!("{key}: {target}, ")).collect();
            format!("{cases}default: {}", switch.default)
        }
        I::NewPrimitiveArray(element) => format!("{element:?}").to_lowercase(),
        I::NewMultiArray { class, dimensions } => format!("{}, {dimensions}", constant(pool, class)),
        I::Constant(index) | I::WideConstant(index) | I::Invoke(_, index) => constant(pool, index),
        I::GetStatic(index) | I::PutStatic(index) | I::GetField(index) | I::PutField(index) => constant(pool, index),
        I::New(index) | I::NewReferenceArray(index) | I::CheckCast(index) | I::InstanceOf(index) => {
            constant(pool, index)
        }
        _ => String::new(),
    }
}

fn constant(pool: &ConstantPool, index: u16) -> String {
    match pool.get(index) {
        Some(Constant::Class(name)) => name.dotted(),
        Some(Constant::String(text)) => format!("{text:?}"),
        Some(Constant::Member(member)) => format!("{}.{} {}", member.class.dotted(), member.name, member.descriptor),
        Some(Constant::Dynamic { name, descriptor, .. } | Constant::InvokeDynamic { name, descriptor, .. }) => {
            format!("{name} {descriptor}")
        }
        other => other.map(|constant| format!("{constant:?}")).unwrap_or_default(),
    }
}
