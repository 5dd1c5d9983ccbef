//! How the collector reads objects: their sizes and where their references are.
//!
//! The types here wrap raw addresses. They are made only from live objects that stay where they are, which is what
//! makes their accessors sound. A cycle reads fields while the program writes them, so those accesses are atomic.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use davit_layout::klass::{ReferenceRun, Shape};
use davit_layout::object::{ELEMENTS_OFFSET, KLASS_OFFSET, LENGTH_OFFSET, MARK_OFFSET};
use davit_layout::{BasicType, KlassHeader, MarkWord, NarrowKlass, NarrowRef, ObjRef};

use crate::{ClassOffsets, ReferenceOffsets, RootSet};

const FIELD_BYTES: usize = size_of::<NarrowRef>();

/// Longer runs of references are traced a piece at a time, which bounds the work lists.
const FIELDS_PER_STEP: usize = 256;

/// The address of a reference field or element.
#[derive(Clone, Copy)]
pub struct Field(usize);

impl Field {
    #[inline]
    pub fn of(object: ObjRef, offset: u32) -> Self {
        Self(object.address() + offset as usize)
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0
    }

    #[inline]
    fn cell<'f>(self) -> &'f AtomicU32 {
        // SAFETY: the field is an aligned part of an object.
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }
    }

    #[inline]
    pub fn get(self) -> Option<ObjRef> {
        // SAFETY: a reference field holds null or the address of an object.
        unsafe { NarrowRef(self.cell().load(Relaxed)).decode() }
    }

    /// For while the program runs: also sees all that was done to allocate the object.
    #[inline]
    pub fn acquire(self) -> Option<ObjRef> {
        // SAFETY: a reference field holds null or the address of an object.
        unsafe { NarrowRef(self.cell().load(Acquire)).decode() }
    }

    #[inline]
    pub fn set(self, object: Option<ObjRef>) {
        self.cell().store(NarrowRef::encode(object).0, Relaxed);
    }
}

/// Adjacent reference fields.
#[derive(Clone, Copy)]
pub struct Fields {
    start: usize,
    end: usize,
}

impl Fields {
    #[inline]
    fn of(object: ObjRef, run: ReferenceRun) -> Self {
        let start = object.address() + run.offset as usize;
        Self { start, end: start + run.count as usize * FIELD_BYTES }
    }

    #[inline]
    pub fn within(self, addresses: &Range<usize>) -> Self {
        Self { start: self.start.max(addresses.start), end: self.end.min(addresses.end) }
    }

    /// Splits off and returns what lies beyond the first [`FIELDS_PER_STEP`].
    #[inline]
    pub fn split_off_excess(&mut self) -> Option<Self> {
        self.split_off(self.start + FIELDS_PER_STEP * FIELD_BYTES)
    }

    /// Splits off and returns the second half of a long run.
    pub fn split_off_half(&mut self) -> Option<Self> {
        self.split_off(
            self.start + (self.end.saturating_sub(self.start) / FIELD_BYTES / 2).max(FIELDS_PER_STEP) * FIELD_BYTES,
        )
    }

    #[inline]
    fn split_off(&mut self, middle: usize) -> Option<Self> {
        if middle >= self.end {
            return None;
        }
        let rest = Self { start: middle, end: self.end };
        self.end = middle;
        Some(rest)
    }
}

impl Iterator for Fields {
    type Item = Field;

    #[inline]
    fn next(&mut self) -> Option<Field> {
        let field = self.start;
        self.start += FIELD_BYTES;
        if field < self.end { Some(Field(field)) } else { None }
    }
}

impl DoubleEndedIterator for Fields {
    #[inline]
    fn next_back(&mut self) -> Option<Field> {
        if self.start >= self.end {
            return None;
        }
        self.end -= FIELD_BYTES;
        Some(Field(self.end))
    }
}

#[inline]
pub fn read<T>(object: ObjRef, offset: u32) -> T {
    // SAFETY: callers name a field of type `T` that the object's klass has. A racing store changes it whole.
    unsafe { object.field::<T>(offset as usize).read() }
}

#[inline]
fn mark_cell<'m>(object: ObjRef) -> &'m AtomicU64 {
    // SAFETY: every object and gap starts with an aligned Mark Word.
    unsafe { AtomicU64::from_ptr(object.field(MARK_OFFSET as usize)) }
}

#[inline]
pub fn mark_word(object: ObjRef) -> MarkWord {
    MarkWord(mark_cell(object).load(Relaxed))
}

#[inline]
pub fn set_mark_word(object: ObjRef, mark: MarkWord) {
    mark_cell(object).store(mark.0, Relaxed);
}

#[inline]
pub fn forwardee(mark: MarkWord) -> Option<ObjRef> {
    mark.forwardee().map(|copy| at(copy.address()))
}

