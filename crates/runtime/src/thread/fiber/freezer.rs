//! Writes the frames of a parked fiber into a [chunk](super::chunk).

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::thread::{MAPPING_FAULT, TLAB_STEP};
use davit_layout::{BasicType, Slot};
use davit_loader::{KlassRef, RevisionRef};
use davit_platform::memory;
use smallvec::SmallVec;

use super::chunk::{self, Chunk, Counts, USUAL_CHUNK_BYTES};
use super::shape::{Description, Kind, Shape};
use super::template::{SoleRun, Templates};
use crate::object::{Obj, known};
use crate::thread::frame::HeldLock;
use crate::thread::{Frame, FrameKind, JavaStack, LockOwner, Mutator, threads};
use crate::vm::vm;

/// Makes an array without collecting, if there is room.
pub(crate) type Allocator = for<'t> fn(&'t Mutator, KlassRef, u32) -> Option<Obj<'t>>;

/// Frames that take more than this to describe leave neither a template nor their buffers for the next time.
const KEPT_WORDS: usize = 4096;

/// The heap has no room for the frames, so they stay where they are.
pub struct NoRoom;

/// What an OS thread keeps from one freezing to the next.
#[derive(Default)]
pub(in crate::thread) struct Workspace {
    templates: Templates,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    description: Description,
    primitives: Vec<Slot>,
    references: Vec<Slot>,
    /// The objects that keep the frames' code in the cache, where that keeps no class loaded.
    anchors: Vec<Slot>,
    /// The last anchor among `references`.
    last_anchor: Slot,
}

/// A compiled frame, as it lies on its stack.
pub struct CompiledWords<'f> {
    pub return_address: usize,
    /// Comes back in its [head](super::shape::Head).
    pub note: u32,
    pub body: &'f [Slot],
    /// The indices in `body` of the words that hold references.
    pub references: SmallVec<[usize; 16]>,
    /// Those of the other words that it needs, unless that may be all of them.
    pub primitives: Option<SmallVec<[usize; 16]>>,
}

pub struct Freezer<'t> {
    thread: &'t Mutator<'t>,
    allocate: Allocator,
    /// Each reference there is null or an object that does not move during `'t`.
    buffers: Buffers,
    holds_locks: bool,
    has_diverted_frames: bool,
}

impl<'t> Freezer<'t> {
    #[inline]
    pub fn thread(&self) -> &'t Mutator<'t> {
        self.thread
    }

