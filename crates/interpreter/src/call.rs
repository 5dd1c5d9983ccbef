//! The calls and returns that dispatch does not make by itself.
//!
//! Each function here needs the top frame to be an interpreted or entry frame, saved in the middle of a call whose
//! instruction has the given `length`, with `sp` at the first argument.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use davit_intrinsics as intrinsics;
use davit_intrinsics::Leaf;
use davit_layout::{BasicType, Slot};
use davit_loader::{Annotations, Method, MethodRef};
use davit_runtime::debugging::events;
use davit_runtime::{
    Mutator, Obj, Result, Thrown, call_in_reserve, construction, implicit, mirror, monitor, narrow, native, profile,
    seams, slow_paths, throw, throwables,
};

use crate::handlers::frame_end;
use crate::registers::Registers;
use crate::tracing;

#[inline]
pub fn result_slots(method: MethodRef) -> usize {
    method.result_type.map_or(0, BasicType::slots)
}

/// The slot at which each argument begins.
fn argument_positions(method: &Method) -> impl Iterator<Item = usize> {
    let sizes = method.argument_types().map(BasicType::slots);
    sizes.scan(0, |position, size| Some(std::mem::replace(position, *position + size)))
}

/// Lays out one word for each argument as locals, at `slots`.
#[inline]
pub unsafe fn spread(method: MethodRef, words: &[Slot], slots: *mut Slot) {
    // SAFETY: the caller has room for the method's arguments.
    unsafe {
        if usize::from(method.argument_slots) == words.len() {
            slots.copy_from_nonoverlapping(words.as_ptr(), words.len());
        } else {
            for (position, &word) in argument_positions(&method).zip(words) {
                slots.add(position).write(word);
            }
        }
    }
}

/// The reverse of [`spread`], in place.
#[inline]
unsafe fn squeeze<'a>(method: MethodRef, slots: *mut Slot) -> &'a mut [Slot] {
    // SAFETY: the method's arguments are at `slots`, and each moves down or stays.
    unsafe {
        if method.argument_slots != method.argument_words {
            for (word, position) in argument_positions(&method).enumerate() {
                *slots.add(word) = *slots.add(position);
            }
        }
        std::slice::from_raw_parts_mut(slots, method.argument_words.into())
    }
}

/// Runs a compiled or native callee to its end, or gives an interpreted one its frame.
#[inline]
pub unsafe fn call(thread: &mut Mutator, callee: MethodRef, length: usize) -> Result<()> {
    // SAFETY: by the module's rule.
    unsafe { begin::<false>(thread, callee, length) }
}

/// Like [`call`], but the callee is interpreted if it has bytecode, and a debugger is told that it has begun.
#[cold]
pub unsafe fn call_traced(thread: &mut Mutator, callee: MethodRef, length: usize) -> Result<()> {
    // SAFETY: by the module's rule.
    unsafe { begin::<true>(thread, callee, length) }
}

#[inline(always)]
unsafe fn begin<const IS_TRACED: bool>(thread: &mut Mutator, mut callee: MethodRef, length: usize) -> Result<()> {
    let arguments = thread.free_slots();
    // SAFETY: the arguments are there, and nothing collects until a callee has taken them over.
    unsafe {
        loop {
            let result = if !IS_TRACED && thread.may_be_traced() {
                return tracing::call(thread, callee, length);
            } else if !IS_TRACED && callee.header.is_compiled.load(Acquire) {
                seams().tiering.call_compiled(thread, callee, squeeze(callee, arguments))?
            } else if callee.is_replaced() {
                callee = callee.runnable();
                if callee.is_deleted() {
                    return Err(throw(thread, throwables::NO_SUCH_METHOD, format_args!("'{}'", callee.describe())));
                }
                continue;
            } else if let Some(leaf) = total_leaf(callee) {
                (leaf.from_slots)(arguments)
            } else if is_object_constructor(callee) {
                let identity = callee.identity();
                let object = thread.scope(|thread| {
                    let object = thread.handle(Obj::from_slot(*arguments).unwrap_unchecked());
                    construction::register_finalizer(thread, object).map(|()| thread.get(object).slot())
                })?;
                callee = identity.runnable();
                if IS_TRACED || callee.is_altered() {
                    *arguments = object;
                    return begin_object_constructor::<IS_TRACED>(thread, callee, length);
                }
                0
            } else if !callee.bytecode().is_empty() && frame_end(callee, arguments) > thread.slots_limit() {
                let words = squeeze(callee, arguments);
                thread.set_free_slots(words.as_mut_ptr_range().end);
                call_in_reserve(thread, callee, |thread| crate::invoke(thread, callee, words))?
            } else if !callee.bytecode().is_empty() {
                if begin_interpreted::<IS_TRACED>(thread, callee, length)? {
                    return Ok(());
                }
                continue;
            } else if let Some(intrinsic) = callee.intrinsic {
                let slots = std::slice::from_raw_parts(arguments, callee.argument_slots.into());
                callee = slow_paths::select_handle_target(thread, intrinsic, slots[0], slots[slots.len() - 1])?;
                continue;
            } else if callee.access.is_native() {
                let words = squeeze(callee, arguments);
                thread.set_free_slots(words.as_mut_ptr_range().end);
                if IS_TRACED {
                    events::call_native(thread, callee, words)
                } else {
                    native::call(thread, callee, words)
                }?
            } else {
                let receiver = Obj::from_slot(*arguments).map(Obj::klass);
                return Err(implicit::abstract_method(thread, callee, receiver));
            };
            deliver(thread, result, result_slots(callee), length);
            return Ok(());
        }
    }
}

