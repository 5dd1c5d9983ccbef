//! The entries of the two natives that switch between a carrier and a continuation.
//!
//! Every return after a switch is mispredicted, so these have the native's body inline, where the usual entry calls it.

use std::sync::atomic::Ordering::Release;

use davit_layout::{Slot, ThreadBlock};
use davit_loader::MethodRef;
use davit_platform::stubs::{Link, Return, Stub};
use davit_runtime::native::{self, NativeCall};
use davit_runtime::{Mutator, Result, continuation, implicit};

use super::thread_of;
use crate::code::unwind::conclude;

/// # Safety
/// These are `Continuation.enterSpecial` and `Continuation.doYield`.
pub unsafe fn install(enter: MethodRef, do_yield: MethodRef) {
    Stub::Mount.set_handler(mount);
    Stub::Yield.set_handler(unmount);
    enter.header.entry.store(Stub::Mount.address(), Release);
    do_yield.header.entry.store(Stub::Yield.address(), Release);
}

/// # Safety
/// A stub has passed its own record, for a call of a native method that takes `WORDS` words and has this body.
#[inline(always)]
unsafe fn call<const WORDS: usize>(
    block: *mut ThreadBlock,
    link: Link,
    body: impl for<'s> FnOnce(&mut Mutator<'s>, NativeCall<'s>) -> Result<Slot>,
) -> Return {
    // SAFETY: the call passes the method and then its arguments, which the native's frame roots.
    unsafe {
        let method = MethodRef::from_address(link.argument(0) as usize).unwrap_unchecked();
        let outcome = thread_of(block).with_compiled_frames(
            link.address(),
            #[inline(always)]
            |thread| native::in_frame(thread, method, &mut link.register_arguments()[1..=WORDS], body),
        );
        conclude(outcome, link)
    }
}

unsafe extern "C" fn mount(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: this is the entry of `enterSpecial`, which takes a continuation and two flags. `Continuation.run` calls it
    // only once it has atomically marked that as mounted.
    unsafe {
        call::<3>(
            block,
            link,
            #[inline(always)]
            |thread, call| {
                let continuation = call.reference(0).ok_or_else(|| implicit::null_pointer(thread))?;
                continuation::run(thread, continuation, call.word(2) as u8 != 0).map(|()| 0)
            },
        )
    }
}

unsafe extern "C" fn unmount(block: *mut ThreadBlock, link: Link) -> Return {
    // SAFETY: this is the entry of `doYield`.
    unsafe {
        call::<0>(
            block,
            link,
            #[inline(always)]
            |thread, _| Ok(continuation::do_yield(thread) as Slot),
        )
    }
}
