//! Frames that have been frozen into the heap, and how they are read.
//!
//! They lie in *chunks*, which are plain arrays. So the collector needs to know nothing of them, and frees them with their
//! continuation. Each freezing puts a chunk on top of what is left of the older ones.
//!
//! ```text
//! chunk, an Object[]:  | words | older chunk | the references of each frame, newest first ...
//! words, a long[]:     | Cursor | Header | a frame's words | Header | a frame's words ...
//! ```
//!
//! A word that held a reference holds one more than the index of the frame's next such word, or zero. So thawing needs no
//! table. After those references, a frame may have one that keeps its code loaded.

use std::ops::{ControlFlow, Range};

use davit_layout::object::ELEMENTS_OFFSET;
use davit_layout::{NarrowRef, Slot};
use davit_loader::MethodRef;
use davit_platform::memory;
use smallvec::SmallVec;

use super::continuation::Continuation;
use crate::object::Obj;
use crate::thread::{JavaFrame, JavaStack, LockOwner, shows_locals, threads};

const WORDS: usize = 0;
const OLDER: usize = 1;
pub(super) const FIRST_REFERENCE: usize = 2;

/// How many frames are thawed at a time, so that a switch costs the same at any depth.
const THAWED_FRAMES: usize = 8;
/// How much is prefetched for a chunk and its words.
pub(super) const USUAL_CHUNK_BYTES: usize = 768;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The words are [`InterpretedWords`].
    Interpreted,
    /// The words are the compiler's affair.
    Compiled,
    /// The native method that yielded. Its one word is the method.
    Native,
    /// No frame: a flag and an object for each of the thread's [deep holds](crate::thread::DeepHold).
    DeepHolds,
}

/// Where the frames that have not been thawed begin.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub word: usize,
    pub reference: usize,
    /// Whether this chunk or an older one may hold a lock.
    pub holds_locks: bool,
}

impl Cursor {
    pub fn encode(self) -> Slot {
        (self.word | self.reference << 32) as Slot | Slot::from(self.holds_locks) << 63
    }

    #[inline]
    fn decode(word: Slot) -> Self {
        Self { word: word as u32 as usize, reference: (word << 1 >> 33) as usize, holds_locks: word >> 63 != 0 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub kind: Kind,
    /// Whether Rust code lay between it and its caller. The two are not thawed together.
    pub ends_run: bool,
    pub words: usize,
    pub references: usize,
    /// One more than the index of the first word that held a reference, or zero.
    pub first_link: usize,
}

impl Header {
    const COUNT_BITS: u32 = 20;
    pub const MAX_COUNT: usize = (1 << Self::COUNT_BITS) - 1;
    pub const ENDS_RUN: Slot = 4;

    pub fn encode(self) -> Slot {
        let counts = (self.first_link << Self::COUNT_BITS | self.references) << Self::COUNT_BITS | self.words;
        (counts as Slot) << 3 | if self.ends_run { Self::ENDS_RUN } else { 0 } | self.kind as Slot
    }

    #[inline]
    pub fn decode(word: Slot) -> Self {
        let count = |position: u32| (word >> (3 + position * Self::COUNT_BITS)) as usize & Self::MAX_COUNT;
        Self {
            kind: match word & 3 {
                0 => Kind::Interpreted,
                1 => Kind::Compiled,
                2 => Kind::Native,
                _ => Kind::DeepHolds,
            },
            ends_run: word & Self::ENDS_RUN != 0,
            words: count(0),
            references: count(1),
            first_link: count(2),
        }
    }
}

/// A chunk is only ever read by the indices that its own words give, so its accesses check nothing.
#[derive(Clone, Copy)]
pub(super) struct Chunk<'t>(Obj<'t>);

impl<'t> Chunk<'t> {
    /// # Safety
    /// These are a new `Object[]` and a new `long[]`, with room for what precedes the frames. The chunk is read only
    /// once its frames have been written and it has been [put on](Self::put_on) the older ones.
    #[inline]
    pub unsafe fn new(references: Obj<'t>, words: Obj<'t>) -> Self {
        let chunk = Self(references);
        // SAFETY: the array has this element.
        unsafe { chunk.set(WORDS, words.slot()) };
        chunk
    }

