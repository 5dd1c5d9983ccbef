//! A worker of a young collection. It copies depth first, so that objects end up near what refers to them.
//!
//! A worker claims an object by writing the address of its copy into the Mark Word, and only then copies it. No other
//! worker reads the copy, so the claim needs no ordering: waiting for the workers to finish publishes everything.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::klass::Shape;
use davit_layout::mark::AGE;
use davit_layout::thread::Tlab;
use davit_layout::{KlassHeader, MarkWord, ObjRef};
use davit_platform::memory::prefetch;
use parking_lot::Mutex;

use super::policy::Survivors;
use super::promotion::{BUFFER_BYTES, Buffer, MAX_BUFFERED_BYTES, Promoter};
use super::{CycleNeeds, Findings};
use crate::RootVisitor;
use crate::object::{self, Field, Fields};
use crate::old::{OldObjects, OldSpace, Status, YoungLarge};
use crate::references::{Discovered, Tracer};
use crate::spaces::Space;
use crate::work::{self, Work, Worker};

/// The marks of this many objects are looked up together, so that their cache misses overlap.
const MARKS_PER_BATCH: usize = 256;

/// Where a copy goes; an index into [`Scavenger::buffers`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Survivor,
    Old,
}

pub struct Shared<'o> {
    pub old_objects: OldObjects<'o>,
    pub cycle: CycleNeeds,
    pub young_start: usize,
    /// The start of the heap if references to the old generation need a look, and otherwise beyond every address.
    pub watched_start: usize,
    /// Objects of this age are promoted.
    pub threshold: u32,
    pub survivor_space: Mutex<Space>,
    /// The objects that were pinned the last time, some of which may be in that space.
    pub obstacles: &'o [Range<usize>],
    pub old: Mutex<&'o mut OldSpace>,
}

impl Shared<'_> {
    #[inline(always)]
    fn status(&self, old_object: ObjRef) -> Status {
        self.old_objects.heap.regions.status(old_object)
    }

    /// Whether a young collection frees the object unless it reaches it.
    pub fn dies_young(&self, object: ObjRef) -> bool {
        object.address() >= self.young_start || matches!(self.status(object), Status::YoungLarge | Status::Evacuating)
    }
}

/// The alignment keeps it from sharing a cache line with what other workers read.
#[repr(align(128))]
pub struct Scavenger<'a, 'o> {
    shared: &'a Shared<'o>,
    young_start: usize,
    watched_start: usize,
    /// The tenuring threshold, which falls to zero once the survivor space is full.
    threshold: u32,
    buffers: [Buffer; 2],
    /// Its items are fields of old or copied objects that still hold the former address of an object that moves.
    work: Work<Field>,
    promoter: Promoter<'a, 'o>,
    discovered: Discovered,
    findings: Findings,
    /// Tenured objects whose marks are being fetched from memory.
    unchecked: Vec<ObjRef>,
    survivors: Survivors,
    allocators: usize,
}

impl<'a, 'o> Scavenger<'a, 'o> {
    pub fn new(shared: &'a Shared<'o>) -> Self {
        Self {
            shared,
            young_start: shared.young_start,
            watched_start: shared.watched_start,
            threshold: shared.threshold,
            buffers: Default::default(),
            work: Work::default(),
            promoter: Promoter::new(shared.old_objects.heap, &shared.old, shared.cycle.marks_promoted),
            discovered: Discovered::default(),
            findings: Findings::default(),
            unchecked: Vec::new(),
            survivors: Survivors::default(),
            allocators: 0,
        }
    }

    pub fn old_objects(&self) -> &'a OldObjects<'o> {
        &self.shared.old_objects
    }

    /// Returns what survived, how many threads were allocating, and what the cycle must hear of.
    pub fn finish(mut self) -> (Survivors, usize, Findings) {
        self.give_up_buffers();
        (self.survivors, self.allocators, self.findings)
    }