    /// A new object that keeps these revisions and their classes loaded.
    pub fn new_anchor(&self, revisions: &[RevisionRef]) -> Result<Obj<'t>, NoRoom> {
        let anchor = new_array(self.thread, self.allocate, known::object_array(), revisions.len())?;
        for (index, revision) in revisions.iter().enumerate() {
            anchor.set_element(index, revision.anchor().and_then(|root| self.thread.load_root(root)));
        }
        Ok(anchor)
    }

    pub fn note_lock(&mut self) {
        self.holds_locks = true;
    }

    /// The compilers keep something about a frame, and must hear when its stack is given up.
    pub fn note_diverted_frame(&mut self) {
        self.has_diverted_frames = true;
    }

    /// Adds a compiled frame, which is older than those before. `anchor` keeps its code loaded.
    ///
    /// # Safety
    /// Its `references` are exactly the words that hold references.
    pub unsafe fn push_compiled(&mut self, frame: &CompiledWords<'_>, anchor: Option<Obj<'t>>) {
        let CompiledWords { return_address, note, body, references, primitives } = frame;
        self.buffers.description.add_frame(Kind::Compiled, *return_address as Slot, *note, body.len());
        self.keep(anchor);
        // SAFETY: the caller vouches for the indices.
        unsafe { self.push_values(body, references, primitives.as_deref()) };
    }

    /// Adds the values of the last frame's body. Without a list of `primitives`, all but the references count as such.
    ///
    /// # Safety
    /// `references` are the indices of exactly the words that hold references.
    unsafe fn push_values(&mut self, body: &[Slot], references: &[usize], primitives: Option<&[usize]>) {
        let buffers = &mut self.buffers;
        let mut push_primitive = |index: usize| {
            buffers.description.add_primitive(index);
            buffers.primitives.push(body[index]);
        };
        match primitives {
            Some(primitives) => primitives.iter().copied().for_each(push_primitive),
            None => {
                let mut is_primitive = SmallVec::<[bool; 128]>::from_elem(true, body.len());
                references.iter().for_each(|&index| is_primitive[index] = false);
                (0..body.len()).filter(|&index| is_primitive[index]).for_each(&mut push_primitive);
            }
        }
        for &index in references {
            buffers.description.add_reference(index);
            buffers.references.push(body[index]);
        }
    }

    /// Keeps the code of the frame that has just been added. A recursion has the same anchor many times.
    fn keep(&mut self, anchor: Option<Obj<'t>>) {
        let buffers = &mut self.buffers;
        if buffers.description.has_just_begun_batch() {
            buffers.last_anchor = 0;
        }
        let Some(anchor) = anchor else { return };
        if anchor.element_type().is_some() && anchor.length() == 0 {
            buffers.anchors.extend(Some(anchor.slot()).filter(|slot| buffers.anchors.last() != Some(slot)));
        } else if std::mem::replace(&mut buffers.last_anchor, anchor.slot()) != anchor.slot() {
            // A shape lasts until the oldest frame is thawed, and a class must be free to go before that.
            buffers.description.add_anchor();
            buffers.references.push(anchor.slot());
        }
    }

    fn push_interpreted(&mut self, frame: &Frame, locks: &[HeldLock]) {
        let (method, locals) = (frame.method(), frame.locals());
        let mut body = SmallVec::<[Slot; 32]>::new();
        body.push(Slot::from(frame.bci()) | (locks.len() as Slot) << 32);
        body.extend(locks.iter().map(|lock| lock.object));
        let first_local = body.len();
        body.extend_from_slice(locals);
        body.extend_from_slice(frame.operands());
        let mut references: SmallVec<[usize; 16]> = (1..first_local).collect();
        let mut note = |slot: &mut Slot| {
            let index = (ptr::from_mut(slot).addr() - frame.locals.addr()) / size_of::<Slot>();
            references.push(first_local + if index < locals.len() { index } else { index - Frame::SLOTS });
        };
        let anchor = method.revision().anchor().and_then(|anchor| self.thread.load_root(anchor));
        self.holds_locks |= !locks.is_empty();
        self.buffers.description.add_frame(Kind::Interpreted, method.compressed().into(), 0, body.len());
        self.keep(anchor);
        // SAFETY: the visitor changes nothing, and is shown the slots that hold references. Each lock is one too.
        unsafe {
            threads().interpreted_frames.visit_roots(frame, &mut note);
            self.push_values(&body, &references, None);
        }
    }

    fn push_deep_holds(&mut self, fiber: &JavaStack) {
        for hold in fiber.deep_holds.borrow().iter() {
            self.buffers.description.add_frame(Kind::DeepHolds, hold.is_first.into(), 0, 1);
            // SAFETY: the body is the locked object.
            unsafe { self.push_values(&[hold.object], &[0], None) };
        }
    }

    fn push_frames(&mut self, fiber: &JavaStack) -> Result<(), NoRoom> {
        let all_locks = fiber.locks.borrow();
        let mut older_locks = all_locks.as_slice();
        for record in fiber.records() {
            match record.kind {
                FrameKind::Interpreted => {
                    let count = older_locks.iter().rev().take_while(|lock| ptr::eq(lock.frame, record)).count();
                    let own_locks;
                    (older_locks, own_locks) = older_locks.split_at(older_locks.len() - count);
                    self.push_interpreted(record, own_locks);
                    continue;
                }
                FrameKind::Compiled => {
                    let is_locking = ptr::eq(record, fiber.top_frame());
                    // SAFETY: with no native frame on top, the fiber has yielded in order to take a lock.
                    unsafe { threads().compiled_frames.freeze(record.compiled_run(), is_locking, self) }?;
                }
                FrameKind::Native => {
                    self.buffers.description.add_frame(Kind::Native, record.method().compressed().into(), 0, 0);
                }
                FrameKind::Entry | FrameKind::Replaced => {}
            }
            // Rust code lay between these frames and their callers.
            self.buffers.description.end_batch();
        }
        self.buffers.description.end_batch();
        Ok(())
    }

    fn counts(&self) -> Result<Counts, NoRoom> {
        let count = |values: &[Slot]| i32::try_from(values.len()).map(|count| count as u32).map_err(|_| NoRoom);
        Ok(Counts { primitives: count(&self.buffers.primitives)?, references: count(&self.buffers.references)? })
    }

    /// The shape of the frames that have been pushed, of which there is at least one.
    fn new_shape(&self) -> Result<Shape<'t>, NoRoom> {
        let (words, anchors) = (self.buffers.description.words(), &self.buffers.anchors);
        let shape = new_array(self.thread, self.allocate, known::object_array(), 1 + anchors.len())?;
        let description = new_array(self.thread, self.allocate, long_array(), words.len())?;
        shape.set_element(0, Some(description));
        // SAFETY: only this thread has the new array, and no anchor has moved. The last batch has been ended.
        unsafe {
            (*chunk::longs(description)).copy_from_slice(words);
            for (index, &anchor) in anchors.iter().enumerate() {
                shape.set_element(1 + index, Obj::from_slot(anchor));
            }
            Ok(Shape::new(shape))
        }
    }
}

