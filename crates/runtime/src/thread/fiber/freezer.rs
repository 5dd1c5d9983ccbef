//! Writes the frames of a parked fiber into a [chunk](super::frozen).

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::thread::MAPPING_FAULT;
use davit_layout::{BasicType, Slot};
use davit_loader::{KlassRef, RevisionRef};
use smallvec::SmallVec;

use super::frozen::{Chunk, Cursor, FIRST_REFERENCE, Header, Kind, OLDER, WORDS, offset_of};
use crate::object::{Obj, known};
use crate::thread::frame::HeldLock;
use crate::thread::{Frame, FrameKind, JavaStack, LockOwner, Mutator, threads};
use crate::vm::vm;

/// Makes an array without collecting, if there is room.
pub(crate) type Allocator = for<'t> fn(&'t Mutator, KlassRef, u32) -> Option<Obj<'t>>;

/// The heap has no room for the frames, so they stay where they are.
pub struct NoRoom;

pub struct Freezer<'t> {
    thread: &'t Mutator<'t>,
    allocate: Allocator,
    words: SmallVec<[Slot; 256]>,
    references: SmallVec<[Option<Obj<'t>>; 64]>,
    /// Where the last frame's header is.
    last_header: usize,
    holds_locks: bool,
}

impl<'t> Freezer<'t> {
    #[inline]
    pub fn thread(&self) -> &'t Mutator<'t> {
        self.thread
    }

