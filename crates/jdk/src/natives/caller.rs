//! `Reflection.getCallerClass`: who called a caller-sensitive method.

use davit_loader::Annotations;
use davit_runtime::{Handle, Result, Thread, is_transparent, mirror, throwables};

natives! {
    "jdk/internal/reflect/Reflection" {
        "getCallerClass()Ljava/lang/Class;" => caller_class,
    }
}

fn caller_class(thread: &mut Thread) -> Result<Option<Handle>> {
    // The first frame is this native's, and the second is that of the method that asks.
    let mut depths = 0..;
    let found = thread.find_frame(|frame| match depths.next()? {
        1 if !frame.method.annotations.contains(Annotations::CALLER_SENSITIVE) => Some(None),
        0 | 1 => None,
        _ => (!is_transparent(frame.method)).then_some(Some(frame.method.holder)),
    });
    match found {
        Some(Some(caller)) => mirror::of(thread, caller).map(Some),
        Some(None) => Err(thread.throw(throwables::INTERNAL, "CallerSensitive annotation expected at frame 1")),
        None => Ok(None),
    }
}