#[inline]
fn long_array() -> KlassRef {
    vm().classes.primitive_array(BasicType::Long)
}

#[inline(always)]
fn new_array<'t>(thread: &'t Mutator, allocate: Allocator, class: KlassRef, length: usize) -> Result<Obj<'t>, NoRoom> {
    let length = i32::try_from(length).map_err(|_| NoRoom)?;
    allocate(thread, class, length as u32).ok_or(NoRoom)
}

/// A chunk for so many values, which has yet to be written.
///
/// A thread that parks at the same place again gets its last chunk back. A new one would live through a collection or
/// two, and so fill the old generation.
///
/// # Safety
/// The fiber is being frozen for its continuation.
#[inline(always)]
unsafe fn blank_chunk<'t>(
    thread: &'t Mutator,
    fiber: &JavaStack,
    allocate: Allocator,
    counts: Counts,
) -> Result<Chunk<'t>, NoRoom> {
    // SAFETY: the fiber has a continuation, and the borrow of the thread keeps collections away.
    if let Some(spare) = unsafe { Chunk::take_spare(fiber, counts) } {
        return Ok(spare);
    }
    let (references, primitives) = counts.lengths();
    let references = new_array(thread, allocate, known::object_array(), references)?;
    let primitives = new_array(thread, allocate, long_array(), primitives)?;
    // SAFETY: the arrays are new, and have those lengths.
    Ok(unsafe { Chunk::new(references, primitives) })
}

/// A fiber's own frames, in a chunk that does not lead to the older ones yet.
struct Copied<'t> {
    /// There is none if the fiber has no frames.
    chunk: Option<(Chunk<'t>, Shape<'t>)>,
    holds_locks: bool,
    has_diverted_frames: bool,
}

