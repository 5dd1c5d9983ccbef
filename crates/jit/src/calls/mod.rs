//! The calls between machine code and Rust: entering it, serving it, and taking its frames over.
//!
//! Every handler here is called by its stub alone, with the running thread's block and the stub's own record. It uses
//! `options`, `code` and `policy`.

mod deoptimize;
pub mod helpers;
pub mod osr;
pub mod perform;
pub mod routines;

use davit_layout::{Slot, ThreadBlock};
use davit_loader::MethodRef;
use davit_platform::stubs;
use davit_runtime::{Mutator, Result, StackId};
use smallvec::SmallVec;

type Words = SmallVec<[Slot; 8]>;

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
