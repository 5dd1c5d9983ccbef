//! The exceptions that instructions throw, with HotSpot's messages.

use davit_loader::{KlassRef, MethodRef};

use super::exception::{throw, throw_error, throw_without_message};
use crate::heap::{allocation, backtrace};
use crate::object::{known, throwables};
use crate::sync::Error;
use crate::thread::{Mutator, Thrown};

#[cold]
pub fn null_pointer(thread: &mut Mutator) -> Thrown {
    throw_without_message(thread, throwables::NULL_POINTER)
}

#[cold]
pub fn out_of_bounds(thread: &mut Mutator, index: i32, length: u32) -> Thrown {
    let message = format_args!("Index {index} out of bounds for length {length}");
    throw(thread, throwables::ARRAY_INDEX_OUT_OF_BOUNDS, message)
}

#[cold]
pub fn division_by_zero(thread: &mut Mutator) -> Thrown {
    throw(thread, throwables::ARITHMETIC, "/ by zero")
}

#[cold]
pub fn negative_array_size(thread: &mut Mutator, length: i32) -> Thrown {
    throw(thread, throwables::NEGATIVE_ARRAY_SIZE, length)
}

#[cold]
pub fn array_store(thread: &mut Mutator, stored: KlassRef) -> Thrown {
    throw(thread, throwables::ARRAY_STORE, stored)
}

#[cold]
pub fn class_cast(thread: &mut Mutator, actual: KlassRef, wanted: KlassRef) -> Thrown {
    let origins = actual.describe_origins(&wanted);
    throw(thread, throwables::CLASS_CAST, format_args!("class {actual} cannot be cast to class {wanted} ({origins})"))
}

#[cold]
pub fn abstract_method(thread: &mut Mutator, method: MethodRef, receiver: Option<KlassRef>) -> Thrown {
    throw_error(thread, method.abstract_method_error(receiver.unwrap_or(method.holder)))
}

/// Throws without running Java code, for which there is no room.
#[cold]
pub fn stack_overflow(thread: &mut Mutator) -> Thrown {
    thread.scope(|thread| match allocation::new_instance(thread, known::stack_overflow::CLASS.get()) {
        Ok(error) => {
            backtrace::fill_in(thread, error);
            thread.throw_object(thread.get(error))
        }
        Err(thrown) => thrown,
    })
}

/// Throws for a method whose `monitorenter` and `monitorexit` do not pair up (JVMS 2.11.10).
#[cold]
pub fn unbalanced_locking(thread: &mut Mutator) -> Thrown {
    throw_without_message(thread, throwables::ILLEGAL_MONITOR_STATE)
}

/// Throws for a wait, a notification or a sleep that has failed.
#[cold]
pub fn synchronization(thread: &mut Mutator, error: Error) -> Thrown {
    match error {
        Error::NotOwner => throw(thread, throwables::ILLEGAL_MONITOR_STATE, "current thread is not owner"),
        Error::WaitInterrupted => throw_without_message(thread, throwables::INTERRUPTED),
        Error::SleepInterrupted => throw(thread, throwables::INTERRUPTED, "sleep interrupted"),
        Error::TooManyMonitors => throw(thread, throwables::OUT_OF_MEMORY, "too many monitors are in use at once"),
    }
}
