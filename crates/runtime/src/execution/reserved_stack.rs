//! The stack that is kept back for critical sections (JEP 270), so that an overflow cannot leave a lock half taken.
//!
//! A call that does not fit may use the reserve if it belongs to such a section, and gives it back when it returns.
//! No `StackOverflowError` is owed for that: HotSpot throws one as the section ends, with the lock still held.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::SeqCst;

use davit_loader::{Annotations, MethodRef};

use super::implicit;
use crate::thread::RESERVED_SLOTS;
use crate::thread::{Mutator, Result};
use crate::vm::vm;

/// How far the limit of the native stack moves.
const RESERVED_BYTES: usize = 32 << 10;

/// A section that began further down than this would not finish within the reserve.
const FRAMES_SEARCHED: usize = 256;

/// The JDK annotates only the inner steps of `unlock`. An overflow on the way to them would leave the lock held too.
fn is_critical(method: MethodRef) -> bool {
    method.annotations.contains(Annotations::RESERVED_STACK_ACCESS)
        || method.name() == "unlock"
            && method.holder.name().starts_with(b"java/util/concurrent/locks/")
            && method.holder.loader == vm().classes.boot_loader()
}

/// For a call of `callee` that has found the stack full: makes it through `call` with the reserve open, or else
/// throws `StackOverflowError`. Nothing collects before `call` runs.
#[cold]
pub fn call_in_reserve<R>(
    thread: &mut Mutator,
    callee: MethodRef,
    call: impl FnOnce(&mut Mutator) -> Result<R>,
) -> Result<R> {
    if thread.is_in_reserve.get() || !is_critical(callee) && !is_in_critical_section(thread) {
        return Err(implicit::stack_overflow(thread));
    }
    let (stack_limit, slots_limit) = (thread.block.stack_limit.get(), thread.slots_limit());
    thread.is_in_reserve.set(true);
    thread.slots_limit.set(slots_limit.wrapping_add(RESERVED_SLOTS));
    move_stack_limit(thread, stack_limit - RESERVED_BYTES);
    let result = thread.opaquely(call);
    move_stack_limit(thread, stack_limit);
    thread.slots_limit.set(slots_limit);
    thread.is_in_reserve.set(false);
    result
}

fn is_in_critical_section(thread: &Mutator) -> bool {
    let (mut searched, mut is_found) = (0, false);
    thread.walk_frames(|frame| {
        searched += 1;
        is_found = is_critical(frame.method);
        if is_found || searched == FRAMES_SEARCHED { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    is_found
}

fn move_stack_limit(thread: &Mutator, limit: usize) {
    thread.block.stack_limit.set(limit);
    // The next poll sets the word, and so cannot lose a request that is being made.
    thread.block.run_state.poll_word.store(usize::MAX, SeqCst);
}
