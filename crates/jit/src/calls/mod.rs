//! The calls between machine code and Rust: entering it, serving it, and taking its frames over.
//!
//! Every handler here is called by its stub alone, with the running thread's block and the stub's own record. A virtual
//! thread may be frozen while one waits for Java code, so they own nothing then, and only pass the result on. It uses
//! `options`, `code` and `policy`.

mod deoptimize;
pub mod helpers;
pub mod osr;
pub mod perform;
pub mod routines;
pub mod switches;
pub mod thaw;

use davit_layout::{Slot, ThreadBlock};
use davit_loader::MethodRef;
use davit_platform::stubs;
use davit_runtime::{Mutator, Result, StackId};
use smallvec::SmallVec;

type Words = SmallVec<[Slot; 8]>;

/// Lends the words of a call from the native stack, where nothing leaks if the thread is frozen within `action`.
#[inline]
fn on_stack<R>(mut words: Words, action: impl FnOnce(&mut [Slot]) -> R) -> R {
    if words.spilled() { with_many_words(words, action) } else { action(&mut words) }
}

#[inline(never)]
fn with_many_words<R>(words: Words, action: impl FnOnce(&mut [Slot]) -> R) -> R {
    // A method has at most 255 arguments (JVMS 4.3.3), and a call site may add an appendix.
    let mut buffer = [0; 256];
    let buffer = &mut buffer[..words.len()];
    buffer.copy_from_slice(&words);
    drop(words);
    action(buffer)
}

/// Gives the stubs their handlers.
pub fn register() {
    helpers::register();
    perform::register();
}

/// # Safety
/// `entry` takes `callee` and these words, which are current.
#[inline]
pub unsafe fn enter(thread: &mut Mutator, callee: MethodRef, entry: usize, words: &[Slot]) -> Result<Slot> {
    // SAFETY: the caller vouches for the entry and its words, and the block is the running thread's.
    let result =
        unsafe { stubs::enter_compiled(callee.address(), thread.block_address(), entry, words.as_ptr(), words.len()) };
    thread.check_exception().map(|()| result)
}

/// # Safety
/// `block` is what a stub has passed, and neither the result nor its handles outlive the handler's call.
#[inline]
unsafe fn thread_of<'t, 's>(block: *mut ThreadBlock) -> &'t mut Mutator<'s> {
    // SAFETY: the block is at the start of the running stack, whose other mutators all wait for compiled code.
    unsafe { Mutator::on(StackId::from_address(block.addr())) }
}

/// For a frame that leaves its code early, and so may have a volatile store that counted on a later fence.
fn end_volatile_stores() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}