    /// # Safety
    /// The chunk has an element with this index, and `slot` is null or the present address of what belongs there.
    #[inline]
    pub unsafe fn set(self, index: usize, slot: Slot) {
        // SAFETY: a chunk admits any object, and the caller vouches for the rest.
        unsafe { self.0.write_reference(offset_of(index), Obj::from_slot(slot)) }
    }

    /// Ends the writing of a chunk. It `holds_locks` if it or an older one does.
    ///
    /// # Safety
    /// Nobody reads it meanwhile.
    #[inline]
    pub unsafe fn put_on(self, older: Option<Self>, holds_locks: bool) {
        // SAFETY: every chunk has this element, and its words begin with the cursor.
        unsafe {
            self.set(OLDER, older.map_or(0, |older| older.0.slot()));
            self.words().cast::<Slot>().write(Cursor { word: 0, reference: FIRST_REFERENCE, holds_locks }.encode());
        }
    }

    #[inline]
    pub fn newest_of(continuation: Continuation<'t>) -> Option<Self> {
        continuation.chunk().map(Self)
    }

    /// The chunk that was last emptied onto a fiber, if it has just these sizes.
    ///
    /// # Safety
    /// The fiber has a continuation, and nothing collects during `'t`.
    #[inline]
    pub unsafe fn take_spare(fiber: &JavaStack, words: usize, references: usize) -> Option<Self> {
        // SAFETY: a collection since the fiber got its continuation would have forgotten the chunk.
        let chunk = Self(unsafe { Obj::from_slot(fiber.links.spare_chunk.take()) }?);
        (chunk.0.length() == references && chunk.words().len() == words).then_some(chunk)
    }

    #[inline]
    pub fn object(self) -> Obj<'t> {
        self.0
    }

    /// # Safety
    /// The chunk has an element with this index.
    #[inline]
    unsafe fn get(self, index: usize) -> Option<Obj<'t>> {
        // SAFETY: a chunk is an array of references, and the caller vouches for the index.
        unsafe { self.0.read_reference(offset_of(index)) }
    }

    #[inline]
    fn older(self) -> Option<Self> {
        // SAFETY: every chunk has this element.
        unsafe { self.get(OLDER) }.map(Self)
    }

    #[inline]
    pub fn words(self) -> *mut [Slot] {
        // SAFETY: every chunk has this element, which is never null.
        let words = unsafe { self.get(WORDS).unwrap_unchecked() };
        std::ptr::slice_from_raw_parts_mut(words.raw().field(ELEMENTS_OFFSET as usize), words.length())
    }

    #[inline]
    pub fn cursor(self) -> Cursor {
        // SAFETY: the words begin with the cursor.
        Cursor::decode(unsafe { self.words().cast::<Slot>().read() })
    }
}

#[inline]
fn offset_of(index: usize) -> usize {
    ELEMENTS_OFFSET as usize + index * size_of::<NarrowRef>()
}

#[derive(Clone)]
pub struct FrozenFrame<'t> {
    header: Header,
    words: &'t [Slot],
    chunk: Chunk<'t>,
    references: Range<usize>,
}

/// The parts of a frozen interpreted frame, which come after its method and a word of its offset and count of locks.
pub(crate) struct InterpretedWords<'w> {
    pub method: MethodRef,
    pub bci: u32,
    pub locks: &'w [Slot],
    pub locals: &'w [Slot],
    pub operands: &'w [Slot],
}

