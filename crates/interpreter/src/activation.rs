//! Entering the interpreter from Rust, and serving its traps until it returns.

use std::sync::atomic::Ordering::Relaxed;

use davit_classfile::MethodDescriptor;
use davit_classfile::bytecode::{Instruction, decode};
use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_runtime::{
    Frame, FrameKind, LoopOutcome, Mutator, Obj, Result, ResumedFrame, Resumption, SLOTS_RESERVE, Thrown,
    call_in_reserve, implicit, monitor, profile, seams, slow_paths,
};

use crate::handlers::frame_end;
use crate::registers::{Registers, Trap};
use crate::{call, dispatch, op, slow, tracing, unwind};

/// Calls any method in its best tier, with one word for each argument.
///
/// # Safety
/// `words` must be current values of the method's argument types, and its class must be linked.
#[inline]
pub unsafe fn invoke(thread: &mut Mutator, method: MethodRef, words: &[Slot]) -> Result<Slot> {
    if thread.is_native_stack_full() || thread.free_slots() > thread.slots_limit() {
        // SAFETY: the words are the method's arguments, and nothing collects before the call.
        return call_in_reserve(thread, method, |thread| unsafe { invoke(thread, method, words) });
    }
    activate(thread, |thread| {
        // SAFETY: the stack's reserve has room for any method's arguments, whose types the caller vouches for.
        unsafe {
            call::spread(method, words, thread.free_slots());
            call::call(thread, method, 0)
        }
    })
}

/// Like [`invoke`], but the method runs in the interpreter even if it has been compiled.
///
/// # Safety
/// As for [`invoke`].
pub unsafe fn invoke_interpreted(thread: &mut Mutator, method: MethodRef, words: &[Slot]) -> Result<Slot> {
    if thread.free_slots() > thread.slots_limit() {
        return Err(implicit::stack_overflow(thread));
    }
    // SAFETY: the stack's reserve has room for any method's arguments, whose types the caller vouches for.
    activate(thread, |thread| unsafe {
        call::spread(method, words, thread.free_slots());
        call::call_traced(thread, method, 0)
    })
}

/// Finishes frames that compiled code has given up, and returns the outermost one's result.
///
/// # Safety
/// `frames`, outermost first, must be states that their methods can be in, with no safepoint since they were read.
pub unsafe fn resume(thread: &mut Mutator, frames: Vec<ResumedFrame>, resumption: Resumption) -> Result<Slot> {
    // SAFETY: the frames are current states of their methods, and the top frame is the entry frame.
    activate(thread, |thread| unsafe { push_frames(thread, frames, resumption, 0) })
}

/// Pushes an entry frame, lets `start` call from it, and interprets until control is back there.
#[inline]
pub fn activate(thread: &mut Mutator, start: impl FnOnce(&mut Mutator) -> Result<()>) -> Result<Slot> {
    let base = thread.free_slots();
    // SAFETY: the entry frame stands at the one instruction that it has, and is taken off the list before it goes.
    let status = unsafe {
        let mut entry = Frame::record(thread, FrameKind::Entry, None, base);
        entry.pc = &op::EXIT;
        let previous = entry.previous;
        thread.set_top_frame(&raw mut entry);
        let mut status = start(thread);
        if thread.top_frame() != &raw mut entry {
            status = interpret(thread, status);
        }
        thread.set_top_frame(previous);
        thread.set_free_slots(base);
        status
    };
    // SAFETY: a result is returned to where the arguments began.
    status.map(|()| unsafe { base.read() })
}

fn interpret(thread: &mut Mutator, mut status: Result<()>) -> Result<()> {
    loop {
        if status.is_err() {
            // SAFETY: between traps the top frame is interpreted, or is the entry frame.
            unsafe { unwind::to_handler(thread) }?;
        }
        // SAFETY: every trap's handler leaves the top frame at an instruction, with its operands.
        status = unsafe {
            if thread.may_be_traced() && tracing::has_traced_top_frame(thread) {
                tracing::step(thread)
            } else {
                match dispatch::run(thread) {
                    Trap::Exit => return Ok(()),
                    trap => serve(thread, trap),
                }
            }
        };
    }
}

