//! Throwing and catching.

use davit_runtime::console::Stream;
use davit_runtime::{Result, Thread, Thrown, construct, exception, strings};

use super::env::Text;
use super::{Env, Ref};

/// Throws what `make` returns, and says whether it got that far.
fn throw_made(env: Env, make: impl FnOnce(&mut Thread) -> Result<davit_runtime::Handle>) -> i32 {
    let mut status = jni_sys::JNI_ERR;
    env.enter::<()>(|thread| {
        let exception = make(thread)?;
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
    if check(env) {
        env.peek(|thread| env.new_local(thread, thread.load(&thread.pending_exception)))
    } else {
        Ref::NULL
    }
}

/// A collection may move the exception meanwhile, but cannot change whether there is one.
pub extern "C" fn check(env: Env) -> bool {
    env.with_thread(|thread| thread.check_exception().is_err())
}

pub extern "C" fn clear(env: Env) {
    env.peek(|thread| thread.pending_exception.set(None));
}

pub extern "C" fn describe(env: Env) {
    env.with_thread(|thread| {
        thread.in_vm(|thread| {
            if thread.check_exception() == Err(Thrown) {
                thread.scope(|thread| {
                    let exception = thread.catch(Thrown);
                    let name = thread.load(&thread.thread_object).map(crate::threads::name);
                    Stream::Error.write(format_args!("Exception in thread \"{}\" ", name.unwrap_or_default()));
                    exception::print(thread, exception);
                });
            }
        });
    });
}

pub extern "C" fn fatal_error(env: Env, message: Text) {
    env.peek(|_| davit_runtime::crash(format_args!("a fatal error in a native method: {}", message.or_empty())));
}
