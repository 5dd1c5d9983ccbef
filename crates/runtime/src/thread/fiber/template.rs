//! The [shapes](super::shape) that an OS thread has frozen lately, as patterns for the next frames.
//!
//! Most threads of a program park at a few places. Compiled frames with the same return addresses have the same layout, so
//! they share one shape, and are frozen without a look at their code's tables.

use davit_layout::Slot;
use davit_platform::stubs::Link;

use super::chunk::{Chunk, Counts};
use super::pool;
use super::shape::Shape;
use crate::object::Obj;
use crate::thread::{FrameKind, JavaStack, Mutator};

const TEMPLATES: usize = 32;
const ANCHOR: u32 = 1 << 31;

/// The frames of a fiber that are all compiled, but for the native method that has yielded.
#[derive(Clone, Copy)]
pub(super) struct SoleRun {
    native: Slot,
    /// The native method's record.
    first: Link,
    /// Tells most places apart at which threads park.
    depth: usize,
}

impl SoleRun {
    #[inline(always)]
    pub fn of(fiber: &JavaStack) -> Option<Self> {
        let mut records = fiber.records();
        let (native, compiled) = (records.next()?, records.next()?);
        let is_sole = native.kind == FrameKind::Native
            && compiled.kind == FrameKind::Compiled
            && records.all(|record| record.kind == FrameKind::Entry)
            && fiber.deep_holds.borrow().is_empty();
        if !is_sole {
            return None;
        }
        // SAFETY: a run starts at a frame record, and a stack that is lent stands still.
        let first = unsafe { Link::at(compiled.compiled_run().frame_pointer()) };
        // A fiber's two stacks grow apart from one point, and the interpreter's is empty.
        let depth = (fiber.free_slots() as usize).wrapping_sub(first.address());
        Some(Self { native: native.method().compressed().into(), first, depth })
    }

    #[inline]
    fn index(self) -> usize {
        self.depth / size_of::<[Slot; 2]>() % TEMPLATES
    }
}

/// A shape's description, in the form that is quickest to freeze by. Places count from the first record.
#[derive(Default)]
struct Template {
    /// Zero, or the address that the shape had while the count of collections was `collections`.
    shape: Slot,
    collections: usize,
    native: Slot,
    /// The place and the return address of each frame's record, and of the one that ends them.
    records: Vec<(usize, usize)>,
    primitives: Vec<u32>,
    /// With [`ANCHOR`] set, the rest is an index into `anchors`.
    references: Vec<u32>,
    /// Addresses, which hold for as long as the shape's does.
    anchors: Vec<Slot>,
}

#[derive(Default)]
pub(super) struct Templates([Template; TEMPLATES]);

/// Frames that fit a template.
pub(super) struct Match<'m, 't> {
    pub shape: Shape<'t>,
    template: &'m Template,
    image: *const Slot,
}

impl Templates {
    /// # Safety
    /// The shape is that of just these frames, of which none holds a lock or is diverted. `objects` are the
    /// references of their chunk.
    pub unsafe fn learn(&mut self, run: SoleRun, shape: Shape<'_>, objects: &[Slot]) {
        let Template { shape: address, collections, native, records, primitives, references, anchors } =
            &mut self.0[run.index()];
        (*address, *collections, *native) = (shape.object().slot(), pool::collections(), run.native);
        records.clear();
        primitives.clear();
        references.clear();
        anchors.clear();
        let (mut start, mut link) = (0, run.first);
        for batch in shape.batches().skip(1) {
            for head in batch.heads {
                records.push(((start + head.start) as usize, head.word as usize));
                link = link.caller();
            }
            primitives.extend(batch.primitives.iter().map(|place| start + place));
            for &place in batch.references {
                if batch.is_place_of_anchor(place) {
                    anchors.push(objects[references.len()]);
                    references.push(ANCHOR | (anchors.len() - 1) as u32);
                } else {
                    references.push(start + place);
                }
            }
            start += batch.size as u32;
        }
        records.push((start as usize, link.return_address()));
    }

    #[inline(always)]
    pub fn find<'t>(&self, _: &'t Mutator, run: SoleRun) -> Option<Match<'_, 't>> {
        let (template, image) = (&self.0[run.index()], run.first.address() as *const Slot);
        if template.collections != pool::collections() || template.native != run.native {
            return None;
        }
        // SAFETY: a return address tells the size of its frame, so each record that fits shows that the next is in its
        // place. Nothing has moved or been freed since the shape was learnt, and the borrow of the thread keeps it so.
        unsafe {
            let fits =
                |&(place, address): &(usize, usize)| Link::at(image.add(place).addr()).return_address() == address;
            let shape = Shape::new(Obj::from_slot(template.shape)?);
            template.records.iter().all(fits).then_some(Match { shape, template, image })
        }
    }
}

impl Match<'_, '_> {
    #[inline]
    pub fn counts(&self) -> Counts {
        Counts { primitives: self.template.primitives.len() as u32, references: self.template.references.len() as u32 }
    }

    /// Writes the frames' values.
    ///
    /// # Safety
    /// The frames still stand, the chunk has room for the counts, and nobody reads it meanwhile.
    #[inline(always)]
    pub unsafe fn write(&self, chunk: Chunk<'_>) {
        let Template { primitives, references, anchors, .. } = self.template;
        // SAFETY: the places lie within these frames, and those of references are exactly theirs.
        unsafe {
            let read = |&place: &u32| self.image.add(place as usize).read();
            let object =
                |place: &u32| if place & ANCHOR == 0 { read(place) } else { anchors[(place ^ ANCHOR) as usize] };
            chunk.write(Counts::default(), primitives.iter().map(read), references.iter().map(object));
        }
    }
}
