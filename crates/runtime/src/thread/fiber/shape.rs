//! What frozen frames have in common with all others that stand at the same places.
//!
//! Frames are described in *batches*: a few frames of one kind, which are thawed together. A batch's *image* is its frames
//! as they lie on a stack, newest first, each as two words for a frame record and then its *body*. The description says
//! where in the image each primitive and each reference of a [chunk](super::chunk) belongs. All other words are dead.
//!
//! ```text
//! shape, an Object[]:     | description | the objects that keep the frames' code in the cache ...
//! description, a long[]:  | batch | batch ...
//! batch:                  | Header | a Head for each frame | places of primitives | places of references | padding
//! ```

use davit_layout::Slot;

use crate::object::Obj;

/// The words of an image that precede a frame's body.
pub const RECORD_WORDS: usize = 2;
/// The most frames in a batch, so that a switch costs the same at any depth.
const BATCH_FRAMES: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u16)]
pub(crate) enum Kind {
    /// The head's word is the method, and the body is [`InterpretedWords`](super::frozen::InterpretedWords).
    #[default]
    Interpreted,
    /// The head's word is the return address, and the body lies between the callee's record and the frame's own.
    Compiled,
    /// The native method that yielded, which is the head's word. It has no body, and a batch to itself.
    Native,
    /// No frame: a flag in the head, and an object in the body, for one of the thread's [deep holds](crate::thread::DeepHold).
    DeepHolds,
}

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Header {
    size: u32,
    primitives: u32,
    references: u32,
    frames: u16,
    kind: Kind,
}

/// What is known of a frame without its chunk.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Head {
    pub word: Slot,
    /// Where the frame begins in the image.
    pub start: u32,
    /// The compilers' own note on the frame.
    pub note: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Batch<'t> {
    pub kind: Kind,
    /// The words of its image.
    pub size: usize,
    pub heads: &'t [Head],
    pub primitives: &'t [u32],
    pub references: &'t [u32],
}

impl Batch<'_> {
    /// The words that describe it.
    #[inline]
    pub fn described_in(&self) -> usize {
        let places = size_of_val(self.primitives) + size_of_val(self.references);
        (size_of::<Header>() + size_of_val(self.heads) + places).div_ceil(size_of::<Slot>())
    }

    /// Whether the reference that goes here is no value of a frame, but keeps its class loaded.
    pub fn is_place_of_anchor(&self, place: u32) -> bool {
        self.heads.iter().any(|head| head.start == place)
    }

    /// Where a frame ends in the image.
    #[inline]
    pub fn end_of(&self, frame: usize) -> usize {
        self.heads.get(frame + 1).map_or(self.size, |next| next.start as usize)
    }
}

/// It never changes once it is made, so any number of chunks may share one.
#[derive(Clone, Copy)]
pub(super) struct Shape<'t>(Obj<'t>);

impl<'t> Shape<'t> {
    /// # Safety
    /// The object is an `Object[]` that begins with a copy of a finished [`Description`].
    #[inline]
    pub unsafe fn new(object: Obj<'t>) -> Self {
        Self(object)
    }

    #[inline]
    pub fn object(self) -> Obj<'t> {
        self.0
    }

    /// The batches from this word of the description on.
    ///
    /// # Safety
    /// A batch begins there, or the description ends.
    #[inline]
    pub unsafe fn batches_from(self, position: usize) -> Batches<'t> {
        // SAFETY: a shape begins with its description, which stays where it is during `'t` and does not change.
        unsafe {
            let description = super::chunk::longs(super::chunk::element(self.0, 0).unwrap_unchecked());
            Batches((&*description).get_unchecked(position..))
        }
    }

    #[inline]
    pub fn batches(self) -> Batches<'t> {
        // SAFETY: a description begins with a batch.
        unsafe { self.batches_from(0) }
    }
}

/// What is left of a description.
#[derive(Clone)]
pub(super) struct Batches<'t>(&'t [Slot]);

impl Batches<'_> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Passes the next batch if it is a native method's, and says how many words that took.
    #[inline]
    pub fn skip_native(&mut self) -> u32 {
        const WORDS: usize = (size_of::<Header>() + size_of::<Head>()) / size_of::<Slot>();
        match self.0.split_first_chunk::<WORDS>() {
            // SAFETY: the words begin with a batch.
            Some((first, rest)) if unsafe { (*first.as_ptr().cast::<Header>()).kind } == Kind::Native => {
                self.0 = rest;
                WORDS as u32
            }
            _ => 0,
        }
    }
}

