//! Helpful `NullPointerException` messages (JEP 358): what failed, and the expression that was null.
//!
//! Data flow finds which instruction pushed each operand, and the expression is read back from those.

use std::collections::BTreeSet;

use davit_classfile::bytecode::{Element, Instruction, InvokeKind, Kind, decode};
use davit_classfile::descriptor::primitive_name;
use davit_classfile::{Code, ConstantPool, MethodDescriptor};
use davit_interpreter::stack_effect;
use davit_loader::MethodRef;
use rustc_hash::FxHashMap;

/// How many fields and elements of a chain are spelt out.
const MAX_DEPTH: u32 = 5;
/// How many indices within indices are spelt out.
const MAX_NESTING: u32 = 32;
/// How many operands, over all instructions, the flow follows before it gives up.
const MAX_OPERANDS: usize = 1_000_000;

/// All that a message is made from.
#[derive(Clone, Copy)]
struct Body<'a> {
    code: Code<'a>,
    pool: &'a ConstantPool<'a>,
    signature: MethodDescriptor<'a>,
    is_static: bool,
}

/// The message for an exception that the instruction at `bci` raised. There is none for one that code constructed.
pub(super) fn describe(method: MethodRef, bci: u32) -> Option<String> {
    let (code, pool) = (method.code(), method.pool());
    explain(Body { code, pool, signature: method.signature(), is_static: method.access.is_static() }, bci)
}

fn explain(method: Body, bci: u32) -> Option<String> {
    let instruction = decode(method.code.bytecode, bci).ok()?.0;
    let action = failed_action(method, instruction)?;
    let flow = Flow::up_to(method, bci);
    // Whatever must not be null is the deepest operand.
    let slot = stack_effect(instruction, method.pool).0;
    let cause = flow.source(bci, slot).and_then(|source| {
        let is_call = matches!(flow.instruction(source), Instruction::Invoke(..));
        let subject = if is_call { "the return value of " } else { "" };
        Some(format!(" because {subject}\"{}\" is null", flow.operand(bci, slot, MAX_DEPTH, MAX_NESTING)?))
    });
    Some(action + &cause.unwrap_or_default())
}

fn failed_action(method: Body, instruction: Instruction) -> Option<String> {
    let member = |index| method.pool.member(index);
    let array = |element| match element {
        Element::Byte => "byte/boolean",
        _ => primitive_name(element).unwrap_or("object"),
    };
    Some(match instruction {
        Instruction::ArrayLoad(element) => format!("Cannot load from {} array", array(element)),
        Instruction::ArrayStore(element) => format!("Cannot store to {} array", array(element)),
        Instruction::ArrayLength => "Cannot read the array length".into(),
        Instruction::Throw => "Cannot throw exception".into(),
        Instruction::MonitorEnter => "Cannot enter synchronized block".into(),
        Instruction::MonitorExit => "Cannot exit synchronized block".into(),
        Instruction::GetField(index) => format!("Cannot read field \"{}\"", member(index)?.name),
        Instruction::PutField(index) => format!("Cannot assign field \"{}\"", member(index)?.name),
        Instruction::Invoke(InvokeKind::Static | InvokeKind::Dynamic, _) => return None,
        Instruction::Invoke(_, index) if member(index)?.name == "<init>" => return None,
        Instruction::Invoke(_, index) => format!("Cannot invoke \"{}\"", method_name(method, index)?),
        _ => return None,
    })
}

fn abbreviated(class: &str) -> &str {
    let short = class.strip_prefix("java.lang.");
    short.filter(|short| short.starts_with("Object") || short.starts_with("String")).unwrap_or(class)
}

fn class_name(name: davit_loader::Symbol) -> String {
    match name.0 {
        b"java/lang/Object" | b"java/lang/String" => abbreviated(&name.dotted()).into(),
        _ => name.dotted(),
    }
}

fn method_name(user: Body, index: u16) -> Option<String> {
    let member = user.pool.member(index)?;
    let types: Vec<_> = MethodDescriptor(member.descriptor).parameters().map(|it| it.to_string()).collect();
    let types: Vec<_> = types.iter().map(|name| abbreviated(name)).collect();
    Some(format!("{}.{}({})", class_name(member.class), member.name, types.join(", ")))
}

