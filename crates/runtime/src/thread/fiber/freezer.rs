//! Writes the frames of a parked fiber into a [chunk](super::frozen).

use std::mem::take;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::thread::{MAPPING_FAULT, TLAB_STEP};
use davit_layout::{BasicType, Slot};
use davit_loader::{KlassRef, RevisionRef};
use davit_platform::memory;
use smallvec::SmallVec;

use super::frozen::{Chunk, FIRST_REFERENCE, Header, Kind, USUAL_CHUNK_BYTES};
use super::template::Template;
use crate::object::{Obj, known};
use crate::thread::frame::HeldLock;
use crate::thread::{Frame, FrameKind, JavaStack, LockOwner, Mutator, threads};
use crate::vm::vm;

/// Makes an array without collecting, if there is room.
pub(crate) type Allocator = for<'t> fn(&'t Mutator, KlassRef, u32) -> Option<Obj<'t>>;

/// Buffers that have grown beyond this are not kept for the next time.
const KEPT_WORDS: usize = 4096;

/// The heap has no room for the frames, so they stay where they are.
pub struct NoRoom;

pub struct Freezer<'t> {
    thread: &'t Mutator<'t>,
    allocate: Allocator,
    words: Vec<Slot>,
    /// Each is null or an object that does not move during `'t`.
    references: Vec<Slot>,
    /// Where the last frame's header is.
    last_header: usize,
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

    /// Adds a compiled frame, which is older than those before. Its words are `head` and then `body`.
    ///
    /// # Safety
    /// `references` are the indices in `body` of exactly the words that hold references, each of them once.
    #[inline]
    pub unsafe fn push_compiled(
        &mut self,
        head: Slot,
        body: &[Slot],
        references: impl ExactSizeIterator<Item = usize>,
        anchor: Option<Obj<'t>>,
    ) {
        // SAFETY: the caller vouches for the indices.
        unsafe { self.push(Kind::Compiled, head, body, references, anchor) }
    }

    /// # Safety
    /// As for [`Self::push_compiled`].
    #[inline(always)]
    unsafe fn push(
        &mut self,
        kind: Kind,
        head: Slot,
        body: &[Slot],
        references: impl ExactSizeIterator<Item = usize>,
        anchor: Option<Obj<'t>>,
    ) {
        let (words, count) = (1 + body.len(), references.len() + usize::from(anchor.is_some()));
        assert!(words.max(count) <= Header::MAX_COUNT);
        let (words_before, references_before) = (self.words.len(), self.references.len());
        self.words.reserve(1 + words);
        self.references.reserve(count);
        // SAFETY: both buffers have room for what is written, and each index is within the body. Its word holds a
        // reference of a fiber that is parked, and nothing collects during `'t`.
        unsafe {
            let header = self.words.as_mut_ptr().add(words_before);
            let (copy, mut next_reference) = (header.add(2), self.references.as_mut_ptr().add(references_before));
            header.add(1).write(head);
            copy.copy_from_nonoverlapping(body.as_ptr(), body.len());
            // The header's word takes the first link.
            let mut link = header;
            for index in references {
                next_reference.write(*body.get_unchecked(index));
                next_reference = next_reference.add(1);
                link.write(index as Slot + 2);
                link = copy.add(index);
            }
            link.write(0);
            if let Some(anchor) = anchor {
                next_reference.write(anchor.slot());
            }
            let first_link = header.read() as usize;
            header.write(Header { kind, ends_run: false, words, references: count, first_link }.encode());
            self.words.set_len(words_before + 1 + words);
            self.references.set_len(references_before + count);
        }
        self.last_header = words_before;
    }

    #[inline]
    fn end_run(&mut self) {
        if self.last_header != 0 {
            self.words[self.last_header] |= Header::ENDS_RUN;
        }
    }

    #[inline(never)]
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
        // SAFETY: the visitor changes nothing, and is shown the slots that hold references. Each lock is one too.
        unsafe {
            threads().interpreted_frames.visit_roots(frame, &mut note);
            self.push(Kind::Interpreted, method.compressed().into(), &body, references.into_iter(), anchor);
        }
    }

    fn push_deep_holds(&mut self, fiber: &JavaStack) {
        for hold in fiber.deep_holds.borrow().iter() {
            // SAFETY: the body is the locked object.
            unsafe { self.push(Kind::DeepHolds, hold.is_first.into(), &[hold.object], [0].into_iter(), None) };
        }
        self.end_run();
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
                    // SAFETY: there is no body.
                    unsafe { self.push(Kind::Native, record.method().compressed().into(), &[], 0..0, None) };
                }
                FrameKind::Entry | FrameKind::Replaced => {}
            }
            self.end_run();
        }
        Ok(())
    }

    /// # Safety
    /// The chunk has the buffers' sizes, and nobody reads it meanwhile.
    unsafe fn write(&self, chunk: Chunk<'t>) {
        // SAFETY: the sizes are the same, and none of the objects has moved.
        unsafe {
            chunk.words().cast::<Slot>().copy_from_nonoverlapping(self.words.as_ptr(), self.words.len());
            for (index, &slot) in self.references.iter().enumerate().skip(FIRST_REFERENCE) {
                chunk.set(index, slot);
            }
        }
    }
}

