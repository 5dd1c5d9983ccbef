//! Throwing `OutOfMemoryError`, which can neither collect nor run a constructor.

use super::{STATE, allocation, backtrace, observers};
use crate::object::known::throwable;
use crate::thread::{Handle, Mutator, Permanent, Result, Thrown};
use crate::vm::fatal;

/// What has run out.
#[derive(Clone, Copy, Debug)]
pub enum Shortage {
    Heap,
    Metaspace,
    ArraySize,
}

const MESSAGES: [&str; 3] = ["Java heap space", "Metaspace", "Requested array size exceeds VM limit"];

/// Keeps a spare error for each shortage, which `construct` makes from its message. Part of booting.
pub(crate) fn prepare<'s>(
    thread: &mut Mutator<'s>,
    construct: impl Fn(&mut Mutator<'s>, &str) -> Result<Handle<'s>>,
) -> Result<()> {
    let mut errors = Vec::new();
    for message in MESSAGES {
        let error = construct(thread, message)?;
        // With these null the error is immutable, and so can be shared.
        for field in [&throwable::CAUSE, &throwable::STACK_TRACE, &throwable::SUPPRESSED] {
            thread.get(error).set_reference(field, None);
        }
        // SAFETY: null is the empty trace.
        unsafe { thread.get(error).set_vm_reference(&throwable::BACKTRACE, None) };
        errors.push(Permanent::new(thread.get(error)));
    }
    STATE.spare_errors.get_or_init(|| errors);
    Ok(())
}

pub(crate) fn is_prepared() -> bool {
    STATE.spare_errors.get().is_some()
}

/// Throws the error, with a stack trace if there is room for one.
#[cold]
pub fn throw(thread: &mut Mutator, shortage: Shortage) -> Thrown {
    let message = MESSAGES[shortage as usize];
    for observer in observers() {
        observer.out_of_memory(thread, message);
    }
    let Some(spares) = STATE.spare_errors.get() else {
        fatal(format_args!("Error occurred during initialization of VM: java.lang.OutOfMemoryError: {message}"))
    };
    let spare = thread.get(spares[shortage as usize].handle());
    let Some(error) = allocation::without_collecting(thread, spare.klass(), 0) else {
        return thread.throw_object(spare);
    };
    error.set_reference(&throwable::MESSAGE, spare.reference(&throwable::MESSAGE));
    backtrace::fill_in_without_collecting(thread, error);
    thread.throw_object(error)
}
