//! Clocks, and the processor time of threads.

use davit_platform::threads::current_pthread;
use davit_platform::time::{self, ProcessorTime};
use davit_runtime::Mutator;
use davit_runtime::threads::thread_of;

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::parameters::Out;
use crate::threads::Target;

pub const TOTAL_CPU: i32 = 31;
pub const ELAPSED: i32 = 32;

/// A `jvmtiTimerInfo`.
#[repr(C)]
pub struct Info {
    max_value: u64,
    may_skip: [bool; 2],
    kind: i32,
    reserved: [i64; 2],
}

pub fn info<const KIND: i32>(_: &Environment, result: Out<Info>) -> Result {
    result.set(Info { max_value: u64::MAX, may_skip: [false; 2], kind: KIND, reserved: [0; 2] })
}

pub fn now(_: &Environment, result: Out<i64>) -> Result {
    result.set(time::monotonic_nanoseconds())
}

fn nanoseconds(time: Option<ProcessorTime>) -> i64 {
    time.map_or(0, |time| time.total.as_nanos() as i64)
}

/// On a virtual thread, this is the time of its carrier.
pub fn own_processor_time(_: &Environment, result: Out<i64>) -> Result {
    // SAFETY: the calling thread has not ended.
    result.set(nanoseconds(unsafe { time::of_thread(current_pthread()) }))
}

pub fn processor_time(thread: &mut Mutator, _: &Environment, target: Target, result: Out<i64>) -> Result {
    require(!target.is_virtual(thread), Error::UnsupportedOperation)?;
    let time = thread.handshake(|thread| thread_of(thread.get(target.0)), |_, stopped| stopped.processor_time());
    result.set(nanoseconds(time.ok_or(Error::ThreadNotAlive)?))
}