impl<'t> Iterator for Batches<'t> {
    type Item = Batch<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<Batch<'t>> {
        use std::slice::from_raw_parts;
        if self.is_empty() {
            return None;
        }
        // SAFETY: the words begin with a batch, as `Description::end_batch` has written it.
        unsafe {
            let header = self.0.as_ptr().cast::<Header>();
            let Header { size, primitives, references, frames, kind } = *header;
            let heads = from_raw_parts(header.add(1).cast::<Head>(), frames.into());
            let primitives = from_raw_parts(heads.as_ptr_range().end.cast::<u32>(), primitives as usize);
            let references = from_raw_parts(primitives.as_ptr_range().end, references as usize);
            let batch = Batch { kind, size: size as usize, heads, primitives, references };
            self.0 = self.0.get_unchecked(batch.described_in()..);
            Some(batch)
        }
    }
}

/// A description that is being written.
#[derive(Default)]
pub(super) struct Description {
    words: Vec<Slot>,
    // The rest is the batch that has not been ended.
    kind: Kind,
    size: u32,
    heads: Vec<Head>,
    primitives: Vec<u32>,
    references: Vec<u32>,
}

impl Description {
    pub fn clear(&mut self) {
        self.end_batch();
        self.words.clear();
    }

    /// Adds a frame that is older than those before, with a body of this length.
    #[inline]
    pub fn add_frame(&mut self, kind: Kind, word: Slot, note: u32, body: usize) {
        if kind != self.kind || self.heads.len() == BATCH_FRAMES {
            self.end_batch();
        }
        self.kind = kind;
        self.heads.push(Head { word, start: self.size, note });
        self.size += u32::try_from(RECORD_WORDS + body).expect("a frame has 16-bit counts of locals and operands");
    }

    #[inline]
    fn place_of(&self, index: usize) -> u32 {
        let place = self.heads.last().expect("a frame has been added").start as usize + RECORD_WORDS + index;
        assert!(place < self.size as usize);
        place as u32
    }

    /// Has the chunk's next primitive go to this word of the last frame's body.
    #[inline]
    pub fn add_primitive(&mut self, index: usize) {
        self.primitives.push(self.place_of(index));
    }

    /// Has the chunk's next reference go to this word of the last frame's body.
    #[inline]
    pub fn add_reference(&mut self, index: usize) {
        self.references.push(self.place_of(index));
    }

    /// Has the chunk's next reference go to the last frame's record, where it is overwritten as the frame is thawed.
    pub fn add_anchor(&mut self) {
        self.references.push(self.heads.last().expect("a frame has been added").start);
    }

    /// Whether the last frame is the first of its batch.
    pub fn has_just_begun_batch(&self) -> bool {
        self.heads.len() == 1
    }

    /// Keeps the frames so far from being thawed together with the next.
    pub fn end_batch(&mut self) {
        let Self { words, kind, size, heads, primitives, references } = self;
        if heads.is_empty() {
            return;
        }
        let batch = Batch { kind: *kind, size: *size as usize, heads, primitives, references };
        let start = words.len();
        words.resize(start + batch.described_in(), 0);
        // SAFETY: the words have just been given room for these parts, and suit the alignment of each.
        unsafe {
            let header = words.as_mut_ptr().add(start).cast::<Header>();
            let counts = (primitives.len() as u32, references.len() as u32, heads.len() as u16);
            *header = Header { size: *size, primitives: counts.0, references: counts.1, frames: counts.2, kind: *kind };
            let first_head = header.add(1).cast::<Head>();
            first_head.copy_from_nonoverlapping(heads.as_ptr(), heads.len());
            let places = first_head.add(heads.len()).cast::<u32>();
            places.copy_from_nonoverlapping(primitives.as_ptr(), primitives.len());
            places.add(primitives.len()).copy_from_nonoverlapping(references.as_ptr(), references.len());
        }
        *size = 0;
        heads.clear();
        primitives.clear();
        references.clear();
    }

    /// The batches that have been ended.
    pub fn words(&self) -> &[Slot] {
        &self.words
    }
}
