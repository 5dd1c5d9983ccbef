//! Throwing and catching Java exceptions from Rust.

use std::fmt::Display;

use davit_loader::{Error, Failure, KlassRef, MethodRef, RevisionRef};

use super::call::{call_virtual, construct};
use super::loading::load_boot_class;
use super::resolve;
use crate::heap::backtrace;
use crate::heap::out_of_memory::{self, Shortage};
use crate::java_lang::strings;
use crate::object::known::{KnownMethod, throwable};
use crate::object::{Obj, throwables};
use crate::thread::{Handle, Mutator, Result, Thrown};
use crate::vm::{console, fatal};

/// Constructing an exception can fail with another; only a broken class library makes that go on and on.
const MAX_NESTED_EXCEPTIONS: u32 = 16;

/// Throws a new exception of a class that the bootstrap loader defines, named as in [`throwables`].
#[cold]
pub fn throw(thread: &mut Mutator, class: &str, message: impl Display) -> Thrown {
    throw_new(thread, class, Some(&message.to_string()), None)
}

#[cold]
pub fn throw_without_message(thread: &mut Mutator, class: &str) -> Thrown {
    throw_new(thread, class, None, None)
}

/// Throws a new exception, in place of any that is pending.
#[cold]
pub fn throw_new(thread: &mut Mutator, class: &str, message: Option<&str>, cause: Option<Handle>) -> Thrown {
    if thread.exception_depth.replace(thread.exception_depth.get() + 1) == MAX_NESTED_EXCEPTIONS {
        fatal(format_args!("cannot construct {class}: {}", message.unwrap_or_default()));
    }
    thread.take_exception();
    let thrown = thread.scope(|thread| {
        let exception = load_boot_class(thread, class).and_then(|class| new(thread, class, message, cause));
        exception.map_or_else(|thrown| thrown, |exception| thread.throw_object(thread.get(exception)))
    });
    thread.exception_depth.set(thread.exception_depth.get() - 1);
    thrown
}

/// Throws `IllegalArgumentException` unless an object that the verifier has not seen is one that can be thrown.
pub fn require_throwable(thread: &mut Mutator, object: Handle) -> Result<()> {
    if throwable::CLASS.is_instance(thread.get(object)) {
        return Ok(());
    }
    let class = thread.get(object).klass();
    Err(throw(thread, throwables::ILLEGAL_ARGUMENT, format_args!("{class} is not a subclass of java.lang.Throwable")))
}

/// Throws an error of the loader.
#[cold]
pub fn throw_error(thread: &mut Mutator, error: Error) -> Thrown {
    match error {
        Error::Pending => Thrown,
        Error::Failure(failure) => thread.scope(|thread| throw_failure(thread, &failure)),
    }
}

fn throw_failure(thread: &mut Mutator, failure: &Failure) -> Thrown {
    if failure.class == throwables::OUT_OF_MEMORY {
        return out_of_memory::throw(thread, Shortage::Metaspace);
    }
    let cause = failure.cause.as_ref().map(|cause| {
        let thrown = throw_failure(thread, cause);
        thread.catch(thrown)
    });
    throw_new(thread, &failure.class, failure.message.as_deref(), cause)
}

/// Whether the pending exception is an instance of the named class.
pub fn is_pending(thread: &Mutator, class: &str) -> bool {
    thread.pending_exception().is_some_and(|exception| is_a(exception, class))
}

/// Whether an exception is an instance of a class named as in [`throwables`].
pub fn is_a(exception: Obj<'_>, class: &str) -> bool {
    exception.klass().ancestry().any(|ancestor| ancestor.name() == class)
}

/// Constructs an exception.
pub fn new<'s>(
    thread: &mut Mutator<'s>,
    class: KlassRef,
    message: Option<&str>,
    cause: Option<Handle>,
) -> Result<Handle<'s>> {
    let exception = match message {
        Some(message) => {
            let message = strings::new(thread, message)?;
            construct(thread, class, "(Ljava/lang/String;)V", &[message.into()])?
        }
        None => construct(thread, class, "()V", &[])?,
    };
    if let Some(cause) = cause {
        // Some constructors settle the cause as null, after which `initCause` would refuse.
        thread.get(exception).set_reference(&throwable::CAUSE, Some(thread.get(cause)));
    }
    Ok(exception)
}

/// An exception's class and message, as `Throwable.toString` has them, without running Java code.
pub fn summary(exception: Obj<'_>) -> String {
    let class = exception.klass().external_name();
    match exception.reference(&throwable::MESSAGE) {
        Some(message) => format!("{class}: {}", strings::to_text(message)),
        None => class,
    }
}

/// An exception with its frames and its causes, without running Java code.
pub fn history(exception: Obj<'_>) -> String {
    const MOST_CAUSES: usize = 8;
    let chain =
        std::iter::successors(Some(exception), |&it| it.reference(&throwable::CAUSE).filter(|&cause| cause != it));
    let describe = |exception| {
        let frames = backtrace::frames(exception).map(|(method, bci)| format!("\n\tat {}", method.describe_place(bci)));
        summary(exception) + &frames.collect::<String>()
    };
    chain.take(MOST_CAUSES).map(describe).collect::<Vec<_>>().join("\nCaused by: ")
}

/// Prints an exception's stack trace to `System.err`, or its summary if that fails.
pub fn print(thread: &mut Mutator, exception: Handle) {
    static PRINT_STACK_TRACE: KnownMethod = throwable::CLASS.method("printStackTrace", "()V");
    if call_virtual(thread, &PRINT_STACK_TRACE, &[exception.into()]).is_err() {
        thread.take_exception();
        console::Stream::Error.write_line(summary(thread.get(exception)));
    }
}

/// Where `method` handles the pending exception, thrown at `bci`.
///
/// If a handler's class cannot be resolved, that error replaces the exception and is thrown at the handler.
pub fn find_handler(thread: &mut Mutator, method: MethodRef, mut bci: u32) -> Option<u32> {
    let code = method.code();
    // A handler that covers itself could otherwise fail for ever.
    'search: for _ in 0..code.handlers().len() {
        for handler in code.handlers().filter(|handler| handler.covers(bci)) {
            if handler.catch_type == 0 {
                return Some(handler.target);
            }
            match thread.scope(|thread| catches(thread, method.revision(), handler.catch_type)) {
                Ok(true) => return Some(handler.target),
                Ok(false) => {}
                Err(Thrown) => {
                    bci = handler.target;
                    continue 'search;
                }
            }
        }
        break;
    }
    None
}

fn catches(thread: &mut Mutator, referrer: RevisionRef, catch_type: u16) -> Result<bool> {
    let exception = thread.catch(Thrown);
    let class = match resolve::class(thread, referrer, catch_type) {
        Ok(class) => Some(class),
        // No room to ask a loader. Its answer could only have been a class of which this is an instance, by name.
        Err(Thrown) if is_pending(thread, throwables::STACK_OVERFLOW) => {
            let name = referrer.pool().class_name(catch_type);
            thread.get(exception).klass().ancestry().find(|class| Some(class.name()) == name)
        }
        Err(thrown) => return Err(thrown),
    };
    let Thrown = thread.throw_object(thread.get(exception));
    Ok(class.is_some_and(|class| thread.get(exception).is_instance_of(class)))
}
