//! Resolves and performs, on behalf of compiled code, an instruction that names a constant-pool entry.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use davit_classfile::bytecode::{Instruction, InvokeKind, decode};
use davit_classfile::{Constant, FieldType, MethodDescriptor};
use davit_ir::environment::StackEffect;
use davit_ir::{Element, Kind};
use davit_layout::{BasicType, Slot};
use davit_loader::{Adapter, Call, FieldAccess, MethodRef};
use davit_runtime::resolve::{self, Loaded};
use davit_runtime::{Handle, Result, Thread, Value, allocation, array_of, implicit, mirror, throwables};
use smallvec::smallvec;

use crate::helpers::Words;

pub struct Performed {
    pub result: Slot,
    /// Whether a new compilation would not need the runtime here.
    pub could_be_compiled: bool,
}

pub fn storage_of(kind: Kind) -> BasicType {
    match kind {
        Kind::Int => BasicType::Int,
        Kind::Long => BasicType::Long,
        Kind::Float => BasicType::Float,
        Kind::Double => BasicType::Double,
        Kind::Reference => BasicType::Reference,
    }
}

pub fn instruction_at(method: MethodRef, bci: u32) -> Instruction<'static> {
    decode(method.bytecode(), bci).expect("verified code decodes").0
}

/// The constant that a field instruction names, and how it uses the field.
pub fn field_use(instruction: Instruction) -> Option<(u16, FieldAccess)> {
    let (index, is_static, is_write) = match instruction {
        Instruction::GetStatic(index) => (index, true, false),
        Instruction::PutStatic(index) => (index, true, true),
        Instruction::GetField(index) => (index, false, false),
        Instruction::PutField(index) => (index, false, true),
        _ => return None,
    };
    Some((index, FieldAccess { is_static, is_write }))
}

pub fn effect(method: MethodRef, bci: u32) -> StackEffect {
    use Instruction as I;
    let (instruction, pool) = (instruction_at(method, bci), &method.holder.pool);
    let descriptor = |index| pool.descriptor(index).expect("the code is verified");
    if let Some((index, FieldAccess { is_static, is_write })) = field_use(instruction) {
        let element = FieldType(descriptor(index)).element();
        let operands = (!is_static).then_some(Kind::Reference).into_iter().chain(is_write.then_some(element.kind()));
        return StackEffect { operands: operands.collect(), result: (!is_write).then_some(element) };
    }
    let (operands, result) = match instruction {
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

/// # Safety
/// `operands` are those that the instruction takes from the stack.
pub unsafe fn perform(thread: &mut Thread, method: MethodRef, bci: u32, operands: &[Value]) -> Result<Performed> {
    use Instruction as I;
    let (instruction, holder) = (instruction_at(method, bci), method.holder);
    let done = |value: Value, could_be_compiled| Performed { result: value.to_slot(), could_be_compiled };
    Ok(match instruction {
        // SAFETY: by the caller's promise.
        I::Invoke(kind, index) => return unsafe { invoke(thread, method, bci, kind, index, operands) },
        I::Constant(index) | I::WideConstant(index) => match resolve::constant(thread, holder, index)? {
            Loaded::Primitive(bits) => done(Value::Long(bits as i64), true),
            Loaded::Object(root) => done(Handle::from_root(root).into(), true),
        },
        I::New(index) => {
            let class = resolve::class(thread, holder, index)?;
            done(allocation::instantiate(thread, class)?.into(), class.is_initialized())
        }
        I::NewReferenceArray(index) => {
            let class = resolve::class(thread, holder, index).and_then(|component| array_of(thread, component))?;
            done(allocation::new_array(thread, class, operands[0].int())?.into(), true)
        }
        I::NewMultiArray { class, .. } => {
            let (class, lengths) = (resolve::class(thread, holder, class)?, operands.iter().map(|length| length.int()));
            done(allocation::new_multi_array(thread, class, &lengths.collect::<Vec<_>>())?.into(), false)
        }
        I::CheckCast(index) | I::InstanceOf(index) => {
            // Null passes without resolving the class (JVMS 6.5).
            let Some(object) = operands[0].reference() else { return Ok(done(Value::NULL, false)) };
            let (wanted, actual) = (resolve::class(thread, holder, index)?, thread.get(object).klass());
            match (instruction, actual.is_subtype_of(wanted)) {
                (I::InstanceOf(_), fits) => done(fits.into(), true),
                (_, true) => done(object.into(), true),
                (_, false) => return Err(implicit::class_cast(thread, actual, wanted)),
            }
        }
        _ => {
            let (index, access) = field_use(instruction).expect("no other instruction is left to the runtime");
            // SAFETY: by the caller's promise.
            return unsafe { access_field(thread, method, index, access, operands) };
        }
    })
}

unsafe fn access_field(
    thread: &mut Thread,
    method: MethodRef,
    index: u16,
    access: FieldAccess,
    operands: &[Value],
) -> Result<Performed> {
    let field = resolve::field(thread, method, index, access)?;
    let object = match access.is_static {
        true => mirror::of(thread, field.holder)?,
        false => operands[0].reference().ok_or_else(|| implicit::null_pointer(thread))?,
    };
    let (object, offset) = (thread.get(object), field.offset as usize);
    // The field may be volatile.
    fence(SeqCst);
    // SAFETY: the code is verified, so the object has the field and a value to store has its type.
    let result = unsafe {
        if access.is_write {
            object.write_slot(offset, field.basic_type, operands[operands.len() - 1].to_slot());
        }
        object.read_slot(offset, field.basic_type)
    };
    fence(SeqCst);
    Ok(Performed { result, could_be_compiled: field.holder.is_initialized() })
}

unsafe fn invoke(
    thread: &mut Thread,
    method: MethodRef,
    bci: u32,
    kind: InvokeKind,
    index: u16,
    operands: &[Value],
) -> Result<Performed> {
    let plain = |method| Adapter { method, appendix: None };
    let receiver = |thread: &mut Thread| match operands[0].reference() {
        Some(receiver) => Ok(thread.get(receiver).klass()),
        None => Err(implicit::null_pointer(thread)),
    };
    let holder = method.holder;
    let callee = match kind {
        InvokeKind::Dynamic => resolve::call_site(thread, method, bci, index)?,
        _ => match resolve::call(thread, holder, index, kind)? {
            Call::Polymorphic(_) => {
                let adapter = resolve::polymorphic_call(thread, holder, index)?;
                receiver(thread).map(|_| adapter)?
            }
            call if kind == InvokeKind::Static => plain(call.method()),
            Call::Virtual { index, .. } => plain(receiver(thread)?.vtable()[index as usize]),
            Call::Interface(call) => plain(receiver(thread).and_then(|class| thread.loading(|_| call.select(class)))?),
            Call::Direct(callee) => {
                let class = receiver(thread)?;
                if kind == InvokeKind::Special
                    && holder.is_interface()
                    && !callee.is_constructor()
                    && !class.is_subtype_of(holder)
                {
                    let message = format_args!(
                        "Receiver class {class} must be the current class or a subtype of interface {holder}"
                    );
                    return Err(thread.throw(throwables::ILLEGAL_ACCESS_ERROR, message));
                }
                plain(callee)
            }
        },
    };
    let appendix = callee.appendix.and_then(Handle::from_root).map(Value::from);
    let words: Words = operands.iter().copied().chain(appendix).map(Value::to_slot).collect();
    // SAFETY: the words have just been read from handles, and resolution has initialized a static method's class.
    let result = unsafe { davit_interpreter::invoke(thread, callee.method, &words) }?;
    Ok(Performed { result, could_be_compiled: callee.method.holder.is_initialized() })
}
