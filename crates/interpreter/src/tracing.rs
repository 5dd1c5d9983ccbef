//! Runs frames one instruction at a time, for a debugger: those of a traced stack, and any that is at a breakpoint.
//!
//! Unless it says otherwise, each function here needs the top frame to be interpreted, and saved at an instruction with
//! its operands.

use davit_classfile::bytecode::{Instruction, decode};
use davit_loader::{FieldAccess, MethodRef};
use davit_runtime::debugging::requests::{self, KeptValue, Request};
use davit_runtime::debugging::{Event, Location, Tracing, events};
use davit_runtime::{
    Frame, FrameKind, Mutator, Obj, Result, Thrown, Value, allocation, implicit, known, monitor, narrow, seams,
    slow_paths,
};

use crate::activation::{self, activate};
use crate::op::{Op, op_in};
use crate::registers::{Registers, Trap};
use crate::steps::step_of;
use crate::{call, slow};

/// What has become of the top frame while the debugger had it.
#[derive(PartialEq)]
pub enum Fate {
    GoesOn,
    /// It has returned early, and its caller is the top frame.
    Returned,
}

unsafe fn top_frame<'t>(thread: &'t Mutator) -> &'t Frame {
    // SAFETY: by the module's rule there is a top frame.
    unsafe { &*thread.top_frame() }
}

pub unsafe fn location(thread: &Mutator) -> Location {
    // SAFETY: by the module's rule.
    let frame = unsafe { top_frame(thread) };
    Location { method: frame.method(), bci: frame.bci() }
}

/// Whether the top frame, which may be an entry frame, is one to [`step`] through.
pub unsafe fn has_traced_top_frame(thread: &Mutator) -> bool {
    // SAFETY: there is a top frame.
    !requests::tracing(thread).is_empty() && unsafe { top_frame(thread) }.kind == FrameKind::Interpreted
}

/// Runs the top frame's instruction, after telling the debugger of each event that comes before it.
#[cold]
pub unsafe fn step(thread: &mut Mutator) -> Result<()> {
    /// Says whether it has told the debugger anything.
    type Report = unsafe fn(&mut Mutator) -> Result<bool>;
    const REPORTS: [Report; 4] = [report_step, report_breakpoint, report_field_access, report_return];
    // SAFETY: the frame stays at its instruction until it is executed, returns early or throws.
    unsafe {
        if change_frame(thread)? == Fate::Returned {
            return Ok(());
        }
        for report in REPORTS {
            if thread.scope(|thread| report(thread))? {
                // The debugger may have suspended the thread, or have given it an exception to throw.
                slow_paths::poll(thread)?;
                if change_frame(thread)? == Fate::Returned {
                    return Ok(());
                }
            }
        }
        execute(thread)
    }
}

unsafe fn report_step(thread: &mut Mutator) -> Result<bool> {
    let is_wanted = events::wants_steps(thread);
    if is_wanted {
        // SAFETY: by the module's rule.
        events::notify(thread, Event::Step(unsafe { location(thread) }));
    }
    Ok(is_wanted)
}

unsafe fn report_breakpoint(thread: &mut Mutator) -> Result<bool> {
    // SAFETY: by the module's rule.
    let (at, op) = unsafe { (location(thread), op_in(&*top_frame(thread).pc)) };
    if op == Op::Breakpoint {
        events::notify(thread, Event::Breakpoint(at));
    }
    Ok(op == Op::Breakpoint)
}

fn instruction_at(at: &Location) -> Instruction<'_> {
    decode(at.method.bytecode(), at.bci).expect("the code is verified").0
}

unsafe fn report_field_access(thread: &mut Mutator) -> Result<bool> {
    let tracing = requests::tracing(thread);
    if !tracing.intersects(Tracing::FIELD_READS | Tracing::FIELD_WRITES) {
        return Ok(false);
    }
    // SAFETY: by the module's rule.
    let at = unsafe { location(thread) };
    let Some((index, access @ FieldAccess { is_static, is_write })) = FieldAccess::of(instruction_at(&at)) else {
        return Ok(false);
    };
    let field = events::hiding_steps(thread, |thread| davit_runtime::resolve::field(thread, at.method, index, access))?;
    let is_traced = tracing.contains(if is_write { Tracing::FIELD_WRITES } else { Tracing::FIELD_READS });
    if !is_traced || !events::is_watched(field, is_write) {
        return Ok(false);
    }
    let slots = if is_write { field.basic_type.slots() } else { 0 };
    // SAFETY: the instruction's operands are the object, unless the field is static, and then any value to store.
    let (object, new_value) = unsafe {
        let registers = Registers::load(thread);
        let object = if is_static { None } else { registers.nullable(slots + 1).map(|object| thread.handle(object)) };
        (object, is_write.then(|| Value::from_slot(thread, Some(field.basic_type), registers.peek(slots))))
    };
    if !is_static && object.is_none() {
        return Err(implicit::null_pointer(thread));
    }
    events::notify(thread, Event::FieldAccess { at, field, object, new_value });
    Ok(true)
}