impl<'w> InterpretedWords<'w> {
    /// # Safety
    /// The words are those of an interpreted frame that is still frozen, or a copy of them.
    pub unsafe fn parse(words: &'w [Slot]) -> Self {
        // SAFETY: the frame keeps its method loaded.
        let method = unsafe { MethodRef::from_compressed(words[0] as u32) };
        let (locks, rest) = words[2..].split_at((words[1] >> 32) as usize);
        let (locals, operands) = rest.split_at(method.max_locals.into());
        Self { method, bci: words[1] as u32, locks, locals, operands }
    }
}

impl<'t> FrozenFrame<'t> {
    /// Its words, of which those that held references mean nothing.
    #[inline]
    pub fn words(&self) -> &'t [Slot] {
        self.words
    }

    /// Copies its words, with the present address of each object in its place.
    #[inline]
    pub fn copy_to(&self, target: &mut [Slot]) {
        target.copy_from_slice(self.words);
        let (mut link, mut reference) = (self.header.first_link, self.references.start);
        while link != 0 {
            // SAFETY: the chunk has an element for each link.
            target[link - 1] = unsafe { self.chunk.get(reference) }.map_or(0, Obj::slot);
            link = self.words[link - 1] as usize;
            reference += 1;
        }
    }

    pub(crate) fn to_vec(&self) -> Vec<Slot> {
        let mut words = vec![0; self.words.len()];
        self.copy_to(&mut words);
        words
    }

    fn visit_activations(&self, visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        // SAFETY: the words are what the frame's kind says, and its copy has present addresses for as long as `'t`.
        unsafe {
            match self.header.kind {
                Kind::Compiled => threads().compiled_frames.walk_frozen(self, visit),
                Kind::DeepHolds => ControlFlow::Continue(()),
                Kind::Native => {
                    let method = MethodRef::from_compressed(self.words[0] as u32);
                    visit(JavaFrame { method, bci: 0, is_compiled: false, locks: &[], locals: &Vec::new })
                }
                Kind::Interpreted => {
                    let InterpretedWords { method, bci, locks, .. } = InterpretedWords::parse(self.words);
                    if locks.is_empty() && !shows_locals(method) {
                        return visit(JavaFrame { method, bci, is_compiled: false, locks: &[], locals: &Vec::new });
                    }
                    let copy = self.to_vec();
                    let InterpretedWords { locks, locals, .. } = InterpretedWords::parse(&copy);
                    let locks: SmallVec<[Obj; 2]> = locks.iter().filter_map(|&lock| Obj::from_slot(lock)).collect();
                    visit(JavaFrame { method, bci, is_compiled: false, locks: &locks, locals: &|| locals.to_vec() })
                }
            }
        }
    }
}

/// The frames of one chunk that have not been thawed, newest first.
#[derive(Clone)]
struct ChunkFrames<'t> {
    chunk: Chunk<'t>,
    /// All but the cursor's.
    words: &'t [Slot],
    cursor: Cursor,
}

impl<'t> ChunkFrames<'t> {
    #[inline]
    fn of(chunk: Chunk<'t>) -> Self {
        // SAFETY: the words stay where they are during `'t`, and those after the cursor change only once all are thawed.
        let words = unsafe { std::slice::from_raw_parts(chunk.words().cast::<Slot>().add(1), chunk.words().len() - 1) };
        Self { chunk, words, cursor: chunk.cursor() }
    }
}

impl<'t> Iterator for ChunkFrames<'t> {
    type Item = FrozenFrame<'t>;

    #[inline]
    fn next(&mut self) -> Option<FrozenFrame<'t>> {
        let Cursor { word, reference, .. } = self.cursor;
        let header = Header::decode(*self.words.get(word)?);
        self.cursor.word += 1 + header.words;
        self.cursor.reference += header.references;
        let (words, references) = (&self.words[word + 1..self.cursor.word], reference..self.cursor.reference);
        Some(FrozenFrame { header, words, chunk: self.chunk, references })
    }
}

