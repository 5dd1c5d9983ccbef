//! The heap objects that hold frozen frames.
//!
//! *Chunks* are plain arrays. So the collector needs to know nothing of them, and frees them with their continuation. Each
//! freezing puts a chunk on top of what is left of the older ones. It holds just the values that its frames still need,
//! and its [shape](super::shape) says where they belong.
//!
//! ```text
//! chunk, an Object[]:    | primitives | shape | older chunk | references, newest first ...
//! primitives, a long[]:  | Cursor | primitives, newest first ...
//! ```

use davit_gc::access;
use davit_layout::object::ELEMENTS_OFFSET;
use davit_layout::{NarrowRef, Slot};

use super::continuation::Continuation;
use super::shape::{Batch, Shape};
use crate::object::Obj;
use crate::thread::JavaStack;
use crate::vm::vm;

const PRIMITIVES: usize = 0;
const SHAPE: usize = 1;
const OLDER: usize = 2;
const FIRST_REFERENCE: usize = 3;
const FIRST_PRIMITIVE: usize = size_of::<Cursor>() / size_of::<Slot>();

/// How much is prefetched for a chunk and its primitives.
pub(super) const USUAL_CHUNK_BYTES: usize = 320;

/// How many values of each sort some frames have.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Counts {
    pub primitives: u32,
    pub references: u32,
}

impl Counts {
    /// The lengths of a chunk that holds so many, and of its primitives.
    #[inline]
    pub fn lengths(self) -> (usize, usize) {
        (FIRST_REFERENCE + self.references as usize, FIRST_PRIMITIVE + self.primitives as usize)
    }

    #[inline]
    pub fn add(&mut self, batch: &Batch<'_>) {
        self.primitives += batch.primitives.len() as u32;
        self.references += batch.references.len() as u32;
    }
}

/// Where the frames that have not been thawed begin.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(super) struct Cursor {
    pub thawed: Counts,
    /// A word of the shape's description.
    pub position: u32,
    /// Whether this chunk or an older one may hold a lock.
    pub holds_locks: bool,
}

impl Cursor {
    #[inline]
    pub fn pass(&mut self, batch: &Batch<'_>) {
        self.thawed.add(batch);
        self.position += batch.described_in() as u32;
    }
}

#[inline]
fn offset_of(index: usize) -> usize {
    ELEMENTS_OFFSET as usize + index * size_of::<NarrowRef>()
}

/// # Safety
/// The object is an array of references that has this element.
#[inline]
pub(super) unsafe fn element(array: Obj<'_>, index: usize) -> Option<Obj<'_>> {
    // SAFETY: the caller vouches for the element.
    unsafe { array.read_reference(offset_of(index)) }
}

/// The elements of a `long[]`.
#[inline]
pub(super) fn longs(array: Obj<'_>) -> *mut [Slot] {
    std::ptr::slice_from_raw_parts_mut(array.raw().field(ELEMENTS_OFFSET as usize), array.length())
}

/// A chunk is only ever read by the indices that its shape gives, so its accesses check nothing.
#[derive(Clone, Copy)]
pub(super) struct Chunk<'t>(Obj<'t>);

impl<'t> Chunk<'t> {
    /// # Safety
    /// These are a new `Object[]` and a new `long[]` of some [`Counts::lengths`]. The chunk is read only once its values
    /// have been written and it has been [put on](Self::put_on) the older ones.
    #[inline]
    pub unsafe fn new(references: Obj<'t>, primitives: Obj<'t>) -> Self {
        // SAFETY: the array has this element.
        unsafe { references.write_reference(offset_of(PRIMITIVES), Some(primitives)) };
        Self(references)
    }

    #[inline]
    pub fn newest_of(continuation: Continuation<'t>) -> Option<Self> {
        continuation.chunk().map(Self)
    }

