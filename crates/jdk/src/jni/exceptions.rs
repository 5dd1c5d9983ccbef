//! Throwing and catching.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_runtime::console::Stream;
use davit_runtime::threads::name as thread_name;
use davit_runtime::{Handle, Mutator, Result, construct, exception, strings};

use super::env::Text;
use super::{Env, Ref};

/// Throws what `make` returns, and says whether it got that far.
fn throw_made(env: Env, make: impl for<'s> FnOnce(&mut Mutator<'s>) -> Result<Handle<'s>>) -> i32 {
    let mut status = jni_sys::JNI_ERR;
    env.enter::<()>(|thread| {
        let exception = make(thread)?;
        exception::require_throwable(thread, exception)?;
        status = jni_sys::JNI_OK;
        Err(thread.throw_object(thread.get(exception)))
    });
    status
}

pub extern "C" fn throw(env: Env, exception: Ref) -> i32 {
    throw_made(env, |thread| exception.required(thread))
}

pub extern "C" fn throw_new(env: Env, class: Ref, message: Text) -> i32 {
    throw_made(env, |thread| {
        let klass = class.klass(thread)?;
        let Some(message) = message.get() else { return construct(thread, klass, "()V", &[]) };
        let message = strings::from_symbol(thread, message)?;
        construct(thread, klass, "(Ljava/lang/String;)V", &[message.into()])
    })
}

pub extern "C" fn occurred(env: Env) -> Ref {
    if check(env) { env.peek(|thread| env.new_local(thread, thread.pending_exception())) } else { Ref::NULL }
}

pub extern "C" fn check(env: Env) -> bool {
    env.in_native(|thread| thread.has_exception())
}

pub extern "C" fn clear(env: Env) {
    env.peek(|thread| _ = thread.take_exception());
}

pub extern "C" fn describe(env: Env) {
    env.in_vm(|thread| {
        thread.scope(|thread| {
            if let Err(thrown) = thread.check_exception() {
                let exception = thread.catch(thrown);
                let name = thread.thread_object().map(thread_name).unwrap_or_default();
                Stream::Error.write(format_args!("Exception in thread \"{name}\" "));
                exception::print(thread, exception);
            }
        });
    });
}

static HAVE_AGENTS_STARTED: AtomicBool = AtomicBool::new(false);

pub fn note_agents_started() {
    HAVE_AGENTS_STARTED.store(true, Relaxed);
}

/// This is also how an agent says that it cannot start, after it has shown why. That is no crash.
pub extern "C" fn fatal_error(env: Env, message: Text) {
    if !HAVE_AGENTS_STARTED.load(Relaxed) {
        davit_runtime::fatal(message.or_empty());
    }
    env.peek(|_| davit_runtime::crash(format_args!("a fatal error in a native method: {}", message.or_empty())));
}
