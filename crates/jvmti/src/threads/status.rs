//! A thread's state, in the bits that `GetThreadState` gives.

use davit_runtime::known::thread::INTERRUPTED as IS_INTERRUPTED;
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::thread_fields::STATUS;
use davit_runtime::{Frames, Mutator, Obj, Reference, Status};

use super::suspended;

static VIRTUAL_THREAD: KnownClass = KnownClass::new("java/lang/VirtualThread");
static VIRTUAL_STATE: KnownField<i32> = VIRTUAL_THREAD.field("state");
static CARRIER: KnownField<Reference> = VIRTUAL_THREAD.field("carrierThread");

pub const ALIVE: i32 = 1;
const WAITING_INDEFINITELY: i32 = 0x91;
pub const SUSPENDED: i32 = 0x10_0000;
const INTERRUPTED: i32 = 0x20_0000;
const IN_NATIVE: i32 = 0x40_0000;

pub fn is_virtual(thread: Obj<'_>) -> bool {
    VIRTUAL_THREAD.is_instance(thread)
}

/// The part of the state that `java.lang.Thread` records.
pub fn recorded(thread: Obj<'_>) -> i32 {
    if !is_virtual(thread) {
        return STATUS.get(thread);
    }
    // The JDK sets a higher bit while it reads the stack of a thread that is not mounted.
    let status = match (thread.get(&VIRTUAL_STATE) & 0xff, thread.reference(&CARRIER)) {
        (0, _) => Status::New,
        (99, _) => Status::Terminated,
        (_, Some(carrier)) => return STATUS.get(carrier),
        (4, _) => Status::Parked,
        (7, _) => Status::TimedParked,
        (12 | 13, _) => Status::Blocked,
        (16, _) => Status::Waiting,
        (18, _) => Status::TimedWaiting,
        _ => Status::Runnable,
    };
    status as i32
}

/// The whole state of a thread that stands still and has these frames.
pub fn of(caller: &Mutator, thread: Obj<'_>, frames: Option<Frames<'_>>) -> i32 {
    let (mut state, stack) = (recorded(thread), frames.and_then(Frames::stack));
    if state & ALIVE == 0 {
        return state;
    }
    if !is_virtual(thread) && stack.is_some_and(|stack| stack.is_carrying()) {
        state = WAITING_INDEFINITELY;
    }
    let runs_c_code = stack.filter(|stack| stack.is_mounted() && stack.id() != caller.id()).is_some_and(|stack| {
        stack.find_frame(|frame| Some(frame.method.access.is_native() && frame.method.jni_address() != 0))
            != Some(false)
    });
    let is_suspended =
        if is_virtual(thread) { suspended::contains(thread) } else { stack.is_some_and(|stack| stack.is_suspended()) };
    let flag = |is_set, bit| if is_set { bit } else { 0 };
    state
        | flag(runs_c_code && state == Status::Runnable as i32, IN_NATIVE)
        | flag(is_suspended, SUSPENDED)
        | flag(thread.get(&IS_INTERRUPTED), INTERRUPTED)
}