/// Starts to bring a continuation's newest frames into the cache, and says whether it has any.
#[inline]
pub(crate) fn prefetch(continuation: Continuation<'_>) -> bool {
    let Some(chunk) = continuation.chunk() else { return false };
    // The words were allocated just after the chunk, and a collection copies them soon after it.
    memory::prefetch_all(chunk.raw().address()..chunk.raw().address() + USUAL_CHUNK_BYTES);
    true
}

#[inline]
pub(crate) fn begins_with_deep_holds(continuation: Continuation<'_>) -> bool {
    let Some(ChunkFrames { words, cursor, .. }) = Chunk::newest_of(continuation).map(ChunkFrames::of) else {
        return false;
    };
    Header::decode(words[cursor.word]).kind == Kind::DeepHolds
}

fn frames_of(continuation: Continuation<'_>) -> impl Iterator<Item = FrozenFrame<'_>> {
    std::iter::successors(Chunk::newest_of(continuation), |chunk| chunk.older()).flat_map(ChunkFrames::of)
}

/// Visits a continuation's frozen frames, innermost first.
pub(in crate::thread) fn walk(
    continuation: Continuation<'_>,
    visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    frames_of(continuation).try_for_each(|frame| frame.visit_activations(visit))
}

/// Shows each object that frozen frames refer to, with the depth of its frame, where the newest has `depth`.
pub(in crate::thread) fn for_each_root<'t>(
    continuation: Continuation<'t>,
    mut depth: usize,
    mut visit: impl FnMut(Obj<'t>, Option<usize>),
) {
    for frame in frames_of(continuation) {
        for object in frame.references.clone().filter_map(|index| frame.chunk.object().element(index)) {
            visit(object, Some(depth));
        }
        _ = frame.visit_activations(&mut |_| {
            depth += 1;
            ControlFlow::Continue(())
        });
    }
}

/// The newest few of a continuation's frozen frames, which are of one kind and go back on a stack together.
pub struct Thawing<'t> {
    continuation: Continuation<'t>,
    first: ChunkFrames<'t>,
    end: Cursor,
    count: usize,
    kind: Kind,
}

impl<'t> Thawing<'t> {
    #[inline(always)]
    pub(crate) fn next_of(continuation: Continuation<'t>) -> Option<Self> {
        let first = ChunkFrames::of(Chunk::newest_of(continuation)?);
        let mut frames = first.clone();
        let mut last = frames.next().expect("a chunk goes with its last frame").header;
        // The native method that yielded has nothing left to do.
        let first = if last.kind == Kind::Native { frames.clone() } else { first };
        if last.kind == Kind::Native {
            last = frames.next().expect("a native method has a caller").header;
        }
        let mut count = 1;
        while !last.ends_run && count < THAWED_FRAMES {
            last = frames.next().expect("each run has an end").header;
            count += 1;
        }
        Some(Self { continuation, first, end: frames.cursor, count, kind: last.kind })
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Newest first.
    #[inline]
    pub fn frames(&self) -> impl Iterator<Item = FrozenFrame<'t>> + use<'t> {
        self.first.clone().take(self.count)
    }

    /// The words of all the frames, and one more for each.
    #[inline]
    pub fn size(&self) -> usize {
        self.end.word - self.first.cursor.word
    }

    /// Takes the frames out of the heap, once they have been copied.
    #[inline]
    pub fn finish(self) {
        let chunk = self.first.chunk;
        // SAFETY: an older chunk is a chunk, the indices are those of the frames' references, and no slice has the cursor.
        // The fiber is the one that this thread runs on.
        unsafe {
            if self.end.word == self.first.words.len() {
                let fiber = self.continuation.fiber().expect("frames are thawed onto a fiber").get();
                fiber.links.spare_chunk.set(chunk.object().slot());
                return self.continuation.set_chunk(chunk.older().map(Chunk::object));
            }
            for index in self.first.cursor.reference..self.end.reference {
                chunk.set(index, 0);
            }
            chunk.words().cast::<Slot>().write(self.end.encode());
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