/// Runs the bytecode of `Object`'s constructor, for a debugger or because an agent has changed it.
#[cold]
unsafe fn begin_object_constructor<const IS_TRACED: bool>(
    thread: &mut Mutator,
    constructor: MethodRef,
    length: usize,
) -> Result<()> {
    if frame_end(constructor, thread.free_slots()) > thread.slots_limit() {
        return Err(implicit::stack_overflow(thread));
    }
    // SAFETY: the frame fits, and the caller has put the object in its place.
    unsafe { begin_interpreted::<IS_TRACED>(thread, constructor, length) }.map(drop)
}

/// The VM's own step has to take the place of that method's empty bytecode, or come before an agent's.
#[inline]
pub fn is_object_constructor(method: MethodRef) -> bool {
    method.holder.superclass.is_none() && method.is_constructor()
}

/// The leaf that always runs instead of a method's bytecode, so that every kind of call gets the same result.
#[inline]
fn total_leaf(method: MethodRef) -> Option<&'static Leaf> {
    let may_have_one = method.annotations.contains(Annotations::INTRINSIC_CANDIDATE)
        && profile::instruction_cells(&method).is_null()
        && !method.access.is_native();
    if !may_have_one {
        return None;
    }
    intrinsics::find(method).map(intrinsics::get).filter(|leaf| !leaf.may_decline)
}

/// Pushes the callee's frame. Returns false, with the frame gone again, if the callee has been compiled meanwhile.
unsafe fn begin_interpreted<const IS_TRACED: bool>(
    thread: &mut Mutator,
    callee: MethodRef,
    length: usize,
) -> Result<bool> {
    // SAFETY: the caller has checked that the frame fits. It roots the arguments from here on.
    unsafe {
        let mut registers = Registers::load(thread);
        registers.enter(callee, profile::prepare(&callee), length);
        registers.save();
        let has_begun = thread.scope(|thread| prologue::<IS_TRACED>(thread, callee));
        if has_begun != Ok(true) {
            pop_frame(thread);
        }
        has_begun
    }
}

unsafe fn prologue<const IS_TRACED: bool>(thread: &mut Mutator, method: MethodRef) -> Result<bool> {
    let count = method.header.invocations.load(Relaxed).wrapping_add(1);
    method.header.invocations.store(count, Relaxed);
    if !IS_TRACED && count >= method.header.invocation_limit.load(Relaxed) {
        seams().tiering.method_is_hot(thread, method)?;
        if method.header.is_compiled.load(Acquire) {
            return Ok(false);
        }
    }
    if thread.must_poll() {
        slow_paths::poll(thread)?;
    }
    if method.access.is_synchronized() {
        let frame = thread.top_frame();
        let object = if method.access.is_static() {
            mirror::of(thread, method.holder)?
        } else {
            // SAFETY: the new frame's first local is the receiver, which is not null.
            thread.handle(unsafe { Obj::from_slot(*(*frame).locals).unwrap_unchecked() })
        };
        // SAFETY: the top frame is at the start of its synchronized method.
        let enter = |thread: &mut Mutator| unsafe { monitor::enter_for_frame(thread, object) };
        // A thread that was frozen meanwhile would not come back here to report the method's entry.
        if IS_TRACED { thread.opaquely(enter) } else { enter(thread) }
    }
    if thread.may_be_traced() {
        events::enter(thread, method);
    }
    Ok(true)
}

/// Ends the top frame's call with a result of this many slots.
#[inline]
pub unsafe fn deliver(thread: &Mutator, result: Slot, slots: usize, length: usize) {
    // SAFETY: by the module's rule.
    let mut registers = unsafe { Registers::load(thread) };
    registers.push_slots(result, slots);
    _ = registers.advance(length);
    registers.save();
}

/// Removes the top frame, which holds no locks, and returns the length of the instruction that called it.
pub unsafe fn pop_frame(thread: &Mutator) -> usize {
    // SAFETY: the top frame lies on the interpreter's stack, so it has a caller.
    unsafe {
        let frame = &*thread.top_frame();
        thread.set_top_frame(frame.previous);
        thread.set_free_slots(frame.locals);
        frame.return_pc.offset_from_unsigned((*frame.previous).pc)
    }
}

/// Releases the top frame's locks. Throws if they are not just the one that a synchronized method takes.
pub fn release_locks(thread: &mut Mutator, method: MethodRef) -> Result<(), Thrown> {
    let (mut count, mut were_held) = (0, true);
    while let Some(object) = thread.pop_lock(thread.top_frame()) {
        were_held &= monitor::try_exit(thread, object);
        count += 1;
    }
    if were_held && count == usize::from(method.access.is_synchronized()) {
        Ok(())
    } else {
        Err(implicit::unbalanced_locking(thread))
    }
}

/// Returns from the top frame, which stands at a return instruction.
pub unsafe fn return_slowly(thread: &mut Mutator, method: MethodRef) -> Result<()> {
    let released = release_locks(thread, method);
    let slots = result_slots(method);
    // SAFETY: the result is on the stack, and the stack has a spare slot to read if there is none.
    unsafe {
        let result = narrow(Registers::load(thread).peek(slots), method.result_type);
        let length = pop_frame(thread);
        released.map(|()| deliver(thread, result, slots, length))
    }
}
