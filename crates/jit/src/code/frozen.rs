//! Compiled frames in the heap, where a parked continuation keeps them.
//!
//! A frame holds no address of its stack or its thread but the frame pointer in its record, so it can be thawed anywhere.
//! Its frozen words are its return address and all that lies between its callee's record and its own. It refers to the
//! [anchor](Code::anchor) of its code, and learns only as it is thawed whether that code has been invalidated.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use davit_gc::Global;
use davit_ir::state::Place;
use davit_layout::Slot;
use davit_platform::stubs::{self, Link};
use davit_runtime::{CompiledRun, Freezer, FrozenFrame, JavaFrame, NoRoom, Obj, Thawing, vm};

use super::Code;
use super::frames::CompiledFrame;

/// A frozen return address has an *epoch* above these bits: the count of invalidations when it was frozen.
const ADDRESS_BITS: u32 = 48;
/// The epoch once there have been more invalidations than can be told apart.
const LAST_EPOCH: Slot = DIVERTED - 1;
/// In place of the epoch of a frame that had been diverted.
const DIVERTED: Slot = Slot::MAX >> ADDRESS_BITS;
/// The words of a frame record.
const RECORD: usize = 2;

#[inline]
fn present_epoch() -> Slot {
    super::cache().invalidations.load(Relaxed).min(LAST_EPOCH)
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
            let registers = link.preserved_registers();
            freezer.push_compiled(stubs::restoring_address() as Slot, registers, 0..0, None);
        }
    }
    let present_epoch = present_epoch();
    // SAFETY: each link is a record of the run, whose stack stands still.
    while let Some(frame) = unsafe { CompiledFrame::behind(link) } {
        link = link.caller();
        if frame.code.has_locks && frame.entries().iter().any(|entry| matches!(entry.0, Place::Lock { .. })) {
            freezer.note_lock();
        }
        let start = (frame.link.address() as *const Slot).wrapping_add(RECORD);
        let index_of = |place: *const Slot| place.addr().wrapping_sub(start.addr()) / size_of::<Slot>();
        let mut epoch = present_epoch;
        if frame.is_diverted() {
            epoch = DIVERTED;
            freezer.note_diverted_frame();
        }
        let head = (frame.code.memory.start + frame.pc.offset as usize) as Slot | epoch << ADDRESS_BITS;
        let first_slot = index_of(frame.slot(0));
        let references = frame.code.frames.references_at(frame.pc).iter().map(|&slot| first_slot + usize::from(slot));
        frame.code.expect_frames_at(frame.pc);
        let anchor = anchor_of(frame.code, freezer)?;
        // SAFETY: the frame lies between the two records, and its tables list each of its references once.
        unsafe {
            let body = std::slice::from_raw_parts(start, index_of(link.address() as *const Slot));
            freezer.push_compiled(head, body, references, Some(anchor));
        }
    }
    Ok(())
}

/// Lays out a frame at `place`, with its callee's record beneath it, and returns that record.
///
/// # Safety
/// There is room for one word more than the frozen frame has, and for as long as the link is used.
#[inline]
unsafe fn lay_out(frame: &FrozenFrame<'_>, place: *mut Slot) -> Link {
    let length = frame.words().len();
    // SAFETY: the caller provides the room. The frozen words begin with the return address, as a record ends with it.
    unsafe {
        frame.copy_to(std::slice::from_raw_parts_mut(place.add(1), length));
        *place.add(1) = frame.words()[0] & ((1 << ADDRESS_BITS) - 1);
        *place = place.add(1 + length) as Slot;
        Link::at(place as usize)
    }
}

pub fn visit_activations(
    frame: &FrozenFrame<'_>,
    visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut copy = smallvec::SmallVec::<[Slot; 64]>::from_elem(0, 1 + frame.words().len());
    // SAFETY: the copy has room, and the frozen frame keeps its code for as long as it is borrowed.
    let frame = unsafe { CompiledFrame::behind(lay_out(frame, copy.as_mut_ptr())) };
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
/// Beneath `outermost`, the calling thread's stack has [`Thawing::size`] words for them, on which they will run.
#[inline]
pub unsafe fn thaw(thawing: Thawing<'_>, outermost: Link, is_traced: bool) -> Link {
    let newest = (outermost.address() as *mut Slot).wrapping_sub(thawing.size());
    let mut place = newest;
    // SAFETY: the caller provides the room. Until `finish` the frozen frames keep their code, and then the stack does.
    unsafe {
        for frozen in thawing.frames() {
            let link = lay_out(&frozen, place);
            place = place.add(1 + frozen.words().len());
            let epoch = frozen.words()[0] >> ADDRESS_BITS;
            if epoch != present_epoch() || epoch == LAST_EPOCH || is_traced {
                divert_if_needed(link, epoch == DIVERTED || is_traced);
            }
        }
        thawing.finish();
        Link::at(newest as usize)
    }
}