/// Copies frames that fit no template, and makes one of them if they are of the right kind.
///
/// # Safety
/// As for [`freeze`].
#[inline(never)]
unsafe fn copy_by_tables<'t>(
    thread: &'t Mutator,
    fiber: &JavaStack,
    allocate: Allocator,
    workspace: &mut Workspace,
) -> Result<Copied<'t>, NoRoom> {
    let buffers = std::mem::take(&mut workspace.buffers);
    let mut freezer = Freezer { thread, allocate, buffers, holds_locks: false, has_diverted_frames: false };
    freezer.push_deep_holds(fiber);
    freezer.push_frames(fiber)?;
    let Freezer { holds_locks, has_diverted_frames, .. } = freezer;
    let mut copied = Copied { chunk: None, holds_locks, has_diverted_frames };
    let is_small = freezer.buffers.description.words().len() <= KEPT_WORDS;
    if !freezer.buffers.description.words().is_empty() {
        let (shape, counts) = (freezer.new_shape()?, freezer.counts()?);
        let Buffers { primitives, references, .. } = &freezer.buffers;
        // SAFETY: the caller vouches for the fiber, only this thread has the chunk, and none of the objects has moved.
        unsafe {
            let chunk = blank_chunk(thread, fiber, allocate, counts)?;
            chunk.write(Counts::default(), primitives.iter().copied(), references.iter().copied());
            copied.chunk = Some((chunk, shape));
            if let Some(run) = SoleRun::of(fiber).filter(|_| is_small && !holds_locks && !has_diverted_frames) {
                workspace.templates.learn(run, shape, references);
            }
        }
    }
    let mut buffers = freezer.buffers;
    if is_small {
        buffers.description.clear();
        for values in [&mut buffers.primitives, &mut buffers.references, &mut buffers.anchors] {
            values.clear();
        }
        workspace.buffers = buffers;
    }
    Ok(copied)
}

impl JavaStack {
    /// Whether nothing of it would be lost by freezing.
    #[inline]
    pub(crate) fn can_be_frozen(&self) -> bool {
        self.links.opaque_calls.get() == 0
            && self.jni_monitors.borrow().is_empty()
            && self.block.run_state.requests.load(Relaxed) & MAPPING_FAULT == 0
    }
}

/// Moves the frames of a fiber to its continuation, with its lock owner if they need that.
///
/// # Safety
/// The fiber has yielded and [can be frozen](JavaStack::can_be_frozen), and nobody mounts it meanwhile. If this succeeds,
/// the fiber is never switched to again.
#[inline(always)]
pub(crate) unsafe fn freeze(thread: &Mutator, fiber: &JavaStack, allocate: Allocator) -> Result<(), NoRoom> {
    let top = thread.block.tlab.top.get();
    // The chunk goes to the first place. The second is zeroed with the buffer's next step, and compiled code would have
    // prefetched it had it allocated these bytes.
    for start in [top, top + TLAB_STEP] {
        memory::prefetch_all::<USUAL_CHUNK_BYTES>(start);
    }
    let mut workspace = thread.os_thread().freezing.take().unwrap_or_default();
    // SAFETY: the caller vouches for the fiber, and only this thread has the chunk.
    let Copied { chunk, holds_locks, has_diverted_frames } = unsafe {
        match SoleRun::of(fiber).and_then(|run| workspace.templates.find(thread, run)) {
            Some(frames) => {
                let chunk = blank_chunk(thread, fiber, allocate, frames.counts())?;
                frames.write(chunk);
                Copied { chunk: Some((chunk, frames.shape)), holds_locks: false, has_diverted_frames: false }
            }
            None => copy_by_tables(thread, fiber, allocate, &mut workspace)?,
        }
    };
    thread.os_thread().freezing.set(Some(workspace));
    let continuation = fiber.continuation().expect("a fiber that has yielded has a continuation");
    let older = Chunk::newest_of(continuation);
    let holds_locks = holds_locks || older.is_some_and(|older| older.cursor().holds_locks);
    let owner = fiber.lock_owner();
    if holds_locks || owner.is_queued() {
        fiber.set_lock_owner(LockOwner::take().map_err(|_| NoRoom)?);
        owner.go_with(continuation.object());
        continuation.set_lock_owner(Some(owner));
    }
    if let Some((chunk, shape)) = chunk {
        // SAFETY: the chunk's frames have been written, and nobody else has it yet.
        unsafe {
            chunk.put_on(older, shape, holds_locks);
            continuation.set_chunk(Some(chunk.object()));
        }
    }
    if has_diverted_frames {
        for run in fiber.compiled_runs() {
            threads().compiled_frames.abandon(run);
        }
    }
    Ok(())
}
