//! The frames that an OS thread froze last, as a pattern for the next ones.
//!
//! Most threads of a program park at a few places. Compiled frames with the same return addresses have the same layout, so
//! they are frozen without a look at their code's tables.

use davit_layout::Slot;
use davit_platform::stubs::Link;

use super::frozen::{Chunk, FIRST_REFERENCE, Header};
use super::pool;
use crate::thread::{FrameKind, JavaStack};

/// Where the compiled frames begin among the words: after the cursor, and the native method's header and word.
const RUN: usize = 3;

#[derive(Default)]
pub(in crate::thread) struct Template {
    /// The buffers in which the frames were gathered.
    pub words: Vec<Slot>,
    pub references: Vec<Slot>,
    /// Those of the frames, and the one that ends them. It is empty if the buffers are no pattern.
    records: Vec<Record>,
    /// The count of collections when it was made. The next one moves the objects that keep the code loaded.
    collections: usize,
}

struct Record {
    /// How many words it lies above the first.
    offset: usize,
    return_address: usize,
}

/// The native method that has yielded, and the record beneath it, if all other frames of the fiber are compiled.
#[inline]
fn sole_run(fiber: &JavaStack) -> Option<(Slot, Link)> {
    let mut records = fiber.records();
    let (native, compiled) = (records.next()?, records.next()?);
    let is_sole = native.kind == FrameKind::Native
        && compiled.kind == FrameKind::Compiled
        && records.all(|record| record.kind == FrameKind::Entry)
        && fiber.deep_holds.borrow().is_empty();
    // SAFETY: a run starts at a frame record, and a stack that is lent stands still.
    is_sole.then(|| (native.method().compressed().into(), unsafe { Link::at(compiled.compiled_run().frame_pointer()) }))
}

impl Template {
    pub fn clear(&mut self) {
        self.words.clear();
        self.references.clear();
        self.records.clear();
    }

    /// Makes a pattern of the buffers, if the frames are of the right kind.
    ///
    /// # Safety
    /// The buffers hold just the frames of this fiber, of which none holds a lock or is diverted.
    pub unsafe fn learn(&mut self, fiber: &JavaStack) {
        let Some((_, first)) = sole_run(fiber) else { return };
        self.collections = pool::collections();
        let mut link = first;
        loop {
            let offset = (link.address() - first.address()) / size_of::<Slot>();
            self.records.push(Record { offset, return_address: link.return_address() });
            if RUN + offset >= self.words.len() {
                return;
            }
            link = link.caller();
        }
    }

    /// The words of the fiber's compiled frames, if they fit the pattern.
    #[inline]
    pub fn fit<'f>(&self, fiber: &'f JavaStack) -> Option<&'f [Slot]> {
        let length = self.records.last()?.offset;
        let (native, first) = sole_run(fiber)?;
        if self.collections != pool::collections() || native != self.words[RUN - 1] {
            return None;
        }
        let mut link = first;
        for record in &self.records {
            if link.address() != first.address() + record.offset * size_of::<Slot>()
                || link.return_address() != record.return_address
            {
                return None;
            }
            link = link.caller();
        }
        // SAFETY: the words lie between two records of a stack that stands still.
        Some(unsafe { std::slice::from_raw_parts(first.address() as *const Slot, length) })
    }

    /// Writes all of a chunk but its cursor and its older chunk. A frame's header and first word take its record's place.
    ///
    /// # Safety
    /// `run` has just [fitted](Self::fit), the chunk has the buffers' sizes, and nobody reads it meanwhile.
    #[inline]
    pub(super) unsafe fn write(&self, run: &[Slot], chunk: Chunk<'_>) {
        // SAFETY: the pattern's headers and links lie within `run`, which is as long as the words after `RUN`. They
        // name just its references, and each frame has one more for its code.
        unsafe {
            let (pattern, words) = (self.words.as_ptr(), chunk.words().cast::<Slot>());
            words.copy_from_nonoverlapping(pattern, RUN);
            let (pattern, words) = (pattern.add(RUN), words.add(RUN));
            words.copy_from_nonoverlapping(run.as_ptr(), run.len());
            let mut element = FIRST_REFERENCE;
            for &Record { offset, .. } in &self.records[..self.records.len() - 1] {
                words.add(offset).copy_from_nonoverlapping(pattern.add(offset), 2);
                let mut link = Header::decode(*pattern.add(offset)).first_link;
                while link != 0 {
                    let index = offset + link;
                    chunk.set(element, *run.get_unchecked(index));
                    link = *pattern.add(index) as usize;
                    words.add(index).write(link as Slot);
                    element += 1;
                }
                chunk.set(element, *self.references.get_unchecked(element));
                element += 1;
            }
        }
    }
}
