//! Runs [sites](Site). Whatever one cannot pass on as a call, it performs with the runtime's slow paths.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use davit_classfile::bytecode::{Instruction, InvokeKind};
use davit_ir::Kind;
use davit_layout::{BasicType, Slot, ThreadBlock};
use davit_loader::{Adapter, Call, FieldAccess, MethodRef};
use davit_platform::stubs::{self, Forward, Link, Return, Stub};
use davit_runtime::resolve::{self, Loaded};
use davit_runtime::{Mutator, Result, Value, array_of, construction, debugging, implicit, slow_paths};
use smallvec::SmallVec;

use super::{Words, on_stack, thread_of};
use crate::code::effects::stack_effect;
use crate::code::frames::CompiledFrame;
use crate::code::sites::{Site, instruction_at};
use crate::code::unwind::conclude;
use crate::policy::tiers;

/// This many runs of a site cost as much as one exit to the interpreter.
const RUNS_PER_EXIT: u32 = 8;

pub fn register() {
    Stub::Perform.set_handler(run);
    stubs::set_dispatcher(dispatch);
}

unsafe extern "C" fn dispatch(_: *mut ThreadBlock, link: Link) -> Forward {
    // SAFETY: the stub is the entry of sites alone, and saves the word after the site whether there is one or not.
    unsafe {
        let site = link.argument(0) as usize;
        match (*(site as *const Site)).select(link.argument(1)) {
            Some(callee) => Forward { callee: callee.address(), entry: callee.header.entry.load(Acquire) },
            None => Forward { callee: site, entry: Stub::Perform.address() },
        }
    }
}

unsafe extern "C" fn run(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: the stub is the entry of sites alone, whose other words are the instruction's operands.
    unsafe {
        let site = &*(link.argument(0) as *const Site);
        let outcome = thread_of(block).with_compiled_frames(link.address(), |thread| {
            let kinds = stack_effect(site.method, site.bci).operands.into_iter().map(storage_of);
            let operands = kinds.zip(1..).map(|(ty, index)| Value::from_slot(thread, Some(ty), link.argument(index)));
            let performed = perform(thread, site, operands.collect())?;
            site.link();
            if performed.could_be_compiled
                && site.header.runs.fetch_add(1, Relaxed).is_multiple_of(RUNS_PER_EXIT)
                && let Some(frame) = CompiledFrame::behind(link)
            {
                tiers::note_exit(frame.code, None);
            }
            Ok(performed.result)
        });
        conclude(outcome, link)
    }
}

type Operands<'s> = SmallVec<[Value<'s>; 8]>;

struct Performed {
    result: Slot,
    /// Whether a new compilation would not need the runtime here.
    could_be_compiled: bool,
}

fn storage_of(kind: Kind) -> BasicType {
    match kind {
        Kind::Int => BasicType::Int,
        Kind::Long => BasicType::Long,
        Kind::Float => BasicType::Float,
        Kind::Double => BasicType::Double,
        Kind::Reference => BasicType::Reference,
    }
}

/// # Safety
/// `operands` are those that the instruction takes from the stack.
unsafe fn perform<'s>(thread: &mut Mutator<'s>, site: &Site, operands: Operands<'s>) -> Result<Performed> {
    use Instruction as I;
    let (method, bci) = (site.method, site.bci);
    let (instruction, revision) = (instruction_at(&method, bci), method.revision());
    let done = |value: Value, could_be_compiled| Performed { result: value.to_slot(), could_be_compiled };
    Ok(match instruction {
        // SAFETY: the operands are the call's arguments, since this instruction takes them from the stack.
        I::Invoke(kind, index) => return unsafe { invoke(thread, method, bci, kind, index, operands, || site.link()) },
        I::Constant(index) | I::WideConstant(index) => match resolve::constant(thread, revision, index)? {
            Loaded::Primitive(bits) => done(Value::Long(bits as i64), true),
            Loaded::Object(root) => done(thread.root_handle(&root).into(), true),
        },
        I::Throw => {
            let exception = operands[0].reference().ok_or_else(|| implicit::null_pointer(thread))?;
            return Err(debugging::events::throw_anew(thread, exception));
        }
        I::New(index) => {
            let class = resolve::class(thread, revision, index)?;
            done(construction::instantiate(thread, class)?.into(), class.is_initialized())
        }
        I::NewReferenceArray(index) => {
            let class = resolve::class(thread, revision, index).and_then(|component| array_of(thread, component))?;
            done(slow_paths::new_array(thread, class, operands[0].int())?.into(), true)
        }
        I::NewMultiArray { class, .. } => {
            let (class, lengths) =
                (resolve::class(thread, revision, class)?, operands.iter().map(|length| length.int()));
            done(slow_paths::new_multi_array(thread, class, &lengths.collect::<Vec<_>>())?.into(), false)
        }
        I::CheckCast(index) => {
            slow_paths::check_cast(thread, revision, index, operands[0].reference())?;
            done(operands[0], operands[0].reference().is_some())
        }
        I::InstanceOf(index) => {
            let object = operands[0].reference();
            done(slow_paths::is_instance(thread, revision, index, object)?.into(), object.is_some())
        }
        _ => {
            let (index, access) = FieldAccess::of(instruction).expect("no other instruction is left to the runtime");
            let field = resolve::field(thread, method, index, access)?;
            let object = if access.is_static { None } else { operands[0].reference() };
            let value = operands.last().copied().filter(|_| access.is_write);
            // SAFETY: the code is verified, so the object has the field and a value to store has its type.
            let result = unsafe { slow_paths::access_field(thread, field, object, value) }?;
            Performed { result, could_be_compiled: field.holder.is_initialized() }
        }
    })
}

unsafe fn invoke<'s>(
    thread: &mut Mutator<'s>,
    method: MethodRef,
    bci: u32,
    kind: InvokeKind,
    index: u16,
    operands: Operands<'s>,
    resolved: impl FnOnce(),
) -> Result<Performed> {
    let plain = |method| Adapter { method, appendix: None };
    let (holder, revision) = (method.holder, method.revision());
    let callee = match kind {
        InvokeKind::Dynamic => resolve::call_site(thread, method, bci, index)?,
        _ => match resolve::call(thread, revision, index, kind)? {
            Call::Polymorphic(_) => {
                let adapter = resolve::polymorphic_call(thread, revision, index)?;
                operands[0].reference().ok_or_else(|| implicit::null_pointer(thread))?;
                adapter
            }
            call if kind == InvokeKind::Static => plain(call.method()),
            call => plain(slow_paths::select_callee(thread, holder, kind, call, operands[0].reference())?),
        },
    };
    // The thread may be frozen in the call, and then does not come back here.
    resolved();
    let appendix = callee.appendix.and_then(|root| thread.root_handle(&root)).map(Value::from);
    let words: Words = operands.into_iter().chain(appendix).map(Value::to_slot).collect();
    // SAFETY: the words have just been read from handles, and resolution has initialized a static method's class.
    let result = on_stack(words, |words| unsafe { davit_interpreter::invoke(thread, callee.method, words) })?;
    Ok(Performed { result, could_be_compiled: callee.method.holder.is_initialized() })
}