unsafe fn report_return(thread: &mut Mutator) -> Result<bool> {
    if !requests::tracing(thread).intersects(Tracing::METHOD_EXITS | Tracing::WATCHED_FRAMES) {
        return Ok(false);
    }
    // SAFETY: by the module's rule.
    let at = unsafe { location(thread) };
    if !matches!(instruction_at(&at), Instruction::Return(_)) {
        return Ok(false);
    }
    // SAFETY: the result is the top operand, and the stack has a spare slot to read if there is none.
    let result = unsafe {
        let slot = Registers::load(thread).peek(call::result_slots(at.method));
        Value::from_slot(thread, at.method.result_type, narrow(slot, at.method.result_type))
    };
    events::exit(thread, at.method, Some(result));
    Ok(true)
}

/// The top frame has just been put at a handler.
#[cold]
pub unsafe fn report_catch(thread: &mut Mutator) {
    // SAFETY: a handler's one operand is the exception.
    thread.scope(|thread| unsafe {
        let exception = thread.handle(Registers::load(thread).nullable(1).unwrap_unchecked());
        events::catch(thread, location(thread), exception);
    });
}

/// The top frame, which has no operands any more, is about to end by the pending exception.
#[cold]
pub fn report_unwinding(thread: &mut Mutator, method: MethodRef) {
    thread.scope(|thread| events::exit(thread, method, None));
    requests::take(thread, method, |_| true);
}

/// Runs just the top frame's instruction, whatever it has been fused with.
unsafe fn execute(thread: &mut Mutator) -> Result<()> {
    // SAFETY: each op that is run is that of the frame's instruction, or one that takes the same cells.
    unsafe {
        let frame = thread.top_frame();
        let bci = (*frame).bci();
        loop {
            let op = match op_in(&*(*frame).pc) {
                Op::Untranslated | Op::Breakpoint => match translate(thread)? {
                    Some(op) => op,
                    None => return Ok(()),
                },
                // A debugger steps into that constructor too.
                Op::InvokeObjectInit => Op::InvokeDirect,
                op => op,
            };
            let mut registers = Registers::load(thread);
            let outcome = step_of(op)(&mut registers);
            registers.save();
            match outcome {
                Ok(()) if thread.top_frame() != frame && top_frame(thread).previous == frame => {
                    // Dispatch has entered the callee by itself, without a word to the debugger.
                    let callee = top_frame(thread).method();
                    let length = call::pop_frame(thread);
                    return call::call(thread, callee, length);
                }
                Ok(()) => return Ok(()),
                Err(Trap::Slow) => thread.scope(|thread| slow::execute(thread, op))?,
                Err(trap) => return activation::serve(thread, trap),
            }
            // A slow path may do no more than prepare the instruction.
            if thread.top_frame() != frame || (*frame).bci() != bci {
                return Ok(());
            }
        }
    }
}

unsafe fn translate(thread: &mut Mutator) -> Result<Option<Op>> {
    use Instruction as I;
    // SAFETY: by the module's rule.
    unsafe {
        let at = location(thread);
        let translate = |thread: &mut Mutator| thread.scope(|thread| slow::translate_or_finish(thread));
        match instruction_at(&at) {
            I::Invoke(..) | I::GetField(_) | I::PutField(_) | I::GetStatic(_) | I::PutStatic(_) => {
                events::hiding_steps(thread, translate)
            }
            _ => translate(thread),
        }
    }
}

/// Like [`call::call`], for a stack that may be traced.
#[cold]
pub unsafe fn call(thread: &mut Mutator, callee: MethodRef, length: usize) -> Result<()> {
    let tracing = requests::tracing(thread);
    // SAFETY: the arguments lie at the first free slot, which is where a new activation takes them from too.
    unsafe {
        if tracing.intersects(Tracing::EVENTS) {
            return call::call_traced(thread, callee, length);
        }
        if tracing.is_empty() {
            return call::call(thread, callee, length);
        }
        let result = requests::untraced(thread, |thread| activate(thread, |thread| call::call(thread, callee, 0)))?;
        call::deliver(thread, result, call::result_slots(callee), length);
    }
    Ok(())
}