/// What is known before an instruction.
#[derive(Clone, Default, PartialEq)]
struct State {
    /// For each operand slot, the instruction that pushed it, if that is the same on all paths.
    sources: Vec<Option<u32>>,
    /// A bit for each of the first locals that may have been assigned.
    assigned: u64,
}

struct Flow<'a> {
    method: Body<'a>,
    states: FxHashMap<u32, State>,
}

impl<'a> Flow<'a> {
    /// Sweeps forwards through the code, again and again, until it comes to `goal`. As in HotSpot, what a loop does
    /// after that point is not seen, so a parameter that it assigns there is still called one.
    fn up_to(method: Body<'a>, goal: u32) -> Self {
        let handlers =
            method.code.handlers().map(|handler| (handler.target, State { sources: vec![None], assigned: 0 }));
        let mut flow = Self { method, states: handlers.chain([(0, State::default())]).collect() };
        let mut pending: BTreeSet<u32> = flow.states.keys().copied().collect();
        let (mut bci, mut operands) = (0, 0);
        while let Some(&first) = pending.range(bci..).next().or(pending.first()).filter(|&&first| first != goal)
            && operands <= MAX_OPERANDS
        {
            bci = first;
            pending.remove(&bci);
            let Ok((instruction, next)) = decode(method.code.bytecode, bci) else { continue };
            let mut state = flow.states[&bci].clone();
            flow.apply(instruction, bci, &mut state);
            let mut reach = |target| {
                operands += state.sources.len();
                if flow.merge(target, state.clone()) {
                    pending.insert(target);
                }
            };
            instruction.for_each_target(&mut reach);
            if instruction.falls_through() {
                reach(next);
            }
            bci = next;
        }
        flow
    }

    /// Merges `incoming` into the state at `bci`, and says whether that has changed it.
    fn merge(&mut self, bci: u32, mut incoming: State) -> bool {
        if let Some(known) = self.states.get(&bci) {
            incoming.assigned |= known.assigned;
            for (new, old) in incoming.sources.iter_mut().zip(&known.sources) {
                if new != old {
                    *new = None;
                }
            }
            if incoming == *known {
                return false;
            }
        }
        self.states.insert(bci, incoming);
        true
    }

    fn apply(&self, instruction: Instruction, bci: u32, State { sources, assigned }: &mut State) {
        let top = sources.len();
        match instruction {
            Instruction::CheckCast(_) => return,
            Instruction::Swap => sources.swap(top - 1, top - 2),
            Instruction::Dup { slots, under } => {
                sources.extend_from_within(top - usize::from(slots)..);
                sources[top - usize::from(slots + under)..].rotate_right(slots.into());
            }
            Instruction::Store(_, local) => *assigned |= 1u64.unbounded_shl(local.into()),
            _ => {}
        }
        let (popped, pushed) = stack_effect(instruction, self.method.pool);
        sources.truncate(sources.len() - popped);
        sources.extend(std::iter::repeat_n(Some(bci), pushed.map_or(0, Kind::slots)));
    }

