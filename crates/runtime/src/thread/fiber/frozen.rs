//! Reads the frames that have been frozen into [chunks](super::chunk), to show them or to thaw them.

use std::ops::ControlFlow;

use davit_layout::Slot;
use davit_loader::MethodRef;
use davit_platform::memory;
use smallvec::SmallVec;

use super::chunk::{Chunk, Cursor, USUAL_CHUNK_BYTES};
use super::continuation::Continuation;
use super::shape::{Batch, Batches, Head, Kind, RECORD_WORDS};
use crate::object::Obj;
use crate::thread::{JavaFrame, JavaStack, LockOwner, threads};

/// A copy of a frozen frame, which has the present address of each object for as long as `'t`. Its dead words are zero.
#[derive(Clone, Copy)]
pub struct FrozenFrame<'t> {
    kind: Kind,
    head: Slot,
    body: &'t [Slot],
}

/// The parts of a frozen interpreted frame. Its body begins with a word of its offset and its count of locks.
pub(crate) struct InterpretedWords<'t> {
    pub method: MethodRef,
    pub bci: u32,
    pub locks: &'t [Slot],
    pub locals: &'t [Slot],
    pub operands: &'t [Slot],
}

impl<'t> FrozenFrame<'t> {
    /// The word that it was given for its [head](Head).
    pub fn head(self) -> Slot {
        self.head
    }

    pub fn body(self) -> &'t [Slot] {
        self.body
    }

    fn method(self) -> MethodRef {
        assert!(matches!(self.kind, Kind::Interpreted | Kind::Native));
        // SAFETY: that is the head of such a frame, which keeps its method loaded.
        unsafe { MethodRef::from_compressed(self.head as u32) }
    }

    pub(crate) fn interpreted_words(self) -> InterpretedWords<'t> {
        let (method, first) = (self.method(), self.body[0]);
        let (locks, rest) = self.body[1..].split_at((first >> 32) as usize);
        let (locals, operands) = rest.split_at(method.max_locals.into());
        InterpretedWords { method, bci: first as u32, locks, locals, operands }
    }

    fn visit_activations(self, visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        match self.kind {
            Kind::Compiled => threads().compiled_frames.walk_frozen(self, visit),
            Kind::DeepHolds => ControlFlow::Continue(()),
            Kind::Native => {
                visit(JavaFrame { method: self.method(), bci: 0, is_compiled: false, locks: &[], locals: &Vec::new })
            }
            Kind::Interpreted => {
                let InterpretedWords { method, bci, locks, locals, .. } = self.interpreted_words();
                // SAFETY: each lock is a reference, and the copy has present addresses.
                let locks: SmallVec<[Obj; 2]> =
                    locks.iter().filter_map(|&lock| unsafe { Obj::from_slot(lock) }).collect();
                visit(JavaFrame { method, bci, is_compiled: false, locks: &locks, locals: &|| locals.to_vec() })
            }
        }
    }
}

/// A batch, and where its values are.
#[derive(Clone, Copy)]
struct FrozenBatch<'t> {
    chunk: Chunk<'t>,
    cursor: Cursor,
    batch: Batch<'t>,
}

impl<'t> FrozenBatch<'t> {
    fn image(&self) -> SmallVec<[Slot; 128]> {
        let mut image = SmallVec::from_elem(0, self.batch.size);
        // SAFETY: the cursor is at the batch, and the image has its size.
        unsafe { self.chunk.read(self.cursor.thawed, &self.batch, image.as_mut_ptr()) };
        image
    }

    /// Newest first.
    fn frames_in<'i>(&'i self, image: &'i [Slot]) -> impl Iterator<Item = FrozenFrame<'i>> {
        self.batch.heads.iter().enumerate().map(|(index, head)| {
            let body = &image[head.start as usize + RECORD_WORDS..self.batch.end_of(index)];
            FrozenFrame { kind: self.batch.kind, head: head.word, body }
        })
    }
}

