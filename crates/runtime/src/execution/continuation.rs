//! Continuations, on which virtual threads run. Each has a [fiber](crate::thread::fiber) from its first run to its end.

use super::call::call;
use super::exception::throw;
use crate::object::known::{KnownClass, KnownField, KnownMethod};
use crate::object::{Obj, throwables};
use crate::sync::virtual_thread;
use crate::thread::fiber::{self, Pinned};
use crate::thread::{Handle, JavaStack, Mutator, Result, StackId, World};

static CONTINUATION: KnownClass = KnownClass::new("jdk/internal/vm/Continuation");
/// The address of the fiber, or zero.
static FIBER: KnownField<i64> = CONTINUATION.field("fiber");
static ENTER: KnownMethod = CONTINUATION.method("enter", "(Ljdk/internal/vm/Continuation;Z)V");

fn fiber_of(continuation: Obj<'_>) -> Option<StackId> {
    let address = continuation.get(&FIBER) as usize;
    // SAFETY: the field is zero, or what `run` has stored.
    (address != 0).then(|| unsafe { StackId::from_address(address) })
}

/// The stack of a continuation that has begun and not ended.
///
/// # Safety
/// No other thread runs the continuation while the result is in use.
pub unsafe fn stack_of<'t>(continuation: Obj<'t>) -> Option<&'t JavaStack> {
    // SAFETY: the stack has no other runner, and nothing collects during `'t`.
    fiber_of(continuation).map(|fiber| unsafe { fiber.get() })
}

/// The stack of a `java.lang.Thread`, if that is a virtual one that has begun and not ended.
pub fn stack_of_virtual_thread<'w>(world: &'w World, object: Obj<'_>) -> Option<&'w JavaStack> {
    Some(world.stack(fiber_of(virtual_thread::continuation_of(object)?)?))
}

/// Runs a continuation until it yields or ends.
///
/// # Safety
/// It is not mounted, and no other thread mounts it meanwhile.
pub unsafe fn run(thread: &mut Mutator, continuation: Handle, is_virtual_thread: bool) -> Result<()> {
    let fiber = match fiber_of(thread.get(continuation)) {
        Some(fiber) => fiber,
        None => fiber::create(thread.get(continuation), is_virtual_thread, enter).map_err(|error| {
            throw(thread, throwables::OUT_OF_MEMORY, format_args!("unable to create a continuation's stack: {error}"))
        })?,
    };
    thread.get(continuation).set(&FIBER, fiber.address() as i64);
    // SAFETY: the fiber is this continuation's, which nobody else mounts.
    if unsafe { fiber::run(thread, fiber) } {
        thread.get(continuation).set(&FIBER, 0);
    }
    thread.check_exception()
}

fn enter(thread: &mut Mutator, continuation: Handle) -> Result<()> {
    call(thread, &ENTER, &[continuation.into(), false.into()]).map(drop)
}

/// Lets the carrier go on, and returns when the continuation is run again. The top frame is the native that asks.
pub fn suspend(thread: &mut Mutator) -> Result<(), Pinned> {
    thread.check_unpinned(1)?;
    thread.switch_to_carrier();
    Ok(())
}