    fn instruction(&self, bci: u32) -> Instruction<'_> {
        decode(self.method.code.bytecode, bci).expect("the flow has decoded it").0
    }

    /// The instruction that pushed the operand `depth` slots down at `bci`.
    fn source(&self, bci: u32, depth: usize) -> Option<u32> {
        *self.states.get(&bci)?.sources.iter().nth_back(depth - 1)?
    }

    /// The source text for the operand `slot` slots down at `user`.
    fn operand(&self, user: u32, slot: usize, depth: u32, nesting: u32) -> Option<String> {
        let (pool, bci, inner) = (self.method.pool, self.source(user, slot)?, depth.checked_sub(1)?);
        Some(match self.instruction(bci) {
            Instruction::Null => "null".into(),
            Instruction::Int(value) => value.to_string(),
            Instruction::Load(Kind::Int | Kind::Reference, local) => {
                self.local_name(bci, local, self.states[&user].assigned)
            }
            Instruction::ArrayLoad(Element::Int | Element::Reference) => {
                let array = self.operand(bci, 2, inner, nesting);
                let index = nesting.checked_sub(1).and_then(|nesting| self.operand(bci, 1, depth, nesting));
                format!("{}[{}]", array.as_deref().unwrap_or("<array>"), index.as_deref().unwrap_or("..."))
            }
            Instruction::GetStatic(index) => {
                pool.member(index).map(|it| format!("{}.{}", class_name(it.class), it.name))?
            }
            Instruction::GetField(index) => {
                let holder = self.operand(bci, 1, inner, nesting).map(|holder| holder + ".").unwrap_or_default();
                format!("{holder}{}", pool.member(index)?.name)
            }
            Instruction::Invoke(InvokeKind::Dynamic, _) => return None,
            Instruction::Invoke(_, index) => method_name(self.method, index)?,
            _ => return None,
        })
    }

    fn local_name(&self, bci: u32, local: u16, assigned: u64) -> String {
        let (code, pool) = (self.method.code, self.method.pool);
        let declared = code.local_variables(pool).find(|it| it.slot == local && (it.start..it.end).contains(&bci));
        if let Some(name) = declared.and_then(|variable| pool.utf8(variable.name_index)) {
            return name.to_string();
        }
        let is_argument = local < 64 && assigned & 1 << local == 0;
        if is_argument && local == 0 && !self.method.is_static {
            return "this".into();
        }
        let mut next_slot = usize::from(!self.method.is_static);
        let position = self.method.signature.parameters().position(|parameter| {
            next_slot += parameter.kind().slots();
            usize::from(local) < next_slot
        });
        match position.filter(|_| is_argument) {
            Some(position) => format!("<parameter{}>", position + 1),
            None => format!("<local{local}>"),
        }
    }
}

#[cfg(test)]
mod tests {
    use davit_classfile::ClassFile;
    use davit_testkit::Class;

    use super::*;

    fn message(declaration: &str, code: &str, bci: u32) -> Option<String> {
        let bytes = Class::new("Main").method(declaration, code).assemble();
        let ClassFile { pool, methods, .. } = &ClassFile::parse(&bytes).unwrap();
        let method = &methods[0];
        let (code, signature) = (method.code(pool).unwrap(), MethodDescriptor(method.descriptor));
        explain(Body { code, pool, signature, is_static: method.access.is_static() }, bci)
    }

    #[test]
    fn a_chain_of_fields_and_elements_is_spelt_out() {
        let code = "aload_0, getfield Main.rows [[I, iconst_2, aaload, arraylength, ireturn";
        let expected = r#"Cannot read the array length because "this.rows[2]" is null"#;
        assert_eq!(message("run ()I", code, 6).unwrap(), expected);
    }

    #[test]
    fn a_parameter_is_numbered_by_position_until_it_is_assigned() {
        let expected = r#"Cannot store to long array because "<parameter2>" is null"#;
        assert_eq!(message("static run (J[J)V", "aload_2, iconst_0, lload_0, lastore, return", 3).unwrap(), expected);
        let code = "aconst_null, astore_0, aload_0, athrow";
        let expected = r#"Cannot throw exception because "<local0>" is null"#;
        assert_eq!(message("static run (Ljava/lang/Error;)V", code, 3).unwrap(), expected);
    }

    #[test]
    fn a_call_names_its_method_and_the_source_of_its_receiver() {
        let code = "invokestatic Main.name ()Ljava/lang/String;, iconst_0
            invokevirtual java/lang/String.charAt (I)C, ireturn";
        let expected = r#"Cannot invoke "String.charAt(int)" because the return value of "Main.name()" is null"#;
        assert_eq!(message("static run ()C", code, 4).unwrap(), expected);
        assert_eq!(message("static run ()C", code, 0), None);
    }

    #[test]
    fn an_operand_with_two_sources_is_not_named() {
        let code = "iload_0, ifeq other, aload_1, goto use, other: aload_2, use: arraylength, ireturn";
        assert_eq!(message("static run (Z[I[I)I", code, 9).unwrap(), "Cannot read the array length");
    }
}
