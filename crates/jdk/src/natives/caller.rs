//! `Reflection.getCallerClass`: who called a caller-sensitive method.

use std::ops::ControlFlow;

use davit_loader::Annotations;
use davit_runtime::{Handle, Mutator, Result, is_transparent, mirror, throw, throwables};

natives! {
    "jdk/internal/reflect/Reflection" {
        "getCallerClass()Ljava/lang/Class;" => caller_class,
    }
}

fn caller_class<'s>(thread: &mut Mutator<'s>) -> Result<Option<Handle<'s>>> {
    // Frame 0 is this native's, and frame 1 is that of the method that asks.
    let (mut depth, mut is_sensitive, mut caller) = (0, true, None);
    thread.walk_frames(|frame| {
        if depth == 1 {
            is_sensitive = frame.method.annotations.contains(Annotations::CALLER_SENSITIVE);
        } else if depth > 1 && !is_transparent(frame.method) {
            caller = Some(frame.method.holder);
            return ControlFlow::Break(());
        }
        depth += 1;
        ControlFlow::Continue(())
    });
    if !is_sensitive {
        return Err(throw(thread, throwables::INTERNAL, "CallerSensitive annotation expected at frame 1"));
    }
    caller.map(|caller| mirror::of(thread, caller)).transpose()
}