/// # Safety
/// The top frame has just made this trap.
#[inline(always)]
pub unsafe fn serve(thread: &mut Mutator, trap: Trap) -> Result<()> {
    // SAFETY: each kind of trap leaves the frame as its handler needs it.
    unsafe {
        match trap {
            Trap::Call { callee, length } => call::call(thread, MethodRef::from_compressed(callee), length.into()),
            Trap::Exit => Ok(()),
            Trap::Slow => thread.scope(|thread| slow::execute(thread, op::op_in(&*(*thread.top_frame()).pc))),
            Trap::BackEdge => back_edge(thread),
            Trap::NullPointer => Err(implicit::null_pointer(thread)),
            Trap::OutOfBounds(depth) => {
                let (registers, depth) = (Registers::load(thread), usize::from(depth));
                let length = registers.nullable(depth).map_or(0, |array| array.length() as u32);
                Err(implicit::out_of_bounds(thread, registers.peek(depth - 1), length))
            }
            Trap::DivisionByZero => Err(implicit::division_by_zero(thread)),
        }
    }
}

/// Polls at a loop header, and offers a hot loop to the compiler.
unsafe fn back_edge(thread: &mut Mutator) -> Result<()> {
    if thread.must_poll() {
        slow_paths::poll(thread)?;
    }
    let frame = thread.top_frame();
    // SAFETY: the top frame is interpreted. Whatever takes its place returns to the same instruction of its caller.
    unsafe {
        let method = (*frame).method();
        if method.header.back_edges.load(Relaxed) < method.header.back_edge_limit.load(Relaxed) {
            return Ok(());
        }
        match thread.scope(|thread| seams().tiering.loop_is_hot(thread, &mut *frame)) {
            LoopOutcome::Continue => Ok(()),
            LoopOutcome::Finished(result) => {
                let length = call::pop_frame(thread);
                result.map(|value| call::deliver(thread, value, call::result_slots(method), length))
            }
            LoopOutcome::Resume(frames, resumption) => {
                let length = call::pop_frame(thread);
                push_frames(thread, frames, resumption, length)
            }
        }
    }
}

/// Builds `frames` as the callees of the top frame, whose call instruction has this `length`.
unsafe fn push_frames(
    thread: &mut Mutator,
    frames: Vec<ResumedFrame>,
    resumption: Resumption,
    mut length: usize,
) -> Result<()> {
    // These frames have begun, so they may use the reserve that a new call may not.
    let end = frames.iter().fold(thread.free_slots(), |start, frame| frame_end(frame.method, start));
    if end > thread.slots_limit().wrapping_add(SLOTS_RESERVE) {
        // SAFETY: the locks are current references.
        let locks = frames.iter().flat_map(|frame| &frame.locks).filter_map(|&lock| unsafe { Obj::from_slot(lock) });
        for object in locks {
            monitor::try_exit(thread, object);
        }
        return Err(implicit::stack_overflow(thread));
    }
    let mut result_slots = 0;
    for frame in frames {
        let code = profile::prepare(&frame.method);
        // SAFETY: the frames fit, and each holds a state of its method.
        unsafe {
            let mut registers = Registers::load(thread);
            registers.enter(frame.method, code.add(frame.bci as usize), length);
            let count = frame.locals.len().min(frame.method.max_locals.into());
            (*registers.frame).locals.copy_from(frame.locals.as_ptr(), count);
            for &operand in &frame.stack {
                registers.push(operand);
            }
            registers.save();
            for object in frame.locks.iter().filter_map(|&lock| Obj::from_slot(lock)) {
                thread.push_lock(registers.frame, object);
            }
        }
        (length, result_slots) = call_at(frame.method, frame.bci).unwrap_or_default();
    }
    match resumption {
        Resumption::Execute => {}
        // SAFETY: the innermost frame is in the middle of that call.
        Resumption::Returned(value) => unsafe { call::deliver(thread, value, result_slots, length) },
        Resumption::Throw => return Err(Thrown),
    }
    Ok(())
}

/// The length of the call instruction at `bci`, if it is one, and the slots that its result takes.
fn call_at(method: MethodRef, bci: u32) -> Option<(usize, usize)> {
    let (Instruction::Invoke(_, index), next) = decode(method.bytecode(), bci).ok()? else { return None };
    let result = MethodDescriptor(method.pool().descriptor(index)?).result();
    Some(((next - bci) as usize, result.map_or(0, |result| result.kind().slots())))
}