    fn new_array(&self, class: KlassRef, length: usize) -> Result<Obj<'t>, NoRoom> {
        let length = i32::try_from(length).map_err(|_| NoRoom)?;
        (self.allocate)(self.thread, class, length as u32).ok_or(NoRoom)
    }

    /// A new object that keeps these revisions and their classes loaded.
    pub fn new_anchor(&self, revisions: &[RevisionRef]) -> Result<Obj<'t>, NoRoom> {
        let anchor = self.new_array(known::object_array(), revisions.len())?;
        for (index, revision) in revisions.iter().enumerate() {
            anchor.set_element(index, revision.anchor().and_then(|root| self.thread.load_root(root)));
        }
        Ok(anchor)
    }

    pub fn note_lock(&mut self) {
        self.holds_locks = true;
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
        references: impl Iterator<Item = usize>,
        anchor: Option<Obj<'t>>,
    ) {
        // SAFETY: the caller vouches for the indices, which move up by the head.
        unsafe { self.push(Kind::Compiled, &[&[head], body], references.map(|index| index + 1), anchor) }
    }

    /// # Safety
    /// `references` are the indices of exactly the words that hold references, each of them once.
    #[inline]
    unsafe fn push(
        &mut self,
        kind: Kind,
        parts: &[&[Slot]],
        references: impl Iterator<Item = usize>,
        anchor: Option<Obj<'t>>,
    ) {
        let (start, references_before) = (self.words.len() + 1, self.references.len());
        self.words.push(0);
        for part in parts {
            self.words.extend_from_slice(part);
        }
        // The header's word takes the first link.
        let mut previous = start - 1;
        for index in references {
            let word = std::mem::take(&mut self.words[start + index]);
            // SAFETY: the word holds a reference of a fiber that is parked, and nothing collects during `'t`.
            self.references.push(unsafe { Obj::from_slot(word) });
            self.words[previous] = index as Slot + 1;
            previous = start + index;
        }
        if anchor.is_some() {
            self.references.push(anchor);
        }
        let (words, references) = (self.words.len() - start, self.references.len() - references_before);
        assert!(words.max(references) <= Header::MAX_COUNT);
        let first_link = self.words[start - 1] as usize;
        self.words[start - 1] = Header { kind, ends_run: false, words, references, first_link }.encode();
        self.last_header = start - 1;
    }

    fn end_run(&mut self) {
        if self.last_header != 0 {
            self.words[self.last_header] |= Header::ENDS_RUN;
        }
    }

    fn push_interpreted(&mut self, frame: &Frame, locks: &[HeldLock]) {
        let (method, locals) = (frame.method(), frame.locals());
        let head = [method.compressed().into(), Slot::from(frame.bci()) | (locks.len() as Slot) << 32];
        let locks: SmallVec<[Slot; 4]> = locks.iter().map(|lock| lock.object).collect();
        let first_local = head.len() + locks.len();
        let mut references: SmallVec<[usize; 16]> = (head.len()..first_local).collect();
        let mut note = |slot: &mut Slot| {
            let index = (ptr::from_mut(slot).addr() - frame.locals.addr()) / size_of::<Slot>();
            references.push(first_local + if index < locals.len() { index } else { index - Frame::SLOTS });
        };
        let anchor = method.revision().anchor().and_then(|anchor| self.thread.load_root(anchor));
        self.holds_locks |= !locks.is_empty();
        // SAFETY: the visitor changes nothing, and is shown the slots that hold references. Each lock is one too.
        unsafe {
            threads().interpreted_frames.visit_roots(frame, &mut note);
            self.push(
                Kind::Interpreted,
                &[&head, &locks, frame.locals(), frame.operands()],
                references.into_iter(),
                anchor,
            );
        }
    }

    fn push_deep_holds(&mut self, fiber: &JavaStack) {
        for hold in fiber.deep_holds.borrow().iter() {
            // SAFETY: the first word is the locked object.
            unsafe { self.push(Kind::DeepHolds, &[&[hold.object, hold.is_first.into()]], [0].into_iter(), None) };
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
                    // With no native frame on top, the fiber has yielded in order to take a lock.
                    let is_locking = ptr::eq(record, fiber.top_frame());
                    threads().compiled_frames.freeze(record.compiled_run(), is_locking, self)?;
                }
                FrameKind::Native => {
                    let method = [record.method().compressed().into()];
                    // SAFETY: the word is no reference.
                    unsafe { self.push(Kind::Native, &[&method], std::iter::empty(), None) };
                }
                FrameKind::Entry | FrameKind::Replaced => {}
            }
            self.end_run();
        }
        Ok(())
    }

    fn new_chunk(&mut self, older: Option<Obj<'t>>) -> Result<Obj<'t>, NoRoom> {
        self.words[0] = Cursor { word: 0, reference: FIRST_REFERENCE, holds_locks: self.holds_locks }.encode();
        let chunk = self.new_array(known::object_array(), FIRST_REFERENCE + self.references.len())?;
        let words = self.new_array(vm().classes.primitive_array(BasicType::Long), self.words.len())?;
        // SAFETY: the array is new, so no slice of it exists.
        unsafe { words.write_elements(0, &self.words) };
        let mut head = [None; FIRST_REFERENCE];
        (head[WORDS], head[OLDER]) = (Some(words), older);
        for (index, &object) in head.iter().chain(&self.references).enumerate() {
            // SAFETY: the array was made with this element, and admits any object.
            unsafe { chunk.write_reference(offset_of(index), object) };
        }
        Ok(chunk)
    }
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
    let continuation = fiber.continuation().expect("a fiber that has yielded has a continuation");
    let older = Chunk::newest_of(continuation);
    let holds_locks = older.is_some_and(|older| older.cursor().holds_locks);
    let older = older.map(Chunk::object);
    let mut freezer =
        Freezer { thread, allocate, words: SmallVec::new(), references: SmallVec::new(), last_header: 0, holds_locks };
    freezer.words.push(0);
    freezer.push_deep_holds(fiber);
    freezer.push_frames(fiber)?;
    let owner = fiber.lock_owner();
    let takes_owner = freezer.holds_locks || owner.is_queued();
    let chunk = if freezer.last_header == 0 { older } else { Some(freezer.new_chunk(older)?) };
    if takes_owner {
        fiber.set_lock_owner(LockOwner::take().map_err(|_| NoRoom)?);
        owner.go_with(continuation.object());
        continuation.set_lock_owner(Some(owner));
    }
    // SAFETY: it is the chunk that has just been made, or the one that was there.
    unsafe { continuation.set_chunk(chunk) };
    for run in fiber.compiled_runs() {
        threads().compiled_frames.abandon(run);
    }
    Ok(())
}