    fn give_up_buffers(&mut self) {
        self.report_unmarked();
        self.give_up_survivor_buffer(&mut self.shared.survivor_space.lock());
        self.promoter.finish(&mut self.buffers[Destination::Old as usize]);
    }

    /// Returns what is left of the buffer if it is the last in its space, as it mostly is for a lone worker.
    fn give_up_survivor_buffer(&mut self, space: &mut Space) {
        let buffer = std::mem::take(&mut self.buffers[Destination::Survivor as usize]);
        if buffer.end == space.top {
            space.top = buffer.top;
        }
    }

    #[inline(always)]
    fn destination(&self, mark: MarkWord) -> Destination {
        if mark.get(AGE) < self.threshold { Destination::Survivor } else { Destination::Old }
    }

    /// The new address of an object that moves, which is copied if it has not been.
    #[inline(always)]
    fn evacuate<const IS_SHARED: bool>(&mut self, object: ObjRef) -> ObjRef {
        let mark = object::mark_word(object);
        if let Some(copy) = object::forwardee(mark) {
            return copy;
        }
        let klass = object::klass(object);
        let (size, destination) = (self.shared.old_objects.model.size(object, klass), self.destination(mark));
        let buffer = &mut self.buffers[destination as usize];
        if buffer.room() < size {
            return self.evacuate_beyond_buffer::<IS_SHARED>(object, mark, size);
        }
        let copy = object::at(buffer.top);
        if let Err(other_copy) = object::forward::<IS_SHARED>(object, mark, copy) {
            return other_copy;
        }
        buffer.top += size;
        self.fill_copy(object, mark, size, copy, destination);
        copy
    }

    #[inline(never)]
    fn evacuate_beyond_buffer<const IS_SHARED: bool>(&mut self, object: ObjRef, mark: MarkWord, size: usize) -> ObjRef {
        let mut own_room =
            if self.destination(mark) == Destination::Survivor { self.survivor_room(size) } else { None };
        let (buffer, destination) = match &mut own_room {
            Some(room) => (room, Destination::Survivor),
            None => (self.promoter.buffer_for(size, &mut self.buffers[Destination::Old as usize]), Destination::Old),
        };
        let copy = object::at(buffer.top);
        let claim = object::forward::<IS_SHARED>(object, mark, copy);
        buffer.top += if claim.is_ok() { size } else { 0 };
        if let Some(room) = own_room.filter(|_| size <= MAX_BUFFERED_BYTES) {
            self.buffers[Destination::Survivor as usize] = room;
        }
        if let Err(other_copy) = claim {
            return other_copy;
        }
        self.fill_copy(object, mark, size, copy, destination);
        copy
    }

    /// The next buffer in the survivor space, or for a larger object room for it alone.
    fn survivor_room(&mut self, size: usize) -> Option<Buffer> {
        let Shared { survivor_space, obstacles, .. } = self.shared;
        let mut space = survivor_space.lock();
        if size > MAX_BUFFERED_BYTES {
            return space.take(size, size, obstacles).map(Buffer::new);
        }
        self.give_up_survivor_buffer(&mut space);
        let room = space.take(size, BUFFER_BYTES, obstacles);
        if room.is_none() {
            self.threshold = 0;
        }
        room.map(Buffer::new)
    }

    #[inline(always)]
    fn fill_copy(&mut self, object: ObjRef, mark: MarkWord, size: usize, copy: ObjRef, destination: Destination) {
        let (OldObjects { heap, model, .. }, klass) = (self.old_objects(), object::klass(object));
        // SAFETY: the copy's bytes were just allocated, apart from every object.
        unsafe { copy_body(object, copy, size) };
        self.survivors[mark.get(AGE) as usize] += size;
        match destination {
            Destination::Survivor => object::set_mark_word(copy, MarkWord(mark.0 + AGE.place(1))),
            Destination::Old => {
                object::set_mark_word(copy, mark);
                heap.starts.record(copy, size);
            }
        }
        model.strong_fields(
            copy,
            klass,
            #[inline(always)]
            |fields| self.scan(fields),
        );
        if object::is_reference(klass) || self.shared.cycle.is_marking && object::may_keep_classes(klass) {
            self.scan_beyond_fields(copy, klass);
        }
    }