/// Makes the changes that the debugger has asked for in the top frame, which need not have its operands.
///
/// If the frame is to be popped, this throws. The exception takes control to the caller through whatever lies between
/// the two, and [`call_again`] drops it there.
pub unsafe fn change_frame(thread: &mut Mutator) -> Result<Fate> {
    if !requests::tracing(thread).contains(Tracing::CHANGED_FRAMES) {
        return Ok(Fate::GoesOn);
    }
    // SAFETY: each request was checked against this frame when it was made.
    unsafe {
        let (method, mut ending) = (location(thread).method, None);
        for request in requests::take(thread, method, |request| !matches!(request, Request::Watch(_))) {
            match request {
                Request::SetLocal(index, value) => top_frame(thread).locals.add(index.into()).write(value.to_slot()),
                request => ending = Some(request),
            }
        }
        match ending {
            Some(Request::Return(value)) => {
                thread.scope(|thread| return_early(thread, method, value));
                Ok(Fate::Returned)
            }
            Some(_) => Err(thread.scope(|thread| pop(thread))),
            None => Ok(Fate::GoesOn),
        }
    }
}

unsafe fn return_early(thread: &mut Mutator, method: MethodRef, value: KeptValue) {
    thread.take_exception();
    // SAFETY: the value has the method's result type, and the frame has a caller that waits for it.
    unsafe {
        let result = Value::from_slot(thread, method.result_type, narrow(value.to_slot(), method.result_type));
        events::exit(thread, method, Some(result));
        let length = discard_frame(thread, method);
        call::deliver(thread, result.to_slot(), call::result_slots(method), length);
    }
}

unsafe fn pop(thread: &mut Mutator) -> Thrown {
    thread.take_exception();
    // Nobody sees it, so it needs no constructor, and an `OutOfMemoryError` does as well.
    let exception = allocation::new_instance(thread, known::throwable::CLASS.get());
    let thrown = exception.map_or_else(|thrown| thrown, |exception| thread.throw_object(thread.get(exception)));
    events::mark_reported(thread);
    // SAFETY: a slot is read as a reference only if it holds one, and each argument gets a value of its own kind.
    unsafe {
        let (at, mut arguments) = (location(thread), Vec::new());
        for argument_type in at.method.argument_types() {
            let (index, is_reference) = (arguments.len(), argument_type == davit_layout::BasicType::Reference);
            let slot = top_frame(thread).locals()[index];
            arguments.push(match (is_reference, seams().interpreter.holds_reference(at, index as u16)) {
                (true, true) => Obj::from_slot(slot).map_or(KeptValue::Primitive(0), KeptValue::object),
                (false, false) => KeptValue::Primitive(slot),
                // The method has put a value of the other kind there.
                _ => KeptValue::Primitive(0),
            });
            arguments.resize_with(index + argument_type.slots(), || KeptValue::Primitive(0));
        }
        discard_frame(thread, at.method);
        requests::call_again(thread, arguments);
    }
    thrown
}

/// Removes the top frame with its locks and requests, and returns the length of the instruction that called it.
unsafe fn discard_frame(thread: &Mutator, method: MethodRef) -> usize {
    requests::take(thread, method, |_| true);
    while let Some(object) = thread.pop_lock(thread.top_frame()) {
        monitor::try_exit(thread, object);
    }
    // SAFETY: the frame holds no locks any more.
    unsafe { call::pop_frame(thread) }
}

/// If the top frame's callee has been popped, puts its arguments back in place of the exception, and says so.
///
/// # Safety
/// The top frame is interpreted, and an exception has just reached it.
pub unsafe fn call_again(thread: &Mutator) -> bool {
    if !requests::tracing(thread).contains(Tracing::CHANGED_FRAMES) {
        return false;
    }
    // SAFETY: the frame stands at the call that took these slots, without them.
    unsafe {
        let due = requests::take(thread, location(thread).method, |request| matches!(request, Request::CallAgain(_)));
        let Some(Request::CallAgain(arguments)) = due.first() else { return false };
        thread.take_exception();
        let mut registers = Registers::load(thread);
        for argument in arguments {
            registers.push(argument.to_slot());
        }
        registers.save();
    }
    true
}
