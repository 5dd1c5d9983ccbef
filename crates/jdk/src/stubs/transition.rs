//! How a stub that compiled code has called shows its frames, leaves Java, and comes back.
//!
//! These are the steps of `Mutator::with_compiled_frames`, `native::in_frame` and `Mutator::in_native`, so they change
//! together.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value, types};
use davit_layout::Slot;
use davit_layout::thread::{IS_RUNNING_OFFSET, OMITS_FENCE_OFFSET, REQUESTS_OFFSET};
use davit_platform::asymmetric_fence;
use davit_runtime::stub_support::{self, NATIVE_FRAMES_OFFSET, TOP_FRAME_OFFSET};
use davit_runtime::{Frame, FrameKind};

use super::{Emitter, WORD};

/// What a stub keeps on the native stack. A native method's arguments follow it.
#[repr(C)]
pub struct StubFrame {
    /// Leads to the stub's callers.
    pub compiled: Frame,
    /// The native method's, if the stub is for one.
    pub native: Frame,
    /// How many frames of local references there were before the call's own, or `usize::MAX` while it has none.
    pub outer_frames: usize,
}

impl Emitter<'_> {
    pub fn thread(&mut self) -> Value {
        self.builder.ins().get_pinned_reg(WORD)
    }

    /// The address of a new [`StubFrame`] with room for this many arguments.
    pub fn reserve_frame(&mut self, arguments: usize) -> Value {
        let size = size_of::<StubFrame>() + arguments * size_of::<Slot>();
        let slot =
            self.builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, size as u32, 3));
        self.builder.ins().stack_addr(WORD, slot, 0)
    }

    /// Makes the stub's callers visible, and then the frame of `method` if there is one. Its arguments are in place.
    pub fn push_records(&mut self, frame: Value, method: Option<Value>) {
        let (thread, own_record, zero) = (self.thread(), self.builder.ins().get_frame_pointer(WORD), self.word(0));
        let mut top = self.load(WORD, thread, TOP_FRAME_OFFSET);
        let arguments = self.builder.ins().iadd_imm_s(frame, size_of::<StubFrame>() as i64);
        let native = method.map(|method| (offset_of!(StubFrame, native), FrameKind::Native, method, arguments));
        for (start, kind, method, locals) in
            [(offset_of!(StubFrame, compiled), FrameKind::Compiled, zero, own_record)].into_iter().chain(native)
        {
            let kind = self.builder.ins().iconst(types::I8, kind as i64);
            for (value, offset) in [
                (top, offset_of!(Frame, previous)),
                (method, offset_of!(Frame, method)),
                (locals, offset_of!(Frame, locals)),
                (zero, offset_of!(Frame, return_pc)),
                (zero, offset_of!(Frame, pc)),
                (locals, offset_of!(Frame, sp)),
                (kind, offset_of!(Frame, kind)),
            ] {
                self.store(value, frame, start + offset);
            }
            top = self.builder.ins().iadd_imm_s(frame, start as i64);
        }
        self.store(top, thread, TOP_FRAME_OFFSET);
        self.count_native_frames(1);
    }

    pub fn pop_records(&mut self, frame: Value) {
        let previous = self.load(WORD, frame, offset_of!(StubFrame, compiled) + offset_of!(Frame, previous));
        let thread = self.thread();
        self.store(previous, thread, TOP_FRAME_OFFSET);
        self.count_native_frames(-1);
    }

    fn count_native_frames(&mut self, change: i64) {
        let thread = self.thread();
        let count = self.load(WORD, thread, NATIVE_FRAMES_OFFSET);
        let count = self.builder.ins().iadd_imm_s(count, change);
        self.store(count, thread, NATIVE_FRAMES_OFFSET);
    }

    /// x86-64 keeps stores in order, and its exchange is a full fence.
    fn fence_if_weakly_ordered(&mut self) {
        if !cfg!(target_arch = "x86_64") {
            self.builder.ins().fence();
        }
    }

    pub fn become_safe(&mut self) {
        let (thread, no) = (self.thread(), self.builder.ins().iconst(types::I8, 0));
        // Only hot calls have stubs, so this thread is likely to come back far more often than it is stopped.
        if asymmetric_fence::is_available() {
            let omits_fence = self.load(types::I8, thread, OMITS_FENCE_OFFSET as usize);
            let is_first_call = self.builder.ins().icmp_imm_u(IntCC::Equal, omits_fence, 0);
            self.rarely(is_first_call, |stub| {
                let thread = stub.thread();
                stub.call_vm(stub_support::omit_fences as *const (), &[thread]);
                None
            });
        }
        self.fence_if_weakly_ordered();
        self.store(no, thread, IS_RUNNING_OFFSET as usize);
        let requests = self.load(types::I32, thread, REQUESTS_OFFSET as usize);
        self.rarely(requests, |stub| {
            stub.call_vm(stub_support::announce_safety as *const (), &[]);
            None
        });
    }

    /// Gives the thread's requests. Unless they are zero, [`stub_support::come_back`] comes before any use of the heap.
    pub fn become_running(&mut self) -> Value {
        let (thread, yes) = (self.thread(), self.builder.ins().iconst(types::I8, 1));
        if asymmetric_fence::is_available() {
            self.store(yes, thread, IS_RUNNING_OFFSET as usize);
        } else {
            let flag = self.builder.ins().iadd_imm_s(thread, i64::from(IS_RUNNING_OFFSET));
            self.builder.ins().atomic_rmw(types::I8, MemFlagsData::trusted(), AtomicRmwOp::Xchg, flag, yes);
        }
        self.fence_if_weakly_ordered();
        let requests = self.load(types::I32, thread, REQUESTS_OFFSET as usize);
        self.fence_if_weakly_ordered();
        requests
    }
}