/// Replaces `mark` by the address of the object's copy. If `IS_SHARED`, another thread's copy may have come first.
#[inline(always)]
pub fn forward<const IS_SHARED: bool>(object: ObjRef, mark: MarkWord, copy: ObjRef) -> Result<(), ObjRef> {
    let forwarding = MarkWord::forwarding_to(NarrowRef::encode(Some(copy)));
    if !IS_SHARED {
        set_mark_word(object, forwarding);
        return Ok(());
    }
    match mark_cell(object).compare_exchange(mark.0, forwarding.0, Relaxed, Relaxed) {
        Ok(_) => Ok(()),
        Err(found) => Err(forwardee(MarkWord(found)).expect("only forwarding changes a Mark Word now")),
    }
}

#[inline]
pub fn klass<'k>(object: ObjRef) -> &'k KlassHeader {
    // SAFETY: a klass is freed only once marking has found all its instances dead, and those are not read.
    unsafe { &*read::<NarrowKlass>(object, KLASS_OFFSET).decode() }
}

#[inline]
pub fn root_set_of(klass: &KlassHeader) -> Option<&RootSet> {
    // SAFETY: the pointer is null or names the klass's set, which outlives the klass.
    unsafe { klass.root_set.cast::<RootSet>().as_ref() }
}

/// The address of an object, known not to be null.
#[inline]
pub fn at(address: usize) -> ObjRef {
    // SAFETY: callers pass addresses inside the heap, which does not start at zero.
    unsafe { ObjRef::from_address(address).unwrap_unchecked() }
}

/// The offsets that are known only once the JDK's classes are loaded.
#[derive(Clone, Copy, Default)]
pub struct ObjectModel {
    pub class: ClassOffsets,
    pub reference: ReferenceOffsets,
}

impl ObjectModel {
    #[inline]
    pub fn size(&self, object: ObjRef, klass: &KlassHeader) -> usize {
        match klass.shape {
            Shape::PrimitiveArray => klass.element_type.array_size(read(object, LENGTH_OFFSET)),
            Shape::ReferenceArray => BasicType::Reference.array_size(read(object, LENGTH_OFFSET)),
            Shape::Mirror => read::<u32>(object, self.class.mirror_size) as usize,
            _ => klass.instance_size as usize,
        }
    }

    /// Calls `visit` with each run of references but a `Reference`'s referent.
    #[inline(always)]
    pub fn strong_fields(&self, object: ObjRef, klass: &KlassHeader, mut visit: impl FnMut(Fields)) {
        if klass.shape == Shape::ReferenceArray {
            let elements = ReferenceRun { offset: ELEMENTS_OFFSET, count: read(object, LENGTH_OFFSET) };
            return visit(Fields::of(object, elements));
        }
        for &run in klass.references.iter().rev() {
            visit(Fields::of(object, run));
        }
        if klass.shape == Shape::Mirror
            && let Some(mirrored) = self.mirrored_klass(object)
        {
            visit(Fields::of(object, mirrored.static_references));
        }
    }

    #[inline(always)]
    pub fn all_fields(&self, object: ObjRef, klass: &KlassHeader, mut visit: impl FnMut(Fields)) {
        self.strong_fields(object, klass, &mut visit);
        if is_reference(klass) {
            visit(Fields::of(object, ReferenceRun { offset: self.reference.referent, count: 1 }));
        }
    }

    #[inline]
    pub fn referent(&self, reference: ObjRef) -> Field {
        Field::of(reference, self.reference.referent)
    }

    #[inline]
    pub fn discovered(&self, reference: ObjRef) -> Field {
        Field::of(reference, self.reference.discovered)
    }

    /// The unloadable sets that an object keeps alive.
    #[inline(always)]
    pub fn root_sets<'k>(&self, object: ObjRef, klass: &'k KlassHeader) -> impl Iterator<Item = &'k RootSet> + use<'k> {
        let represented = match klass.shape {
            Shape::Mirror => self.mirrored_klass(object).and_then(root_set_of),
            Shape::Loader => self.root_set_of_loader(object),
            _ => None,
        };
        root_set_of(klass).into_iter().chain(represented)
    }

    fn mirrored_klass<'k>(&self, mirror: ObjRef) -> Option<&'k KlassHeader> {
        // SAFETY: the field is zero or names a klass, which outlives its mirror.
        unsafe { read::<*const KlassHeader>(mirror, self.class.mirror_klass).as_ref() }
    }

    fn root_set_of_loader<'s>(&self, loader: ObjRef) -> Option<&'s RootSet> {
        // SAFETY: the field is zero or names the loader's set, which outlives the loader.
        unsafe { read::<*const RootSet>(loader, self.class.loader_root_set).as_ref() }
    }
}

#[inline]
pub fn is_reference(klass: &KlassHeader) -> bool {
    matches!(klass.shape, Shape::SoftReference | Shape::WeakReference | Shape::FinalReference | Shape::PhantomReference)
}

/// Whether an instance may have any [root sets](ObjectModel::root_sets).
#[inline]
pub fn may_keep_classes(klass: &KlassHeader) -> bool {
    !klass.root_set.is_null() || matches!(klass.shape, Shape::Mirror | Shape::Loader)
}