    /// Follows a copy's referent, and tells a cycle of the classes that the copy keeps loaded.
    #[inline(never)]
    fn scan_beyond_fields(&mut self, copy: ObjRef, klass: &'static KlassHeader) {
        let model = &self.old_objects().model;
        if self.shared.cycle.is_marking {
            let sets = &mut self.findings.root_sets;
            for set in model.root_sets(copy, klass) {
                if !set.is_reached() && sets.last().is_none_or(|&last| !std::ptr::eq(last, set)) {
                    sets.push(set);
                }
            }
        }
        if object::is_reference(klass) {
            let referent = model.referent(copy);
            // Only marking clears soft references, and those to tenured objects.
            let may_die = referent.get().is_some_and(|object| self.shared.dies_young(object));
            if !(may_die && klass.shape != Shape::SoftReference && self.discovered.defer(model, copy, klass)) {
                self.scan_field(referent);
            }
        }
    }

    /// An old reference object keeps a young referent alive. Whether a tenured one lives is for marking to say, which may
    /// have passed the reference before its constructor ran.
    pub fn scan_old_referent(&mut self, reference: ObjRef) {
        let OldObjects { heap, model, .. } = self.old_objects();
        let Some(referent) = model.referent(reference).get() else { return };
        if !self.shared.cycle.is_marking || self.shared.dies_young(referent) {
            self.scan_field(model.referent(reference));
        } else if heap.marks.is_marked(reference)
            && !heap.marks.is_marked(referent)
            && model.discovered(reference).get().is_none()
        {
            self.findings.references.push(reference);
        }
    }

    #[inline(always)]
    fn scan_field(&mut self, field: Field) {
        let target = field.get().map_or(0, ObjRef::address);
        if target >= self.young_start {
            prefetch(target);
            self.work.items.push(field);
        } else if target >= self.watched_start {
            self.scan_old_target(field, object::at(target));
        }
    }

    #[inline(always)]
    fn scan_old_target(&mut self, field: Field, target: ObjRef) {
        match self.shared.status(target) {
            Status::Tenured => self.reach_tenured(target),
            status => self.scan_unusual_target(field, target, status),
        }
    }

    #[inline(never)]
    fn scan_unusual_target(&mut self, field: Field, target: ObjRef, status: Status) {
        let is_field_old = field.address() < self.young_start;
        match status {
            Status::Evacuating => self.work.items.push(field),
            Status::Candidate if is_field_old => self.findings.referrers.push((target, field)),
            Status::YoungLarge => {
                self.reach_large(target);
                if is_field_old {
                    self.old_objects().heap.cards().dirty(field.address());
                }
            }
            Status::Candidate | Status::Tenured => {}
        }
    }

    #[inline(always)]
    fn reach_tenured(&mut self, object: ObjRef) {
        if self.shared.cycle.is_marking {
            self.old_objects().heap.marks.prefetch(object);
            self.unchecked.push(object);
            if self.unchecked.len() >= MARKS_PER_BATCH {
                self.report_unmarked();
            }
        }
    }

    #[inline(never)]
    fn report_unmarked(&mut self) {
        let marks = &self.old_objects().heap.marks;
        if self.shared.cycle.makes_grey {
            self.findings.grey.extend(self.unchecked.drain(..).filter(|&object| marks.make_grey(object)));
        } else {
            self.findings.reached.extend(self.unchecked.drain(..).filter(|&object| !marks.is_marked(object)));
        }
    }