#[inline]
fn new_array<'t>(thread: &'t Mutator, allocate: Allocator, class: KlassRef, length: usize) -> Result<Obj<'t>, NoRoom> {
    let length = i32::try_from(length).map_err(|_| NoRoom)?;
    allocate(thread, class, length as u32).ok_or(NoRoom)
}

/// A chunk with these sizes, which has yet to be written.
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
    (words, references): (usize, usize),
) -> Result<Chunk<'t>, NoRoom> {
    // SAFETY: the fiber has a continuation, and the borrow of the thread keeps collections away.
    if let Some(spare) = unsafe { Chunk::take_spare(fiber, words, references) } {
        return Ok(spare);
    }
    let references = new_array(thread, allocate, known::object_array(), references)?;
    let words = new_array(thread, allocate, vm().classes.primitive_array(BasicType::Long), words)?;
    // SAFETY: the arrays are new, and the sizes count what precedes the frames.
    Ok(unsafe { Chunk::new(references, words) })
}

/// A fiber's own frames, in a chunk that does not lead to the older ones yet.
struct Copied<'t> {
    /// There is none if the fiber has no frames.
    chunk: Option<Chunk<'t>>,
    holds_locks: bool,
    has_diverted_frames: bool,
}

/// Copies frames that do not fit the template, and makes them the next one.
///
/// # Safety
/// As for [`freeze`].
#[inline(never)]
unsafe fn copy_by_tables<'t>(
    thread: &'t Mutator,
    fiber: &JavaStack,
    allocate: Allocator,
    template: &mut Template,
) -> Result<Copied<'t>, NoRoom> {
    template.clear();
    let (words, references) = (take(&mut template.words), take(&mut template.references));
    let mut freezer =
        Freezer { thread, allocate, words, references, last_header: 0, holds_locks: false, has_diverted_frames: false };
    freezer.words.push(0);
    freezer.references.extend([0; FIRST_REFERENCE]);
    freezer.push_deep_holds(fiber);
    freezer.push_frames(fiber)?;
    let mut copied =
        Copied { chunk: None, holds_locks: freezer.holds_locks, has_diverted_frames: freezer.has_diverted_frames };
    if freezer.last_header != 0 {
        // SAFETY: the caller vouches for the fiber, and only this thread has the chunk.
        unsafe {
            let chunk = blank_chunk(thread, fiber, allocate, (freezer.words.len(), freezer.references.len()))?;
            freezer.write(chunk);
            copied.chunk = Some(chunk);
        }
    }
    if freezer.words.capacity() <= KEPT_WORDS {
        (template.words, template.references) = (freezer.words, freezer.references);
        if !copied.holds_locks && !copied.has_diverted_frames {
            // SAFETY: the buffers hold the frames that have just been gathered.
            unsafe { template.learn(fiber) };
        }
    }
    Ok(copied)
}

impl JavaStack {
    /// Whether nothing of it would be lost by freezing.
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
pub(crate) unsafe fn freeze(thread: &Mutator, fiber: &JavaStack, allocate: Allocator) -> Result<(), NoRoom> {
    let top = thread.block.tlab.top.get();
    // The chunk goes to the first place. The second is zeroed with the buffer's next step, and compiled code would have
    // prefetched it had it allocated these bytes.
    for start in [top, top + TLAB_STEP] {
        memory::prefetch_all(start..start + USUAL_CHUNK_BYTES);
    }
    let mut template = thread.os_thread().template.take().unwrap_or_default();
    // SAFETY: the caller vouches for the fiber, and only this thread has the chunk.
    let Copied { chunk, holds_locks, has_diverted_frames } = unsafe {
        match template.fit(fiber) {
            Some(run) => {
                let chunk = blank_chunk(thread, fiber, allocate, (template.words.len(), template.references.len()))?;
                template.write(run, chunk);
                Copied { chunk: Some(chunk), holds_locks: false, has_diverted_frames: false }
            }
            None => copy_by_tables(thread, fiber, allocate, &mut template)?,
        }
    };
    thread.os_thread().template.set(Some(template));
    let continuation = fiber.continuation().expect("a fiber that has yielded has a continuation");
    let older = Chunk::newest_of(continuation);
    let holds_locks = holds_locks || older.is_some_and(|older| older.cursor().holds_locks);
    let owner = fiber.lock_owner();
    if holds_locks || owner.is_queued() {
        fiber.set_lock_owner(LockOwner::take().map_err(|_| NoRoom)?);
        owner.go_with(continuation.object());
        continuation.set_lock_owner(Some(owner));
    }
    if let Some(chunk) = chunk {
        // SAFETY: the chunk's frames have been written, and nobody else has it yet.
        unsafe {
            chunk.put_on(older, holds_locks);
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
