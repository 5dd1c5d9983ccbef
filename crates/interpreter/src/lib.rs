//! The first tier: a profiling interpreter over untagged slots.
//!
//! [Dispatch](dispatch) runs instructions, calls and returns without leaving machine registers. For anything
//! that needs the runtime it saves its state and returns a trap, which [`activation`] serves before it dispatches
//! again. Calls between interpreted methods use no native stack.
//!
//! It runs only verified code, which is what makes its accesses to frames and objects sound. It uses `runtime` and
//! `intrinsics`, and reaches compiled code through [`davit_runtime::Tiering`].

mod activation;
mod breakpoint;
mod call;
mod dispatch;
mod fusion;
mod handlers;
mod op;
mod reference_map;
mod registers;
mod slow;
mod steps;
mod tracing;
mod translate;
mod unwind;

use std::sync::Arc;

use davit_classfile::FieldType;
use davit_classfile::bytecode::Kind;
use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_runtime::debugging::Location;
use davit_runtime::{
    Frame, InterpretedFrames, Interpreter, Mutator, Observer, Result, ResumedFrame, Resumption, World,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub use activation::{invoke, invoke_interpreted, resume};
pub use reference_map::stack_effect;

use crate::reference_map::ReferenceMap;

/// The interpreter, as the runtime sees it.
#[derive(Default)]
pub struct BytecodeInterpreter {
    /// The reference maps that collections have needed so far, by method and offset.
    reference_maps: Mutex<FxHashMap<(MethodRef, u32), Arc<ReferenceMap>>>,
}

impl BytecodeInterpreter {
    fn reference_map_at(&self, method: MethodRef, bci: u32) -> Arc<ReferenceMap> {
        let compute = || {
            let receiver = (!method.access.is_static()).then_some(Kind::Reference);
            let arguments = receiver.into_iter().chain(method.signature().parameters().map(FieldType::kind));
            Arc::new(reference_map::compute(&method.code(), method.pool(), arguments, bci))
        };
        self.reference_maps.lock().entry((method, bci)).or_insert_with(compute).clone()
    }
}

impl Interpreter for BytecodeInterpreter {
    unsafe fn invoke(&self, thread: &mut Mutator, method: MethodRef, words: &[Slot]) -> Result<Slot> {
        // SAFETY: the trait asks for current arguments and an initialized class, which is all that `invoke` needs.
        unsafe { invoke(thread, method, words) }
    }

    unsafe fn resume(&self, thread: &mut Mutator, frames: Vec<ResumedFrame>, resumption: Resumption) -> Result<Slot> {
        // SAFETY: the caller vouches for the frames.
        unsafe { resume(thread, frames, resumption) }
    }

    fn holds_reference(&self, at: Location, local: u16) -> bool {
        self.reference_map_at(at.method, at.bci)[usize::from(local)]
    }

    unsafe fn set_breakpoint(&self, world: &World, at: Location, is_set: bool) {
        breakpoint::set(world, at, is_set);
    }
}

impl InterpretedFrames for BytecodeInterpreter {
    unsafe fn visit_roots(&self, frame: &Frame, visit: &mut dyn FnMut(&mut Slot)) {
        let map = self.reference_map_at(frame.method(), frame.bci());
        let locals = (0..frame.locals().len()).map(|index| frame.locals.wrapping_add(index));
        let operands = (0..frame.operands().len()).map(|index| frame.operand_base().wrapping_add(index));
        for (slot, _) in locals.chain(operands).zip(map.iter()).filter(|&(_, &is_reference)| is_reference) {
            // SAFETY: the slot is in the frame, whose thread is stopped.
            visit(unsafe { &mut *slot });
        }
    }
}

impl Observer for BytecodeInterpreter {
    fn forget_dead_classes(&self, _: &World) {
        self.reference_maps.lock().clear();
    }
}
