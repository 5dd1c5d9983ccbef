//! The first tier: a profiling interpreter over untagged slots.
//!
//! [Dispatch](dispatch) runs instructions, calls and returns without leaving machine registers. For anything
//! that needs the runtime it saves its state and returns a trap, which [`activation`] serves before it dispatches
//! again. Calls between interpreted methods use no native stack.

mod activation;
mod call;
mod dispatch;
mod fusion;
mod handlers;
mod op;
mod reference_map;
mod registers;
mod slow;
mod steps;
mod translate;
mod unwind;

use std::sync::Arc;

use davit_classfile::FieldType;
use davit_classfile::bytecode::Kind;
use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_runtime::{Frame, Interpreter, Result, Thread};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use activation::{invoke, resume};
pub use reference_map::stack_effect;

use crate::reference_map::ReferenceMap;

/// The interpreter, as the runtime sees it.
pub struct BytecodeInterpreter;

/// The reference maps that collections have needed so far, by method and offset.
static REFERENCE_MAPS: Mutex<FxHashMap<(MethodRef, u32), Arc<ReferenceMap>>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn reference_map_at(method: MethodRef, bci: u32) -> Arc<ReferenceMap> {
    let compute = || {
        let receiver = (!method.access.is_static()).then_some(Kind::Reference);
        let arguments = receiver.into_iter().chain(method.signature().parameters().map(FieldType::kind));
        Arc::new(reference_map::compute(&method.code(), &method.holder.pool, arguments, bci))
    };
    REFERENCE_MAPS.lock().entry((method, bci)).or_insert_with(compute).clone()
}

impl Interpreter for BytecodeInterpreter {
    unsafe fn invoke(&self, thread: &mut Thread, method: MethodRef, words: &[Slot]) -> Result<Slot> {
        // SAFETY: by the caller's promise.
        unsafe { invoke(thread, method, words) }
    }

    fn visit_frame_roots(&self, frame: &Frame, visit: &mut dyn FnMut(&mut Slot)) {
        let map = reference_map_at(frame.method(), frame.bci());
        let locals = (0..frame.locals().len()).map(|index| frame.locals.wrapping_add(index));
        let operands = (0..frame.operands().len()).map(|index| frame.operand_base().wrapping_add(index));
        for (slot, _) in locals.chain(operands).zip(map.iter()).filter(|&(_, &is_reference)| is_reference) {
            // SAFETY: the slot is in the frame, whose thread is stopped.
            visit(unsafe { &mut *slot });
        }
    }

    fn classes_unloaded(&self) {
        REFERENCE_MAPS.lock().clear();
    }
}