    fn reach_large(&mut self, object: ObjRef) {
        let large = YoungLarge::find(self.old_objects().young_large, object);
        if !large.is_reached.load(Relaxed) && !large.is_reached.swap(true, Relaxed) {
            self.work.runs.append(&mut large.written.lock());
        }
    }

    #[inline(always)]
    fn set_field(&mut self, field: Field, value: ObjRef) {
        field.set(Some(value));
        if field.address() < self.young_start && value.address() >= self.young_start {
            self.old_objects().heap.cards().dirty(field.address());
        }
    }
}

/// Copies all but the Mark Word. Most objects are so small that a call to `memcpy` would cost more than the copy.
///
/// # Safety
/// Both sides must have `size` bytes, at least 16, and not overlap.
#[inline(always)]
unsafe fn copy_body(from: ObjRef, to: ObjRef, size: usize) {
    const START: usize = size_of::<MarkWord>();
    // SAFETY: each copy stays within the first `size` bytes.
    unsafe {
        let copy = |offset, bytes| from.field::<u8>(offset).copy_to_nonoverlapping(to.field(offset), bytes);
        if size <= START + 16 {
            copy(START, 8);
            copy(size - 8, 8);
        } else if size <= START + 32 {
            copy(START, 16);
            copy(size - 16, 16);
        } else if size <= START + 64 {
            copy(START, 32);
            copy(size - 32, 32);
        } else {
            copy(START, size - START);
        }
    }
}

impl Worker for Scavenger<'_, '_> {
    type Item = Field;

    #[inline(always)]
    fn work(&mut self) -> &mut Work<Field> {
        &mut self.work
    }

    #[inline(always)]
    fn process<const IS_SHARED: bool>(&mut self, field: Field) {
        if let Some(object) = field.get() {
            let copy = self.evacuate::<IS_SHARED>(object);
            self.set_field(field, copy);
        }
    }

    /// Pushes last to first, so that objects are copied in field order.
    #[inline(always)]
    fn scan(&mut self, fields: Fields) {
        for field in self.work.first_part(fields).rev() {
            self.scan_field(field);
        }
    }

    fn helper(&self) -> Self {
        Self::new(self.shared)
    }

    fn absorb(&mut self, mut helper: Self) {
        helper.give_up_buffers();
        for (bytes, more) in self.survivors.iter_mut().zip(helper.survivors) {
            *bytes += more;
        }
        self.discovered.append(helper.discovered);
        self.findings.append(helper.findings);
    }
}

impl RootVisitor for Scavenger<'_, '_> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        if object.address() >= self.young_start {
            return self.evacuate::<false>(object);
        }
        match self.shared.status(object) {
            Status::Evacuating => return self.evacuate::<false>(object),
            Status::YoungLarge => self.reach_large(object),
            Status::Tenured | Status::Candidate => self.reach_tenured(object),
        }
        object
    }

    fn tlab(&mut self, tlab: &Tlab) {
        self.allocators += usize::from(tlab.end.get() != 0);
        tlab.retire();
    }
}

impl Tracer for Scavenger<'_, '_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        if !self.shared.dies_young(object) {
            Some(object)
        } else if object.address() < self.young_start && self.shared.status(object) == Status::YoungLarge {
            Some(object).filter(|_| YoungLarge::find(self.old_objects().young_large, object).is_reached.load(Relaxed))
        } else {
            object::forwardee(object::mark_word(object))
        }
    }

    fn trace(&mut self, field: Field) {
        self.scan_field(field);
        work::finish_alone(self);
    }

    fn store(&mut self, field: Field, value: Option<ObjRef>) {
        let Some(value) = value else { return field.set(None) };
        self.set_field(field, value);
        if value.address() >= self.young_start {
            return;
        }
        match self.shared.status(value) {
            // It may be a copy, which is marked only with the rest of its buffer, and so must not be made grey.
            Status::Tenured => self.findings.reached.extend(Some(value).filter(|_| self.shared.cycle.is_marking)),
            status => self.scan_unusual_target(field, value, status),
        }
    }
}
