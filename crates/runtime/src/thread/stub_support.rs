//! What a stub for calls to C needs in order to do, in machine code, what a native method's frame does in Rust.

use std::mem::offset_of;

use davit_layout::ThreadBlock;

use super::mutator::{announce_arrival, wait_if_asked};
use super::{Frame, FrameKind, JavaStack, Mutator, OsThread, StackId};

// These three count from the thread's block.
pub const TOP_FRAME_OFFSET: usize = offset_of!(JavaStack, top_frame);
pub const NATIVE_FRAMES_OFFSET: usize = offset_of!(JavaStack, native_frames);
pub const OS_THREAD_OFFSET: usize = offset_of!(JavaStack, host);
/// Where an [`OsThread`] has its `JNIEnv`, or null.
pub const JNI_ENVIRONMENT_OFFSET: usize = offset_of!(OsThread, jni_environment);

/// For a thread that has just become safe, and has requests.
pub extern "C" fn announce_safety() {
    announce_arrival();
}

/// Lets a running thread come back from native code with no fence from now on.
///
/// # Safety
/// The block is the calling thread's, and that is running.
pub unsafe extern "C" fn omit_fences(block: &ThreadBlock) {
    crate::protocol::safepoint::omit_fences(&block.run_state);
}

/// For a thread that has just said that it is running: waits while it is asked to, and gives its mutator.
///
/// # Safety
/// The block is the calling thread's, whose other mutators all wait for compiled code. Neither the result nor its handles
/// outlive the stub's call.
pub unsafe fn come_back<'t, 's>(block: *const ThreadBlock) -> &'t mut Mutator<'s> {
    // SAFETY: the block is at the start of the running stack, and the caller vouches for the rest.
    unsafe {
        let stack = StackId::from_address(block.addr());
        wait_if_asked(stack);
        Mutator::on(stack)
    }
}

impl Mutator<'_> {
    /// Whether compiled code has called the native method on top.
    #[inline]
    pub fn is_called_by_compiled_code(&self) -> bool {
        self.records().nth(1).is_some_and(|caller| caller.kind == FrameKind::Compiled)
    }

    /// Takes a stub's records off the stack.
    ///
    /// # Safety
    /// `oldest` is the first that the stub has pushed, and it has counted one native frame.
    pub unsafe fn pop_stub_records(&mut self, oldest: &Frame) {
        self.top_frame.set(oldest.previous);
        self.native_frames.set(self.native_frames.get() - 1);
    }
}
