//! Compiled frames in the heap, where a parked continuation keeps them.
//!
//! A frame holds no address of its stack or its thread but the frame pointer in its record, so it can be thawed anywhere.
//! It refers to the [anchor](Code::anchor) of its code, and learns only as it is thawed whether that code has been
//! invalidated.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use davit_gc::Global;
use davit_ir::state::Place;
use davit_layout::Slot;
use davit_platform::stubs::{self, Link};
use davit_runtime::{
    CompiledRun, CompiledWords, Freezer, FrozenFrame, JavaFrame, NoRoom, Obj, RECORD_WORDS, Thawing, vm,
};
use smallvec::SmallVec;

use super::Code;
use super::frames::CompiledFrame;

/// The note on a frame that had been diverted. Any other's is an *epoch*: the count of invalidations when it was frozen.
const DIVERTED: u32 = u32::MAX;
/// The epoch once there have been more invalidations than can be told apart.
const LAST_EPOCH: u32 = DIVERTED - 1;

#[inline]
fn present_epoch() -> u32 {
    super::cache().invalidations.load(Relaxed).min(LAST_EPOCH.into()) as u32
}

#[inline]
fn anchor_of<'t>(code: &Code, freezer: &Freezer<'t>) -> Result<Obj<'t>, NoRoom> {
    let anchor = code.anchor.get().and_then(|root| freezer.thread().load_root(root));
    anchor.map_or_else(|| new_anchor(code, freezer), Ok)
}

#[cold]
fn new_anchor<'t>(code: &Code, freezer: &Freezer<'t>) -> Result<Obj<'t>, NoRoom> {
    let root = code.anchor.get_or_init(|| Global::new(vm().heap.roots().weak(), None));
    loop {
        if let Some(anchor) = freezer.thread().load_root(root) {
            return Ok(anchor);
        }
        root.set_if_empty(freezer.new_anchor(&code.unloadable)?.live());
    }
}

/// # Safety
/// If the newest frame `is_locking`, it has called through the stub that keeps every register.
pub unsafe fn freeze(run: CompiledRun<'_>, is_locking: bool, freezer: &mut Freezer<'_>) -> Result<(), NoRoom> {
    // SAFETY: a run starts at a frame record, and its stack stands still.
    let mut link = unsafe { Link::at(run.frame_pointer()) };
    if is_locking {
        // SAFETY: the run starts at the record of that stub, and compiled code keeps no reference in a register.
        unsafe {
            let (return_address, body) = (stubs::restoring_address(), link.preserved_registers());
            let registers =
                CompiledWords { return_address, note: 0, body, references: SmallVec::new(), primitives: None };
            freezer.push_compiled(&registers, None);
        }
    }
    let present_epoch = present_epoch();
    // SAFETY: each link is a record of the run, whose stack stands still.
    while let Some(frame) = unsafe { CompiledFrame::behind(link) } {
        link = link.caller();
        if frame.code.has_locks && frame.entries().iter().any(|entry| matches!(entry.0, Place::Lock { .. })) {
            freezer.note_lock();
        }
        if frame.is_diverted() {
            freezer.note_diverted_frame();
        }
        let start = (frame.link.address() as *const Slot).wrapping_add(RECORD_WORDS);
        let index_of = |place: *const Slot| place.addr().wrapping_sub(start.addr()) / size_of::<Slot>();
        let indices_of = |slots: &[u16]| slots.iter().map(|&slot| index_of(frame.slot(slot))).collect();
        let anchor = anchor_of(frame.code, freezer)?;
        // SAFETY: the frame lies between the two records, and its tables list each of its references.
        unsafe {
            let words = CompiledWords {
                return_address: frame.code.memory.start + frame.pc.offset as usize,
                note: if frame.is_diverted() { DIVERTED } else { present_epoch },
                body: std::slice::from_raw_parts(start, index_of(link.address() as *const Slot)),
                references: indices_of(frame.code.frames.references_at(frame.pc)),
                primitives: frame.code.frames.primitives_at(frame.pc).map(indices_of),
            };
            freezer.push_compiled(&words, Some(anchor));
        }
    }
    Ok(())
}

pub fn visit_activations(
    frame: FrozenFrame<'_>,
    visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut copy = SmallVec::<[Slot; 64]>::from_slice(&[0, frame.head()]);
    copy.extend_from_slice(frame.body());
    copy[0] = copy.as_ptr_range().end as Slot;
    // SAFETY: the copy is a record and the frame that it leads to, whose code stays for as long as it is borrowed.
    let frame = unsafe { CompiledFrame::behind(Link::at(copy.as_ptr() as usize)) };
    frame.map_or(ControlFlow::Continue(()), |frame| frame.visit_activations(visit))
}

/// # Safety
/// The frame behind `link` has just been laid out on the calling thread's stack.
#[cold]
unsafe fn divert_if_needed(link: Link, is_needed: bool) {
    // SAFETY: the frame stays there. What is not Java code is the stub that keeps every register.
    if let Some(frame) = unsafe { CompiledFrame::behind(link) }
        && (is_needed || frame.code.is_invalid.load(Relaxed))
    {
        frame.divert();
    }
}

/// Lays out frames so that the oldest one's record is `outermost`, and returns the record that leads to the newest.
///
/// # Safety
/// Beneath `outermost`, the calling thread's stack has [`Thawing::size`] words for them, on which they will run. They
/// are not used again.
#[inline(always)]
pub unsafe fn thaw(thawing: &Thawing<'_>, outermost: Link, is_traced: bool) -> Link {
    let newest = (outermost.address() as *mut Slot).wrapping_sub(thawing.size());
    let present_epoch = present_epoch();
    let needs_care = is_traced || present_epoch == LAST_EPOCH;
    // SAFETY: the caller provides the room. Until `finish` the frozen frames keep their code, and then the stack does.
    unsafe {
        thawing.copy_to(newest);
        let mut caller = outermost.address() as Slot;
        for head in thawing.heads().iter().rev() {
            let record = newest.add(head.start as usize);
            record.cast::<[Slot; RECORD_WORDS]>().write([caller, head.word]);
            caller = record as Slot;
            if head.note != present_epoch || needs_care {
                divert_if_needed(Link::at(record as usize), head.note == DIVERTED || is_traced);
            }
        }
        thawing.finish();
        Link::at(newest as usize)
    }
}