/// The batches of one chunk that have not been thawed, newest first.
struct ChunkBatches<'t> {
    chunk: Chunk<'t>,
    cursor: Cursor,
    rest: Batches<'t>,
}

impl<'t> ChunkBatches<'t> {
    #[inline]
    fn of(chunk: Chunk<'t>) -> Self {
        let cursor = chunk.cursor();
        // SAFETY: a chunk's cursor is at one of its batches.
        Self { chunk, cursor, rest: unsafe { chunk.shape().batches_from(cursor.position as usize) } }
    }
}

impl<'t> Iterator for ChunkBatches<'t> {
    type Item = FrozenBatch<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<FrozenBatch<'t>> {
        let next = FrozenBatch { chunk: self.chunk, cursor: self.cursor, batch: self.rest.next()? };
        self.cursor.pass(&next.batch);
        Some(next)
    }
}

/// Starts to bring a continuation's newest frames into the cache, and says whether it has any.
#[inline]
pub(crate) fn prefetch(continuation: Continuation<'_>) -> bool {
    let Some(chunk) = continuation.chunk() else { return false };
    // The primitives were allocated just after the chunk, and a collection copies them soon after it.
    memory::prefetch_all::<USUAL_CHUNK_BYTES>(chunk.raw().address());
    true
}

pub(crate) fn begins_with_deep_holds(continuation: Continuation<'_>) -> bool {
    let first = Chunk::newest_of(continuation).and_then(|chunk| ChunkBatches::of(chunk).next());
    first.is_some_and(|first| first.batch.kind == Kind::DeepHolds)
}

fn batches_of(continuation: Continuation<'_>) -> impl Iterator<Item = FrozenBatch<'_>> {
    std::iter::successors(Chunk::newest_of(continuation), |chunk| chunk.older()).flat_map(ChunkBatches::of)
}

/// Visits a continuation's frozen frames, innermost first.
pub(in crate::thread) fn walk(
    continuation: Continuation<'_>,
    visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    batches_of(continuation)
        .try_for_each(|batch| batch.frames_in(&batch.image()).try_for_each(|frame| frame.visit_activations(visit)))
}

/// Shows each object that frozen frames refer to, with the depth of its frame, where the newest has `depth`.
pub(in crate::thread) fn for_each_root<'t>(
    continuation: Continuation<'t>,
    mut depth: usize,
    mut visit: impl FnMut(Obj<'t>, Option<usize>),
) {
    for frozen in batches_of(continuation) {
        let (image, mut places) = (frozen.image(), frozen.batch.references.iter().peekable());
        for (index, frame) in frozen.frames_in(&image).enumerate() {
            while let Some(&place) = places.next_if(|&&place| (place as usize) < frozen.batch.end_of(index)) {
                // SAFETY: the word is a reference, and nothing collects during `'t`.
                if let Some(object) = unsafe { Obj::from_slot(image[place as usize]) }
                    && !frozen.batch.is_place_of_anchor(place)
                {
                    visit(object, Some(depth));
                }
            }
            _ = frame.visit_activations(&mut |_| {
                depth += 1;
                ControlFlow::Continue(())
            });
        }
    }
}

/// The newest batch of a continuation's frozen frames, on its way back to a stack.
pub struct Thawing<'t> {
    continuation: Continuation<'t>,
    frozen: FrozenBatch<'t>,
    is_last_of_chunk: bool,
}

impl<'t> Thawing<'t> {
    #[inline(always)]
    pub(crate) fn next_of(continuation: Continuation<'t>) -> Option<Self> {
        let mut batches = ChunkBatches::of(Chunk::newest_of(continuation)?);
        // The native method that yielded has nothing left to do.
        batches.cursor.position += batches.rest.skip_native();
        let frozen = batches.next().expect("a chunk goes with its last Java frame");
        Some(Self { continuation, frozen, is_last_of_chunk: batches.rest.is_empty() })
    }

    pub(crate) fn kind(&self) -> Kind {
        self.frozen.batch.kind
    }

