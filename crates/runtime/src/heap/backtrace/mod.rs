//! The compact stack trace that an exception carries until someone asks for its elements.
//!
//! It is a `long[]` with a method and an offset in each element. If any of the methods could be freed, it is an
//! `Object[]` of that array and the anchors of the methods' revisions instead.

mod capture;

use davit_layout::BasicType;
use davit_loader::{KlassRef, MethodRef, RevisionRef};
use smallvec::SmallVec;

pub use self::capture::forget_places;
use super::allocation;
use crate::object::Obj;
use crate::object::known::{self, throwable};
use crate::thread::{Handle, Mutator};
use crate::vm::vm;

/// The low bit of the first element says that a hidden frame above it was left out.
const HIDDEN_TOP: i64 = 1;

#[derive(Default)]
struct Trace {
    entries: SmallVec<[i64; 160]>,
    unloadable: SmallVec<[RevisionRef; 4]>,
}

impl Trace {
    /// The class and length of the array of entries, and of the array around it if one is needed.
    fn arrays(&self) -> impl Iterator<Item = (KlassRef, usize)> {
        let outer = (!self.unloadable.is_empty()).then(|| (known::object_array(), self.unloadable.len() + 1));
        [(vm().classes.primitive_array(BasicType::Long), self.entries.len())].into_iter().chain(outer)
    }

    fn store(&self, thread: &Mutator, exception: Obj<'_>, [entries, outer]: [Option<Obj<'_>>; 2]) {
        // SAFETY: the array is new, so no slice of it exists.
        unsafe { entries.expect("a trace has an array of entries").write_elements(0, &self.entries) };
        if let Some(outer) = outer {
            outer.set_element(0, entries);
            for (revision, index) in self.unloadable.iter().zip(1..) {
                outer.set_element(index, revision.anchor().and_then(|anchor| thread.load_root(anchor)));
            }
        }
        // SAFETY: the arrays hold the methods of live frames, and the anchors that keep them loaded.
        unsafe { exception.set_vm_reference(&throwable::BACKTRACE, outer.or(entries)) };
        exception.set(&throwable::DEPTH, self.entries.len() as i32);
    }
}

/// Records the calling thread's stack in an exception. If memory is short, the exception goes without.
pub fn fill_in(thread: &mut Mutator, exception: Handle) {
    if !vm().flags().stack_trace_in_throwable {
        return;
    }
    let mut trace = Trace::default();
    trace.capture(thread, thread.get(exception).klass());
    let mut arrays = [None; 2];
    for (array, (class, length)) in arrays.iter_mut().zip(trace.arrays()) {
        let Ok(new) = allocation::new_array(thread, class, length) else {
            thread.take_exception();
            return;
        };
        *array = Some(new);
    }
    trace.store(thread, thread.get(exception), arrays.map(|array| thread.get_nullable(array)));
}

pub(crate) fn fill_in_without_collecting(thread: &Mutator, exception: Obj<'_>) {
    let mut trace = Trace::default();
    trace.capture(thread, exception.klass());
    let mut arrays = [None; 2];
    for (array, (class, length)) in arrays.iter_mut().zip(trace.arrays()) {
        let Some(new) = allocation::without_collecting(thread, class, length as u32) else { return };
        *array = Some(new);
    }
    trace.store(thread, exception, arrays);
}

fn entries(backtrace: Option<Obj<'_>>) -> &[i64] {
    let entries =
        backtrace.and_then(|it| if it.element_type() == Some(BasicType::Long) { Some(it) } else { it.element(0) });
    entries.map_or(&[], Obj::elements)
}

/// The method and offset of each frame in an exception's trace, innermost first. They live as long as the trace.
pub fn frames(exception: Obj<'_>) -> impl ExactSizeIterator<Item = (MethodRef, u32)> {
    // SAFETY: that is an exception's `backtrace` field.
    unsafe { frames_in(exception.reference(&throwable::BACKTRACE)) }
}

/// Like [`frames`], given the exception's `backtrace` field.
///
/// # Safety
/// `backtrace` was read from that field.
pub unsafe fn frames_in(backtrace: Option<Obj<'_>>) -> impl ExactSizeIterator<Item = (MethodRef, u32)> {
    // SAFETY: the trace keeps its methods loaded.
    entries(backtrace)
        .iter()
        .map(|&entry| (unsafe { MethodRef::from_compressed((entry >> 32) as u32) }, entry as u32 >> 1))
}

/// Where an exception was made, unless that was in a hidden method.
pub fn origin(exception: Obj<'_>) -> Option<(MethodRef, u32)> {
    frames(exception).next().filter(|_| entries(exception.reference(&throwable::BACKTRACE))[0] & HIDDEN_TOP == 0)
}