    /// The chunk that was last emptied onto a fiber, if it has room for just so many values.
    ///
    /// # Safety
    /// The fiber has a continuation, and nothing collects during `'t`.
    #[inline]
    pub unsafe fn take_spare(fiber: &JavaStack, counts: Counts) -> Option<Self> {
        // SAFETY: a collection since the fiber got its continuation would have forgotten the chunk.
        let chunk = Self(unsafe { Obj::from_slot(fiber.links.spare_chunk.take()) }?);
        ((chunk.0.length(), chunk.words().len()) == counts.lengths()).then_some(chunk)
    }

    #[inline]
    pub fn object(self) -> Obj<'t> {
        self.0
    }

    /// Writes values that follow the first `before`.
    ///
    /// # Safety
    /// The chunk has room for them, and nobody reads it meanwhile. Each reference is null or an object's present address.
    #[inline(always)]
    pub unsafe fn write(
        self,
        before: Counts,
        primitives: impl Iterator<Item = Slot>,
        references: impl Iterator<Item = Slot>,
    ) {
        let (first_reference, first_primitive) = before.lengths();
        // SAFETY: the caller vouches for the room and the objects, and a chunk admits any object.
        unsafe {
            let words = self.words().cast::<Slot>().add(first_primitive);
            for (index, primitive) in primitives.enumerate() {
                words.add(index).write(primitive);
            }
            let objects = references.map(|slot| Obj::from_slot(slot).map(Obj::live));
            access::store_all(&vm().heap, self.0.live(), offset_of(first_reference), objects);
        }
    }

    /// Ends the writing of a chunk. It `holds_locks` if it or an older one does.
    ///
    /// # Safety
    /// The shape describes its values, and nobody reads it meanwhile.
    #[inline]
    pub unsafe fn put_on(self, older: Option<Self>, shape: Shape<'_>, holds_locks: bool) {
        // SAFETY: every chunk has these elements, and the cursor is at the first batch.
        unsafe {
            self.0.write_reference(offset_of(SHAPE), Some(shape.object()));
            self.0.write_reference(offset_of(OLDER), older.map(Self::object));
            self.set_cursor(Cursor { holds_locks, ..Cursor::default() });
        }
    }

    #[inline]
    pub fn older(self) -> Option<Self> {
        // SAFETY: every chunk has this element.
        unsafe { element(self.0, OLDER) }.map(Self)
    }

    #[inline]
    pub fn shape(self) -> Shape<'t> {
        // SAFETY: every chunk that may be read has its shape there.
        unsafe { Shape::new(element(self.0, SHAPE).unwrap_unchecked()) }
    }

    #[inline]
    fn words(self) -> *mut [Slot] {
        // SAFETY: every chunk has this element, which is never null.
        longs(unsafe { element(self.0, PRIMITIVES).unwrap_unchecked() })
    }

    #[inline]
    pub fn cursor(self) -> Cursor {
        // SAFETY: the primitives begin with the cursor.
        unsafe { self.words().cast::<Cursor>().read() }
    }

    /// # Safety
    /// The cursor is at a batch of the chunk's shape, and nobody reads the chunk meanwhile.
    #[inline]
    pub unsafe fn set_cursor(self, cursor: Cursor) {
        // SAFETY: the primitives begin with the cursor.
        unsafe { self.words().cast::<Cursor>().write(cursor) }
    }

    /// Puts the values of a batch in their places, and leaves the image's other words alone.
    ///
    /// # Safety
    /// The batch is the chunk's, and follows the values `before`. The image has room for it.
    #[inline(always)]
    pub unsafe fn read(self, before: Counts, batch: &Batch<'_>, image: *mut Slot) {
        let (first_reference, first_primitive) = before.lengths();
        // SAFETY: the chunk has a value for each place, and each place lies within the batch's size.
        unsafe {
            let words = self.words().cast::<Slot>().add(first_primitive);
            for (index, &place) in batch.primitives.iter().enumerate() {
                image.add(place as usize).write(words.add(index).read());
            }
            for (index, &place) in batch.references.iter().enumerate() {
                image.add(place as usize).write(element(self.0, first_reference + index).map_or(0, Obj::slot));
            }
        }
    }
}