    /// Newest first.
    #[inline]
    pub fn heads(&self) -> &'t [Head] {
        self.frozen.batch.heads
    }

    /// The words that the frames take on a stack, with a record for each.
    #[inline]
    pub fn size(&self) -> usize {
        self.frozen.batch.size
    }

    /// Writes the live words of each frame's body. The records are left to the caller.
    ///
    /// # Safety
    /// There is room for [`Self::size`] words.
    #[inline(always)]
    pub unsafe fn copy_to(&self, image: *mut Slot) {
        // SAFETY: the cursor is at the batch, and the caller provides the room.
        unsafe { self.frozen.chunk.read(self.frozen.cursor.thawed, &self.frozen.batch, image) }
    }

    /// Shows a copy of each frame, newest first.
    pub(crate) fn for_each_frame(&self, visit: impl FnMut(FrozenFrame<'_>)) {
        self.frozen.frames_in(&self.frozen.image()).for_each(visit);
    }

    /// Takes the frames out of the heap, once they have been copied.
    ///
    /// # Safety
    /// It is called once, and nothing is read through `self` afterwards.
    #[inline(always)]
    pub unsafe fn finish(&self) {
        let FrozenBatch { chunk, mut cursor, batch } = self.frozen;
        // SAFETY: an older chunk is a chunk, and the fiber is the one that this thread runs on. The references that are
        // cleared are the batch's, and the cursor moves to the next.
        unsafe {
            if self.is_last_of_chunk {
                let fiber = self.continuation.fiber().expect("frames are thawed onto a fiber").get();
                fiber.links.spare_chunk.set(chunk.object().slot());
                return self.continuation.set_chunk(chunk.older().map(Chunk::object));
            }
            chunk.write(cursor.thawed, std::iter::empty(), batch.references.iter().map(|_| 0));
            cursor.pass(&batch);
            chunk.set_cursor(cursor);
        }
    }
}

/// The frames of a thread or a continuation that stands still, wherever they are.
#[derive(Clone, Copy)]
pub struct Frames<'t>(Place<'t>);

#[derive(Clone, Copy)]
enum Place<'t> {
    Stack(&'t JavaStack),
    Heap { continuation: Continuation<'t> },
}

impl<'t> From<&'t JavaStack> for Frames<'t> {
    fn from(stack: &'t JavaStack) -> Self {
        Self(Place::Stack(stack))
    }
}

impl<'t> Frames<'t> {
    /// # Safety
    /// The continuation has no fiber, and nobody mounts it during `'t`.
    pub(crate) unsafe fn frozen(continuation: Continuation<'t>) -> Option<Self> {
        continuation.has_frozen_frames().then_some(Self(Place::Heap { continuation }))
    }

    /// The stack that holds the newest of them, unless all are frozen.
    pub fn stack(self) -> Option<&'t JavaStack> {
        match self.0 {
            Place::Stack(stack) => Some(stack),
            Place::Heap { .. } => None,
        }
    }

    /// Visits the frames, innermost first.
    pub fn walk_frames(self, mut visit: impl FnMut(JavaFrame<'_>) -> ControlFlow<()>) {
        match self.0 {
            Place::Stack(stack) => stack.walk_frames(visit),
            Place::Heap { continuation } => _ = walk(continuation, &mut visit),
        }
    }

    /// Shows each object that they refer to, with the depth of the frame that does if it is one.
    pub fn for_each_root(self, visit: impl FnMut(Obj<'t>, Option<usize>)) {
        match self.0 {
            Place::Stack(stack) => stack.for_each_root(visit),
            Place::Heap { continuation } => for_each_root(continuation, 0, visit),
        }
    }

    /// Frozen frames that neither hold a lock nor wait for one have none.
    pub(crate) fn lock_owner(self) -> Option<&'static LockOwner> {
        match self.0 {
            Place::Stack(stack) => Some(stack.lock_owner()),
            Place::Heap { continuation } => continuation.lock_owner(),
        }
    }
}
