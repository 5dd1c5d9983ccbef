//! The exceptions that instructions throw, with HotSpot's messages.

use std::sync::OnceLock;

use davit_gc::Root;
use davit_loader::{KlassRef, MethodRef};

use crate::known::{self, throwable};
use crate::{
    Result, Thread, Thrown, allocation, backtrace, error_actions, exception, fatal, initialize, throwables, vm,
};

#[cold]
pub fn null_pointer(thread: &mut Thread) -> Thrown {
    thread.throw_without_message(throwables::NULL_POINTER)
}

#[cold]
pub fn out_of_bounds(thread: &mut Thread, index: i32, length: u32) -> Thrown {
    let message = format_args!("Index {index} out of bounds for length {length}");
    thread.throw(throwables::ARRAY_INDEX_OUT_OF_BOUNDS, message)
}

#[cold]
pub fn division_by_zero(thread: &mut Thread) -> Thrown {
    thread.throw(throwables::ARITHMETIC, "/ by zero")
}

#[cold]
pub fn negative_array_size(thread: &mut Thread, length: i32) -> Thrown {
    thread.throw(throwables::NEGATIVE_ARRAY_SIZE, length)
}

#[cold]
pub fn array_store(thread: &mut Thread, stored: KlassRef) -> Thrown {
    thread.throw(throwables::ARRAY_STORE, stored)
}

#[cold]
pub fn class_cast(thread: &mut Thread, actual: KlassRef, wanted: KlassRef) -> Thrown {
    let origins = actual.describe_origins(&wanted);
    thread.throw(throwables::CLASS_CAST, format_args!("class {actual} cannot be cast to class {wanted} ({origins})"))
}

#[cold]
pub fn abstract_method(thread: &mut Thread, method: MethodRef, receiver: Option<KlassRef>) -> Thrown {
    thread.throw_error(method.abstract_method_error(receiver.unwrap_or(method.holder)))
}

/// Throws without running Java code, for which there is no room.
#[cold]
pub fn stack_overflow(thread: &mut Thread) -> Thrown {
    thread.scope(|thread| match allocation::new_instance(thread, known::stack_overflow::CLASS.get()) {
        Ok(error) => {
            backtrace::fill_in(thread, error);
            thread.throw_object(thread.get(error))
        }
        Err(thrown) => thrown,
    })
}

/// What has run out.
#[derive(Clone, Copy, Debug)]
pub enum Shortage {
    Heap,
    Metaspace,
    ArraySize,
}

const SHORTAGE_MESSAGES: [&str; 3] = ["Java heap space", "Metaspace", "Requested array size exceeds VM limit"];

/// An `OutOfMemoryError` for each shortage, for when not even that can be allocated.
static SPARE_ERRORS: OnceLock<Vec<Root>> = OnceLock::new();

/// Makes the errors that must be thrown without memory or stack. Part of booting.
pub fn prepare_errors(thread: &mut Thread) -> Result<()> {
    initialize(thread, known::stack_overflow::CLASS.get())?;
    let class = known::load_boot_class(thread, throwables::OUT_OF_MEMORY)?;
    let errors = SHORTAGE_MESSAGES.iter().map(|message| {
        let error = exception::new(thread, class, Some(message), None)?;
        // With these null the error is immutable, and so can be shared.
        for field in [&throwable::CAUSE, &throwable::STACK_TRACE, &throwable::SUPPRESSED, &throwable::BACKTRACE] {
            thread.get(error).set_reference(field, None);
        }
        Ok(vm().heap.roots().strong().add(Some(error.raw())))
    });
    let errors = errors.collect::<Result<_>>()?;
    SPARE_ERRORS.get_or_init(|| errors);
    Ok(())
}

pub(crate) fn has_prepared_errors() -> bool {
    SPARE_ERRORS.get().is_some()
}

/// Throws `OutOfMemoryError` without collecting, and with a stack trace if there is room for one.
#[cold]
pub fn out_of_memory(thread: &mut Thread, shortage: Shortage) -> Thrown {
    let message = SHORTAGE_MESSAGES[shortage as usize];
    error_actions::on_out_of_memory(thread, message);
    let Some(spare) = SPARE_ERRORS.get().and_then(|errors| thread.load_root(errors[shortage as usize])) else {
        fatal(format_args!("Error occurred during initialization of VM: java.lang.OutOfMemoryError: {message}"))
    };
    let fresh = allocation::without_collecting(thread, spare.klass(), 0).inspect(|&error| {
        error.set_reference(&throwable::MESSAGE, spare.reference(&throwable::MESSAGE));
        backtrace::fill_in_without_collecting(thread, error);
    });
    thread.throw_object(fresh.unwrap_or(spare))
}
